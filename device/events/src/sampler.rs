//! Sampling events, and the ring of each CPU that they write to.

use std::os::fd::{AsFd, BorrowedFd};

use dp_args::{RingSize, note};
use dp_perfdata::attr::{DUMMY, field, flag, kind};
use dp_perfdata::{Attr, Event, Events, Raw};
use nix::errno::Errno;
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::sys::prctl;
use nix::unistd::Pid;

use crate::open::{open, open_all};
use crate::ring::Ring;
use crate::sys::EventFd;
use crate::system::{online_cpus, page_size};
use crate::{Error, Instrument, Place, Result, Spec, Task, fail};

const TRACKING: u64 = flag::MMAP | flag::MMAP2 | flag::COMM | flag::COMM_EXEC | flag::TASK;

#[derive(Debug)]
pub struct Sampler {
    specs: Vec<Spec>,
    /// Reports forks, execs and maps on a CPU where the first event does not run.
    tracker: Spec,
    cpus: Vec<u32>,
    rings: Vec<(u32, Ring)>,
    opened: Vec<EventFd>,
    cpu_wide: Vec<EventFd>,
    /// The events as a file describes them, by the kernel's ids as well as the stored ones.
    pub events: Events,
}

fn dummy() -> Spec {
    let sample_type = field::IDENTIFIER | field::TID | field::TIME | field::CPU;
    let flags = flag::EXCLUDE_KERNEL | flag::EXCLUDE_HV | flag::SAMPLE_ID_ALL;
    Spec::new("dummy", Attr { sample_type, flags, ..Attr::new(kind::SOFTWARE, DUMMY) })
}

/// A ring belongs to an idle event on ourselves, so that it outlives every task that writes to it.
fn map_rings(pages: usize) -> Result<nix::Result<Vec<(u32, Ring)>>> {
    let (mut owner, mut rings) = (dummy(), Vec::new());
    owner.attr.wakeup = (pages * page_size() / 2) as u32;
    for cpu in online_cpus() {
        let Some(event) = open(&owner, flag::WATERMARK | flag::COMM, Place { tid: Some(0), cpu: Some(cpu) }, None)?
        else {
            continue;
        };
        match Ring::map(event, pages) {
            Ok(ring) => rings.push((cpu, ring)),
            Err(errno) => return Ok(Err(errno)),
        }
    }
    Ok(Ok(rings))
}

impl Sampler {
    pub fn new(mut specs: Vec<Spec>, cpus: Vec<u32>, size: Option<RingSize>) -> Result<Self> {
        let stack_bytes = specs.iter().map(|spec| spec.attr.sample_stack_user).max().unwrap_or(0);
        let wanted = match size.unwrap_or(RingSize::Bytes(if stack_bytes > 0 { 4 << 20 } else { 1 << 20 })) {
            RingSize::Pages(pages) => pages as usize,
            RingSize::Bytes(bytes) => (bytes as usize).div_ceil(page_size()),
        };
        let mut pages = wanted.next_power_of_two();
        let rings = loop {
            match map_rings(pages)? {
                Ok(rings) => break rings,
                Err(Errno::EPERM | Errno::ENOMEM) if pages > 1 => pages /= 2,
                Err(errno) => {
                    fail!(Denied, "cannot map a ring buffer: {}; raise kernel.perf_event_mlock_kb", errno.desc())
                }
            }
        };
        if pages < wanted && size.is_some() {
            note!("warning: the limit on locked memory allows rings of only {pages} pages");
        }
        if pages * page_size() <= stack_bytes as usize {
            note!(
                "warning: a ring of {pages} pages cannot hold a stack of {stack_bytes} bytes, so such samples are lost; raise -m"
            );
        }
        let mut tracker = dummy();
        specs.iter_mut().take(1).chain([&mut tracker]).for_each(|spec| spec.attr.flags |= TRACKING);
        let events = Events::with_stored_ids(
            specs.iter().map(|spec| Event { name: spec.name.clone(), attr: spec.attr }).collect(),
        );
        // From Linux 5.12 a map's record can hold the build id, which no later change to the file can falsify.
        let with_ids = Attr { flags: tracker.attr.flags | flag::BUILD_ID | flag::DISABLED, ..tracker.attr };
        if EventFd::open(&with_ids, Some(0), None, None).is_ok() {
            specs.iter_mut().take(1).chain([&mut tracker]).for_each(|spec| spec.attr.flags |= flag::BUILD_ID);
        }
        Ok(Self { specs, tracker, cpus, rings, opened: Vec::new(), cpu_wide: Vec::new(), events })
    }

