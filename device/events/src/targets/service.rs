//! Watches for the processes of services and apps.

use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

use dp_args::spelling::suggestion;
use dp_args::{Selection, note};
use dp_perfdata::record::Comm;
use dp_symbols::file_name;
use rustc_hash::FxHashMap;

use super::renames::{News, Renames};
use crate::{android, procfs};

/// A new process gets its final name within this time: init execs, and zygote renames.
const YOUTH: Duration = Duration::from_secs(5);
/// Asking init runs a program, so it is done only when a process has appeared, and no more often than this.
const INIT_INTERVAL: Duration = Duration::from_millis(50);
/// While every service runs, /proc is searched for more of their processes no more often than this.
const SCAN_INTERVAL: Duration = Duration::from_millis(50);
/// For this long after a start or an exit, another start is likely.
const UNSETTLED: Duration = Duration::from_secs(1);
/// The longest name that the kernel keeps for a thread.
const COMM_LENGTH: usize = 15;

/// One run of a service.
#[derive(Debug)]
struct Instance {
    pid: i32,
    start_time: u64,
}

#[derive(Debug)]
struct Service {
    name: String,
    is_app: bool,
    /// Whether init knows the name. Its process may be called something else.
    is_init_service: bool,
    running: Vec<Instance>,
    /// The kernel's name for its latest process, if it has had one.
    last_comm: Option<String>,
}

/// zygote keeps a pool of processes, which become apps long after their birth.
fn is_pooled(pid: i32) -> bool {
    procfs::comm(pid).is_some_and(|name| name.starts_with("usap"))
}

impl Service {
    /// Finds its processes among `everyone`. Those in `covered` are left out, and the rest added to it.
    fn find(name: &str, is_app: bool, everyone: &[i32], covered: &mut Vec<i32>) -> Self {
        let mut service =
            Self { name: name.to_owned(), is_app, is_init_service: false, running: Vec::new(), last_comm: None };
        let from_init = if is_app { None } else { service.pid_from_init() };
        service.is_init_service =
            from_init.is_some() || !is_app && android::property(&format!("init.svc.{name}")).is_some();
        let pids = match from_init {
            Some(pid) if procfs::start_time(pid).is_some() => vec![pid],
            _ => everyone.iter().copied().filter(|&pid| procfs::is_called(pid, name)).collect(),
        };
        for pid in pids {
            if !covered.contains(&pid) && service.adopt(pid) {
                covered.push(pid);
            }
        }
        service
    }

    fn pid_from_init(&self) -> Option<i32> {
        android::property(&format!("init.svc_debug_pid.{}", self.name))?.parse().ok()
    }

    /// False if the process has exited already.
    fn adopt(&mut self, pid: i32) -> bool {
        let Some(start_time) = procfs::start_time(pid) else { return false };
        self.running.push(Instance { pid, start_time });
        self.last_comm = Some(procfs::comm(pid).unwrap_or_default());
        true
    }

    /// Whether a process that the kernel calls `comm` may be this service's. An exec keeps the start of
    /// a long name, and zygote its end.
    fn may_be_called(&self, comm: &str) -> bool {
        let name = file_name(&self.name);
        let is_cut = comm.len() == COMM_LENGTH && (name.starts_with(comm) || name.ends_with(comm));
        comm == name || is_cut || self.last_comm.as_deref() == Some(comm)
    }

    /// Whether this new name makes its process one of the service's. The process may be in the middle of its exec,
    /// with no command line yet, or gone. It `is_known` if it has been found in some other way.
    fn is_started_by(&self, comm: &Comm<'_>, is_known: bool) -> bool {
        let Comm { pid, name, is_exec, .. } = comm;
        if name.len() < COMM_LENGTH && *name == self.name {
            return true;
        }
        // zygote may set the command line only after the name.
        let is_tail = !is_exec && name.len() == COMM_LENGTH && self.name.ends_with(&**name);
        if is_tail && procfs::long_name(*pid, name).is_none() {
            return true;
        }
        let is_of_this_program =
            || procfs::executable(*pid).is_some_and(|it| it == self.name || file_name(&it) == self.name);
        let is_current = || self.may_be_called(name) || procfs::comm(*pid).as_deref() == Some(name);
        (is_known
            || procfs::is_called(*pid, &self.name)
            || *is_exec && self.may_be_called(name) && is_of_this_program())
            && is_current()
    }

