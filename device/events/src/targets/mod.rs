//! The tasks to measure: found by id or name, attached without a gap, and followed through restarts.

mod delays;
mod renames;
mod service;
mod standby;

use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

use delays::Delays;
use dp_args::spelling::suggestion;
use dp_args::{CpuList, Selection, note};
use dp_perfdata::Record;
use dp_perfdata::attr::flag;
use service::{Started, Watcher};
pub use standby::Admission;
use standby::Standby;

use crate::android::output_of;
use crate::hotplug::present_cpus;
use crate::system::online_cpus;
use crate::{Result, fail, procfs};

const ATTACH_ATTEMPTS: usize = 5;

/// A thread, and the process that it is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Task {
    pub pid: i32,
    pub tid: i32,
}

/// A process that was running before it was measured, and the time from which it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attached {
    pub pid: i32,
    pub since: u64,
}

/// A set of events that can be opened on more tasks.
pub trait Instrument {
    /// Opens the events, disabled, on a thread or else on whole CPUs. `flags` are added to their attrs.
    fn attach(&mut self, task: Option<Task>, flags: u64) -> Result<()>;
    /// Stands for the events that are opened after this call.
    fn mark(&self) -> usize;
    fn close_from(&mut self, mark: usize);
    fn set_enabled_from(&mut self, mark: usize, is_enabled: bool);
    /// Whether it has events on whole CPUs, and so needs [`Instrument::cpu_came_online`].
    fn watches_cpus(&self) -> bool {
        false
    }
    /// The events on the whole of this CPU have died, or could not be opened until now.
    fn cpu_came_online(&mut self, _cpu: u32) -> Result<()> {
        Ok(())
    }
    /// A process of a service has exited. Children that inherited its events may live on.
    fn release(&mut self, _pid: i32) {}
    /// Starts copies of the targets' events on whole CPUs, for [`Targets::admit`] to choose from. Returns whether
    /// it could. Counts cannot be divided among tasks afterwards.
    fn open_standby(&mut self) -> bool {
        false
    }
    fn close_standby(&mut self) {}
    /// On the clock of its records.
    fn now(&self) -> u64 {
        0
    }
    /// What the events from `mark` on have recorded before `time` is to be left out.
    fn count_from(&mut self, _mark: usize, _time: u64) {}
}

/// What is measured: a workload, running tasks, services, or whole CPUs.
#[derive(Debug)]
pub struct Targets {
    /// Everything on `cpus`, instead of particular tasks.
    pub is_system_wide: bool,
    pub cpus: Vec<u32>,
    /// CPUs that are wanted too, but were offline at the start. A task's events can be opened there.
    pub offline_cpus: Vec<u32>,
    pub workload: Vec<String>,
    processes: Vec<i32>,
    threads: Vec<Task>,
    /// (id, start time) of those among both that still run.
    alive: Vec<(i32, u64)>,
    watcher: Watcher,
    standby: Standby,
    /// False once the instrument has failed to open its standby events.
    may_stand_by: bool,
    delays: Delays,
    /// When the events were first opened.
    began: Instant,
    inherit: u64,
}

