//! Sums up the operations that a selection leaves.

use std::cmp::Reverse;

use dp_latency::{Fate, Percentiles, SlowCall, Summary, Tally};
use dp_profile::{Ending, Kind, Operation, ProcessId, Subject, Undelivered};
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::amounts::{heaviest_first, saturating_sum};
use crate::select::Selection;

/// An open call that has lasted no longer than this may just have been under way at the edge of the recording.
const SHORTEST_HANG: u64 = 100_000_000;

/// The selected operations of one name.
#[derive(Debug)]
pub struct Calls<'a> {
    /// The kinds of that name, as of a server that was started again, are taken together.
    pub kind: Kind,
    /// They are calls of several binder objects.
    pub has_several_nodes: bool,
    /// Those that returned, by their start.
    pub operations: Vec<&'a Operation>,
    /// Those that are open or have failed.
    pub unfinished: Vec<&'a Operation>,
    pub undelivered: Vec<&'a Undelivered>,
}

/// Every name that the recording has operations of, whether or not any is selected.
pub fn calls_by_name<'a>(selection: &Selection<'a>) -> Vec<Calls<'a>> {
    let profile = selection.profile;
    let mut by_name = IndexMap::<&str, Calls<'_>, FxBuildHasher>::default();
    let mut places = Vec::new();
    for kind in &profile.kinds {
        let entry = by_name.entry(&kind.name);
        places.push(entry.index());
        entry.and_modify(|calls| calls.take_in(kind)).or_insert_with(|| Calls::new(kind.clone()));
    }
    for operation in profile.operations.iter().filter(|operation| selection.has_operation(operation)) {
        let calls = &mut by_name[places[operation.kind.0 as usize]];
        if operation.ending == Ending::Returned { &mut calls.operations } else { &mut calls.unfinished }
            .push(operation);
    }
    for call in selection.undelivered_calls() {
        by_name[places[call.kind.0 as usize]].undelivered.push(call);
    }
    by_name.into_values().collect()
}

impl<'a> Calls<'a> {
    fn new(kind: Kind) -> Self {
        Self { kind, has_several_nodes: false, operations: Vec::new(), unfinished: Vec::new(), undelivered: Vec::new() }
    }

    fn take_in(&mut self, kind: &Kind) {
        kind.unpaired.iter().for_each(|cause| self.kind.add_unpaired(cause.count, &cause.reason));
        let node = |kind: &Kind| Some(kind.method()?.target?.node);
        self.has_several_nodes |= node(kind) != node(&self.kind);
    }

    /// Whether they returned or not.
    pub fn all(&self) -> impl Iterator<Item = &'a Operation> {
        self.operations.iter().chain(&self.unfinished).copied()
    }

    /// With the longest wait of those that were never delivered.
    pub fn total(&self) -> u64 {
        let stuck = self.undelivered.iter().map(|call| call.waited).max();
        saturating_sum(self.all().map(Operation::duration).chain(stuck))
    }

    /// The time from sending to receipt, in all.
    pub fn queued(&self) -> u64 {
        let waits = self.all().filter_map(Operation::queued).chain(self.undelivered.iter().map(|call| call.queued()));
        saturating_sum(waits.map(|times| times.end - times.start))
    }

    /// The time from receipt to the reply, or to the end of a call that has none, in all.
    pub fn served(&self) -> u64 {
        saturating_sum(self.all().filter_map(|it| it.service.as_ref()).map(|it| it.times.end - it.times.start))
    }

    /// The time from the reply to its receipt, in all. That is mostly the client's wait for a CPU.
    pub fn returning(&self) -> u64 {
        saturating_sum(self.all().filter_map(|it| Some(it.times.end.saturating_sub(it.service.as_ref()?.times.end))))
    }

    /// How many calls each process made, most first.
    pub fn clients(&self) -> Vec<(Option<ProcessId>, u64)> {
        let requests = self.all().filter_map(|it| it.request).chain(self.undelivered.iter().map(|it| it.request));
        heaviest_first(requests.map(|request| (request.client, 1)))
    }

    /// The length of the longest open call, if that is far longer than any that returned.
    pub fn hang(&self) -> Option<u64> {
        let open = self.unfinished.iter().filter(|it| it.ending.fate() == Fate::Open).map(|it| it.duration()).max()?;
        let returned = self.operations.iter().map(|it| it.duration()).max().unwrap_or(0);
        (open >= SHORTEST_HANG && open / 2 > returned).then_some(open)
    }

    /// Calls that hang come first, then the functions that were asked for, then the others by their time in all.
    pub fn rank(&self) -> impl Ord + use<> {
        (Reverse(self.hang()), (self.kind.subject != Subject::Function).then(|| Reverse(self.total())))
    }

    /// Lists the `kept` slowest. The unpaired are those of the whole recording.
    pub fn summary(&self, selection: &Selection<'_>, kept: usize) -> Summary {
        let slow_call = |operation: &Operation| {
            let thread = selection.thread(operation.thread);
            let (start, duration) = (operation.times.start, operation.duration());
            SlowCall { tid: thread.tid, comm: thread.comm.clone(), start, duration, fate: operation.ending.fate() }
        };
        let mut tally = Tally::new(&self.kind.name, self.kind.probe_cost, kept);
        let mut durations = Vec::new();
        for operation in &self.operations {
            tally.add(operation.duration(), || slow_call(operation));
            durations.push(operation.duration());
        }
        for operation in &self.unfinished {
            tally.add_unfinished(slow_call(operation), operation.ending.reason());
        }
        // With every duration at hand, the percentiles can be exact.
        durations.sort_unstable();
        let percentiles = Percentiles::of(durations.len() as u64, |rank| durations[rank as usize]);
        let mut kind = self.kind.clone();
        if !self.undelivered.is_empty() {
            kind.add_unpaired(self.undelivered.len() as u64, "were still queued when the recording ended");
        }
        Summary {
            is_section: matches!(kind.subject, Subject::Section(_)),
            percentiles,
            unpaired: kind.unpaired,
            notes: kind.notes,
            ..tally.summary()
        }
    }
}
