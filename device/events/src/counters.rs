//! Counting events, in threads or on whole CPUs.

use std::os::fd::AsFd;

use dp_perfdata::Words;
use dp_perfdata::attr::read;

use crate::open::open_all;
use crate::pmu::{self, SYSFS};
use crate::scaling::{self, Reading};
use crate::sys::EventFd;
use crate::system::online_cpus;
use crate::{Error, Instrument, Place, Result, Spec, Task, procfs};

#[derive(Debug)]
struct Part {
    cpu: Option<u32>,
    event: EventFd,
    last: Reading,
}

/// One event in one thread, or on one whole CPU.
#[derive(Debug)]
struct Counter {
    spec: usize,
    thread: Option<(i32, String)>,
    parts: Vec<Part>,
}

/// What one descriptor has counted since the last reading, scaled.
#[derive(Clone, Copy, Debug)]
pub struct Tally<'a> {
    pub spec: usize,
    /// The id and the name.
    pub thread: Option<&'a (i32, String)>,
    pub cpu: Option<u32>,
    pub reading: Reading,
}

#[derive(Debug)]
pub struct Counters {
    /// Each event's index and its spec, and whether a thread needs one descriptor of it per CPU.
    specs: Vec<(usize, Spec, bool)>,
    cpus: Vec<u32>,
    online: usize,
    counters: Vec<Counter>,
}

impl Counters {
    /// `specs` are the events that can be opened, each with the caller's index for it.
    pub fn new(specs: Vec<(usize, Spec)>, cpus: Vec<u32>, by_cpu: bool) -> Self {
        let online = online_cpus().len();
        // An event for any CPU binds to one PMU, and silently counts nothing on the other clusters.
        let has_one_pmu = || pmu::all(SYSFS.as_ref()).iter().filter(|pmu| pmu.is_core()).count() == 1;
        let splits_hardware = specs.iter().any(|(_, spec)| spec.is_hardware()) && !has_one_pmu();
        let mut planned = Vec::new();
        for group in specs.chunk_by(|_, (_, next)| next.is_member) {
            let is_split =
                by_cpu || cpus.len() < online || splits_hardware && group.iter().any(|(_, spec)| spec.is_hardware());
            for (index, spec) in group {
                let mut spec = spec.clone();
                spec.attr.read_format = read::TIME_ENABLED | read::TIME_RUNNING;
                planned.push((*index, spec, is_split));
            }
        }
        Self { specs: planned, cpus, online, counters: Vec::new() }
    }

    /// Hardware events that a thread has on only some CPUs, whose multiplexing cannot be seen.
    pub fn is_partial(&self, spec: usize) -> bool {
        self.counters.iter().any(|counter| counter.spec == spec && !counter.covers(self.online))
    }

    pub fn read(&mut self) -> Result<Vec<Tally<'_>>> {
        let mut tallies = Vec::new();
        for counter in &mut self.counters {
            let mut readings = counter.parts.iter_mut().map(Part::read).collect::<Result<Vec<_>>>()?;
            scaling::scale(&mut readings, counter.covers(self.online));
            if let Some((tid, name)) = &mut counter.thread
                && counter.spec == self.specs[0].0
                && let Some(current) = procfs::comm(*tid)
            {
                *name = current;
            }
            let (spec, thread) = (counter.spec, counter.thread.as_ref());
            tallies.extend(counter.parts.iter().zip(readings).map(|(part, reading)| Tally {
                spec,
                thread,
                cpu: part.cpu,
                reading,
            }));
        }
        Ok(tallies)
    }
}

impl Counter {
    fn covers(&self, online: usize) -> bool {
        self.thread.is_none() || self.parts.len() >= online || self.parts.iter().all(|part| part.cpu.is_none())
    }
}

impl Part {
    fn read(&mut self) -> Result<Reading> {
        let mut bytes = [0; 24];
        nix::unistd::read(self.event.as_fd(), &mut bytes).map_err(|errno| Error::cannot("read a counter", errno))?;
        let word = |index| Words(&bytes).get(index).unwrap_or(0);
        let now = Reading { count: word(0), enabled: word(1), running: word(2) };
        Ok(now.since(std::mem::replace(&mut self.last, now)))
    }
}

impl Instrument for Counters {
    fn attach(&mut self, task: Option<Task>, flags: u64) -> Result<()> {
        let (first, tid) = (self.counters.len(), task.map(|task| task.tid));
        let thread = tid.map(|tid| (tid, procfs::comm(tid).unwrap_or_default()));
        for cpu in self.cpus.iter().copied().map(Some).chain(task.map(|_| None)) {
            let here = self.specs.iter().filter(|(.., is_split)| task.is_none() || *is_split == cpu.is_some());
            for (spec, event) in open_all(here.map(|(index, spec, _)| (*index, spec)), flags, Place { tid, cpu })? {
                let part = Part { cpu, event, last: Reading::default() };
                match self.counters[first..].iter_mut().find(|counter| task.is_some() && counter.spec == spec) {
                    Some(counter) => counter.parts.push(part),
                    None => self.counters.push(Counter { spec, thread: thread.clone(), parts: vec![part] }),
                }
            }
        }
        Ok(())
    }

    fn mark(&self) -> usize {
        self.counters.len()
    }

    fn close_from(&mut self, mark: usize) {
        self.counters.truncate(mark);
    }

    fn set_enabled_from(&mut self, mark: usize, is_enabled: bool) {
        self.counters[mark..]
            .iter()
            .flat_map(|counter| &counter.parts)
            .for_each(|part| part.event.set_enabled(is_enabled));
    }
}
