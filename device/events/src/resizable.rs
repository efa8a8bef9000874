//! Changes the size of an event's stack copies while it runs.
//!
//! The kernel cannot change an open event, and a new one would miss the children that inherited the old. So an
//! event for each other size is opened at the start. They are inherited too, and wait, disabled.

use std::os::fd::{AsFd, AsRawFd};

use nix::sys::resource::{Resource, getrlimit};

use crate::spec::CopySize;
use crate::sys::EventFd;

/// A sampling event, and those that can take its place.
#[derive(Debug)]
pub(crate) struct Resizable {
    pub active: EventFd,
    size: CopySize,
    pub spares: Vec<(CopySize, EventFd)>,
    /// Its index among the recording's events.
    pub event: usize,
}

impl Resizable {
    pub fn new(event: usize, active: EventFd) -> Self {
        Self { active, size: CopySize::Usual, spares: Vec::new(), event }
    }

    /// The kernel's, which their records carry.
    pub fn ids(&self) -> impl Iterator<Item = u64> {
        [&self.active].into_iter().chain(self.spares.iter().map(|(_, spare)| spare)).filter_map(|it| it.id().ok())
    }

    pub fn resize(&mut self, event: usize, size: CopySize) {
        if self.event == event
            && let Some((spares_size, spare)) = self.spares.iter_mut().find(|(other, _)| *other == size)
        {
            // In this order no record of a map or a fork is missed.
            spare.set_enabled(true);
            self.active.set_enabled(false);
            std::mem::swap(spare, &mut self.active);
            std::mem::swap(spares_size, &mut self.size);
        }
    }

    pub fn close_spares(&mut self) {
        if self.size == CopySize::Small {
            self.resize(self.event, CopySize::Usual);
        }
        self.spares.clear();
    }
}

/// The waiting events must not use up the descriptors that the others need. `latest` was just opened.
pub(crate) fn has_descriptors_to_spare(latest: &EventFd) -> bool {
    getrlimit(Resource::RLIMIT_NOFILE).is_ok_and(|(limit, _)| (latest.as_fd().as_raw_fd() as u64) < limit / 4)
}
