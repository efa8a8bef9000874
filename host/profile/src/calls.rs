//! Calls whose start and end are both known: timed functions, and binder transactions.

use dp_latency::Cause;

use crate::thread::ThreadId;

/// One call, on the thread that made it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimedCall {
    pub thread: ThreadId,
    /// In nanoseconds, on the recording's clock.
    pub start: u64,
    pub duration: u64,
    /// For a binder call with a reply.
    pub service: Option<Service>,
}

/// The part of a binder call that its server had it, from the receipt to the reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Service {
    pub thread: ThreadId,
    pub start: u64,
    pub end: u64,
}

/// All the calls of one function, or of one binder server and code.
#[derive(Clone, Debug, Default)]
pub struct Calls {
    /// The function, or `binder:SERVER:CODE`.
    pub name: String,
    pub timed: Vec<TimedCall>,
    /// Entries and returns whose other half is missing.
    pub unpaired: Vec<Cause>,
    /// What else a reader of the figures must know.
    pub notes: Vec<String>,
    /// What measuring added to each call, in nanoseconds, if that is known.
    pub probe_cost: Option<u64>,
}

impl Calls {
    pub(crate) fn add_unpaired(&mut self, reason: &str) {
        match self.unpaired.iter_mut().find(|cause| cause.reason == reason) {
            Some(cause) => cause.count += 1,
            None => self.unpaired.push(Cause { count: 1, reason: reason.to_owned() }),
        }
    }
}
