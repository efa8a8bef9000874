//! What is known about a sample beyond its thread and stack.

use std::str::FromStr;
use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use crate::stacks::StackId;
use crate::thread::ThreadId;

/// What a thread was doing with a stretch of wall-clock time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum State {
    Running,
    /// Waiting for a CPU.
    Runnable,
    Sleeping,
    /// In an uninterruptible wait, mostly for I/O.
    Blocked,
}

impl State {
    pub const ALL: [Self; 4] = [Self::Running, Self::Runnable, Self::Sleeping, Self::Blocked];

    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Runnable => "runnable",
            Self::Sleeping => "sleeping",
            Self::Blocked => "blocked",
        }
    }
}

impl FromStr for State {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|state| state.name().eq_ignore_ascii_case(name.trim()));
        found.ok_or_else(|| format!("`{name}` is no state; the states are running, runnable, sleeping and blocked"))
    }
}

/// What ended a wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Waker {
    Interrupt,
    Thread { thread: ThreadId, stack: Option<StackId> },
}

/// The binder call that a thread was serving.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Served {
    /// The name of the calling process.
    pub client: Arc<str>,
    pub code: u32,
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
    /// The values of the fields that were asked for, in that order. Empty for an event that has none.
    pub fields: Box<[Value]>,
}

/// An index into a profile's contexts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ContextId(pub(crate) u32);

impl ContextId {
    /// The context in which nothing is known.
    pub const NONE: Self = Self(0);
}

/// Each distinct context, once.
#[derive(Debug)]
pub(crate) struct Contexts(IndexSet<Context, FxBuildHasher>);

impl Default for Contexts {
    fn default() -> Self {
        Self([Context::default()].into_iter().collect())
    }
}

impl Contexts {
    pub fn intern(&mut self, context: Context) -> ContextId {
        ContextId(self.0.insert_full(context).0 as u32)
    }

    #[inline]
    pub fn get(&self, id: ContextId) -> &Context {
        &self.0[id.0 as usize]
    }

    /// Gives the wakers' stacks new ids. Different stacks must stay so, and then contexts keep theirs.
    pub fn change_stacks(&mut self, mut change: impl FnMut(&mut StackId)) {
        for mut context in std::mem::take(&mut self.0) {
            if let Some(Waker::Thread { stack: Some(stack), .. }) = &mut context.waker {
                change(stack);
            }
            self.0.insert(context);
        }
    }

    /// In the order of their ids.
    pub fn iter(&self) -> impl Iterator<Item = &Context> {
        self.0.iter()
    }
}
