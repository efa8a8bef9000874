//! How much a set of samples counts for.

use std::iter::Sum;
use std::ops::{AddAssign, Sub};

/// Samples, and the events that they stand for. The period comes first, so it decides the order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Weight {
    pub period: u64,
    pub samples: u64,
}

impl Weight {
    /// This period as a percentage of the other's.
    pub fn share_of(self, total: Self) -> f64 {
        percent(self.period, total.period)
    }
}

pub fn percent(part: u64, whole: u64) -> f64 {
    if whole == 0 { 0.0 } else { 100.0 * part as f64 / whole as f64 }
}

impl AddAssign for Weight {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.period = self.period.saturating_add(other.period);
        self.samples = self.samples.saturating_add(other.samples);
    }
}

impl Sub for Weight {
    type Output = Self;

    #[inline]
    fn sub(self, part: Self) -> Self {
        Self { period: self.period.saturating_sub(part.period), samples: self.samples.saturating_sub(part.samples) }
    }
}

impl Sum for Weight {
    fn sum<I: Iterator<Item = Self>>(weights: I) -> Self {
        let mut total = Self::default();
        weights.for_each(|weight| total += weight);
        total
    }
}
