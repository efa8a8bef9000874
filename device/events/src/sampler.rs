//! Sampling events, opened on tasks or on whole CPUs, and connected to the rings.

use dp_args::{Clock, RingSize};
use dp_perfdata::attr::{field, flag};
use dp_perfdata::{Attr, Event, Events, Words};
use rustc_hash::FxHashMap;

use crate::clock::read_clock;
use crate::error::{Error, Result};
use crate::fail;
use crate::open::{Place, open, open_all};
use crate::resizable::{Resizable, has_descriptors_to_spare};
use crate::ring_size::Wait;
use crate::rings::{Lane, Rings, dummy};
use crate::spec::{Channel, CopySize, Spec};
use crate::sys::{EventFd, have_hung_up};
use crate::targets::{Instrument, Targets, Task};

const TRACKING: u64 = flag::MMAP | flag::MMAP2 | flag::COMM | flag::COMM_EXEC | flag::TASK;

/// The events that see every task on one CPU. They die when it goes offline.
#[derive(Debug)]
struct OnCpu {
    cpu: u32,
    events: Vec<Resizable>,
}

/// Which of a recording's events are opened in one place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Scope {
    Thread(i32),
    /// Those that always see every task.
    Cpu,
    /// Those of the targets, but seeing every task.
    Standby,
}

/// What must be known of an event that follows a service through its start, to tell which of its records count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// It sees every task. Those of the targets must be picked out.
    Standby,
    /// It has been opened on a process that was running. All such events were on by this time.
    Since(u64),
}

/// The count of one open counter.
#[derive(Clone, Copy, Debug)]
pub struct CounterTotal {
    /// The kernel's.
    pub id: u64,
    pub count: u64,
}

/// Reports forks, execs and maps on every CPU for as long as it lives.
#[derive(Debug)]
pub struct TaskWatch {
    _events: Vec<EventFd>,
}

/// The open events of a recording.
#[derive(Debug)]
pub struct Sampler {
    pub rings: Rings,
    /// The events as a file describes them, by the kernel's ids as well as the stored ones.
    pub events: Events,
    /// The event that asked for switch records. The tracker makes them in its name.
    pub switch_event: Option<usize>,
    /// By the kernel's id. The records of all other events count.
    pub sources: FxHashMap<u64, Source>,
    specs: Vec<Spec>,
    clock: Clock,
    /// Reports forks, execs and maps where the first event does not.
    tracker: Spec,
    cpus: Vec<u32>,
    is_system_wide: bool,
    on_tasks: Vec<Resizable>,
    on_cpus: Vec<OnCpu>,
    standby: Vec<OnCpu>,
    are_cpus_enabled: bool,
}

/// From Linux 5.12 a map's record can hold the build id, which no later change to the file can falsify.
fn build_id_flag(tracker: &Spec) -> u64 {
    let attr = Attr { flags: tracker.attr.flags | TRACKING | flag::BUILD_ID | flag::DISABLED, ..tracker.attr };
    if EventFd::open(&attr, Some(0), None, None).is_ok() { flag::BUILD_ID } else { 0 }
}

impl Sampler {
    /// Maps the rings, and opens the events on whole CPUs, disabled.
    pub fn new(
        mut specs: Vec<Spec>,
        targets: &Targets,
        clock: Clock,
        size: Option<RingSize>,
        wait: Wait,
    ) -> Result<Self> {
        let Some(first) = specs.first() else { fail!(Usage, "there is no event to sample") };
        let mut tracker = dummy(&first.attr);
        // The first event says whether the mappings of data are wanted too.
        let tracking = TRACKING | build_id_flag(&tracker) | first.attr.flags & flag::MMAP_DATA;
        tracker.attr.flags |= tracking;

        let mut listed: Vec<_> = specs.iter().map(|spec| Event { name: spec.name.clone(), attr: spec.attr }).collect();
        listed[0].attr.flags |= TRACKING;
        let switch_event = specs.iter().position(|spec| spec.attr.has(flag::CONTEXT_SWITCH));
        let lanes: &[Lane] = if switch_event.is_some() {
            tracker.attr.flags |= flag::CONTEXT_SWITCH;
            tracker.is_timing = true;
            specs.iter_mut().for_each(|spec| spec.attr.flags &= !(flag::CONTEXT_SWITCH | flag::MMAP_DATA));
            &[Lane::Samples, Lane::Timing]
        } else {
            specs[0].attr.flags |= tracking;
            &[Lane::Samples]
        };

        let mut sampler = Self {
            rings: Rings::new(&mut specs, lanes, size, wait)?,
            events: Events::with_stored_ids(listed),
            switch_event,
            sources: FxHashMap::default(),
            specs,
            clock,
            tracker,
            cpus: [&targets.cpus[..], &targets.offline_cpus].concat(),
            is_system_wide: targets.is_system_wide,
            on_tasks: Vec::new(),
            on_cpus: Vec::new(),
            standby: Vec::new(),
            are_cpus_enabled: false,
        };
        if sampler.watches_cpus() {
            for cpu in sampler.rings.cpus() {
                sampler.cpu_came_online(cpu)?;
            }
        }
        Ok(sampler)
    }

