//! The stacks that stretches are counted under.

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
    grafted: FxHashMap<Graft, StackId>,
}

impl Frames {
    /// A stack that was sampled in the scheduler, up to the innermost function that says why the thread
    /// waits. Where the kernel has no names, that is the user's function.
    #[inline]
    pub fn of_wait(&mut self, sampled: StackId, profile: &Profile) -> StackId {
        *self.trimmed.entry(sampled).or_insert_with(|| trim(sampled, profile))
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

fn trim(mut stack: StackId, profile: &Profile) -> StackId {
    let stacks = &profile.tally.stacks;
    while let Some(node) = stacks.node(stack) {
        let location = stacks.locations()[node.frame as usize].unpack();
        if stacks.node(node.callers).is_none() || !profile.library.binary(location.binary).in_kernel() {
            break;
        }
        let module = profile.module(location.binary);
        let symbol = module.address_of(location.position).and_then(|address| module.symbol_at(address));
        if symbol.is_some_and(|symbol| !is_scheduler(&symbol.name)) {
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
