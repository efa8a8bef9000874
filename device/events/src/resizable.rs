//! Changes the size of an event's stack copies while it runs.
//!
//! The kernel cannot change an open event, and a new one would miss the children that inherited the old. So a
//! second event with the larger size is opened at the start. It is inherited too, and waits, disabled.

use std::os::fd::{AsFd, AsRawFd};

use nix::sys::resource::{Resource, getrlimit};

use crate::sys::EventFd;

/// A sampling event, and perhaps the one that can take its place.
#[derive(Debug)]
pub(crate) struct Deepening {
    pub active: EventFd,
    deeper: Option<EventFd>,
    /// Its index among the recording's events.
    event: usize,
}

impl Deepening {
    pub fn new(event: usize, active: EventFd, deeper: Option<EventFd>) -> Self {
        Self { active, deeper, event }
    }

    /// The kernel's, which their records carry.
    pub fn ids(&self) -> impl Iterator<Item = u64> {
        [&self.active].into_iter().chain(&self.deeper).filter_map(|event| event.id().ok())
    }

    pub fn deepen(&mut self, event: usize) {
        if let Some(deeper) = self.deeper.take_if(|_| self.event == event) {
            // In this order no record of a map or a fork is missed.
            deeper.set_enabled(true);
            self.active.set_enabled(false);
            self.active = deeper;
        }
    }
}

/// The waiting events must not use up the descriptors that the others need. `latest` was just opened.
pub(crate) fn has_descriptors_to_spare(latest: &EventFd) -> bool {
    getrlimit(Resource::RLIMIT_NOFILE).is_ok_and(|(limit, _)| (latest.as_fd().as_raw_fd() as u64) < limit / 4)
}
