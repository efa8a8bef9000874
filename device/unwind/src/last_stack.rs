//! Reuses the outer frames that a thread's last stack shares with the one being unwound.
//!
//! Most steps depend on no more than the pc, the stack pointer, the frame pointer and two stack slots. If
//! those are as they were for every outer frame, unwinding would find the same frames again, so they are
//! copied. This is a check, not a guess: the result is always that of unwinding.

use crate::frame::{Frame, FrameKind};
use crate::stack::Stack;

/// What the step from a frame to its caller depended on, besides the frame's pc and stack pointer.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Evidence {
    /// More than can be checked quickly.
    Intricate,
    /// Nothing: the frame has no caller.
    Outermost,
    Slots {
        /// Its value, if the step used it.
        frame_pointer: Option<u64>,
        return_slot: u64,
        return_address: u64,
        /// Where the caller's frame pointer was saved, if it was.
        frame_pointer_slot: Option<u64>,
    },
}

/// The last whole stack of a thread.
#[derive(Debug, Default)]
pub(crate) struct LastStack {
    space_version: u64,
    /// Outermost first.
    steps: Vec<(Frame, Evidence)>,
    /// How many of the steps may still be shared with the stack being unwound.
    candidates: usize,
}

impl LastStack {
    /// Starts on a new stack.
    pub fn begin(&mut self, space_version: u64) {
        if self.space_version != space_version {
            self.space_version = space_version;
            self.steps.clear();
        }
        self.candidates = self.steps.len();
    }

    /// If `frame` and all its callers are as they were, returns how many frames that is.
    #[inline]
    pub fn shared_from(&mut self, frame: &Frame, frame_pointer: Option<u64>, stack: &Stack<'_>) -> Option<usize> {
        if frame.kind != FrameKind::Return {
            return None;
        }
        while self.candidates > 0 && self.steps[self.candidates - 1].0.stack_pointer < frame.stack_pointer {
            self.candidates -= 1;
        }
        if self.steps[..self.candidates].last()?.0 != *frame {
            return None;
        }
        match self.innermost_change(frame_pointer, stack) {
            None => Some(self.candidates),
            Some(changed) => {
                // Checking the same frames again would take time in the square of the depth.
                self.candidates = changed;
                None
            }
        }
    }

    fn innermost_change(&self, mut actual_frame_pointer: Option<u64>, stack: &Stack<'_>) -> Option<usize> {
        self.steps[..self.candidates].iter().rposition(|(_, evidence)| match *evidence {
            Evidence::Intricate => true,
            Evidence::Outermost => false,
            Evidence::Slots { frame_pointer, return_slot, return_address, frame_pointer_slot } => {
                let has_moved = frame_pointer.is_some() && frame_pointer != actual_frame_pointer;
                if let Some(slot) = frame_pointer_slot {
                    actual_frame_pointer = stack.word(slot).ok();
                }
                has_moved || stack.word(return_slot) != Ok(return_address)
            }
        })
    }

    /// Appends the `shared` outer frames to `frames`, and remembers the result. `evidence` goes with `frames`.
    pub fn complete(&mut self, shared: usize, frames: &mut Vec<Frame>, evidence: &[Evidence]) {
        self.steps.truncate(shared);
        self.steps.extend(frames.iter().copied().zip(evidence.iter().copied()).rev());
        frames.extend(self.steps[..shared].iter().rev().map(|step| step.0));
    }
}
