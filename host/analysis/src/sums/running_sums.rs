//! The weight of any stretch of a list, in one subtraction.

use dp_profile::Weight;

/// Its period cannot overflow, so a huge one spoils only the stretches that hold it.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, packed(8))]
struct Sum {
    period: u128,
    samples: u64,
}

/// For each item of a list, and for its end: the weight of all the items before.
#[derive(Debug)]
pub(super) struct RunningSums(Vec<Sum>);

impl Default for RunningSums {
    fn default() -> Self {
        Self(vec![Sum::default()])
    }
}

impl RunningSums {
    #[inline]
    pub fn push(&mut self, weight: Weight) {
        let Sum { period, samples } = self.0[self.0.len() - 1];
        self.0.push(Sum { period: period + u128::from(weight.period), samples: samples + weight.samples });
    }

    /// Of the items from `start` up to `end`, without that one.
    #[inline]
    pub fn between(&self, start: u32, end: u32) -> Weight {
        let (before, until) = (self.0[start as usize], self.0[end as usize]);
        let period = u64::try_from(until.period - before.period).unwrap_or(u64::MAX);
        Weight { period, samples: until.samples - before.samples }
    }
}
