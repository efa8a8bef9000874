//! Tells when larger stack copies would be better.

use dp_unwind::End;

/// Counts the stacks of one event that did not fit their copies.
#[derive(Clone, Copy, Debug, Default)]
pub struct Overflows {
    /// Each adds [`Self::WEIGHT`], and each other stack takes 1 away.
    score: u32,
}

impl Overflows {
    /// A larger copy costs every sample, so it takes more than 1 stack in this many.
    const WEIGHT: u32 = 200;

    pub fn count(&mut self, end: End) {
        let overflowed = end == End::StackCopy;
        self.score = if overflowed { self.score.saturating_add(Self::WEIGHT) } else { self.score.saturating_sub(1) };
    }

    pub fn are_common(&self) -> bool {
        self.score > 3 * Self::WEIGHT
    }
}
