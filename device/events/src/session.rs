//! One measurement from start to end: the workload, the targets, and every reason to stop.

use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

use dp_args::note;
use dp_perfdata::attr::flag;
use nix::sys::signal::Signal;

use crate::system::raise_file_limit;
use crate::workload::Workload;
use crate::{Instrument, Outcome, Result, Signals, Targets, Task, Wake};

/// How long a workload has to act on a signal before it is killed.
const GRACE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Supervision {
    None,
    /// Standard input comes from the supervisor, and is not the workload's.
    ByInput,
}

#[derive(Debug)]
pub struct Session {
    pub targets: Targets,
    signals: Signals,
    workload: Option<Workload>,
    deadline: Option<Instant>,
    next_check: Instant,
    is_enabled: bool,
    is_over: bool,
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
            targets,
            signals,
            workload,
            deadline: None,
            next_check,
            is_enabled: false,
            is_over: false,
            interruption: None,
        })
    }

    /// Opens the events. Unless `is_delayed`, they run from now or from the workload's exec.
    pub fn attach(&mut self, instrument: &mut dyn Instrument, is_delayed: bool) -> Result<()> {
        self.is_enabled = !is_delayed;
        if let Some(pid) = self.workload.as_ref().filter(|_| self.targets.is_workload()).map(|it| it.pid.as_raw()) {
            let flags = self.targets.inherit_flag() | if is_delayed { 0 } else { flag::ENABLE_ON_EXEC };
            return instrument.attach(Some(Task { pid, tid: pid }), flags);
        }
        self.targets.attach(instrument)?;
        instrument.set_enabled_from(0, self.is_enabled);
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
        match self.signals.wait(descriptors, wake_at.saturating_duration_since(Instant::now())) {
            Wake::Stop(signal, is_shared) => (self.is_over, self.interruption) = (true, Some((signal, is_shared))),
            Wake::Child => self.is_over |= self.workload.as_mut().is_some_and(Workload::has_exited),
            Wake::Other => {}
        }
        self.is_over |= self.deadline.is_some_and(|deadline| Instant::now() >= deadline);
    }

    /// Looks for exits and restarts, if it is time to. Returns the processes that it has attached to.
    /// If it cannot attach, the session ends: what was measured until then is still right.
    pub fn follow(&mut self, instrument: &mut dyn Instrument) -> Vec<i32> {
        if self.is_over || Instant::now() < self.next_check {
            return Vec::new();
        }
        if self.targets.have_exited() {
            note!("every task that was named has exited");
            self.is_over = true;
        }
        let started = self.targets.follow(instrument, self.is_enabled).unwrap_or_else(|error| {
            note!("warning: stopping early: {error}");
            self.is_over = true;
            Vec::new()
        });
        self.next_check = Instant::now() + self.targets.patience();
        started
    }

    pub fn is_over(&self) -> bool {
        self.is_over
    }

    pub fn was_interrupted(&self) -> bool {
        self.interruption.is_some()
    }

    /// Ends the workload if it still runs. One that we end for our own reasons has not failed.
    pub fn finish(&mut self) -> Option<Outcome> {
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