    /// `since` is the earliest that it may have got its name.
    fn start(&mut self, pid: i32, since: Instant) -> Started {
        let verb = if self.last_comm.is_some() && !self.is_app { "restarted" } else { "started" };
        let is_alive = self.adopt(pid);
        let sequel = if is_alive { "; following it" } else { ", and has exited" };
        Started { pid, since, is_alive, news: format!("{} has {verb} as pid {pid}{sequel}", self.name) }
    }
}

/// A process of a service that needs events.
pub(super) struct Started {
    pub pid: i32,
    /// The earliest that it may have become the service's.
    pub since: Instant,
    pub is_alive: bool,
    /// What to tell the user.
    pub news: String,
}

/// What has happened to the services since the last look.
#[derive(Default)]
pub(super) struct Changes {
    pub exited: Vec<i32>,
    pub started: Vec<Started>,
}

/// Follows services through their restarts.
#[derive(Debug)]
pub(super) struct Watcher {
    services: Vec<Service>,
    pub renames: Renames,
    /// When each process was first seen, while its name may still change.
    seen: FxHashMap<i32, Option<Instant>>,
    /// Processes that have the events, their own or inherited.
    covered: Vec<i32>,
    last_scan: Instant,
    last_question: Instant,
    /// When a process of a service last started or exited.
    last_change: Option<Instant>,
    children_inherit: bool,
}

fn other_processes() -> Vec<i32> {
    let mut pids = procfs::processes();
    pids.retain(|&pid| pid as u32 != std::process::id());
    pids
}

impl Watcher {
    pub fn new(selection: &Selection, attached: &[i32]) -> Self {
        let has_work = !selection.services.is_empty() || selection.app.is_some();
        let renames = if has_work { Renames::watch() } else { Renames::default() };
        let everyone = if has_work { other_processes() } else { Vec::new() };
        let mut covered = attached.to_vec();
        let mut services: Vec<Service> = Vec::new();
        for name in &selection.services {
            if !services.iter().any(|service| service.name == *name) {
                services.push(Service::find(name, false, &everyone, &mut covered));
            }
        }
        services.extend(selection.app.iter().map(|name| Service::find(name, true, &everyone, &mut covered)));
        let now = Instant::now();
        let seen = everyone.into_iter().map(|pid| (pid, is_pooled(pid).then_some(now))).collect();
        Self {
            services,
            renames,
            seen,
            covered,
            last_scan: now,
            last_question: now,
            last_change: None,
            children_inherit: selection.inherit,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.services.is_empty()
    }

    pub fn is_waiting(&self) -> bool {
        self.services.iter().any(|service| service.running.is_empty())
    }

    pub fn expects_starts(&self) -> bool {
        self.is_waiting() || self.last_change.is_some_and(|time| time.elapsed() < UNSETTLED)
    }

    /// Whether a process has the events, or will get them from its parent.
    pub fn covers(&self, pid: i32) -> bool {
        self.covered.contains(&pid) || self.inherits(pid)
    }

    fn inherits(&self, pid: i32) -> bool {
        self.children_inherit && procfs::status_number(pid, "PPid").is_some_and(|parent| self.covered.contains(&parent))
    }

    pub fn is_start(&self, comm: &Comm<'_>, is_known: bool) -> bool {
        self.services.iter().any(|service| service.is_started_by(comm, is_known))
    }

    pub fn running(&self) -> impl Iterator<Item = i32> {
        self.services.iter().flat_map(|service| &service.running).map(|instance| instance.pid)
    }

    /// One of these becomes readable when it is time to [`Watcher::poll`].
    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.renames.descriptors()
    }

    /// How soon to poll again in any case.
    pub fn patience(&self) -> Option<Duration> {
        let milliseconds = match (self.renames.is_watching(), self.expects_starts()) {
            (true, false) => 250,
            (true, true) => 20,
            (false, false) => 10,
            (false, true) => 1,
        };
        (!self.is_empty()).then(|| Duration::from_millis(milliseconds))
    }

    pub fn announce(&self) {
        for service in self.services.iter().filter(|service| service.running.is_empty()) {
            let near = if service.is_init_service {
                String::new()
            } else {
                suggestion(&service.name, procfs::process_names())
            };
            note!("{} is not running; waiting for it to start{near}", service.name);
        }
    }

