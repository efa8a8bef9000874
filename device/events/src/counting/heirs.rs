//! Tells whether any task still counts with the events that were opened on a process.
//!
//! A counter's descriptor does not say. An event with a ring does, so each thread gets an idle one beside its
//! counters, which its children inherit with them.

use dp_perfdata::attr::flag;

use super::descriptor::small_ring;
use super::lineage::dummy_event;
use crate::open::{Place, open};
use crate::ring::Ring;
use crate::sys::{EventFd, have_hung_up};
use crate::{Error, Result, Task};

/// The idle events, and the one ring that they share.
#[derive(Debug)]
pub(super) struct Heirs {
    ring: Ring,
    cpu: u32,
    /// Each with the process that it was opened on.
    events: Vec<(i32, EventFd)>,
}

impl Heirs {
    pub fn new(cpu: u32) -> Option<Self> {
        let owner = open(&dummy_event(), 0, Place { tid: Some(0), cpu: Some(cpu) }, None).ok()??;
        Some(Self { ring: small_ring(owner).ok()?, cpu, events: Vec::new() })
    }

    pub fn watch(&mut self, task: Task) -> Result<()> {
        let place = Place { tid: Some(task.tid), cpu: Some(self.cpu) };
        if let Some(event) = open(&dummy_event(), flag::INHERIT, place, None)? {
            event
                .send_records_to(&self.ring.owner)
                .map_err(|errno| Error::cannot("connect an event to its ring", errno))?;
            self.events.push((task.pid, event));
        }
        Ok(())
    }

    /// The processes that live, or have heirs that do.
    pub fn living(&mut self) -> Vec<i32> {
        let mut hung_up = have_hung_up(self.events.iter().map(|(_, event)| event)).into_iter();
        self.events.retain(|_| hung_up.next() != Some(true));
        self.events.iter().map(|&(pid, _)| pid).collect()
    }
}
