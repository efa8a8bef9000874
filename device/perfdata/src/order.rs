//! Merges the CPUs' records by time.
//!
//! A round is one pass over all the rings. A record written while a pass is under way may be
//! missed by it, but not by the next. So once a round ends, nothing still to come is older than
//! the newest record of the round before, and everything up to that time can go.

/// Holds items back until nothing older can still come.
#[derive(Debug)]
pub struct Sorter<T> {
    waiting: Vec<(u64, T)>,
    safe_until: u64,
}

impl<T> Default for Sorter<T> {
    fn default() -> Self {
        Self { waiting: Vec::new(), safe_until: 0 }
    }
}

impl<T> Sorter<T> {
    #[inline]
    pub fn push(&mut self, time: u64, item: T) {
        self.waiting.push((time, item));
    }

    /// Items of equal time keep their order.
    pub fn end_round(&mut self) -> impl Iterator<Item = (u64, T)> {
        self.waiting.sort_by_key(|&(time, _)| time);
        let ready = self.waiting.partition_point(|&(time, _)| time <= self.safe_until);
        self.safe_until = self.waiting.last().map_or(0, |&(time, _)| time).max(self.safe_until);
        self.waiting.drain(..ready)
    }

    pub fn finish(&mut self) -> impl Iterator<Item = (u64, T)> {
        self.safe_until = u64::MAX;
        self.end_round()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rings_drained_at_different_moments_come_out_in_order() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut rings = vec![Vec::new(); random.usize(1..6)];
            let (mut sorter, mut now, mut out) = (Sorter::default(), 0, Vec::new());
            for round in 0..=20 {
                for drained in 0..rings.len() {
                    for _ in 0..if round < 20 { random.usize(0..10) } else { 0 } {
                        now += 1;
                        let ring = random.usize(..rings.len());
                        rings[ring].push(now);
                    }
                    rings[drained].drain(..).for_each(|time| sorter.push(time, ()));
                }
                out.extend(sorter.end_round().map(|(time, ())| time));
            }
            out.extend(sorter.finish().map(|(time, ())| time));
            assert_eq!(out, (1..=now).collect::<Vec<_>>(), "seed {seed}");
        }
    }
}
