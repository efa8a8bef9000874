//! The times in which switch records may have been lost.
//!
//! The kernel reports a loss only when the ring has room again. What it lost lies between that
//! report and the last record of the same CPU.

use std::ops::Range;

use rustc_hash::FxHashMap;

/// The stretches of time in which a thread may have switched unseen.
#[derive(Debug, Default)]
pub struct Gaps {
    /// In order, and apart.
    gaps: Vec<Range<u64>>,
    /// By CPU, or under `None` for records that do not name theirs: the time of the latest record.
    latest: FxHashMap<Option<u32>, u64>,
}

impl Gaps {
    /// A record has got through.
    #[inline]
    pub fn saw(&mut self, cpu: Option<u32>, time: u64) {
        self.latest.insert(cpu, time);
    }

    /// A loss is reported.
    pub fn lost(&mut self, cpu: Option<u32>, time: u64) {
        // A ring that has had no record cannot be full, so this report names the wrong CPU.
        let earliest = || self.latest.values().copied().min().unwrap_or(time);
        let since = self.latest.get(&cpu).copied().unwrap_or_else(earliest);
        self.add(since.min(time)..time);
    }

    fn add(&mut self, mut gap: Range<u64>) {
        let first = self.gaps.partition_point(|other| other.end < gap.start);
        let end = self.gaps.partition_point(|other| other.start <= gap.end);
        for overlapped in &self.gaps[first..end] {
            gap = gap.start.min(overlapped.start)..gap.end.max(overlapped.end);
        }
        self.gaps.splice(first..end, [gap]);
    }

    /// Whether a gap lies anywhere within `time`.
    pub fn overlap(&self, time: Range<u64>) -> bool {
        self.trusted_until(time.clone()) < time.end
    }

    /// How far into `time` a thread's last known state can be trusted.
    #[inline]
    pub fn trusted_until(&self, time: Range<u64>) -> u64 {
        let next = self.gaps.partition_point(|gap| gap.end <= time.start);
        self.gaps.get(next).map_or(time.end, |gap| gap.start.max(time.start).min(time.end))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gap_reaches_back_to_the_last_record_of_its_own_cpu() {
        let mut gaps = Gaps::default();
        gaps.saw(Some(0), 100);
        gaps.saw(Some(1), 180);
        gaps.lost(Some(0), 200);
        assert_eq!(gaps.trusted_until(10..90), 90);
        assert_eq!(gaps.trusted_until(10..500), 100);
        assert_eq!(gaps.trusted_until(180..500), 180);
        assert_eq!(gaps.trusted_until(200..500), 500);
        assert_eq!([10..100, 10..101, 150..160, 200..210].map(|time| gaps.overlap(time)), [false, true, true, false]);
    }

    #[test]
    fn gaps_that_overlap_become_one_in_any_order() {
        let mut gaps = Gaps::default();
        for gap in [50..60, 10..20, 80..90, 15..55] {
            gaps.add(gap);
        }
        assert_eq!(gaps.gaps, [10..60, 80..90]);
    }
}
