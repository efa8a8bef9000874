//! The stacks that stretches are counted under.

use std::borrow::Cow;

use dp_schedule::{StackId, Whereabouts};
use dp_symbols::Location;
use rustc_hash::FxHashMap;

use crate::builder::Builder;
use crate::model::Profile;

/// Every wait ends in the same few functions of the scheduler, which tell nothing of its cause.
fn is_scheduler(name: &str) -> bool {
    const PREFIXES: [&str; 9] = [
        "schedule",
        "__schedule",
        "preempt_schedule",
        "_cond_resched",
        "__cond_resched",
        "__switch_to",
        "perf_trace_sched_switch",
        "__traceiter_sched_switch",
        "__perf_sw_event",
    ];
    PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// Derives stacks from recorded ones, each only once.
#[derive(Debug, Default)]
pub(crate) struct Frames {
    trimmed: FxHashMap<StackId, StackId>,
    deliveries: FxHashMap<StackId, bool>,
    timers: FxHashMap<StackId, bool>,
}

impl Frames {
    /// A stack that was sampled in the scheduler, up to the innermost function that says why the thread
    /// waits. Where the kernel has no names, that is the user's function.
    #[inline]
    pub fn of_wait(&mut self, sampled: StackId, profile: &Profile) -> StackId {
        *self.trimmed.entry(sampled).or_insert_with(|| trim(sampled, profile))
    }

    /// Whether a stack in a soft interrupt is that of a thread which has sent a packet to this machine, and delivers
    /// it on its way out of the system call.
    pub fn delivers_own_packet(&mut self, stack: StackId, profile: &Profile) -> bool {
        *self.deliveries.entry(stack).or_insert_with(|| {
            let mut names = kernel_functions(stack, profile);
            let is_sending = |name: &str| name.contains("_xmit") || name.contains("_output");
            names.any(|name| name.starts_with("process_backlog"))
                && names.take_while(|name| !name.contains("irq_exit")).any(|name| is_sending(&name))
        })
    }

    /// Whether a stack in an interrupt is that of a timer which a thread has set for itself.
    pub fn is_of_timer(&mut self, stack: StackId, profile: &Profile) -> bool {
        let is_timer = |name: Cow<'_, str>| ["hrtimer_wakeup", "process_timeout", "timerfd_tmrproc"].contains(&&*name);
        *self.timers.entry(stack).or_insert_with(|| kernel_functions(stack, profile).any(is_timer))
    }
}

/// Innermost first.
fn kernel_functions(stack: StackId, profile: &Profile) -> impl Iterator<Item = Cow<'_, str>> {
    profile.stacks.frames(stack).filter_map(|frame| kernel_function(profile.stacks.location(frame).unpack(), profile))
}

fn kernel_function(location: Location, profile: &Profile) -> Option<Cow<'_, str>> {
    let module = profile.library.binary(location.binary).in_kernel().then(|| profile.module(location.binary))?;
    Some(module.symbol_at(module.address_of(location.position)?)?.name)
}

fn trim(mut stack: StackId, profile: &Profile) -> StackId {
    let stacks = &profile.stacks;
    while let Some(node) = stacks.node(stack) {
        let location = stacks.location(node.frame).unpack();
        if stacks.node(node.callers).is_none() || !profile.library.binary(location.binary).in_kernel() {
            break;
        }
        if kernel_function(location, profile).is_some_and(|name| !is_scheduler(&name)) {
            break;
        }
        stack = node.callers;
    }
    stack
}

#[inline]
pub(crate) fn stack_of(whereabouts: Whereabouts, builder: &mut Builder) -> StackId {
    let marker = match whereabouts {
        Whereabouts::In(stack) => return stack,
        Whereabouts::StackNotKept => "[stack not kept]",
        Whereabouts::NotSampled => "[between samples]",
        Whereabouts::NotStarted => "[not yet started]",
        Whereabouts::BeforeRecording => "[waiting since before the recording]",
        Whereabouts::Lost => "[records lost]",
    };
    builder.marker(marker)
}
