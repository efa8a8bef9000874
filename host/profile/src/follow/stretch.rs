//! A piece of one thread's time.

use crate::context::{State, Waker};
use crate::stacks::StackId;
use crate::thread::ThreadId;

/// Where a thread was, or why that is not known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Whereabouts {
    In(StackId),
    /// It left the CPU, and the sample with its stack is missing.
    StackNotKept,
    /// It ran, but never when a sample was taken.
    NotSampled,
    /// It is new, and has not run yet.
    NotStarted,
    /// It was off the CPU when the recording began.
    BeforeRecording,
    /// Its switch records are missing.
    Lost,
}

impl Whereabouts {
    pub fn stack_mut(&mut self) -> Option<&mut StackId> {
        if let Self::In(stack) = self { Some(stack) } else { None }
    }
}

/// Time that a thread spent in one state and one place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stretch {
    pub tid: i32,
    pub thread: ThreadId,
    pub cpu: Option<u16>,
    pub start: u64,
    pub length: u64,
    /// `None` where the records do not tell.
    pub state: Option<State>,
    pub whereabouts: Whereabouts,
    pub waker: Option<Waker>,
}
