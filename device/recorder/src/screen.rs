//! The hook by which a feature follows the records, leaves some out, or ends the recording.

use std::ops::Range;

use dp_perfdata::Record;

/// What becomes of a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Keep,
    Drop,
    /// It is kept, and is the last of the recording.
    Stop,
}

/// Sees each of the kernel's records, in time order and before its stack is unwound.
pub trait Screen: Send {
    /// A sample's event is known by the index that [`Plan::add`](crate::Plan::add) returned.
    fn judge(&mut self, record: &Record<'_>, time: u64) -> Verdict;

    /// Switches, probes' hits or transactions from this time may be lost. It comes ahead of that time's records.
    fn doubt(&mut self, _gap: &Range<u64>) {}

    /// The trace buffer has lost events from this time on. None of its samples comes until they are whole again.
    fn lose_trace(&mut self, _time: u64) {}

    /// A process that was running has become a target.
    fn attached(&mut self, _pid: i32) {}

    /// Every record from before this time has come.
    fn caught_up_to(&mut self, _time: u64) {}

    /// Adds the start of each operation that the recording may yet stop for, or of the one that it has stopped for.
    fn awaited_since(&self, _starts: &mut Vec<u64>) {}
}

/// Leaves out the samples of the process with this id.
pub struct WithoutProcess(pub i32);

impl Screen for WithoutProcess {
    fn judge(&mut self, record: &Record<'_>, _: u64) -> Verdict {
        match record {
            Record::Sample(_, sample) if sample.pid == self.0 => Verdict::Drop,
            _ => Verdict::Keep,
        }
    }
}
