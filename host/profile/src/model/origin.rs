//! What tells samples or stretches apart, other than their time.

use dp_schedule::{CommId, StackId, ThreadId};

use super::context::ContextId;

/// What is measured: the samples of one event, or the stretches that account for all of each thread's time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Metric {
    /// An index into the recording's events.
    Event(u16),
    WallClock,
}

impl Metric {
    pub const FIRST_EVENT: Self = Self::Event(0);

    #[inline]
    pub fn is_wall_clock(self) -> bool {
        self == Self::WallClock
    }
}

/// Where a sample or a stretch came from. Those of one origin differ only in time and period.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Origin {
    pub metric: Metric,
    pub thread: ThreadId,
    /// The thread's name at the time.
    pub comm: CommId,
    /// Only where it was asked for, and the recording has it.
    pub cpu: Option<u16>,
    pub stack: StackId,
    pub context: ContextId,
    /// The hardware gave the very instruction that caused the event.
    pub is_exact: bool,
}
