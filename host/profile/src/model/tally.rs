//! The samples or stretches of each [`Origin`]: their sum and, if asked for, each one's time.

use std::ops::Range;

use super::numbering::{Firsts, Numbering};
use super::origin::Origin;
use super::weight::Weight;

/// One sample or one stretch.
#[derive(Clone, Copy, Debug)]
pub struct Moment<'a> {
    pub origin: &'a Origin,
    /// In nanoseconds, on the recording's clock.
    pub time: u64,
    pub period: u64,
    /// 1, or 0 for running that only borrows the stack of a later sample.
    pub samples: u32,
}

impl Moment<'_> {
    /// A stretch lasts for its period, and a sample is a point.
    #[inline]
    pub fn duration(&self) -> u64 {
        if self.origin.metric.is_wall_clock() { self.period } else { 0 }
    }

    /// Never empty: a point takes one nanosecond.
    #[inline]
    pub fn times(&self) -> Range<u64> {
        self.time..self.time.saturating_add(self.duration().max(1))
    }

    #[inline]
    pub fn weight(&self) -> Weight {
        Weight { period: self.period, samples: self.samples.into() }
    }
}

/// A [`Moment`] as it is stored.
#[derive(Clone, Copy, Debug)]
struct Entry {
    time: u64,
    period: u64,
    origin_number: u32,
    samples: u32,
}

/// All the samples of a profile, or all its stretches.
#[derive(Debug, Default)]
pub struct Tally {
    origins: Numbering<Origin>,
    by_stack: Firsts,
    /// By the origin's number.
    weights: Vec<Weight>,
    entries: Option<Vec<Entry>>,
}

impl Tally {
    pub(crate) fn new(keeps_times: bool) -> Self {
        Self { entries: keeps_times.then(Vec::new), ..Self::default() }
    }

    #[inline(always)]
    pub(crate) fn add(&mut self, origin: Origin, time: u64, weight: Weight) {
        let number = self.number(origin);
        self.add_to(number, time, weight);
    }

    #[inline(always)]
    pub(crate) fn number(&mut self, origin: Origin) -> u32 {
        let number = self.origins.number_owned(&mut self.by_stack, origin.stack.index(), origin);
        self.weights.resize(self.origins().len(), Weight::default());
        number
    }

    #[inline(always)]
    pub(crate) fn add_to(&mut self, origin_number: u32, time: u64, weight: Weight) {
        self.weights[origin_number as usize] += weight;
        if let Some(entries) = &mut self.entries {
            entries.push(Entry { time, period: weight.period, origin_number, samples: weight.samples as u32 });
        }
    }

    /// Frees the memory that only counting needs, and puts the moments in time order.
    pub(crate) fn finish(&mut self) {
        self.origins.shrink();
        self.by_stack = Firsts::default();
        self.entries.iter_mut().for_each(|entries| entries.sort_by_key(|entry| entry.time));
    }

    /// By number.
    #[inline]
    pub fn origins(&self) -> &[Origin] {
        self.origins.keys()
    }

    /// By the origin's number.
    #[inline]
    pub fn weights(&self) -> &[Weight] {
        &self.weights
    }

    #[inline]
    pub fn sums(&self) -> impl Iterator<Item = (&Origin, &Weight)> {
        self.origins().iter().zip(&self.weights)
    }

    /// Each with its origin's number, in time order. There are none unless times were kept.
    #[inline]
    pub fn moments(&self) -> impl Iterator<Item = (usize, Moment<'_>)> {
        self.entries.iter().flatten().map(|&Entry { time, period, origin_number, samples }| {
            let number = origin_number as usize;
            (number, Moment { origin: &self.origins()[number], time, period, samples })
        })
    }
}
