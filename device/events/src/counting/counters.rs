//! Decides where each event is opened, and keeps the descriptors.

use dp_perfdata::attr::{flag, read};
use rustc_hash::FxHashMap;

use super::descriptor::{Descriptor, INHERIT_STAT};
use super::heirs::Heirs;
use super::lineage::{Lineage, dummy_event};
use super::site::{Site, Tally};
use crate::hotplug::present_cpus;
use crate::open::{open, open_all};
use crate::processor::Processor;
use crate::system::online_cpus;
use crate::{Instrument, Place, Result, Spec, Targets, Task, procfs};

const TIMES: u64 = read::TIME_ENABLED | read::TIME_RUNNING;

/// How finely the caller needs the counts divided.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    Total,
    ByCpu,
    ByThread,
}

#[derive(Debug)]
struct Plan {
    /// The caller's number for it.
    event: usize,
    spec: Spec,
    /// Whether a thread needs one descriptor of it for each CPU.
    is_split: bool,
    refused_by: Vec<u32>,
}

/// Events that count in any number of threads, or on whole CPUs.
#[derive(Debug)]
pub struct Counters {
    plans: Vec<Plan>,
    online_cpus: Vec<u32>,
    /// A task's events can wait on a CPU that is still offline.
    offline_cpus: Vec<u32>,
    is_on_whole_cpus: bool,
    is_by_thread: bool,
    /// Whether the threads are a workload's, which are known only as they come and go.
    traces_lineage: bool,
    lineage: Option<Lineage>,
    /// Only for services, whose dead instances must not use up the descriptors.
    heirs: Option<Heirs>,
    sites: Vec<Site>,
    /// The last counts of sites that have been closed.
    unread: Vec<Tally>,
    names: FxHashMap<i32, String>,
    is_enabled: bool,
}

impl Counters {
    /// `specs` are the events that can be opened, each with the caller's number for it.
    pub fn new(specs: Vec<(usize, Spec)>, targets: &Targets, detail: Detail) -> Self {
        let traces_lineage = detail == Detail::ByThread && targets.is_workload() && targets.inherit_flag() != 0;
        let watches_every_cpu = online_cpus().iter().all(|cpu| targets.cpus.contains(cpu));
        // The kernel gives a ring to an inherited event only if that is for one CPU.
        let splits_all = detail == Detail::ByCpu || traces_lineage || !watches_every_cpu;
        let needs_split = |spec: &Spec| spec.is_hardware() && !Processor::here().is_uniform();
        let mut plans = Vec::new();
        for group in specs.chunk_by(|_, (_, next)| next.is_member) {
            let is_split = splits_all || group.iter().any(|(_, spec)| needs_split(spec));
            for (event, spec) in group {
                let mut spec = spec.clone();
                spec.attr.read_format = TIMES;
                plans.push(Plan { event: *event, spec, is_split, refused_by: Vec::new() });
            }
        }
        Self {
            plans,
            online_cpus: targets.cpus.clone(),
            offline_cpus: targets.offline_cpus.clone(),
            is_on_whole_cpus: targets.is_system_wide && detail != Detail::ByThread,
            is_by_thread: detail == Detail::ByThread,
            traces_lineage,
            lineage: None,
            heirs: targets.cpus.first().filter(|_| targets.follows_restarts()).and_then(|&cpu| Heirs::new(cpu)),
            sites: Vec::new(),
            unread: Vec::new(),
            names: FxHashMap::default(),
            is_enabled: false,
        }
    }

    /// The CPUs whose PMU lacks an event.
    pub fn refused_by(&self, event: usize) -> &[u32] {
        self.plans.iter().find(|plan| plan.event == event).map_or(&[], |plan| &plan.refused_by)
    }

    /// Whether [`Self::collect_reports`] must be called often, and the counts read only after the workload's end.
    pub fn awaits_reports(&self) -> bool {
        self.lineage.is_some()
    }

    pub fn collect_reports(&mut self) {
        if let Some(lineage) = &mut self.lineage {
            lineage.collect();
            self.sites.iter_mut().for_each(Site::collect_reports);
        }
    }

    /// How many of a workload's threads have no count of their own, as they still run or their report was lost.
    pub fn threads_without_report(&self) -> usize {
        let Some(lineage) = &self.lineage else { return 0 };
        let missing = |counter: &Descriptor| lineage.threads.iter().filter(|&&tid| !counter.has_report_of(tid)).count();
        self.sites.iter().flat_map(Site::descriptors).map(missing).max().unwrap_or(0).saturating_sub(1)
    }

    /// Its name at the last reading, or before it ended.
    pub fn thread_name(&self, tid: i32) -> Option<String> {
        self.lineage.as_ref().and_then(|lineage| lineage.name_of(tid)).or_else(|| self.names.get(&tid).cloned())
    }

    /// Everything that was counted since the last call.
    pub fn read(&mut self) -> Result<Vec<Tally>> {
        self.collect_reports();
        for (&tid, name) in &mut self.names {
            if let Some(current) = procfs::comm(tid) {
                *name = current;
            }
        }
        let threads = self.lineage.as_ref().map(|lineage| &lineage.threads[..]);
        let mut tallies = std::mem::take(&mut self.unread);
        for site in &mut self.sites {
            site.read(threads, &mut tallies)?;
        }
        Ok(tallies)
    }