    pub fn has_cpu_wide_events(&self) -> bool {
        self.specs.iter().any(|spec| spec.is_cpu_wide)
    }

    /// Opens and enables the events that see every task, whatever the targets are.
    pub fn start_cpu_wide_events(&mut self) -> Result<()> {
        for (cpu, ring) in &self.rings {
            let specs = self.specs.iter().enumerate().filter(|(_, spec)| spec.is_cpu_wide);
            for (index, event) in open_all(specs, 0, Place { tid: None, cpu: Some(*cpu) })? {
                let id = event.send_records_to(&ring.owner).and_then(|()| event.id());
                self.events.add_id(id.map_err(|errno| Error::cannot("connect an event to its ring", errno))?, index);
                event.set_enabled(true);
                self.cpu_wide.push(event);
            }
        }
        Ok(())
    }

    pub fn stop_cpu_wide_events(&mut self) {
        self.cpu_wide.iter().for_each(|event| event.set_enabled(false));
    }

    /// These become readable when a ring is half full.
    pub fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        self.rings.iter().map(|(_, ring)| ring.owner.as_fd()).collect()
    }

    /// One round: every waiting record of every ring.
    pub fn drain(&mut self, mut visit: impl FnMut(&Events, Raw<'_>)) {
        self.rings.iter_mut().for_each(|(_, ring)| ring.drain(|raw| visit(&self.events, raw)));
    }

    /// The kernel reports losses only ahead of the next record that fits. Call this with the rings
    /// drained: it visits each CPU and renames this thread there, which is such a record.
    pub fn flush_losses(&self) {
        let this = Pid::from_raw(0);
        let (Ok(allowed), Ok(name)) = (sched_getaffinity(this), prctl::get_name()) else { return };
        for (cpu, ring) in &self.rings {
            let mut only = CpuSet::new();
            if only.set(*cpu as usize).and_then(|()| sched_setaffinity(this, &only)).is_ok() {
                ring.owner.set_enabled(true);
                let _ = prctl::set_name(&name);
                ring.owner.set_enabled(false);
            }
        }
        let _ = sched_setaffinity(this, &allowed);
    }
}

impl Instrument for Sampler {
    fn attach(&mut self, task: Option<Task>, flags: u64) -> Result<()> {
        for (cpu, ring) in &self.rings {
            let place = Place { tid: task.map(|task| task.tid), cpu: Some(*cpu) };
            let mut events = open_all(
                self.specs.iter().enumerate().filter(|(_, spec)| !spec.is_cpu_wide && self.cpus.contains(cpu)),
                flags,
                place,
            )?;
            if events.first().is_none_or(|&(index, _)| index != 0) {
                events.extend(open(&self.tracker, flags, place, None)?.map(|event| (0, event)));
            }
            for (index, event) in events {
                let id = event.send_records_to(&ring.owner).and_then(|()| event.id());
                self.events.add_id(id.map_err(|errno| Error::cannot("connect an event to its ring", errno))?, index);
                self.opened.push(event);
            }
        }
        Ok(())
    }

    fn mark(&self) -> usize {
        self.opened.len()
    }

    fn close_from(&mut self, mark: usize) {
        self.opened.truncate(mark);
    }

    fn set_enabled_from(&mut self, mark: usize, is_enabled: bool) {
        self.opened[mark..].iter().for_each(|event| event.set_enabled(is_enabled));
    }
}
