//! The arithmetic of counts: multiplexing is scaled away, and migration is not taken for it.

/// Running shares above this count as whole. The counters of one thread are read one after another,
/// so their times never quite add up.
const WHOLE_SHARE: f64 = 0.995;

/// A count, with the nanoseconds for which it should have run and did run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reading {
    pub count: u64,
    pub enabled: u64,
    pub running: u64,
}

impl Reading {
    #[must_use]
    pub fn since(self, earlier: Self) -> Self {
        Self {
            count: self.count.saturating_sub(earlier.count),
            enabled: self.enabled.saturating_sub(earlier.enabled),
            running: self.running.saturating_sub(earlier.running),
        }
    }

    #[must_use]
    pub fn plus(self, other: Self) -> Self {
        Self {
            count: self.count + other.count,
            enabled: self.enabled + other.enabled,
            running: self.running + other.running,
        }
    }
}

/// Scales the readings of one event in one thread, a reading for each CPU; or a single reading.
///
/// Each is enabled whenever the thread runs anywhere, but runs only on its own CPU. So the event
/// lacked a counter only for the time that none of them accounts for. If some CPUs have no reading,
/// that time may as well have been spent there, and nothing is scaled.
pub fn scale(parts: &mut [Reading], covers_all_cpus: bool) {
    let enabled = parts.iter().map(|part| part.enabled).min().unwrap_or(0);
    let running: u64 = parts.iter().map(|part| part.running).sum();
    if running == 0 {
        parts.iter_mut().skip(1).for_each(|part| part.enabled = 0);
        return;
    }
    let is_multiplexed = covers_all_cpus && (running as f64) < enabled as f64 * WHOLE_SHARE;
    let (numerator, denominator) = if is_multiplexed { (u128::from(enabled), u128::from(running)) } else { (1, 1) };
    let scaled = |value: u64| ((u128::from(value) * numerator + denominator / 2) / denominator) as u64;
    for part in parts {
        *part = Reading { count: scaled(part.count), enabled: scaled(part.running), running: part.running };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn total(parts: &[(u64, u64)], covers_all_cpus: bool) -> (u64, u64, u64) {
        let mut parts: Vec<_> =
            parts.iter().map(|&(count, running)| Reading { count, enabled: 1000, running }).collect();
        scale(&mut parts, covers_all_cpus);
        let sum = parts.into_iter().fold(Reading::default(), Reading::plus);
        (sum.count, sum.enabled, sum.running)
    }

    #[test]
    fn migration_adds_up_unscaled() {
        assert_eq!(total(&[(9800, 980), (50, 20), (0, 0)], true), (9850, 1000, 1000));
    }

    #[test]
    fn multiplexing_is_scaled_once_across_clusters() {
        assert_eq!(total(&[(4900, 490), (25, 10)], true), (9850, 1000, 500));
        assert_eq!(total(&[(100, 250)], true), (400, 1000, 250));
    }

    #[test]
    fn time_on_a_cpu_that_is_not_watched_is_not_scaled_for() {
        assert_eq!(total(&[(50, 20)], false), (50, 20, 20));
    }

    #[test]
    fn an_event_that_never_ran_stays_uncounted() {
        assert_eq!(total(&[(0, 0), (0, 0)], true), (0, 1000, 0));
    }
}