    fn open_site(&mut self, pid: Option<i32>, place: Place, flags: u64) -> Result<()> {
        let belongs = |plan: &Plan| place.tid.is_none() || plan.is_split == place.cpu.is_some();
        let here = self.plans.iter().filter(|plan| belongs(plan));
        let has_hardware = here.clone().any(|plan| plan.spec.is_hardware());
        let mut site = Site { place, pid, counters: Vec::new(), residence: None, is_retired: false };
        for (event, opened) in open_all(here.map(|plan| (plan.event, &plan.spec)), flags, place)? {
            site.counters.push((event, Descriptor::new(opened, flags)?));
        }
        if has_hardware && place.tid.is_some() && place.cpu.is_some() {
            let mut dummy = dummy_event();
            dummy.attr.read_format = TIMES;
            site.residence = open(&dummy, flags, place, None)?.map(|it| Descriptor::new(it, flags)).transpose()?;
        }
        // A thread that has ended refuses every event, also the one that was opened last.
        let is_real = place.tid.is_none() || site.residence.is_some();
        if let Some(cpu) = place.cpu.filter(|cpu| is_real && self.online_cpus.contains(cpu)) {
            for plan in self.plans.iter_mut().filter(|plan| belongs(plan) && !plan.spec.is_uncore) {
                if !site.counters.iter().any(|(event, _)| *event == plan.event) && !plan.refused_by.contains(&cpu) {
                    plan.refused_by.push(cpu);
                }
            }
        }
        if !site.counters.is_empty() {
            self.sites.push(site);
        }
        Ok(())
    }

    /// Their last counts are kept for the next reading.
    fn close_sites(&mut self, is_done: &dyn Fn(&Site) -> bool) {
        for site in self.sites.iter_mut().filter(|site| is_done(site)) {
            let _ = site.read(None, &mut self.unread);
        }
        self.sites.retain(|site| !is_done(site));
    }

    fn attach_thread(&mut self, task: Task, mut flags: u64) -> Result<()> {
        if self.is_by_thread {
            self.names.insert(task.tid, procfs::comm(task.tid).unwrap_or_default());
        }
        if self.traces_lineage {
            let hardware = self.plans.iter().map(|plan| &plan.spec).find(|spec| spec.is_hardware());
            self.lineage = Some(Lineage::attach(task.tid, &present_cpus(), hardware)?);
            flags |= INHERIT_STAT;
        }
        if let Some(heirs) = &mut self.heirs {
            heirs.watch(task)?;
        }
        let cpus = [&self.online_cpus[..], &self.offline_cpus].concat();
        for cpu in cpus.into_iter().map(Some).chain([None]) {
            self.open_site(Some(task.pid), Place { tid: Some(task.tid), cpu }, flags)?;
        }
        Ok(())
    }

    /// A whole CPU's count cannot be divided among threads, so each thread gets events.
    fn attach_every_thread(&mut self) -> Result<()> {
        for pid in procfs::processes() {
            for tid in procfs::threads(pid) {
                self.attach_thread(Task { pid, tid }, flag::INHERIT)?;
            }
        }
        Ok(())
    }
}

impl Instrument for Counters {
    fn attach(&mut self, task: Option<Task>, flags: u64) -> Result<()> {
        match task {
            Some(task) => self.attach_thread(task, flags),
            None if self.is_by_thread => self.attach_every_thread(),
            None => {
                for cpu in self.online_cpus.clone() {
                    self.open_site(None, Place { tid: None, cpu: Some(cpu) }, flags)?;
                }
                Ok(())
            }
        }
    }

    fn mark(&self) -> usize {
        self.sites.len()
    }

    fn close_from(&mut self, mark: usize) {
        self.sites.truncate(mark);
    }

    fn set_enabled_from(&mut self, mark: usize, is_enabled: bool) {
        self.is_enabled = is_enabled;
        for descriptor in self.sites[mark..].iter().flat_map(Site::descriptors) {
            descriptor.event().set_enabled(is_enabled);
        }
    }

    fn watches_cpus(&self) -> bool {
        self.is_on_whole_cpus
    }

    fn cpu_came_online(&mut self, cpu: u32) -> Result<()> {
        if !self.online_cpus.contains(&cpu) && !self.offline_cpus.contains(&cpu) {
            return Ok(());
        }
        let place = Place { tid: None, cpu: Some(cpu) };
        self.close_sites(&|site| site.place == place);
        let mark = self.mark();
        self.open_site(None, place, 0)?;
        self.set_enabled_from(mark, self.is_enabled);
        Ok(())
    }

    fn release(&mut self, pid: i32) {
        self.sites.iter_mut().for_each(|site| site.is_retired |= site.pid == Some(pid));
        if let Some(living) = self.heirs.as_mut().map(Heirs::living) {
            self.close_sites(&|site| site.is_retired && site.pid.is_some_and(|pid| !living.contains(&pid)));
        }
    }
}