    /// Unless it `is_due`, only news from the kernel makes it look.
    pub fn poll(&mut self, is_due: bool) -> Changes {
        let mut changes = Changes::default();
        let mut has_news = false;
        for news in self.renames.take() {
            match news {
                News::Renamed(comm, time) => has_news |= self.take_rename(&comm, time, &mut changes.started),
                News::Forked { parent, child } => self.take_fork(parent, child, &changes.started),
                News::Exited(pid) if self.running().any(|running| running == pid) => {
                    self.last_change = Some(Instant::now())
                }
                News::Exited(_) => {}
            }
        }
        if !self.is_empty() && (is_due || has_news) {
            self.collect_exits(&mut changes.exited);
            // A search of /proc would hold up the events of a process that is already found.
            let may_wait =
                !changes.started.is_empty() || !self.is_waiting() && self.last_scan.elapsed() < SCAN_INTERVAL;
            if !may_wait {
                self.collect_starts(has_news, &mut changes.started);
            }
        }
        if !changes.started.is_empty() {
            self.last_change = Some(Instant::now());
        }
        changes
    }

    /// /proc no longer tells whose events a child has inherited once its parent has exited, as a daemon's does.
    /// Those in `started` have no events yet.
    fn take_fork(&mut self, parent: i32, child: i32, started: &[Started]) {
        if self.children_inherit && self.covered.contains(&parent) && started.iter().all(|it| it.pid != parent) {
            self.covered.push(child);
        }
    }

    /// Returns whether the process may be a service's.
    fn take_rename(&mut self, comm: &Comm<'_>, time: Instant, started: &mut Vec<Started>) -> bool {
        let pid = comm.pid;
        if self.covered.contains(&pid) || pid as u32 == std::process::id() {
            return false;
        }
        if let Some(index) = self.services.iter().position(|service| service.is_started_by(comm, false)) {
            if !self.inherits(pid) {
                started.push(self.services[index].start(pid, time));
            }
            self.covered.push(pid);
        } else if self.inherits(pid) {
            self.covered.push(pid);
        }
        self.seen.insert(pid, Some(time));
        self.services.iter().any(|service| service.may_be_called(&comm.name))
    }

    fn collect_exits(&mut self, exited: &mut Vec<i32>) {
        for service in &mut self.services {
            let has_exited = |it: &mut Instance| procfs::start_time(it.pid) != Some(it.start_time);
            for Instance { pid, .. } in service.running.extract_if(.., has_exited) {
                note!("{} (pid {pid}) has exited; waiting for it to restart", service.name);
                exited.push(pid);
            }
        }
    }

    fn collect_starts(&mut self, is_urgent: bool, started: &mut Vec<Started>) {
        let previous_scan = self.last_scan;
        let young = self.scan();
        let may_ask_init = !young.is_empty() && (is_urgent || self.last_question.elapsed() >= INIT_INTERVAL);
        for service in &mut self.services {
            let named = young.iter().filter(|&&pid| procfs::is_called(pid, &service.name));
            let mut found: Vec<_> = named.map(|&pid| (pid, previous_scan)).collect();
            if may_ask_init && service.is_init_service && service.running.is_empty() && found.is_empty() {
                let first_seen = |pid| self.seen.get(&pid).copied().flatten().unwrap_or(previous_scan);
                found.extend(service.pid_from_init().map(|pid| (pid, first_seen(pid).min(previous_scan))));
                self.last_question = Instant::now();
            }
            for (pid, since) in found {
                if !self.covered.contains(&pid) && procfs::start_time(pid).is_some() {
                    self.covered.push(pid);
                    started.push(service.start(pid, since));
                }
            }
        }
    }

    /// The young processes that have no events yet.
    fn scan(&mut self) -> Vec<i32> {
        self.last_scan = Instant::now();
        let before = std::mem::take(&mut self.seen);
        let mut young = Vec::new();
        for pid in other_processes() {
            let first_seen = match before.get(&pid) {
                Some(Some(time)) if time.elapsed() >= YOUTH => is_pooled(pid).then_some(self.last_scan),
                Some(&first_seen) => first_seen,
                None => {
                    if self.inherits(pid) {
                        self.covered.push(pid);
                    }
                    Some(self.last_scan)
                }
            };
            self.seen.insert(pid, first_seen);
            if first_seen.is_some() && !self.covered.contains(&pid) {
                young.push(pid);
            }
        }
        self.covered.retain(|pid| self.seen.contains_key(pid));
        young
    }
}
