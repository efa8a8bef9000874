//! The sum of the samples of each [`Origin`].

use dp_symbols::Location;
use dp_unwind::End;

use crate::numbering::Numbering;
use crate::stacks::{Growing, Stacks};
use crate::{Origin, Weight};

/// Samples that have been located, and not yet counted.
#[derive(Debug, Default)]
pub(crate) struct Batch {
    frames: Vec<Location>,
    stacks: Vec<Growing>,
    /// Their stacks are set when they are counted.
    pub origins: Vec<Origin>,
    periods: Vec<u64>,
}

impl Batch {
    const FULL_AT_FRAMES: usize = 1 << 13;

    /// `frames` are innermost first.
    #[inline]
    pub fn push(&mut self, origin: Origin, frames: &[Location], end: End, period: u64) {
        self.stacks.push(Growing::new(self.frames.len()..self.frames.len() + frames.len(), end));
        self.frames.extend(frames.iter().copied());
        self.origins.push(origin);
        self.periods.push(period);
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.frames.len() >= Self::FULL_AT_FRAMES
    }

    pub fn clear(&mut self) {
        self.frames.clear();
        self.stacks.clear();
        self.origins.clear();
        self.periods.clear();
    }
}

#[derive(Debug, Default)]
pub(crate) struct Tally {
    pub stacks: Stacks,
    origins: Numbering<Origin>,
    /// By the origin's number.
    weights: Vec<Weight>,
}

impl Tally {
    pub fn count(&mut self, batch: &mut Batch) {
        self.stacks.intern(&batch.frames, &mut batch.stacks);
        batch.origins.iter_mut().zip(&batch.stacks).for_each(|(origin, stack)| origin.stack = stack.callers);
        self.add(&batch.origins, batch.periods.iter().map(|&period| Weight { period, samples: 1 }));
    }

    fn add(&mut self, origins: &[Origin], weights: impl IntoIterator<Item = Weight>) {
        let mut numbers = Vec::with_capacity(origins.len());
        self.origins.number(origins, &mut numbers);
        self.weights.resize(self.origins.keys().len(), Weight::default());
        numbers.into_iter().zip(weights).for_each(|(number, weight)| self.weights[number as usize] += weight);
    }

    #[inline]
    pub fn weights(&self) -> impl Iterator<Item = (&Origin, &Weight)> {
        self.origins.keys().iter().zip(&self.weights)
    }

    /// Keeps a share of every weight, and forgets those that are used up.
    pub fn decay(&mut self, kept: f64) {
        let scale = |value: u64| (value as f64 * kept) as u64;
        let scaled =
            |(&origin, it): (_, &Weight)| (origin, Weight { period: scale(it.period), samples: scale(it.samples) });
        let (origins, weights): (Vec<Origin>, Vec<_>) =
            self.weights().map(scaled).filter(|(_, it)| it.samples != 0).unzip();
        (self.origins, self.weights) = Default::default();
        self.add(&origins, weights);
    }
}
