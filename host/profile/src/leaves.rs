//! Counts samples that have no callers, by their frame alone.
//!
//! A sample then waits for memory twice, where its stack, origin and weight would make that five times.

use dp_perfdata::prefetch;
use dp_symbols::{Location, PackedLocation};

use crate::numbering::{LOOKAHEAD, Numbering};
use crate::origin::Origin;
use crate::tally::Tally;
use crate::weight::Weight;

/// Samples that follow one another, and differ only in location and period.
#[derive(Clone, Copy, Debug)]
struct Streak {
    /// Its stack is an empty one.
    origin: Origin,
    length: usize,
}

/// Samples with no callers on their way to the thread that counts them. Every byte of them is slow to get there.
#[derive(Debug, Default)]
pub(crate) struct LeafBatch {
    pub locations: Vec<PackedLocation>,
    periods: Vec<u64>,
    streaks: Vec<Streak>,
}

impl LeafBatch {
    const FULL_AT: usize = 1 << 14;

    #[inline(always)]
    pub fn push(&mut self, origin: Origin, location: Location, period: u64) {
        self.locations.push(PackedLocation::new(location));
        self.periods.push(period);
        match self.streaks.last_mut() {
            Some(streak) if streak.origin == origin => streak.length += 1,
            _ => self.streaks.push(Streak { origin, length: 1 }),
        }
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.locations.len() >= Self::FULL_AT
    }

    fn clear(&mut self) {
        self.locations.clear();
        self.periods.clear();
        self.streaks.clear();
    }
}

/// The further samples of the first source that a frame was seen with.
#[derive(Clone, Copy, Debug)]
struct Leaf {
    source: u32,
    samples: u32,
    period: u64,
}

/// A [`Tally`] that keeps no times, with sums that have yet to be added to it.
#[derive(Debug)]
pub(crate) struct Leaves {
    tally: Tally,
    /// The origins of streaks.
    sources: Numbering<Origin>,
    /// By frame number.
    sums: Vec<Leaf>,
    /// By frame number too: the tally's number for the origin of that sum.
    origin_numbers: Vec<u32>,
}

impl Leaves {
    /// The tally must be empty.
    pub fn new(tally: Tally) -> Self {
        Self { tally, sources: Numbering::default(), sums: Vec::new(), origin_numbers: Vec::new() }
    }

    /// Counts the batch, and empties it.
    pub fn count(&mut self, batch: &mut LeafBatch) {
        let mut frames = Vec::with_capacity(batch.locations.len());
        self.tally.stacks.number_frames(&batch.locations, &mut frames);
        let mut start = 0;
        for streak in &batch.streaks {
            let source = self.sources.number_one(&streak.origin);
            for index in start..start + streak.length {
                if let Some(&coming) = frames.get(index + LOOKAHEAD) {
                    prefetch(&self.sums, coming as usize);
                }
                self.count_one(source, frames[index], batch.periods[index]);
            }
            start += streak.length;
        }
        batch.clear();
    }

    #[inline(always)]
    fn count_one(&mut self, source: u32, frame: u32, period: u64) {
        if let Some(leaf) = self.sums.get_mut(frame as usize)
            && leaf.source == source
            && leaf.samples < u32::MAX
        {
            leaf.samples += 1;
            leaf.period = leaf.period.saturating_add(period);
            return;
        }
        let number = self.tally.count_leaf(&self.sources.keys()[source as usize], frame, period);
        if frame as usize == self.sums.len() {
            self.sums.push(Leaf { source, samples: 0, period: 0 });
            self.origin_numbers.push(number);
        }
    }

    pub fn finish(mut self) -> Tally {
        for (leaf, &number) in self.sums.iter().zip(&self.origin_numbers) {
            self.tally.add_to(number, Weight { period: leaf.period, samples: leaf.samples.into() });
        }
        self.tally
    }
}
