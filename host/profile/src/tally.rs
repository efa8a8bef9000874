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

    /// Keeps a share of the samples, and forgets the origins that have none left. What rounding takes
    /// from one origin goes to the next, or a function whose samples are spread thin would lose them all.
    pub fn decay(&mut self, kept: f64) {
        let mut owed = 0.0;
        let scaled = |(&origin, weight): (&Origin, &Weight)| {
            let due = weight.samples as f64 * kept + owed;
            owed = due.fract();
            let period = (weight.period as f64 * due.trunc() / weight.samples as f64) as u64;
            (due >= 1.0).then_some((origin, Weight { period, samples: due as u64 }))
        };
        let (origins, weights): (Vec<_>, Vec<_>) = self.weights().filter_map(scaled).unzip();
        (self.origins, self.weights) = Default::default();
        self.add(&origins, weights);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{StackId, ThreadId};

    #[test]
    fn samples_decay_alike_whether_they_are_spread_thin_or_not() {
        let origin =
            |stack| Origin { event: 0, thread: ThreadId(0), cpu: None, stack: StackId(stack), is_exact: false };
        let (mut tally, origins) = (Tally::default(), (0..1600).map(|it| origin(it.min(800))).collect::<Vec<_>>());
        tally.add(&origins, [Weight { period: 10, samples: 1 }; 1600]);
        tally.decay(7.0 / 8.0);
        let sum =
            |is_thin| tally.weights().filter(|it| (it.0.stack.0 < 800) == is_thin).map(|it| *it.1).sum::<Weight>();
        assert_eq!([sum(true), sum(false)], [Weight { period: 7000, samples: 700 }; 2]);
    }
}
