//! Sums up the timed calls that a selection leaves.

use dp_latency::{Percentiles, SlowCall, Summary, Tally};

use crate::calls::{Calls, TimedCall};
use crate::profile::Profile;

impl Calls {
    /// A call is selected by its thread, its start and its length.
    pub fn selected_in<'a>(&'a self, profile: &'a Profile) -> impl Iterator<Item = &'a TimedCall> {
        let selection = profile.selection();
        self.timed.iter().filter(move |call| {
            let thread = profile.thread(call.thread);
            selection.slower_than.is_none_or(|limit| call.duration > limit)
                && selection.filter.allows_thread(thread)
                && profile.windows().holds(thread, call.start)
        })
    }
}

/// Lists the `kept` slowest calls. Unpaired ones are those of the whole recording.
pub fn summarise_calls(profile: &Profile, calls: &Calls, kept: usize) -> Summary {
    let mut tally = Tally::new(&calls.name, calls.probe_cost, kept);
    let mut durations = Vec::new();
    for call in calls.selected_in(profile) {
        let TimedCall { thread, start, duration, .. } = *call;
        let thread = profile.thread(thread);
        tally.add(duration, || SlowCall { tid: thread.tid, comm: thread.comm.clone(), start, duration });
        durations.push(duration);
    }
    // With every duration at hand, the percentiles can be exact.
    durations.sort_unstable();
    let percentiles = Percentiles::of(durations.len() as u64, |rank| durations[rank as usize]);
    Summary { percentiles, unpaired: calls.unpaired.clone(), notes: calls.notes.clone(), ..tally.summary() }
}
