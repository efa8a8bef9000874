//! The arithmetic of counts: multiplexing is scaled away, and migration is not taken for it.

/// Descriptors are switched and read one after another, so their times never quite agree. Time without a
/// counter is ignored up to this many nanoseconds, or up to this part of the whole.
const SLACK: u64 = 100_000;
const SLACK_DIVISOR: u64 = 200;

/// What the kernel says of one descriptor: a count, and the nanoseconds for which it was on and did run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reading {
    pub count: u64,
    pub enabled: u64,
    pub running: u64,
}

fn scaled(value: u64, numerator: u64, denominator: u64) -> u64 {
    if numerator == denominator || denominator == 0 {
        return value;
    }
    (value as f64 * numerator as f64 / denominator as f64 + 0.5) as u64
}

impl Reading {
    #[must_use]
    pub fn minus(self, other: Self) -> Self {
        Self {
            count: self.count.saturating_sub(other.count),
            enabled: self.enabled.saturating_sub(other.enabled),
            running: self.running.saturating_sub(other.running),
        }
    }

    /// A thread's descriptor for one CPU is enabled whenever the thread runs anywhere. `residence` is a
    /// software event in the same place: it never lacks a counter, so it runs just while the thread is there.
    #[must_use]
    pub fn while_resident(self, residence: Self) -> Self {
        Self { enabled: scaled(self.enabled, residence.running, residence.enabled), ..self }
    }
}

/// Counts that have each been scaled by their own times, so that they can be added up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Count {
    pub raw: u64,
    scaled: u64,
    /// The nanoseconds for which it should have had a counter.
    pub expected: u64,
    pub running: u64,
    /// The part of `expected` in places where it never got one.
    unseen: u64,
}

impl Count {
    pub fn new(count: u64, expected: u64, running: u64) -> Self {
        if running == 0 {
            return Self { expected, unseen: expected, ..Self::default() };
        }
        let is_whole = expected.saturating_sub(running) <= SLACK.max(expected / SLACK_DIVISOR);
        let expected = if is_whole { running } else { expected };
        Self { raw: count, scaled: scaled(count, expected, running), expected, running, unseen: 0 }
    }

    pub fn add(&mut self, other: Self) {
        self.raw += other.raw;
        self.scaled += other.scaled;
        self.expected += other.expected;
        self.running += other.running;
        self.unseen += other.unseen;
    }

    /// Where it never got a counter, the rate of the other places is assumed.
    pub fn estimate(self) -> u64 {
        scaled(self.scaled, self.expected, self.expected - self.unseen)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MILLISECOND: u64 = 1_000_000;

    /// One CPU's share of a thread that ran for a second.
    fn on_cpu(count: u64, resident_ms: u64, running_ms: u64) -> Count {
        let times =
            |count, milliseconds| Reading { count, enabled: 1000 * MILLISECOND, running: milliseconds * MILLISECOND };
        let reading = times(count, running_ms).while_resident(times(0, resident_ms));
        Count::new(reading.count, reading.enabled, reading.running)
    }

    fn total(parts: &[Count]) -> u64 {
        let mut sum = Count::default();
        parts.iter().for_each(|&part| sum.add(part));
        sum.estimate()
    }

    #[test]
    fn migration_adds_up_unscaled() {
        assert_eq!(total(&[on_cpu(9800, 980, 980), on_cpu(50, 20, 20), on_cpu(0, 0, 0)]), 9850);
    }

    #[test]
    fn each_cluster_is_scaled_by_its_own_times() {
        // 10 events a millisecond on the big core, which always has a counter; 2 on the little one, which
        // has one for a quarter of the time.
        let big = on_cpu(5000, 500, 500);
        let little = on_cpu(250, 500, 125);
        assert_eq!([big.estimate(), little.estimate(), total(&[big, little])], [5000, 1000, 6000]);
    }

    #[test]
    fn a_cpu_that_never_gave_a_counter_is_estimated_only_in_a_sum() {
        let starved = on_cpu(0, 200, 0);
        assert_eq!((starved.running, starved.expected), (0, 200 * MILLISECOND));
        assert_eq!(total(&[on_cpu(800, 800, 800), starved]), 1000);
    }
}
