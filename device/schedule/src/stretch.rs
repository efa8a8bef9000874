//! A piece of one thread's time. The ids here are the caller's, and mean nothing to this crate.

use std::str::FromStr;

/// One life of a thread, whatever its names and whoever had its tid before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ThreadId(pub u32);

/// A name that threads have had.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CommId(pub u32);

/// A frame with all its callers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StackId(pub u32);

impl StackId {
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A thread under the name that it had at some moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Runner {
    pub thread: ThreadId,
    pub comm: CommId,
}

/// The thread that a record is about, and when.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seen {
    pub pid: i32,
    pub tid: i32,
    pub runner: Runner,
    pub time: u64,
}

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

    /// Where records were lost, time is in no known state.
    pub fn name_or_unknown(state: Option<Self>) -> &'static str {
        state.map_or("unknown", Self::name)
    }
}

impl FromStr for State {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|state| state.name().eq_ignore_ascii_case(name.trim()));
        found.ok_or_else(|| format!("`{name}` is no state; the states are running, runnable, sleeping and blocked"))
    }
}

/// What ended a wait. With the end of that wait, it is an edge from one thread's time to another's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Waker {
    /// A device's, or one that the recording does not tell from that.
    Interrupt,
    /// The interrupt of a timer.
    Timer,
    Thread {
        thread: ThreadId,
        stack: Option<StackId>,
    },
}

impl Waker {
    /// `None` for an interrupt.
    pub fn thread(self) -> Option<ThreadId> {
        if let Self::Thread { thread, .. } = self { Some(thread) } else { None }
    }
}

/// Work that a thread does for someone else, such as a binder call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Job {
    /// A sample stands only for running in jobs of its own kind.
    pub kind: u32,
    pub client: u32,
}

/// Where a thread was, or why that is not known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Whereabouts {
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
    pub(crate) fn stack_mut(&mut self) -> Option<&mut StackId> {
        if let Self::In(stack) = self { Some(stack) } else { None }
    }
}

/// Time that a thread spent in one state and one place. The stretches of a thread never overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stretch {
    /// The thread, at the start of the stretch.
    pub start: Seen,
    pub length: u64,
    pub cpu: Option<u16>,
    /// `None` where the records do not tell.
    pub state: Option<State>,
    pub whereabouts: Whereabouts,
    pub waker: Option<Waker>,
    pub job: Option<Job>,
    /// It is running that has the stack of a sample in a later stretch, and so is no observation of its own.
    pub borrows_stack: bool,
}
