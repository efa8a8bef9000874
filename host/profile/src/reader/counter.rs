//! Interns the stacks of samples that have been located, and counts them.

use std::io;

use dp_perfdata::Sample;
use dp_symbols::PackedLocation;

use super::in_order::Observer;
use crate::builder::Builder;
use crate::model::{FrameId, Origin, Profile, Stacks, Tally, Weight};

const FULL_AT_SAMPLES: usize = 1 << 13;
const FULL_AT_FRAMES: usize = 1 << 15;

/// The number of a stem, which is an origin whose stack is still empty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct StemId(pub u32);

/// A sample that has been located and not yet counted, with any later ones that are like it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Waiting {
    stem: StemId,
    /// Its frames end here in the batch, and start where those of the sample before end.
    frames_end: u32,
    pub weight: Weight,
}

/// Samples on their way to the thread that counts them. Each byte is slow to get there.
#[derive(Debug, Default)]
pub(super) struct Batch<'a> {
    pub locations: Vec<PackedLocation>,
    pub samples: Vec<Waiting>,
    /// By sample. Empty unless times are kept.
    pub times: Vec<u64>,
    /// Those that no earlier batch had, in the order of their numbers.
    pub new_stems: Vec<Origin>,
    /// The samples as they were recorded, if there is an observer.
    pub observed: Vec<Sample<'a>>,
    /// Their payloads, one after another. The recording's pages have been given back by the time that these are shown.
    pub payloads: Vec<u8>,
}

impl Batch<'_> {
    /// Adds a sample, whose frames are the locations that were added since the last call.
    #[inline(always)]
    pub fn push(&mut self, stem: StemId, period: u64) {
        let weight = Weight { period, samples: 1 };
        self.samples.push(Waiting { stem, frames_end: self.locations.len() as u32, weight });
    }

    pub fn is_full(&self) -> bool {
        self.samples.len() >= FULL_AT_SAMPLES || self.locations.len() >= FULL_AT_FRAMES
    }
}

/// The stem that a frame was last the whole stack of, and the tally's number for that origin.
#[derive(Clone, Copy)]
struct Leaf {
    stem: StemId,
    origin: u32,
}

/// The tables of a profile, while they are with the counting thread.
#[derive(Default)]
pub(super) struct Counter {
    stacks: Stacks,
    tally: Tally,
    stems: Vec<Origin>,
    /// By frame. With these, a sample of a flat view waits for memory three times and not six.
    leaves: Vec<Option<Leaf>>,
    /// For each sample of the last batch, the tally's number for its origin.
    origins: Vec<u32>,
}

impl Counter {
    pub fn swap_tables(&mut self, profile: &mut Profile) {
        std::mem::swap(&mut self.stacks, &mut profile.stacks);
        std::mem::swap(&mut self.tally, &mut profile.samples);
    }

    /// `batch` is the last that was counted. The profile has the tables meanwhile.
    pub fn show(&mut self, batch: &mut Batch<'_>, builder: &mut Builder, observer: Observer<'_>) -> io::Result<()> {
        self.swap_tables(&mut builder.profile);
        let mut payloads = &batch.payloads[..];
        let shown = self.origins.iter().zip(batch.observed.drain(..)).try_for_each(|(&number, sample)| {
            let origin = builder.profile.samples.origins()[number as usize];
            let raw = payloads.split_off(..sample.raw.len()).unwrap_or_default();
            observer(builder, &origin, &Sample { raw, ..sample })
        });
        batch.payloads.clear();
        self.swap_tables(&mut builder.profile);
        shown
    }

    /// Returns the batch with nothing left in it but what is to be observed.
    pub fn count<'a>(&mut self, mut batch: Batch<'a>) -> Batch<'a> {
        self.stems.append(&mut batch.new_stems);
        self.origins.clear();
        // No sample is without a frame.
        if batch.locations.len() == batch.samples.len() {
            self.number_leaves(&batch)
        } else {
            self.number_stacks(&batch)
        }
        for (index, (sample, &origin)) in batch.samples.drain(..).zip(&self.origins).enumerate() {
            self.tally.add_to(origin, batch.times.get(index).copied().unwrap_or(0), sample.weight);
        }
        batch.locations.clear();
        batch.times.clear();
        batch
    }

    /// Each step has a loop of its own, in which the waits for memory overlap.
    fn number_stacks(&mut self, batch: &Batch<'_>) {
        let mut stacks = Vec::with_capacity(batch.samples.len());
        let mut frames_start = 0;
        for sample in &batch.samples {
            let frames = &batch.locations[frames_start..sample.frames_end as usize];
            stacks.push(self.stacks.push_all(self.stems[sample.stem.0 as usize].stack, frames));
            frames_start = sample.frames_end as usize;
        }
        for (sample, stack) in batch.samples.iter().zip(stacks) {
            self.origins.push(self.tally.number(Origin { stack, ..self.stems[sample.stem.0 as usize] }));
        }
    }

    /// The same, for samples of one frame each.
    fn number_leaves(&mut self, batch: &Batch<'_>) {
        let frames: Vec<_> = batch.locations.iter().map(|&location| self.stacks.frame_of(location)).collect();
        self.leaves.resize(self.stacks.locations().len(), None);
        for (&Waiting { stem, .. }, FrameId(frame)) in batch.samples.iter().zip(frames) {
            let origin = match self.leaves[frame as usize] {
                Some(leaf) if leaf.stem == stem => leaf.origin,
                _ => {
                    let origin = self.stems[stem.0 as usize];
                    let stack = self.stacks.push_all(origin.stack, &[self.stacks.location(FrameId(frame))]);
                    self.tally.number(Origin { stack, ..origin })
                }
            };
            self.leaves[frame as usize] = Some(Leaf { stem, origin });
            self.origins.push(origin);
        }
    }
}
