//! What tells samples apart, other than their time.

use crate::context::ContextId;
use crate::stacks::StackId;
use crate::thread::ThreadId;

/// Where a sample came from. Samples of one origin differ only in time and period.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Origin {
    pub event: u16,
    pub thread: ThreadId,
    /// Only where it was asked for, and the recording has it.
    pub cpu: Option<u16>,
    pub stack: StackId,
    pub context: ContextId,
    /// The hardware gave the very instruction that caused the event.
    pub is_exact: bool,
}
