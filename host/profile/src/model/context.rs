//! What is known about a sample or a stretch beyond its thread and stack.

use std::num::NonZeroU64;
use std::sync::Arc;

use dp_schedule::{Job, State, Waker};

use super::operations::{KindId, TextId};
use super::thread::ProcessId;

/// Stands in place of a file's path.
pub(crate) const ANONYMOUS_MEMORY: &str = "[anonymous memory]";

/// The binder call that a thread was serving.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Served {
    pub kind: KindId,
    pub client: Option<ProcessId>,
}

impl Served {
    pub(crate) fn as_job(self) -> Job {
        Job { kind: self.kind.0, client: self.client.map_or(u32::MAX, |client| client.0) }
    }

    pub(crate) fn of_job(job: Job) -> Self {
        Self { kind: KindId(job.kind), client: (job.client != u32::MAX).then_some(ProcessId(job.client)) }
    }
}

/// The value of a sort key, or of a tracepoint's field.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Value {
    /// It does not apply, or is not known.
    #[default]
    Unknown,
    Signed(i64),
    Unsigned(u64),
    /// A number that its format shows in hex.
    Hex(u64),
    /// In nanoseconds, on the recording's clock.
    Time(u64),
    Text(Arc<str>),
}

impl std::fmt::Display for Value {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Unknown => f.write_str("-"),
            Self::Signed(number) => write!(f, "{number}"),
            Self::Unsigned(number) => write!(f, "{number}"),
            Self::Hex(number) => write!(f, "{number:#x}"),
            Self::Time(time) => write!(f, "{}.{:06}", time / 1_000_000_000, time % 1_000_000_000 / 1000),
            Self::Text(text) => f.write_str(text),
        }
    }
}

/// A sample's circumstances. Each part is absent where it does not apply or is not known.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Context {
    pub state: Option<State>,
    pub waker: Option<Waker>,
    pub served: Option<Served>,
    /// The path of the file that a wait was for, or that a sample's data address lies in.
    pub file: Option<TextId>,
    /// The name of the section that ART has put around a wait for a lock.
    pub contention: Option<TextId>,
    /// The address that a wait was on, which tells one lock from another. It is kept only with times.
    pub futex: Option<NonZeroU64>,
    /// The values of the fields that were asked for, in that order. Empty for an event that has none.
    pub fields: Box<[Value]>,
}

/// An index into a profile's contexts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ContextId(pub u32);

impl ContextId {
    /// The context in which nothing is known.
    pub const NONE: Self = Self(0);
}
