//! One measurement from start to end: the workload, the targets, and every reason to stop.

use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

use dp_args::note;
use dp_perfdata::attr::flag;
use nix::sys::signal::Signal;

use crate::freezer::standstill;
use crate::hotplug::Hotplug;
use crate::priority::Priority;
use crate::ring_size::Wait;
use crate::system::{online_cpus, raise_file_limit};
use crate::workload::Workload;
use crate::{Attached, Instrument, Outcome, Result, Signals, Targets, Task, Wake, procfs};

/// How long a workload has to act on a signal before it is killed.
const GRACE: Duration = Duration::from_secs(3);

/// How often to look for CPUs that came online unannounced.
const HOTPLUG_INTERVAL: Duration = Duration::from_secs(1);

/// Whether a supervisor stands between the user and this process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Supervision {
    None,
    /// Standard input comes from the supervisor, and is not the workload's.
    ByInput,
}

/// The life of one measurement.
#[derive(Debug)]
pub struct Session {
    pub targets: Targets,
    /// A sentence on each target that could not run when its events were opened.
    pub standstills: Vec<String>,
    signals: Signals,
    workload: Option<Workload>,
    hotplug: Option<Hotplug>,
    priority: Option<Priority>,
    deadline: Option<Instant>,
    next_check: Instant,
    is_enabled: bool,
    is_over: bool,
    wants_snapshot: bool,
    /// A CPU ran for a moment before its events were open again.
    has_cpu_gaps: bool,
    /// The signal that ended the session, and whether the workload has had it too.
    interruption: Option<(Signal, bool)>,
}

impl Session {
    /// Call this before any thread starts.
    pub fn new(targets: Targets, supervision: Supervision) -> Result<Self> {
        let is_supervised = supervision == Supervision::ByInput;
        let signals = Signals::catch(is_supervised)?;
        let workload =
            (!targets.workload.is_empty()).then(|| Workload::fork(&targets.workload, is_supervised)).transpose()?;
        raise_file_limit();
        let next_check = Instant::now();
        Ok(Self {
            hotplug: None,
            // A service that starts must not wait for us to get a CPU.
            priority: targets.is_told_of_starts().then(Priority::raise),
            targets,
            standstills: Vec::new(),
            signals,
            workload,
            deadline: None,
            next_check,
            is_enabled: false,
            is_over: false,
            wants_snapshot: false,
            has_cpu_gaps: false,
            interruption: None,
        })
    }

    /// Favours this thread and those that it starts, but not the workload, as far as that is allowed.
    pub fn raise_priority(&mut self) -> Wait {
        if self.priority.get_or_insert_with(Priority::raise).is_high { Wait::Short } else { Wait::Long }
    }

    /// Call this when the raised priority turns out not to be enough.
    pub fn make_urgent(&mut self) {
        if let Some(priority) = &mut self.priority {
            priority.make_urgent();
        }
    }

    /// The workload's pid, unless it only sets the length.
    fn measured_workload(&self) -> Option<i32> {
        let workload = self.workload.as_ref()?;
        self.targets.is_workload().then_some(workload.pid.as_raw())
    }

    /// Opens the events. Unless `is_delayed`, they run from now or from the workload's exec.
    pub fn attach(&mut self, instrument: &mut dyn Instrument, is_delayed: bool) -> Result<()> {
        self.is_enabled = !is_delayed;
        if instrument.watches_cpus() || self.targets.is_told_of_starts() {
            let mut online = online_cpus();
            online.retain(|cpu| !self.targets.offline_cpus.contains(cpu));
            self.hotplug = Some(Hotplug::watch(online));
        }
        if let Some(pid) = self.measured_workload() {
            let flags = self.targets.inherit_flag() | if is_delayed { 0 } else { flag::ENABLE_ON_EXEC };
            return instrument.attach(Some(Task { pid, tid: pid }), flags);
        }
        self.targets.attach(instrument, self.is_enabled)?;
        instrument.set_enabled_from(0, self.is_enabled);
        self.standstills = self.targets.pids().into_iter().filter_map(standstill).collect();
        self.standstills.iter().for_each(|standstill| note!("warning: {standstill}"));
        Ok(())
    }

    /// Lets the workload go, and starts the clock.
    pub fn start(&mut self, duration: Option<Duration>) -> Result<()> {
        self.deadline = duration.map(|duration| Instant::now() + duration);
        self.workload.as_mut().map_or(Ok(()), Workload::start)
    }

