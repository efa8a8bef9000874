//! Sums up the calls of one function, in memory that does not grow with their number.

use crate::summary::{Percentiles, SlowCall, Summary, Unfinished};
use crate::unpaired::Cause;

/// Durations are kept to this many bits after the first, so that a percentile is off by at most 0.4%.
const PRECISION: u32 = 7;

/// The calls of one function so far.
#[derive(Clone, Debug)]
pub struct Tally {
    summary: Summary,
    /// How many of the slowest calls are kept.
    kept: usize,
    /// Calls by [`fine_bucket`].
    fine: Vec<u64>,
}

fn fine_bucket(duration: u64) -> usize {
    let dropped_bits = (duration | 1).ilog2().saturating_sub(PRECISION);
    ((dropped_bits as usize) << PRECISION) + (duration >> dropped_bits) as usize
}

fn middle_of(bucket: usize) -> u64 {
    let dropped_bits = (bucket >> PRECISION).saturating_sub(1);
    let lowest = ((bucket - (dropped_bits << PRECISION)) as u64) << dropped_bits;
    lowest + (1 << dropped_bits) / 2
}

fn count_in(buckets: &mut Vec<u64>, bucket: usize) {
    if buckets.len() <= bucket {
        buckets.resize(bucket + 1, 0);
    }
    buckets[bucket] += 1;
}

impl Tally {
    /// `kept` is how many of the slowest calls the summary lists.
    pub fn new(name: &str, probe_cost: Option<u64>, kept: usize) -> Self {
        Self { summary: Summary { name: name.to_owned(), probe_cost, ..Summary::default() }, kept, fine: Vec::new() }
    }

    /// `describe` is only called for a call that is among the slowest so far.
    pub fn add(&mut self, duration: u64, describe: impl FnOnce() -> SlowCall) {
        let summary = &mut self.summary;
        let times = &mut summary.percentiles;
        times.min = if summary.count == 0 { duration } else { times.min.min(duration) };
        times.max = times.max.max(duration);
        summary.count += 1;
        summary.total = summary.total.saturating_add(duration);
        count_in(&mut self.fine, fine_bucket(duration));
        count_in(&mut summary.histogram, Summary::bucket_of(duration));
        self.rank(duration, describe);
    }

    /// Adds a call that is open or has failed. It is in no sum, but may be among the slowest.
    pub fn add_unfinished(&mut self, call: SlowCall, reason: &str) {
        let unfinished = &mut self.summary.unfinished;
        if let Some(known) = unfinished.iter_mut().find(|it| it.cause.reason == reason) {
            known.cause.count += 1;
            known.longest = known.longest.max(call.duration);
        } else {
            let cause = Cause { count: 1, reason: reason.to_owned() };
            unfinished.push(Unfinished { fate: call.fate, cause, longest: call.duration });
        }
        self.rank(call.duration, || call);
    }

    fn rank(&mut self, duration: u64, describe: impl FnOnce() -> SlowCall) {
        let summary = &mut self.summary;
        let rank = summary.slowest.partition_point(|call| call.duration >= duration);
        if rank < self.kept {
            summary.slowest.insert(rank, describe());
            summary.slowest.truncate(self.kept);
        }
    }

    /// About the duration of the call that has `rank` shorter ones before it.
    fn duration_at(&self, rank: u64) -> u64 {
        let mut seen = 0;
        let bucket = self.fine.iter().position(|count| {
            seen += count;
            seen > rank
        });
        let Percentiles { min, max, .. } = self.summary.percentiles;
        bucket.map_or(max, middle_of).clamp(min, max)
    }

    pub fn summary(&self) -> Summary {
        let mut percentiles = Percentiles::of(self.summary.count, |rank| self.duration_at(rank));
        percentiles.min = self.summary.percentiles.min;
        percentiles.max = self.summary.percentiles.max;
        Summary { percentiles, ..self.summary.clone() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_within_half_a_percent_and_the_slowest_are_exact() {
        let mut random = fastrand::Rng::with_seed(4);
        let mut durations: Vec<_> = (0..1000).map(|_| random.u64(..) >> random.u32(20..64)).collect();
        let mut tally = Tally::new("f", None, 3);
        durations.iter().for_each(|&duration| tally.add(duration, || SlowCall { duration, ..SlowCall::default() }));
        durations.sort_unstable();
        let summary = tally.summary();
        let Percentiles { min, p50, p90, p99, max } = summary.percentiles;
        assert_eq!((summary.count, min, max), (1000, durations[0], durations[999]));
        for (found, expected) in [(p50, durations[499]), (p90, durations[899]), (p99, durations[989])] {
            assert!(found.abs_diff(expected) <= expected / 200, "{found} for {expected}");
        }
        assert!(summary.slowest.iter().map(|call| call.duration).eq(durations.into_iter().rev().take(3)));
        assert_eq!(summary.histogram.iter().sum::<u64>(), 1000);
    }

    #[test]
    fn the_longest_duration_has_a_bucket() {
        let mut tally = Tally::new("f", None, 0);
        tally.add(u64::MAX, SlowCall::default);
        assert_eq!(tally.summary().percentiles.p50, u64::MAX);
        assert!(tally.summary().text().contains("1 call,"));
    }
}
