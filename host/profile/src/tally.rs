//! The samples of each [`Origin`]: their sum and, if asked for, each one's time.

use std::hint::black_box;

use dp_symbols::Location;
use dp_unwind::End;

use crate::numbering::{Firsts, Numbering};
use crate::origin::Origin;
use crate::packed_location::PackedLocation;
use crate::stacks::Stacks;
use crate::weight::Weight;

/// One sample. One of the `wall-clock` event starts at `time` and lasts for its period.
#[derive(Clone, Copy, Debug)]
pub struct Moment<'a> {
    pub origin: &'a Origin,
    /// In nanoseconds, on the recording's clock.
    pub time: u64,
    pub period: u64,
}

/// Few enough that what was touched for them is still in the nearest cache when it is used.
const SAMPLES_AT_A_TIME: usize = 128;

/// A sample that has been located, and not yet counted.
#[derive(Clone, Copy, Debug)]
struct Waiting {
    /// Its stack is an empty one until the frames are interned.
    origin: Origin,
    /// Its frames end here in the batch, and start where those of the sample before end.
    frames_end: u32,
    time: u64,
    period: u64,
}

/// Samples on their way from the thread that locates them to the one that counts them.
#[derive(Debug, Default)]
pub(crate) struct Batch {
    locations: Vec<PackedLocation>,
    samples: Vec<Waiting>,
}

impl Batch {
    const FULL_AT_FRAMES: usize = 1 << 12;

    /// `frames` are innermost first and not empty. They go on top of the origin's stack.
    #[inline]
    pub fn push(&mut self, origin: Origin, frames: &[Location], time: u64, period: u64) {
        self.locations.extend(frames.iter().map(|&frame| PackedLocation::new(frame)));
        self.samples.push(Waiting { origin, frames_end: self.locations.len() as u32, time, period });
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.locations.len() >= Self::FULL_AT_FRAMES
    }
}

/// Every distinct origin.
#[derive(Debug, Default)]
struct Origins {
    numbering: Numbering<Origin>,
    by_stack: Firsts,
}

impl Origins {
    #[inline]
    fn number(&mut self, origin: &Origin) -> u32 {
        self.numbering.number_owned(&mut self.by_stack, origin.stack.index(), origin)
    }

    #[inline]
    fn keys(&self) -> &[Origin] {
        self.numbering.keys()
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
    origins: Origins,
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
        let mut frames = Vec::with_capacity(batch.locations.len());
        self.stacks.number_frames(&batch.locations, &mut frames);
        let mut frames_start = 0;
        for samples in batch.samples.chunks_mut(SAMPLES_AT_A_TIME) {
            self.stacks.touch(samples.iter().map(|sample| frames[sample.frames_end as usize - 1]));
            for sample in samples.iter_mut() {
                let frames_end = sample.frames_end as usize;
                sample.origin.stack = self.stacks.push_frames(sample.origin.stack, &frames[frames_start..frames_end]);
                frames_start = frames_end;
            }
            let stacks = samples.iter().map(|sample| sample.origin.stack.index());
            let touch_weight = |number: usize| _ = black_box(self.weights[number].samples);
            self.origins.numbering.touch_owned(&self.origins.by_stack, stacks, touch_weight);
            for sample in samples.iter() {
                self.count_one(&sample.origin, sample.time, sample.period);
            }
        }
        batch.locations.clear();
        batch.samples.clear();
    }

    /// Counts one sample, whose stack is interned.
    #[inline]
    pub fn count_one(&mut self, origin: &Origin, time: u64, period: u64) {
        let number = self.add(origin, Weight { period, samples: 1 });
        if let Some(axis) = &mut self.axis {
            axis.times.push(time);
            axis.periods.push(period);
            axis.origin_numbers.push(number);
        }
    }

    #[inline]
    fn add(&mut self, origin: &Origin, weight: Weight) -> u32 {
        let number = self.origins.number(origin);
        match self.weights.get_mut(number as usize) {
            Some(sum) => *sum += weight,
            None => self.weights.push(weight),
        }
        number
    }

    /// Frees the memory that only counting needs. Nothing may be counted after this.
    pub fn finish(&mut self) {
        self.stacks.finish();
        self.origins.numbering.finish();
        self.origins.by_stack = Firsts::default();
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

    /// Forgets the stacks and frames that no origin has. The others get new ids. Returns all as they were.
    pub fn renew_stacks(&mut self) -> Stacks {
        let stacks = std::mem::take(&mut self.stacks);
        let origins = std::mem::take(&mut self.origins);
        for origin in origins.keys() {
            let stack = self.stacks.copy_from(&stacks, origin.stack);
            self.origins.number(&Origin { stack, ..*origin });
        }
        stacks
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
