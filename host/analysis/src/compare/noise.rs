//! How large a difference between two single recordings chance could explain.

use std::ops::AddAssign;

use dp_profile::{Context, State, Weight};

/// The chance of calling any function of two like recordings changed by sampling noise alone.
const FALSE_ALARM: f64 = 0.001;
/// The times of two runs differ by more than their sampling noise, and one run cannot tell by how much. So that tables
/// do not mark every row, this standard deviation is allowed, as a part of a function's weight. No gate passes on it.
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

    /// A figure that was seen once, and is not made of samples.
    pub(super) fn once(value: u64, samples: u64) -> Self {
        Self { weight: Weight { period: value, samples }, draws: 0 }
    }

    pub(super) fn draws(self) -> u64 {
        self.draws
    }

    pub(super) fn is_sampled(self) -> bool {
        self.draws != 0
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
/// before counts `scale` times. `is_time` says that it depends on the machine's speed.
pub fn noise(before: Measure, after: Measure, scale: f64, comparisons: usize, is_time: bool) -> f64 {
    // A bound on the normal distribution's tails, shared among all the comparisons.
    let deviations = (2.0 * (comparisons as f64 / FALSE_ALARM).ln()).sqrt();
    let larger = (before.weight.period as f64 * scale).max(after.weight.period as f64);
    let allowance = if is_time { RUN_TO_RUN * larger } else { 0.0 };
    deviations * (variance_of_difference(before, after, scale) + allowance.powi(2)).sqrt()
}