fn task_by_id(text: &str, what: &str) -> Result<Task> {
    let Ok(tid @ 1..) = text.parse() else { fail!(Usage, "'{text}' is not a {what} id") };
    match procfs::status_number(tid, "Tgid") {
        Some(pid) if procfs::start_time(tid).is_some() => Ok(Task { pid, tid }),
        _ => fail!(Other, "there is no {what} {tid}; `ps -A` lists them"),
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

fn processes_of(user: &str) -> Result<Vec<i32>> {
    // Android has no /etc/passwd: only its own `id` knows names such as `system` and `u0_a123`.
    let id = user.parse::<i32>().ok().or_else(|| output_of(&["id", "-u", "--", user])?.parse().ok());
    let Some(id) = id else { fail!(Usage, "there is no user '{user}'; `ps -A -o user,name` lists them") };
    let mut found = procfs::processes();
    // Kernel threads have no program, and are no user's.
    found.retain(|&pid| {
        pid as u32 != std::process::id()
            && procfs::status_number(pid, "Uid") == Some(id)
            && procfs::program(pid).is_some()
    });
    if found.is_empty() {
        fail!(Other, "user {user} has no running process; for an app, --app waits for one");
    }
    Ok(found)
}

fn chosen_cpus(wanted: Option<&CpuList>, online: &[u32]) -> Result<Vec<u32>> {
    let present = present_cpus();
    let Some(wanted) = wanted else { return Ok(present) };
    if !wanted.0.iter().any(|cpu| online.contains(cpu)) {
        fail!(Other, "none of the CPUs {wanted} is online; these are: {}", CpuList(online.to_vec()));
    }
    let offline: Vec<_> = wanted.0.iter().copied().filter(|cpu| !online.contains(cpu)).collect();
    if !offline.is_empty() {
        note!("note: leaving out the CPUs that are not online, until they are: {}", CpuList(offline));
    }
    Ok(present.into_iter().filter(|cpu| wanted.0.contains(cpu)).collect())
}

impl Targets {
    /// As in perf, naming nothing means the whole system, and so does `-C` without tasks.
    pub fn find(selection: &Selection) -> Result<Self> {
        let mut processes =
            selection.processes.iter().map(|name| processes_called(name)).collect::<Result<Vec<_>>>()?.concat();
        for user in &selection.users {
            processes.extend(processes_of(user)?);
        }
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
        let online = online_cpus();
        let (cpus, offline_cpus) =
            chosen_cpus(selection.cpus.as_ref(), &online)?.into_iter().partition(|cpu| online.contains(cpu));
        Ok(Self {
            is_system_wide: is_wide && !selection.names_tasks(),
            cpus,
            offline_cpus,
            workload: selection.workload.clone(),
            alive: ids.filter_map(|id| Some((id, procfs::start_time(id)?))).collect(),
            watcher: Watcher::new(selection, &processes),
            standby: Standby::default(),
            may_stand_by: true,
            delays: Delays::default(),
            began: Instant::now(),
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

    /// The threads that are measured without the rest of their process.
    pub fn lone_threads(&self) -> Vec<Task> {
        self.threads.iter().copied().filter(|task| !self.processes.contains(&task.pid)).collect()
    }

    /// The task to try an event on before it is opened everywhere: `None` for whole CPUs.
    pub fn trial_task(&self) -> Option<i32> {
        (!self.is_system_wide).then(|| self.pids().first().copied().unwrap_or(0))
    }

    /// Whether a service or an app has yet to start.
    pub fn is_waiting(&self) -> bool {
        self.watcher.is_waiting()
    }

    pub(crate) fn follows_restarts(&self) -> bool {
        !self.watcher.is_empty()
    }

    /// 0 if new threads and children are left out.
    pub fn inherit_flag(&self) -> u64 {
        self.inherit
    }

    pub(crate) fn attach(&mut self, instrument: &mut dyn Instrument, is_enabled: bool) -> Result<()> {
        if self.is_system_wide {
            return instrument.attach(None, 0);
        }
        self.threads.iter().try_for_each(|&task| instrument.attach(Some(task), self.inherit))?;
        self.stand_by(instrument, is_enabled);
        self.began = Instant::now();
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

    fn stand_by(&mut self, instrument: &mut dyn Instrument, is_enabled: bool) {
        if is_enabled
            && self.may_stand_by
            && !self.standby.is_open
            && self.is_told_of_starts()
            && self.watcher.expects_starts()
        {
            self.standby.is_open = instrument.open_standby();
            self.may_stand_by = self.standby.is_open;
        }
    }

    /// Opens the events of running processes. Returns the time from which they count.
    fn attach_late(&self, pids: &[i32], instrument: &mut dyn Instrument, is_enabled: bool) -> Result<u64> {
        let mark = instrument.mark();
        for &pid in pids.iter().filter(|pid| !self.processes.contains(pid)) {
            self.attach_process(pid, instrument)?;
        }
        instrument.set_enabled_from(mark, is_enabled);
        let now = instrument.now();
        instrument.count_from(mark, now);
        Ok(now)
    }

    fn with_children(&self, pids: Vec<i32>) -> Vec<i32> {
        if self.inherit == 0 { pids } else { procfs::with_descendants(pids) }
    }

    fn take_start(
        &mut self,
        start: &Started,
        instrument: &mut dyn Instrument,
        is_enabled: bool,
    ) -> Result<Vec<Attached>> {
        let since = start.since.max(self.began);
        if self.standby.is_open {
            self.standby.expect(start.pid, instrument.now(), since.elapsed());
            return Ok(Vec::new());
        } else if !start.is_alive {
            self.delays.missed += usize::from(is_enabled);
            return Ok(Vec::new());
        }
        let family = self.with_children(vec![start.pid]);
        let time = self.attach_late(&family, instrument, is_enabled)?;
        if is_enabled {
            self.delays.add(since.elapsed());
        }
        Ok(family.into_iter().map(|pid| Attached { pid, since: time }).collect())
    }

    fn hand_over(&mut self, instrument: &mut dyn Instrument) -> Result<Vec<Attached>> {
        let mut pids = self.standby.current();
        pids.retain(|&pid| procfs::start_time(pid).is_some());
        let since = self.attach_late(&self.with_children(pids), instrument, true)?;
        instrument.close_standby();
        Ok(self.standby.hand_over(since).into_iter().map(|pid| Attached { pid, since }).collect())
    }

    /// Follows the services that have started, and returns the processes that only /proc describes. Unless a look
    /// `is_due`, it acts only on what the kernel has reported.
    pub(crate) fn follow(
        &mut self,
        instrument: &mut dyn Instrument,
        is_due: bool,
        is_enabled: bool,
    ) -> Result<Vec<Attached>> {
        let changes = self.watcher.poll(is_due);
        let mut attached = Vec::new();
        for start in &changes.started {
            attached.extend(self.take_start(start, instrument, is_enabled)?);
        }
        self.stand_by(instrument, is_enabled);
        if self.standby.is_open && !self.watcher.expects_starts() {
            attached.extend(self.hand_over(instrument)?);
        }
        changes.exited.iter().for_each(|&pid| instrument.release(pid));
        changes.started.iter().for_each(|start| note!("{}", start.news));
        Ok(attached)
    }

    /// Judges the standby events' records, which must come in time order. `pid` was running at that `time`.
    pub fn admit(&mut self, record: &Record<'_>, pid: i32, time: u64) -> Admission {
        let is_open = self.standby.is_open;
        self.standby.admit(record, pid, time, self.inherit != 0, |comm, is_known| {
            self.watcher.is_start(comm, is_known) && (is_known || is_open && !self.watcher.covers(comm.pid))
        })
    }

    /// Says how much of the services' starts was not measured.
    pub(crate) fn state_gaps(&mut self) {
        let mut delays = std::mem::take(&mut self.delays);
        std::mem::take(&mut self.standby).delays().for_each(|delay| delays.add(delay));
        delays.state(match (self.is_told_of_starts(), self.may_stand_by) {
            (false, _) => "without root, a start is found by watching /proc",
            (true, false) => "counters can be opened only once a process runs; `record` has no such gap",
            (true, true) => "only a service that is not running, or has just started or exited, is watched for",
        });
    }

    /// Whether the kernel wakes us when a service starts, by making one of [`Targets::descriptors`] readable.
    pub(crate) fn is_told_of_starts(&self) -> bool {
        self.watcher.renames.is_watching()
    }

    pub(crate) fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.watcher.descriptors()
    }

    pub(crate) fn cpu_came_online(&mut self, cpu: u32) {
        if self.is_told_of_starts() {
            self.watcher.renames.watch_cpu(cpu);
        }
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
