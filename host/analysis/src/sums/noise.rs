//! How large a difference between two measurements chance could explain.

use std::ops::AddAssign;

use dp_profile::{Context, State, Weight};

/// The chance of calling any function of two like recordings changed by sampling noise alone.
const FALSE_ALARM: f64 = 0.001;
/// Two runs differ by more than their sampling noise: clocks, caches and neighbours vary. This is
/// the standard deviation allowed for that, as a part of a function's weight.
const RUN_TO_RUN: f64 = 0.015;
/// A sleep is timed and not sampled, so it is trusted as if it had been sampled this often, in nanoseconds.
const SLEEP_RESOLUTION: u64 = 1_000_000;

/// A weight, and how much evidence there is for it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Measure {
    pub weight: Weight,
    /// The number of independent observations.
    draws: u64,
}

impl Measure {
    /// Of samples that all have the state of `context`.
    pub fn new(weight: Weight, context: &Context) -> Self {
        let draws = match context.state {
            Some(State::Sleeping | State::Blocked) => weight.samples.max(weight.period / SLEEP_RESOLUTION),
            // A wait for a CPU is timed too, but whom it befalls is chance.
            _ => weight.samples,
        };
        Self { weight, draws }
    }

    /// The number of draws is Poisson's, and each stands for its part of the period.
    fn variance(self) -> f64 {
        (self.weight.period as f64).powi(2) / self.draws.max(1) as f64
    }
}

impl AddAssign for Measure {
    fn add_assign(&mut self, other: Self) {
        self.weight += other.weight;
        self.draws = self.draws.saturating_add(other.draws);
    }
}

fn variance_of_difference(before: Measure, after: Measure, scale: f64) -> f64 {
    let as_seen = before.variance() * scale * scale + after.variance();
    // A short stretch may by chance have no sample at all of what the long one shows it should.
    let mut both = before;
    both += after;
    as_seen.max(both.variance() * scale)
}

/// How large a change in period noise could explain, in one of so many `comparisons`. The period
/// before counts `scale` times.
pub fn noise(before: Measure, after: Measure, scale: f64, comparisons: usize) -> f64 {
    // A bound on the normal distribution's tails, shared among all the comparisons.
    let deviations = (2.0 * (comparisons as f64 / FALSE_ALARM).ln()).sqrt();
    let larger = (before.weight.period as f64 * scale).max(after.weight.period as f64);
    deviations * (variance_of_difference(before, after, scale) + (RUN_TO_RUN * larger).powi(2)).sqrt()
}