    pub fn set_enabled(&mut self, instrument: &mut dyn Instrument, is_enabled: bool) {
        self.is_enabled = is_enabled;
        instrument.set_enabled_from(0, is_enabled);
    }

    /// Sleeps until `until` at the latest, or until a descriptor is ready.
    pub fn sleep(&mut self, descriptors: &[BorrowedFd<'_>], until: Option<Instant>) {
        let wake_at = [until, self.deadline].into_iter().flatten().fold(self.next_check, Instant::min);
        let mut descriptors = descriptors.to_vec();
        descriptors.extend(self.targets.descriptors());
        descriptors.extend(self.hotplug.as_ref().and_then(Hotplug::descriptor));
        match self.signals.wait(&descriptors, wake_at.saturating_duration_since(Instant::now())) {
            Wake::Stop(signal, is_shared) => (self.is_over, self.interruption) = (true, Some((signal, is_shared))),
            Wake::Child => self.is_over |= self.workload.as_mut().is_some_and(Workload::has_exited),
            Wake::Snapshot => self.wants_snapshot = true,
            Wake::Other => {}
        }
        self.is_over |= self.deadline.is_some_and(|deadline| Instant::now() >= deadline);
    }

    /// Looks for exits, restarts and new CPUs. Returns the processes that it has attached to.
    /// If it cannot attach, the session ends: what was measured until then is still right.
    pub fn follow(&mut self, instrument: &mut dyn Instrument) -> Vec<Attached> {
        if self.is_over {
            return Vec::new();
        }
        self.try_to_follow(instrument).unwrap_or_else(|error| {
            note!("warning: stopping early: {error}");
            self.is_over = true;
            Vec::new()
        })
    }

    fn try_to_follow(&mut self, instrument: &mut dyn Instrument) -> Result<Vec<Attached>> {
        let is_due = Instant::now() >= self.next_check;
        let started = self.targets.follow(instrument, is_due, self.is_enabled)?;
        for cpu in self.hotplug.as_mut().map(|hotplug| hotplug.news(is_due)).unwrap_or_default() {
            self.targets.cpu_came_online(cpu);
            if instrument.watches_cpus() {
                instrument.cpu_came_online(cpu)?;
                self.has_cpu_gaps = true;
            }
        }
        if is_due && self.targets.have_exited() {
            note!("every task that was named has exited");
            self.is_over = true;
        }
        let longest = if self.hotplug.is_some() { HOTPLUG_INTERVAL } else { Duration::MAX };
        let latest = Instant::now() + self.targets.patience().min(longest);
        self.next_check = if is_due { latest } else { self.next_check.min(latest) };
        Ok(started)
    }

    /// The processes that are being measured, as far as /proc tells.
    pub fn processes(&self) -> Vec<i32> {
        if self.targets.is_system_wide {
            return procfs::processes();
        }
        let Some(workload) = self.measured_workload() else {
            return self.targets.pids();
        };
        if self.targets.inherit_flag() == 0 { vec![workload] } else { procfs::with_descendants(vec![workload]) }
    }

    pub fn is_over(&self) -> bool {
        self.is_over
    }

    /// Whether SIGUSR2 has come since the last call.
    pub fn take_snapshot_request(&mut self) -> bool {
        std::mem::take(&mut self.wants_snapshot)
    }

    pub fn was_interrupted(&self) -> bool {
        self.interruption.is_some()
    }

    /// Ends the workload if it still runs. One that we end for our own reasons has not failed.
    pub fn finish(&mut self) -> Option<Outcome> {
        if let Some(hotplug) = self.hotplug.take()
            && self.has_cpu_gaps
        {
            hotplug.state_gaps();
        }
        self.targets.state_gaps();
        let mut workload = self.workload.take()?;
        if workload.has_exited() {
            return workload.outcome;
        }
        match self.interruption {
            Some((_, true)) => {}
            Some((signal, false)) => workload.signal(signal),
            None => workload.signal(Signal::SIGTERM),
        }
        let limit = Instant::now() + GRACE;
        while !workload.has_exited() {
            if Instant::now() >= limit {
                workload.signal(Signal::SIGKILL);
            }
            self.signals.wait(&[], GRACE / 30);
        }
        workload
            .outcome
            .map(|outcome| Outcome { status: if self.was_interrupted() { outcome.status } else { 0 }, ..outcome })
    }
}