    /// The events as they are opened, with their stack copies fitted to the rings.
    pub fn specs(&self) -> &[Spec] {
        &self.specs
    }

    /// Whatever the targets' own events do, those on whole CPUs follow this.
    pub fn set_cpus_enabled(&mut self, is_enabled: bool) {
        self.are_cpus_enabled = is_enabled;
        for event in self.on_cpus.iter().chain(&self.standby).flat_map(|on_cpu| &on_cpu.events) {
            event.active.set_enabled(is_enabled);
        }
    }

    /// For the time in which /proc is read: what changes there meanwhile is then known too.
    pub fn watch_tasks(&mut self) -> Result<TaskWatch> {
        let mut tracker = self.tracker.clone();
        tracker.attr.flags &= !flag::CONTEXT_SWITCH;
        let mut events = Vec::new();
        for cpu in self.rings.cpus() {
            if let Some(event) = open(&tracker, 0, Place { tid: None, cpu: Some(cpu) }, None)? {
                self.connect(&event, 0, cpu, tracker.is_timing)?;
                event.set_enabled(true);
                events.push(event);
            }
        }
        Ok(TaskWatch { _events: events })
    }

    fn open_on(&mut self, scope: Scope, cpu: u32, flags: u64) -> Result<Vec<Resizable>> {
        let tid = if let Scope::Thread(tid) = scope { Some(tid) } else { None };
        let place = Place { tid, cpu: Some(cpu) };
        let belongs_here = |spec: &Spec| {
            let is_cpu_wide = spec.is_cpu_wide || self.is_system_wide;
            spec.channel == Channel::Perf
                && is_cpu_wide == (scope == Scope::Cpu)
                && (spec.is_cpu_wide || self.cpus.contains(&cpu))
        };
        let opened = open_all(self.specs.iter().enumerate().filter(|(_, spec)| belongs_here(spec)), flags, place)?;
        let is_tracked = opened.first().is_some_and(|&(index, _)| self.specs[index].attr.has(flag::MMAP));
        let mut events = Vec::new();
        for (index, event) in opened {
            self.connect(&event, index, cpu, self.specs[index].is_timing)?;
            let mut resizable = Resizable::new(index, event);
            self.open_spares(index, &mut resizable, flags, place)?;
            events.push(resizable);
        }
        let needs_tracker = !is_tracked && (scope != Scope::Cpu || self.is_system_wide);
        if needs_tracker && let Some(event) = open(&self.tracker, flags, place, None)? {
            self.connect(&event, 0, cpu, self.tracker.is_timing)?;
            events.push(Resizable::new(0, event));
        }
        Ok(events)
    }

    /// Opens the events that can take the place of one, if it is to have any.
    fn open_spares(&mut self, index: usize, event: &mut Resizable, flags: u64, place: Place) -> Result<()> {
        let is_in_group = self.specs[index..].iter().take(2).any(|spec| spec.is_member);
        let Some(cpu) = place.cpu.filter(|_| !is_in_group) else { return Ok(()) };
        let mut spec = self.specs[index].clone();
        for (size, bytes) in [(CopySize::Large, spec.deeper_stack), (CopySize::Small, spec.shallower_stack)] {
            let Some(bytes) = bytes.filter(|_| has_descriptors_to_spare(&event.active)) else { continue };
            spec.attr.sample_stack_user = bytes;
            if let Ok(Some(spare)) = open(&spec, flags & !flag::ENABLE_ON_EXEC, place, None) {
                self.connect(&spare, index, cpu, spec.is_timing)?;
                event.spares.push((size, spare));
            }
        }
        Ok(())
    }

    /// Frees their descriptors for the events that matter more. Returns whether there were any.
    fn close_spares(&mut self) -> bool {
        let had_any = self.on_tasks.iter().any(|event| !event.spares.is_empty());
        self.on_tasks.iter_mut().for_each(Resizable::close_spares);
        had_any
    }

