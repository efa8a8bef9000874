//! The threads that samples came from.

/// An index into a profile's threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ThreadId(pub u32);

/// A thread under one of its names.
#[derive(Clone, Debug)]
pub struct Thread {
    pub pid: i32,
    pub tid: i32,
    pub comm: String,
    /// The same number for every thread of one name.
    pub(crate) comm_number: u32,
    /// Greater for one that was first seen later. In a live profile, ids are used again and do not tell.
    pub(crate) arrival: u64,
}
