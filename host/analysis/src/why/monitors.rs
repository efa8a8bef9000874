//! Who held the Java monitors that threads waited for.

use dp_profile::{Metric, State, ThreadId, Waker};

use super::histories::Histories;
use crate::select::Selection;
use crate::sums::{WaitKind, heaviest_first};

/// The selected waits for monitors, by holder, longest first. The profile must have been read with times.
pub fn monitor_waits(selection: &Selection<'_>) -> Vec<(Option<ThreadId>, u64)> {
    let histories = Histories::new(selection.profile);
    let mut waits = Vec::new();
    for part in selection.moments(Metric::WallClock) {
        let (thread, context) = (part.origin.thread, selection.context(part.origin.context));
        if context.state != Some(State::Sleeping) || histories.kind_of(&part) != WaitKind::Monitor {
            continue;
        }
        let mut rest = part.times();
        // The selection may have cut it short of the release that tells who held the monitor.
        let stretches = &histories.of(thread).stretches;
        let whole = stretches[..stretches.partition_point(|it| it.time <= part.time)].last().unwrap_or(&part);
        for turn in histories.turns(whole, part.times()) {
            rest.start = turn.times.end.min(rest.end);
            waits.push((Some(turn.holder), rest.start - turn.times.start));
        }
        let is_last = histories.last_wait(thread).is_some_and(|last| last.time <= part.time);
        let holder = if is_last { histories.holder_for(thread) } else { context.waker.and_then(Waker::thread) };
        waits.extend((!rest.is_empty()).then_some((holder, rest.end - rest.start)));
    }
    heaviest_first(waits.into_iter())
}
