//! Sampling events, opened on tasks or on whole CPUs, and connected to the rings.

use std::os::fd::AsFd;

use dp_args::RingSize;
use dp_perfdata::attr::flag;
use dp_perfdata::{Attr, Event, Events};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use crate::deepening::{Deepening, has_descriptors_to_spare};
use crate::error::{Error, Result};
use crate::fail;
use crate::open::{Place, open, open_all};
use crate::ring_size::Wait;
use crate::rings::{Lane, Rings, dummy};
use crate::spec::Spec;
use crate::sys::EventFd;
use crate::targets::{Instrument, Targets, Task};

const TRACKING: u64 = flag::MMAP | flag::MMAP2 | flag::COMM | flag::COMM_EXEC | flag::TASK;

/// The events that see every task on one CPU. They die when it goes offline.
#[derive(Debug)]
struct OnCpu {
    cpu: u32,
    events: Vec<Deepening>,
}

/// The open events of a recording.
#[derive(Debug)]
pub struct Sampler {
    pub rings: Rings,
    /// The events as a file describes them, by the kernel's ids as well as the stored ones.
    pub events: Events,
    /// The event that asked for switch records. The tracker makes them in its name.
    pub switch_event: Option<usize>,
    specs: Vec<Spec>,
    /// Reports forks, execs and maps where the first event does not.
    tracker: Spec,
    cpus: Vec<u32>,
    is_system_wide: bool,
    on_tasks: Vec<Deepening>,
    on_cpus: Vec<OnCpu>,
    are_cpus_enabled: bool,
}

/// From Linux 5.12 a map's record can hold the build id, which no later change to the file can falsify.
fn build_id_flag(tracker: &Spec) -> u64 {
    let attr = Attr { flags: tracker.attr.flags | TRACKING | flag::BUILD_ID | flag::DISABLED, ..tracker.attr };
    if EventFd::open(&attr, Some(0), None, None).is_ok() { flag::BUILD_ID } else { 0 }
}

impl Sampler {
    /// Maps the rings, and opens the events on whole CPUs, disabled.
    pub fn new(mut specs: Vec<Spec>, targets: &Targets, size: Option<RingSize>, wait: Wait) -> Result<Self> {
        let Some(first) = specs.first() else { fail!(Usage, "there is no event to sample") };
        let mut tracker = dummy(&first.attr);
        let tracking = TRACKING | build_id_flag(&tracker);
        tracker.attr.flags |= tracking;

        let mut listed: Vec<_> = specs.iter().map(|spec| Event { name: spec.name.clone(), attr: spec.attr }).collect();
        listed[0].attr.flags |= TRACKING;
        let switch_event = specs.iter().position(|spec| spec.attr.has(flag::CONTEXT_SWITCH));
        let lanes: &[Lane] = if switch_event.is_some() {
            tracker.attr.flags |= flag::CONTEXT_SWITCH;
            tracker.is_timing = true;
            specs.iter_mut().for_each(|spec| spec.attr.flags &= !flag::CONTEXT_SWITCH);
            &[Lane::Samples, Lane::Timing]
        } else {
            specs[0].attr.flags |= tracking;
            &[Lane::Samples]
        };

        let mut sampler = Self {
            rings: Rings::new(&specs, lanes, size, wait)?,
            events: Events::with_stored_ids(listed),
            switch_event,
            specs,
            tracker,
            cpus: [&targets.cpus[..], &targets.offline_cpus].concat(),
            is_system_wide: targets.is_system_wide,
            on_tasks: Vec::new(),
            on_cpus: Vec::new(),
            are_cpus_enabled: false,
        };
        if sampler.watches_cpus() {
            for cpu in sampler.rings.cpus() {
                sampler.cpu_came_online(cpu)?;
            }
        }
        Ok(sampler)
    }

    /// Whatever the targets' own events do, those on whole CPUs follow this.
    pub fn set_cpus_enabled(&mut self, is_enabled: bool) {
        self.are_cpus_enabled = is_enabled;
        for event in self.on_cpus.iter().flat_map(|on_cpu| &on_cpu.events) {
            event.active.set_enabled(is_enabled);
        }
    }

