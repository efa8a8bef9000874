//! Operations are named spans of a thread's time: timed calls, and binder calls.

use std::ops::Range;

use dp_latency::Cause;
use dp_schedule::ThreadId;

use super::thread::ProcessId;

/// An index into a profile's kinds of operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KindId(pub u32);

/// What the operations of one kind are calls of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Subject {
    Function,
    /// `code` is `None` for the calls that were made before the recording.
    Binder {
        server: ProcessId,
        code: Option<u32>,
    },
}

/// What all the operations of one name have in common.
#[derive(Clone, Debug)]
pub struct Kind {
    /// The function, or `binder:SERVER:CODE`.
    pub name: String,
    pub subject: Subject,
    /// Entries and returns whose other half is missing. They are no operations.
    pub unpaired: Vec<Cause>,
    /// What else a reader of the figures must know.
    pub notes: Vec<String>,
    /// What measuring added to each operation, in nanoseconds, if that is known.
    pub probe_cost: Option<u64>,
}

impl Kind {
    pub fn new(name: String, subject: Subject) -> Self {
        Self { name, subject, unpaired: Vec::new(), notes: Vec::new(), probe_cost: None }
    }

    /// Of a binder call.
    pub fn code(&self) -> Option<u32> {
        if let Subject::Binder { code, .. } = self.subject { code } else { None }
    }

    pub fn add_unpaired(&mut self, count: u64, reason: &str) {
        match self.unpaired.iter_mut().find(|cause| cause.reason == reason) {
            Some(cause) => cause.count += count,
            None => self.unpaired.push(Cause { count, reason: reason.to_owned() }),
        }
    }
}

/// How an operation ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Returned,
    /// It was still under way at either end of the recording, so it took longer than is known.
    Open,
    Failed,
}

/// The part of a binder call that its server had it, from the receipt to the reply.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Service {
    pub thread: ThreadId,
    pub times: Range<u64>,
}

/// One call. Those of a thread nest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Operation {
    pub kind: KindId,
    /// The caller. For a one-way binder call, which nobody waits for, the thread that served it.
    pub thread: ThreadId,
    /// In nanoseconds, on the recording's clock.
    pub times: Range<u64>,
    pub ending: Ending,
    /// For a binder call whose caller waits for the reply.
    pub service: Option<Service>,
}

impl Operation {
    pub fn duration(&self) -> u64 {
        self.times.end.saturating_sub(self.times.start)
    }
}
