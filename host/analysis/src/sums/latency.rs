//! Sums up the operations that a selection leaves.

use dp_latency::{Percentiles, SlowCall, Summary, Tally};
use dp_profile::{Ending, Kind, Operation};
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use crate::select::Selection;

/// The selected operations of one name.
#[derive(Debug)]
pub struct Calls<'a> {
    /// The kinds of that name, as of a server that was started again, are taken together.
    pub kind: Kind,
    /// By their start.
    pub operations: Vec<&'a Operation>,
}

/// Every name that the recording has operations of, whether or not any is selected.
pub fn calls_by_name<'a>(selection: &Selection<'a>) -> Vec<Calls<'a>> {
    let mut by_name = IndexMap::<&str, Calls<'_>, FxBuildHasher>::default();
    let mut places = Vec::new();
    for kind in &selection.profile.kinds {
        let entry = by_name.entry(&kind.name);
        places.push(entry.index());
        entry
            .and_modify(|calls| kind.unpaired.iter().for_each(|it| calls.kind.add_unpaired(it.count, &it.reason)))
            .or_insert_with(|| Calls { kind: kind.clone(), operations: Vec::new() });
    }
    for operation in &selection.profile.operations {
        let calls = &mut by_name[places[operation.kind.0 as usize]];
        match operation.ending {
            Ending::Returned => calls.operations.extend(selection.has_operation(operation).then_some(operation)),
            Ending::Open => calls.kind.add_unpaired(1, "had not returned when the recording ended"),
            Ending::Failed => calls.kind.add_unpaired(1, "failed"),
        }
    }
    by_name.into_values().collect()
}

impl Calls<'_> {
    /// Lists the `kept` slowest. The unpaired are those of the whole recording.
    pub fn summary(&self, selection: &Selection<'_>, kept: usize) -> Summary {
        let mut tally = Tally::new(&self.kind.name, self.kind.probe_cost, kept);
        let mut durations = Vec::new();
        for operation in &self.operations {
            let thread = selection.thread(operation.thread);
            let (start, duration) = (operation.times.start, operation.duration());
            tally.add(duration, || SlowCall { tid: thread.tid, comm: thread.comm.clone(), start, duration });
            durations.push(duration);
        }
        // With every duration at hand, the percentiles can be exact.
        durations.sort_unstable();
        let percentiles = Percentiles::of(durations.len() as u64, |rank| durations[rank as usize]);
        Summary { percentiles, unpaired: self.kind.unpaired.clone(), notes: self.kind.notes.clone(), ..tally.summary() }
    }
}
