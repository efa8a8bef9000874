//! The stacks that stretches are counted under.

use std::borrow::Cow;

use dp_symbols::Location;
use dp_unwind::End;
use rustc_hash::FxHashMap;

use super::stretch::Whereabouts;
use crate::profile::Profile;
use crate::stacks::StackId;

/// Stands on a server's thread for the stacks that `--follow-binder` shows under its clients.
pub(crate) const HANDED_OVER: &str = "[shown under its binder client]";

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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Graft {
    client: StackId,
    marker: StackId,
    server: StackId,
}

/// Derives stacks from recorded ones, each only once.
#[derive(Debug, Default)]
pub(crate) struct Frames {
    trimmed: FxHashMap<StackId, StackId>,
    deliveries: FxHashMap<StackId, bool>,
    grafted: FxHashMap<Graft, StackId>,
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
            let stacks = &profile.tally.stacks;
            let locations = stacks.frames(stack).map(|frame| stacks.locations()[frame].unpack());
            let mut names = locations.filter_map(|location| kernel_function(location, profile));
            let is_sending = |name: &str| name.contains("_xmit") || name.contains("_output");
            names.any(|name| name.starts_with("process_backlog"))
                && names.take_while(|name| !name.contains("irq_exit")).any(|name| is_sending(&name))
        })
    }

    /// `client`, then a marker that names the server, then the frames of `server`.
    pub fn graft(&mut self, client: StackId, server_name: &str, server: StackId, profile: &mut Profile) -> StackId {
        let marker = marker_stack(&format!("[binder to {server_name}]"), profile);
        *self.grafted.entry(Graft { client, marker, server }).or_insert_with(|| {
            let stacks = &mut profile.tally.stacks;
            let frames = stacks.frames(server).chain(stacks.frames(marker));
            let locations: Vec<_> = frames.map(|frame| stacks.locations()[frame]).collect();
            stacks.push_all(client, &locations)
        })
    }
}

fn kernel_function(location: Location, profile: &Profile) -> Option<Cow<'_, str>> {
    let module = profile.library.binary(location.binary).in_kernel().then(|| profile.module(location.binary))?;
    Some(module.symbol_at(module.address_of(location.position)?)?.name)
}

fn trim(mut stack: StackId, profile: &Profile) -> StackId {
    let stacks = &profile.tally.stacks;
    while let Some(node) = stacks.node(stack) {
        let location = stacks.locations()[node.frame as usize].unpack();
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
pub(crate) fn stack_of(whereabouts: Whereabouts, profile: &mut Profile) -> StackId {
    let marker = match whereabouts {
        Whereabouts::In(stack) => return stack,
        Whereabouts::StackNotKept => "[stack not kept]",
        Whereabouts::NotSampled => "[between samples]",
        Whereabouts::NotStarted => "[not yet started]",
        Whereabouts::BeforeRecording => "[waiting since before the recording]",
        Whereabouts::Lost => "[records lost]",
    };
    marker_stack(marker, profile)
}

/// A stack of one frame that stands for no code.
pub(crate) fn marker_stack(name: &str, profile: &mut Profile) -> StackId {
    let location = profile.library.markers.location(name);
    profile.tally.stacks.push(StackId::empty(End::Root), location)
}
