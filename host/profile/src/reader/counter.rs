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
    /// How many frames it has, after those of the sample before. Stacks are cut far below this type's limit.
    depth: u16,
    pub samples: u16,
    pub period: u64,
}

/// Samples on their way to the thread that counts them. Each byte is slow to get there where the cores share no cache.
#[derive(Debug, Default)]
pub(super) struct Batch {
    pub locations: Vec<PackedLocation>,
    pub samples: Vec<Waiting>,
    /// By sample. Empty unless times are kept.
    pub times: Vec<u64>,
    /// Those that no earlier batch had, in the order of their numbers.
    pub new_stems: Vec<Origin>,
    /// If there is an observer: each sample, and a copy of its payload. Its record is gone by the time that it is shown.
    pub observed: Vec<(Sample<'static>, Box<[u8]>)>,
}

impl Batch {
    #[inline(always)]
    pub fn push(&mut self, stem: StemId, frames: &[PackedLocation], period: u64) {
        self.locations.extend_from_slice(frames);
        self.samples.push(Waiting { stem, depth: frames.len() as u16, samples: 1, period });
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
    pub fn show(&mut self, batch: &mut Batch, builder: &mut Builder, observer: Observer<'_>) -> io::Result<()> {
        self.swap_tables(&mut builder.profile);
        let shown = self.origins.iter().zip(batch.observed.drain(..)).try_for_each(|(&number, (sample, raw))| {
            let origin = builder.profile.samples.origins()[number as usize];
            observer(builder, &origin, &Sample { raw: &raw, ..sample })
        });
        self.swap_tables(&mut builder.profile);
        shown
    }

    /// Returns the batch with nothing left in it but what is to be observed.
    pub fn count(&mut self, mut batch: Batch) -> Batch {
        self.stems.append(&mut batch.new_stems);
        self.origins.clear();
        // No sample is without a frame.
        if batch.locations.len() == batch.samples.len() {
            self.number_leaves(&batch)
        } else {
            self.number_stacks(&batch)
        }
        for (index, (sample, &origin)) in batch.samples.drain(..).zip(&self.origins).enumerate() {
            let weight = Weight { period: sample.period, samples: sample.samples.into() };
            self.tally.add_to(origin, batch.times.get(index).copied().unwrap_or(0), weight);
        }
        batch.locations.clear();
        batch.times.clear();
        batch
    }

    /// Each step has a loop of its own, in which the waits for memory overlap.
    fn number_stacks(&mut self, batch: &Batch) {
        let mut stacks = Vec::with_capacity(batch.samples.len());
        let mut locations = &batch.locations[..];
        for sample in &batch.samples {
            let frames = locations.split_off(..sample.depth.into()).unwrap_or_default();
            stacks.push(self.stacks.push_all(self.stems[sample.stem.0 as usize].stack, frames));
        }
        for (sample, stack) in batch.samples.iter().zip(stacks) {
            self.origins.push(self.tally.number(Origin { stack, ..self.stems[sample.stem.0 as usize] }));
        }
    }

    /// The same, for samples of one frame each.
    fn number_leaves(&mut self, batch: &Batch) {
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
