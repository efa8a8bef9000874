//! Remembers each thread's last stack, whose outer frames its next one mostly shares.

use dp_symbols::Location;
use dp_unwind::End;

use crate::stacks::{StackId, Stacks};

/// Threads share this many stacks, by the remainder of their ids.
const SLOTS: usize = 61;

#[derive(Clone, Copy, Debug)]
struct Level {
    location: Location,
    stack: StackId,
}

#[derive(Clone, Debug, Default)]
struct LastStack {
    end: Option<End>,
    /// Outermost first.
    levels: Vec<Level>,
}

/// Interns stacks one by one, and of each only the frames that differ from its thread's last.
#[derive(Debug, Default)]
pub(super) struct LastStacks(Vec<LastStack>);

impl LastStacks {
    /// For when stacks have new ids.
    pub fn forget(&mut self) {
        self.0.clear();
    }

    /// `frames` are innermost first.
    #[inline]
    pub fn intern(&mut self, tid: i32, frames: &[Location], end: End, stacks: &mut Stacks) -> StackId {
        self.0.resize_with(SLOTS, LastStack::default);
        let last = &mut self.0[tid.unsigned_abs() as usize % SLOTS];
        if last.end.replace(end) != Some(end) {
            last.levels.clear();
        }
        let pairs = last.levels.iter().zip(frames.iter().rev());
        let shared = pairs.take_while(|(level, frame)| level.location == **frame).count();
        last.levels.truncate(shared);
        let mut stack = last.levels.last().map_or(StackId::empty(end), |level| level.stack);
        for &location in frames.iter().rev().skip(shared) {
            stack = stacks.push(stack, location);
            last.levels.push(Level { location, stack });
        }
        stack
    }
}