    /// Opens on one CPU the events of a thread, or else those that see every task.
    fn open_on(&mut self, tid: Option<i32>, cpu: u32, flags: u64) -> Result<Vec<Deepening>> {
        let place = Place { tid, cpu: Some(cpu) };
        let belongs_here = |spec: &Spec| {
            let is_cpu_wide = spec.is_cpu_wide || self.is_system_wide;
            is_cpu_wide == tid.is_none() && (spec.is_cpu_wide || self.cpus.contains(&cpu))
        };
        let opened = open_all(self.specs.iter().enumerate().filter(|(_, spec)| belongs_here(spec)), flags, place)?;
        let is_tracked = opened.first().is_some_and(|&(index, _)| self.specs[index].attr.has(flag::MMAP));
        let mut events = Vec::new();
        for (index, event) in opened {
            self.connect(&event, index, cpu, self.specs[index].is_timing)?;
            let deeper = self.open_deeper(index, &event, flags, place)?;
            events.push(Deepening::new(event, deeper));
        }
        let needs_tracker = !is_tracked && (tid.is_some() || self.is_system_wide);
        if needs_tracker && let Some(event) = open(&self.tracker, flags, place, None)? {
            self.connect(&event, 0, cpu, self.tracker.is_timing)?;
            events.push(Deepening::new(event, None));
        }
        Ok(events)
    }

    /// The event that can take the place of `event`, if it is to have one.
    fn open_deeper(&mut self, index: usize, event: &EventFd, flags: u64, place: Place) -> Result<Option<EventFd>> {
        let spec = &self.specs[index];
        let is_in_group = spec.is_member || self.specs.get(index + 1).is_some_and(|next| next.is_member);
        let (Some(size), Some(cpu)) = (spec.deeper_stack, place.cpu) else { return Ok(None) };
        if is_in_group || !has_descriptors_to_spare(event) {
            return Ok(None);
        }
        let spec = Spec { attr: Attr { sample_stack_user: size, ..spec.attr }, ..spec.clone() };
        let Ok(Some(deeper)) = open(&spec, flags & !flag::ENABLE_ON_EXEC, place, None) else { return Ok(None) };
        self.connect(&deeper, index, cpu, spec.is_timing)?;
        Ok(Some(deeper))
    }

    /// From now on, the events that can do so copy more of the stack. They must be running.
    pub fn deepen_stack_copies(&mut self) {
        for spec in &mut self.specs {
            if let Some(size) = spec.deeper_stack.take() {
                spec.attr.sample_stack_user = size;
            }
        }
        let on_cpus = self.on_cpus.iter_mut().flat_map(|on_cpu| &mut on_cpu.events);
        self.on_tasks.iter_mut().chain(on_cpus).for_each(Deepening::deepen);
    }

    fn connect(&mut self, event: &EventFd, index: usize, cpu: u32, is_timing: bool) -> Result<()> {
        let lane = if is_timing && self.switch_event.is_some() { Lane::Timing } else { Lane::Samples };
        let Some(owner) = self.rings.owner(cpu, lane) else { fail!(Other, "CPU {cpu} has no ring buffer") };
        let id = event.send_records_to(owner).and_then(|()| event.id());
        self.events.add_id(id.map_err(|errno| Error::cannot("connect an event to its ring", errno))?, index);
        Ok(())
    }
}

impl Instrument for Sampler {
    fn attach(&mut self, task: Option<Task>, flags: u64) -> Result<()> {
        // Whole CPUs have had their events since `new`.
        let Some(task) = task else { return Ok(()) };
        for cpu in self.rings.cpus() {
            let events = self.open_on(Some(task.tid), cpu, flags)?;
            self.on_tasks.extend(events);
        }
        Ok(())
    }

    fn mark(&self) -> usize {
        self.on_tasks.len()
    }

    fn close_from(&mut self, mark: usize) {
        self.on_tasks.truncate(mark);
    }

    fn set_enabled_from(&mut self, mark: usize, is_enabled: bool) {
        self.on_tasks[mark..].iter().for_each(|event| event.active.set_enabled(is_enabled));
    }

    fn watches_cpus(&self) -> bool {
        self.is_system_wide || self.specs.iter().any(|spec| spec.is_cpu_wide)
    }

    fn cpu_came_online(&mut self, cpu: u32) -> Result<()> {
        let events = self.open_on(None, cpu, 0)?;
        if self.are_cpus_enabled {
            events.iter().for_each(|event| event.active.set_enabled(true));
        }
        // Only now, since closing an event can wait for every CPU to pass through the scheduler.
        self.on_cpus.retain(|on_cpu| on_cpu.cpu != cpu);
        self.on_cpus.push(OnCpu { cpu, events });
        Ok(())
    }

    /// An event hangs up once its task has exited, and every child that inherited it too.
    fn release(&mut self, _pid: i32) {
        let mut polled: Vec<_> =
            self.on_tasks.iter().map(|it| PollFd::new(it.active.as_fd(), PollFlags::empty())).collect();
        if poll(&mut polled, PollTimeout::ZERO).is_ok() {
            let hung_up: Vec<_> = polled.iter().map(|event| event.any() == Some(true)).collect();
            let mut hung_up = hung_up.into_iter();
            self.on_tasks.retain(|_| hung_up.next() != Some(true));
        }
    }
}
