//! Threads and processes. Each is one life: ids are used again, and names change.

/// An index into a profile's processes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ProcessId(pub u32);

/// A process, from its fork to its exit.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Process {
    pub pid: i32,
    /// The last that its command line gave it.
    pub name: String,
}

impl Process {
    pub fn is_recorder(&self) -> bool {
        self.name.starts_with("droidperf")
    }
}

/// A thread, from its start to its exit.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Thread {
    pub pid: i32,
    pub tid: i32,
    /// Its last name.
    pub comm: String,
    pub process: ProcessId,
}
