//! The samples of each [`Origin`]: their sum and, if asked for, each one's time.

use dp_symbols::Location;
use dp_unwind::End;

use crate::numbering::Numbering;
use crate::origin::Origin;
use crate::packed_location::PackedLocation;
use crate::stacks::{Growing, Stacks};
use crate::weight::Weight;

/// One sample. One of the `wall-clock` event starts at `time` and lasts for its period.
#[derive(Clone, Copy, Debug)]
pub struct Moment<'a> {
    pub origin: &'a Origin,
    /// In nanoseconds, on the recording's clock.
    pub time: u64,
    pub period: u64,
}

/// Samples that have been located, and not yet counted.
#[derive(Debug, Default)]
pub(crate) struct Batch {
    frames: Vec<PackedLocation>,
    stacks: Vec<Growing>,
    /// Their stacks are set when they are counted.
    origins: Vec<Origin>,
    times: Vec<u64>,
    periods: Vec<u64>,
}

impl Batch {
    const FULL_AT_FRAMES: usize = 1 << 13;

    /// `frames` are innermost first.
    #[inline]
    pub fn push(&mut self, origin: Origin, frames: &[Location], end: End, time: u64, period: u64) {
        self.stacks.push(Growing::new(self.frames.len()..self.frames.len() + frames.len(), end));
        self.frames.extend(frames.iter().map(|&frame| PackedLocation::new(frame)));
        self.origins.push(origin);
        self.times.push(time);
        self.periods.push(period);
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.frames.len() >= Self::FULL_AT_FRAMES
    }

    fn clear(&mut self) {
        self.frames.clear();
        self.stacks.clear();
        self.origins.clear();
        self.times.clear();
        self.periods.clear();
    }
}

/// Every sample, in the order of counting. Three lists take 20 bytes a sample, where one would take 24.
#[derive(Debug, Default)]
struct TimeAxis {
    times: Vec<u64>,
    periods: Vec<u64>,
    origin_numbers: Vec<u32>,
}

/// All that has been counted.
#[derive(Debug, Default)]
pub(crate) struct Tally {
    pub stacks: Stacks,
    origins: Numbering<Origin>,
    /// By the origin's number.
    weights: Vec<Weight>,
    axis: Option<TimeAxis>,
}

impl Tally {
    pub fn new(keeps_times: bool) -> Self {
        Self { axis: keeps_times.then(TimeAxis::default), ..Self::default() }
    }

    /// Counts the batch, and empties it.
    pub fn count(&mut self, batch: &mut Batch) {
        self.stacks.intern(&batch.frames, &mut batch.stacks);
        for (origin, grown) in batch.origins.iter_mut().zip(&batch.stacks) {
            origin.stack = grown.stack;
        }
        let mut numbers = Vec::with_capacity(batch.origins.len());
        self.origins.number(&batch.origins, &mut numbers);
        self.weights.resize(self.origins.keys().len(), Weight::default());
        for (&number, &period) in numbers.iter().zip(&batch.periods) {
            self.weights[number as usize] += Weight { period, samples: 1 };
        }
        if let Some(axis) = &mut self.axis {
            axis.times.extend_from_slice(&batch.times);
            axis.periods.extend_from_slice(&batch.periods);
            axis.origin_numbers.extend_from_slice(&numbers);
        }
        batch.clear();
    }

    /// Counts one sample, whose stack is interned.
    pub fn count_one(&mut self, origin: &Origin, time: u64, period: u64) {
        let number = self.add(origin, Weight { period, samples: 1 });
        if let Some(axis) = &mut self.axis {
            axis.times.push(time);
            axis.periods.push(period);
            axis.origin_numbers.push(number);
        }
    }

    fn add(&mut self, origin: &Origin, weight: Weight) -> u32 {
        let number = self.origins.number_one(origin);
        self.weights.resize(self.origins.keys().len(), Weight::default());
        self.weights[number as usize] += weight;
        number
    }

    /// Frees the memory that only counting needs.
    pub fn rest(&mut self) {
        self.stacks.rest();
        self.origins.rest();
    }

    pub fn origin_count(&self) -> usize {
        self.weights.len()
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

    /// Each sample with its origin's number; none unless times are kept.
    #[inline]
    pub fn moments(&self) -> impl Iterator<Item = (usize, Moment<'_>)> {
        self.axis.iter().flat_map(|axis| {
            (0..axis.times.len()).map(|index| {
                let number = axis.origin_numbers[index] as usize;
                let origin = &self.origins.keys()[number];
                (number, Moment { origin, time: axis.times[index], period: axis.periods[index] })
            })
        })
    }

    /// See [`Stacks::hollow_out`]. Origins that are then alike become one, so no times may be kept.
    pub fn hollow_out_stacks(&mut self, ends: &[End]) {
        let mut origins = std::mem::take(&mut self.origins).keys().to_vec();
        let weights = std::mem::take(&mut self.weights);
        self.stacks.hollow_out(origins.iter_mut().map(|origin| &mut origin.stack), ends);
        for (origin, weight) in origins.iter().zip(weights) {
            self.add(origin, weight);
        }
    }

    /// Forgets the stacks and frames that no origin has. The others get new ids.
    pub fn drop_unused_stacks(&mut self) {
        let stacks = std::mem::take(&mut self.stacks);
        let origins = std::mem::take(&mut self.origins);
        for origin in origins.keys() {
            let stack = self.stacks.copy_from(&stacks, origin.stack);
            self.origins.number_one(&Origin { stack, ..*origin });
        }
    }

    /// Keeps a share of the samples, and forgets the origins that have none left, and all times. What rounding
    /// takes from one origin goes to the next, or a function whose samples are spread thin would lose them all.
    pub fn decay(&mut self, kept: f64) {
        let origins = std::mem::take(&mut self.origins);
        let weights = std::mem::take(&mut self.weights);
        self.axis = None;
        let mut owed = 0.0;
        for (origin, weight) in origins.keys().iter().zip(weights) {
            let due = weight.samples as f64 * kept + owed;
            owed = due.fract();
            if due >= 1.0 {
                let period = (weight.period as f64 * due.trunc() / weight.samples as f64) as u64;
                self.add(origin, Weight { period, samples: due as u64 });
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::context::ContextId;
    use crate::stacks::StackId;
    use crate::thread::ThreadId;

    #[test]
    fn samples_decay_alike_whether_they_are_spread_thin_or_not() {
        let mut tally = Tally::default();
        for sample in 0..1600 {
            let stack = StackId(sample.min(800));
            let origin =
                Origin { event: 0, thread: ThreadId(0), cpu: None, stack, context: ContextId::NONE, is_exact: false };
            tally.count_one(&origin, 0, 10);
        }
        tally.decay(7.0 / 8.0);
        let all = || tally.origins().iter().zip(tally.weights());
        let sum = |is_thin| all().filter(|it| (it.0.stack.0 < 800) == is_thin).map(|it| *it.1).sum::<Weight>();
        assert_eq!([sum(true), sum(false)], [Weight { period: 7000, samples: 700 }; 2]);
    }
}
