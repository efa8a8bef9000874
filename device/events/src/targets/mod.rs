//! The tasks to measure: found by id or name, attached without a gap, and followed through restarts.

mod service;

use std::time::Duration;

use dp_args::spelling::suggestion;
use dp_args::{CpuList, Selection, note};
use dp_perfdata::attr::flag;
use service::Watcher;

use crate::system::online_cpus;
use crate::{Result, fail, procfs};

const ATTACH_ATTEMPTS: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Task {
    pub pid: i32,
    pub tid: i32,
}

/// A set of events that can be opened on more tasks.
pub trait Instrument {
    /// Opens the events, disabled, on a thread or else on whole CPUs. `flags` are added to their attrs.
    fn attach(&mut self, task: Option<Task>, flags: u64) -> Result<()>;
    /// Stands for the events that are opened after this call.
    fn mark(&self) -> usize;
    fn close_from(&mut self, mark: usize);
    fn set_enabled_from(&mut self, mark: usize, is_enabled: bool);
}

#[derive(Debug)]
pub struct Targets {
    /// Everything on `cpus`, instead of particular tasks.
    pub is_system_wide: bool,
    pub cpus: Vec<u32>,
    pub workload: Vec<String>,
    processes: Vec<i32>,
    threads: Vec<Task>,
    /// (id, start time) of those among both that still run.
    alive: Vec<(i32, u64)>,
    watcher: Watcher,
    inherit: u64,
}

fn task_by_id(text: &str, what: &str) -> Result<Task> {
    let Ok(tid @ 1..) = text.parse() else { fail!(Usage, "'{text}' is not a {what} id") };
    match procfs::status_number(tid, "Tgid").filter(|_| procfs::start_time(tid).is_some()) {
        Some(pid) => Ok(Task { pid, tid }),
        None => fail!(Other, "there is no {what} {tid}; `ps -A` lists them"),
    }
}

fn processes_called(name: &str) -> Result<Vec<i32>> {
    if name.bytes().all(|byte| byte.is_ascii_digit()) {
        return Ok(vec![task_by_id(name, "process")?.pid]);
    }
    let mut found = procfs::processes();
    found.retain(|&pid| {
        pid as u32 != std::process::id() && procfs::is_called(pid, name) && procfs::start_time(pid).is_some()
    });
    if found.is_empty() {
        fail!(
            Other,
            "no process is called '{name}'{} (--service waits for one)",
            suggestion(name, procfs::process_names())
        );
    }
    Ok(found)
}

fn chosen_cpus(wanted: Option<&CpuList>) -> Result<Vec<u32>> {
    let online = online_cpus();
    let Some(wanted) = wanted else { return Ok(online) };
    let (usable, offline): (Vec<u32>, Vec<u32>) = wanted.0.iter().partition(|cpu| online.contains(cpu));
    if usable.is_empty() {
        fail!(Other, "none of the CPUs {wanted} is online; these are: {}", CpuList(online));
    } else if !offline.is_empty() {
        note!("note: leaving out the CPUs that are not online: {}", CpuList(offline));
    }
    Ok(usable)
}

impl Targets {
    /// As in perf, naming nothing means the whole system, and so does `-C` without tasks.
    pub fn find(selection: &Selection) -> Result<Self> {
        let mut processes =
            selection.processes.iter().map(|name| processes_called(name)).collect::<Result<Vec<_>>>()?.concat();
        processes.sort_unstable();
        processes.dedup();
        let mut threads: Vec<Task> = Vec::new();
        for text in &selection.threads {
            let task = task_by_id(text, "thread")?;
            if !processes.contains(&task.pid) && !threads.contains(&task) {
                threads.push(task);
            }
        }
        let ids = processes.iter().copied().chain(threads.iter().map(|task| task.tid));
        let is_wide = selection.all_cpus || selection.cpus.is_some() || selection.workload.is_empty();
        Ok(Self {
            is_system_wide: is_wide && !selection.names_tasks(),
            cpus: chosen_cpus(selection.cpus.as_ref())?,
            workload: selection.workload.clone(),
            alive: ids.filter_map(|id| Some((id, procfs::start_time(id)?))).collect(),
            watcher: Watcher::new(selection, &processes),
            inherit: if selection.inherit { flag::INHERIT } else { 0 },
            processes,
            threads,
        })
    }

    /// Whether the workload is what is measured, and not only a timer.
    pub fn is_workload(&self) -> bool {
        !self.is_system_wide && self.processes.is_empty() && self.threads.is_empty() && self.watcher.is_empty()
    }

    /// The processes that are known so far.
    pub fn pids(&self) -> Vec<i32> {
        let threads = self.threads.iter().map(|task| task.pid);
        self.processes.iter().copied().chain(threads).chain(self.watcher.running()).collect()
    }

    /// The task to try an event on before it is opened everywhere: `None` for whole CPUs.
    pub fn trial_task(&self) -> Option<i32> {
        (!self.is_system_wide).then(|| self.pids().first().copied().unwrap_or(0))
    }

    /// Whether a service or an app has yet to start.
    pub fn is_waiting(&self) -> bool {
        self.watcher.is_waiting()
    }

    pub(crate) fn inherit_flag(&self) -> u64 {
        self.inherit
    }

    pub(crate) fn attach(&mut self, instrument: &mut dyn Instrument) -> Result<()> {
        if self.is_system_wide {
            return instrument.attach(None, 0);
        }
        self.threads.iter().try_for_each(|&task| instrument.attach(Some(task), self.inherit))?;
        self.watcher.announce();
        let running: Vec<_> = self.processes.iter().copied().chain(self.watcher.running()).collect();
        running.into_iter().try_for_each(|pid| self.attach_process(pid, instrument))
    }

    /// A thread that starts meanwhile may or may not have inherited the events, and nothing tells
    /// which. So the attempt is repeated until none has started.
    fn attach_process(&self, pid: i32, instrument: &mut dyn Instrument) -> Result<()> {
        let mark = instrument.mark();
        for _ in 0..ATTACH_ATTEMPTS {
            instrument.close_from(mark);
            let threads = procfs::threads(pid);
            threads.iter().try_for_each(|&tid| instrument.attach(Some(Task { pid, tid }), self.inherit))?;
            if procfs::threads(pid).iter().all(|tid| threads.contains(tid)) {
                return Ok(());
            }
        }
        note!("warning: process {pid} kept starting threads while droidperf attached; some of those may be left out");
        Ok(())
    }

    /// Attaches to services that have started, and returns their pids.
    pub(crate) fn follow(&mut self, instrument: &mut dyn Instrument, is_enabled: bool) -> Result<Vec<i32>> {
        let started = self.watcher.poll(self.inherit != 0);
        for &(pid, _) in &started {
            let mark = instrument.mark();
            self.attach_process(pid, instrument)?;
            instrument.set_enabled_from(mark, is_enabled);
        }
        started.iter().for_each(|(_, news)| note!("{news}"));
        Ok(started.into_iter().map(|(pid, _)| pid).collect())
    }

    /// Whether tasks were named, and all of them have exited for good.
    pub(crate) fn have_exited(&mut self) -> bool {
        self.alive.retain(|&(id, started)| procfs::start_time(id) == Some(started));
        self.alive.is_empty() && self.watcher.is_empty() && !self.is_system_wide && !self.is_workload()
    }

    /// How often to look for exits and restarts.
    pub(crate) fn patience(&self) -> Duration {
        self.watcher.patience().unwrap_or(Duration::from_millis(if self.alive.is_empty() { 60_000 } else { 250 }))
    }
}