    /// From now on this event copies that much of the stack, if it can. It must be running. The large size is for good.
    pub fn resize_stack_copies(&mut self, event: usize, size: CopySize) {
        let spec = &mut self.specs[event];
        if size == CopySize::Large {
            spec.attr.sample_stack_user = spec.deeper_stack.take().unwrap_or(spec.attr.sample_stack_user);
            spec.shallower_stack = None;
        }
        let on_cpus = self.on_cpus.iter_mut().chain(&mut self.standby).flat_map(|on_cpu| &mut on_cpu.events);
        self.on_tasks.iter_mut().chain(on_cpus).for_each(|opened| opened.resize(event, size));
    }

    fn reads_counters(&self) -> bool {
        self.specs.iter().any(|spec| spec.attr.samples(field::READ))
    }

    /// What each counter that is read with the samples has counted in all, with the children that inherited it.
    pub fn read_counters(&self) -> Vec<CounterTotal> {
        let mut totals = Vec::new();
        let mut bytes = vec![0; 8 + 16 * self.specs.len()];
        let opened = self.on_tasks.iter().chain(self.on_cpus.iter().flat_map(|on_cpu| &on_cpu.events));
        for leader in opened.filter(|opened| self.specs[opened.event].attr.samples(field::READ)) {
            let length = nix::unistd::read(&leader.active, &mut bytes).unwrap_or(0);
            // Their number comes first, and then a count and an id for each, starting with the leader's.
            for member in bytes.get(24..length).unwrap_or_default().chunks_exact(16).map(Words) {
                totals.extend(member.get(0).zip(member.get(1)).map(|(count, id)| CounterTotal { id, count }));
            }
        }
        totals
    }

    /// Opens the events of `scope` on a whole CPU, in place of any that have died there.
    fn reopen_on(&mut self, scope: Scope, cpu: u32) -> Result<()> {
        let events = self.open_on(scope, cpu, 0)?;
        if scope == Scope::Standby {
            self.sources.extend(events.iter().flat_map(Resizable::ids).map(|id| (id, Source::Standby)));
        }
        if self.are_cpus_enabled || scope == Scope::Standby {
            events.iter().for_each(|event| event.active.set_enabled(true));
        }
        // Only now, since closing an event can wait for every CPU to pass through the scheduler.
        let opened = if scope == Scope::Standby { &mut self.standby } else { &mut self.on_cpus };
        opened.retain(|on_cpu| on_cpu.cpu != cpu);
        opened.push(OnCpu { cpu, events });
        Ok(())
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
            let events = match self.open_on(Scope::Thread(task.tid), cpu, flags) {
                Err(_) if self.close_spares() => self.open_on(Scope::Thread(task.tid), cpu, flags)?,
                opened => opened?,
            };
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
        self.is_system_wide
            || !self.standby.is_empty()
            || self.specs.iter().any(|spec| spec.is_cpu_wide && spec.channel == Channel::Perf)
    }

    fn cpu_came_online(&mut self, cpu: u32) -> Result<()> {
        if !self.standby.is_empty() {
            self.reopen_on(Scope::Standby, cpu)?;
        }
        self.reopen_on(Scope::Cpu, cpu)
    }

    fn open_standby(&mut self) -> bool {
        // A counter that is read on a whole CPU runs on from one task to the next.
        if self.reads_counters()
            || self.rings.cpus().into_iter().any(|cpu| self.reopen_on(Scope::Standby, cpu).is_err())
        {
            self.standby.clear();
        }
        !self.standby.is_empty()
    }

    fn close_standby(&mut self) {
        self.standby.iter().flat_map(|on_cpu| &on_cpu.events).for_each(|event| event.active.set_enabled(false));
        self.standby.clear();
    }

    fn now(&self) -> u64 {
        read_clock(self.clock)
    }

    fn count_from(&mut self, mark: usize, time: u64) {
        self.sources.extend(self.on_tasks[mark..].iter().flat_map(Resizable::ids).map(|id| (id, Source::Since(time))));
    }

    fn release(&mut self, _pid: i32) {
        if self.reads_counters() {
            // They are read once more at the end.
            return;
        }
        let mut hung_up = have_hung_up(self.on_tasks.iter().map(|it| &it.active)).into_iter();
        self.on_tasks.retain(|_| hung_up.next() != Some(true));
    }
}
