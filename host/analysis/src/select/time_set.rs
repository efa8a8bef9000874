//! Sets of points in time.

use std::hash::Hash;
use std::ops::Range;

use itertools::Itertools;
use rustc_hash::FxHashMap;

/// Ranges of nanoseconds, in order, none empty and none touching another.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct TimeSet(Vec<Range<u64>>);

impl TimeSet {
    pub fn always() -> Self {
        Self::union(std::iter::once(0..u64::MAX).collect())
    }

    pub fn union(mut ranges: Vec<Range<u64>>) -> Self {
        ranges.retain(|range| !range.is_empty());
        ranges.sort_unstable_by_key(|range| range.start);
        let mut merged = Vec::<Range<u64>>::new();
        for range in ranges {
            match merged.last_mut() {
                Some(last) if range.start <= last.end => last.end = last.end.max(range.end),
                _ => merged.push(range),
            }
        }
        Self(merged)
    }

    /// The union of each key's ranges.
    pub fn by_key<K: Eq + Hash>(ranges: impl IntoIterator<Item = (K, Range<u64>)>) -> FxHashMap<K, Self> {
        ranges.into_iter().into_group_map().into_iter().map(|(key, ranges)| (key, Self::union(ranges))).collect()
    }

    /// How much of `times` it holds.
    pub fn length_within(&self, times: Range<u64>) -> u64 {
        self.within(times).map(|part| part.end - part.start).sum()
    }

    /// The whole of its first range that has some of `times`.
    pub fn first_meeting(&self, times: Range<u64>) -> Option<Range<u64>> {
        self.0.get(self.0.partition_point(|range| range.end <= times.start)).filter(|it| it.start < times.end).cloned()
    }

    pub fn complement(&self) -> Self {
        let mut gaps = Vec::new();
        let mut start = 0;
        for range in &self.0 {
            gaps.push(start..range.start);
            start = range.end;
        }
        gaps.push(start..u64::MAX);
        Self::union(gaps)
    }

    /// The parts of `range` that are in the set.
    #[inline]
    pub fn within(&self, range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let first = self.0.partition_point(|stretch| stretch.end <= range.start);
        let overlapping = self.0[first..].iter().take_while(move |stretch| stretch.start < range.end);
        overlapping.map(move |stretch| stretch.start.max(range.start)..stretch.end.min(range.end))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_flag_for_every_nanosecond() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let ranges: Vec<_> = (0..random.usize(..6)).map(|_| random.u64(..50)..random.u64(..50)).collect();
            let set = TimeSet::union(ranges.clone());
            let asked = random.u64(..25)..random.u64(25..60);
            let (inside, outside): (Vec<_>, Vec<_>) =
                asked.clone().partition(|time| ranges.iter().any(|range| range.contains(time)));
            assert_eq!(set.within(asked.clone()).flatten().collect::<Vec<_>>(), inside, "seed {seed}");
            assert_eq!(set.complement().within(asked).flatten().collect::<Vec<_>>(), outside, "seed {seed}");
        }
    }
}
