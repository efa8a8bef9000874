//! An event's selected samples, summed by thread and by quantum of time.

use crate::select::Selection;
use std::cmp::Reverse;
use std::ops::Range;

use rustc_hash::FxHashMap;

use dp_profile::{Metric, Moment, State, ThreadId};

/// Equal steps of time. All figures are nanoseconds on the recording's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quanta {
    pub start: u64,
    pub quantum: u64,
    pub count: usize,
}

impl Quanta {
    /// Steps of `quantum` that cover `extent`.
    pub fn over(extent: &Range<u64>, quantum: u64) -> Self {
        let quantum = quantum.max(1);
        let count = (extent.end - extent.start).div_ceil(quantum).max(1);
        Self { start: extent.start, quantum, count: count.try_into().unwrap_or(usize::MAX) }
    }

    /// The shortest round steps of which `most` cover `extent`.
    pub fn fitting(extent: &Range<u64>, most: usize) -> Self {
        let least = (extent.end - extent.start).div_ceil(most.max(1) as u64).max(1);
        let decade = 10u64.pow(least.ilog10());
        let round = [10, 20, 25, 40, 50, 100].into_iter().map(|tenths| decade.saturating_mul(tenths) / 10);
        Self::over(extent, round.filter(|&step| step >= least).min().unwrap_or(least))
    }

    /// The times of the quanta with these indices.
    pub fn times(self, indices: Range<usize>) -> Range<u64> {
        let time = |index: usize| self.start.saturating_add(self.quantum.saturating_mul(index as u64));
        time(indices.start)..time(indices.end)
    }

    pub fn index_of(self, time: u64) -> usize {
        ((time.saturating_sub(self.start) / self.quantum) as usize).min(self.count - 1)
    }

    /// Calls `add` with each quantum's index and its part of the period. A stretch is spread over the time
    /// that it covers.
    #[inline]
    pub fn share_out(self, moment: &Moment<'_>, mut add: impl FnMut(usize, u64)) {
        let first = self.index_of(moment.time);
        if moment.duration() == 0 {
            return add(first, moment.period);
        }
        let end = moment.time.saturating_add(moment.period);
        for index in first..=self.index_of(end.saturating_sub(1)) {
            let times = self.times(index..index + 1);
            add(index, end.min(times.end).saturating_sub(moment.time.max(times.start)));
        }
    }
}

/// From the first selected sample of `event` to just after the last. `None` if there is none.
pub fn extent(selection: &Selection<'_>, metric: Metric) -> Option<Range<u64>> {
    selection.moments(metric).map(|moment| moment.times()).reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
}

/// One thread's periods, by quantum.
#[derive(Clone, Debug)]
pub struct Strip {
    pub thread: ThreadId,
    pub periods: Vec<u64>,
    /// For wall-clock time, each period's parts in the order of [`State::ALL`]. Otherwise empty.
    pub by_state: Vec<[u64; State::ALL.len()]>,
    /// The sum of the periods or, for wall-clock time, of those spent in any known state but sleep.
    pub activity: u64,
}

/// What each thread did, and when.
#[derive(Clone, Debug)]
pub struct Timeline {
    pub metric: Metric,
    pub quanta: Quanta,
    /// The most active first.
    pub strips: Vec<Strip>,
}

impl Timeline {
    /// The profile must have been read with times and thread ids.
    pub fn new(selection: &Selection<'_>, metric: Metric, quanta: Quanta) -> Self {
        let is_wall_clock = metric.is_wall_clock();
        let mut strips = FxHashMap::default();
        for moment in selection.moments(metric) {
            let strip = strips.entry(moment.origin.thread).or_insert_with(|| Strip {
                thread: moment.origin.thread,
                periods: vec![0; quanta.count],
                by_state: vec![Default::default(); if is_wall_clock { quanta.count } else { 0 }],
                activity: 0,
            });
            let state = selection.state_of(moment.origin);
            if !is_wall_clock || state.is_some_and(|state| state != State::Sleeping) {
                strip.activity = strip.activity.saturating_add(moment.period);
            }
            quanta.share_out(&moment, |index, period| {
                strip.periods[index] = strip.periods[index].saturating_add(period);
                if let Some(state) = state {
                    let part = &mut strip.by_state[index][state as usize];
                    *part = part.saturating_add(period);
                }
            });
        }
        let mut strips: Vec<_> = strips.into_values().collect();
        strips.sort_by_key(|strip| (Reverse(strip.activity), strip.thread));
        Self { metric, quanta, strips }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sketch::Sketch;

    #[test]
    fn quanta_are_round_and_cover_the_extent() {
        let quanta = Quanta::fitting(&(5..30_000_000_005), 100);
        assert_eq!(quanta, Quanta { start: 5, quantum: 400_000_000, count: 75 });
        assert_eq!(Quanta::fitting(&(7..8), 100), Quanta { start: 7, quantum: 1, count: 1 });
    }

    #[test]
    fn a_wait_is_spread_over_the_time_that_it_covers() {
        let mut sketch = Sketch::new();
        sketch.stretch(0, "a", State::Running, 1000, 30);
        sketch.stretch(0, "w", State::Blocked, 1030, 220);
        let profile = sketch.finish();
        let (all, metric) = (&Selection::all(&profile), Metric::WallClock);
        let timeline = Timeline::new(all, metric, Quanta::over(&extent(all, metric).unwrap(), 100));
        assert_eq!(timeline.strips[0].periods, [100, 100, 50]);
        assert_eq!(timeline.strips[0].by_state, [[30, 0, 0, 70], [0, 0, 0, 100], [0, 0, 0, 50]]);
    }
}
