//! The samples of each [`Origin`]: their sum and, if asked for, each one's time.

use dp_perfdata::prefetch;
use dp_symbols::PackedLocation;
use dp_unwind::End;

use crate::context::ContextId;
use crate::numbering::{Firsts, KEYS_AT_A_TIME, Numbering};
use crate::origin::Origin;
use crate::stacks::{Growing, Stacks};
use crate::weight::Weight;

/// In nanoseconds. Less wall-clock time than this fades as samples do.
const SHORTEST_FADING_WAIT: u64 = 1_000_000;

/// One sample. One of the `wall-clock` event starts at `time` and lasts for its period.
#[derive(Clone, Copy, Debug)]
pub struct Moment<'a> {
    pub origin: &'a Origin,
    /// In nanoseconds, on the recording's clock.
    pub time: u64,
    pub period: u64,
}

/// A sample that has been located and not yet counted, with any later ones that are like it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Waiting {
    /// Its stack is an empty one until the frames are interned.
    pub origin: Origin,
    /// Its frames end here in the batch, and start where those of the sample before end.
    frames_end: u32,
    time: u64,
    weight: Weight,
}

/// Samples on their way from the thread that locates them to the one that counts them.
#[derive(Debug, Default)]
pub(crate) struct Batch {
    locations: Vec<PackedLocation>,
    samples: Vec<Waiting>,
}

impl Batch {
    const FULL_AT_SAMPLES: usize = 1 << 13;
    const FULL_AT_FRAMES: usize = 1 << 15;

    /// `frames` are innermost first and not empty. They go on top of the origin's stack.
    #[inline(always)]
    pub fn push(&mut self, origin: Origin, frames: &[PackedLocation], time: u64, period: u64) {
        self.locations.extend_from_slice(frames);
        let weight = Weight { period, samples: 1 };
        self.samples.push(Waiting { origin, frames_end: self.locations.len() as u32, time, weight });
    }

    /// Adds a sample that differs only in time and period from the one at `index`. Its time is not kept.
    #[inline]
    pub fn add_to(&mut self, index: u32, period: u64) {
        self.samples[index as usize].weight += Weight { period, samples: 1 };
    }

    /// The index that the next sample gets.
    #[inline]
    pub fn sample_count(&self) -> u32 {
        self.samples.len() as u32
    }

    pub fn locations(&self) -> &[PackedLocation] {
        &self.locations
    }

    pub fn samples(&self) -> &[Waiting] {
        &self.samples
    }

    pub fn clear(&mut self) {
        self.locations.clear();
        self.samples.clear();
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.samples.len() >= Self::FULL_AT_SAMPLES || self.locations.len() >= Self::FULL_AT_FRAMES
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

    /// Counts the batch, whose origins get their stacks.
    pub fn count(&mut self, batch: &mut Batch) {
        let mut frames = Vec::with_capacity(batch.locations.len());
        self.stacks.number_frames(&batch.locations, &mut frames);
        let mut frames_start = 0;
        let mut stacks = Vec::new();
        for samples in batch.samples.chunks_mut(KEYS_AT_A_TIME) {
            stacks.clear();
            for sample in samples.iter() {
                let frames_end = sample.frames_end as usize;
                stacks.push(Growing { stack: sample.origin.stack, frames: &frames[frames_start..frames_end] });
                frames_start = frames_end;
            }
            self.stacks.grow_all(&mut stacks);
            for grown in &stacks {
                let likely_origin = self.origins.by_stack.guess(grown.stack.index());
                prefetch(self.origins.keys(), likely_origin);
                prefetch(&self.weights, likely_origin);
            }
            for (sample, grown) in samples.iter_mut().zip(&stacks) {
                sample.origin.stack = grown.stack;
                self.count_at(&sample.origin, sample.time, sample.weight);
            }
        }
    }

    /// Counts a sample whose stack is `frame` on top of the origin's, but not its time. Returns its origin's number.
    pub fn count_leaf(&mut self, origin: &Origin, frame: u32, period: u64) -> u32 {
        let stack = self.stacks.push_frame(origin.stack, frame);
        self.add(&Origin { stack, ..*origin }, Weight { period, samples: 1 })
    }

    pub fn add_to(&mut self, origin_number: u32, weight: Weight) {
        self.weights[origin_number as usize] += weight;
    }

    /// Counts one sample, whose stack is interned.
    #[inline]
    pub fn count_one(&mut self, origin: &Origin, time: u64, period: u64) {
        self.count_at(origin, time, Weight { period, samples: 1 });
    }

    #[inline]
    fn count_at(&mut self, origin: &Origin, time: u64, weight: Weight) {
        let number = self.add(origin, weight);
        if let Some(axis) = &mut self.axis {
            axis.times.push(time);
            axis.periods.push(weight.period);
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
    /// `renew_context` must keep different contexts so.
    pub fn renew(&mut self, mut renew_context: impl FnMut(ContextId) -> ContextId) -> Stacks {
        let stacks = std::mem::take(&mut self.stacks);
        let origins = std::mem::take(&mut self.origins);
        for origin in origins.keys() {
            let stack = self.stacks.copy_from(&stacks, origin.stack);
            self.origins.number(&Origin { stack, context: renew_context(origin.context), ..*origin });
        }
        stacks
    }

    /// Keeps a share of the samples, and forgets the origins that have none left, and all times. What rounding
    /// takes from one origin goes to the next, or a function whose samples are spread thin would lose them all.
    /// A long wait is one sample with a large period, so it is the period that fades.
    pub fn decay(&mut self, kept: f64, wall_event: Option<usize>) {
        let origins = std::mem::take(&mut self.origins);
        let weights = std::mem::take(&mut self.weights);
        self.axis = None;
        let mut owed = 0.0;
        for (origin, weight) in origins.keys().iter().zip(weights) {
            let period = (weight.period as f64 * kept) as u64;
            if wall_event == Some(origin.event.into()) && period >= SHORTEST_FADING_WAIT {
                self.add(origin, Weight { period, samples: ((weight.samples as f64 * kept) as u64).max(1) });
                continue;
            }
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
    use crate::stacks::StackId;
    use crate::thread::ThreadId;

    #[test]
    fn one_long_wait_fades_like_many_short_ones_and_is_forgotten_in_the_end() {
        let mut tally = Tally::default();
        let context = ContextId::NONE;
        let origin = Origin { event: 0, thread: ThreadId(0), cpu: None, stack: StackId(0), context, is_exact: false };
        tally.count_one(&origin, 0, 8_000_000_000);
        tally.decay(7.0 / 8.0, Some(0));
        assert_eq!(tally.weights(), [Weight { period: 7_000_000_000, samples: 1 }]);
        (0..100).for_each(|_| tally.decay(7.0 / 8.0, Some(0)));
        assert!(tally.weights().is_empty());
    }

    #[test]
    fn samples_decay_alike_whether_they_are_spread_thin_or_not() {
        let mut tally = Tally::default();
        for sample in 0..1600 {
            let stack = StackId(sample.min(800));
            let origin =
                Origin { event: 0, thread: ThreadId(0), cpu: None, stack, context: ContextId::NONE, is_exact: false };
            tally.count_one(&origin, 0, 10);
        }
        tally.decay(7.0 / 8.0, None);
        let all = || tally.origins().iter().zip(tally.weights());
        let sum = |is_thin| all().filter(|it| (it.0.stack.0 < 800) == is_thin).map(|it| *it.1).sum::<Weight>();
        assert_eq!([sum(true), sum(false)], [Weight { period: 7000, samples: 700 }; 2]);
    }
}
