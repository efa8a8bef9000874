//! Watches /proc for the processes of services and apps.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use dp_args::spelling::suggestion;
use dp_args::{Selection, note};

use crate::{android, procfs};

/// A new process gets its final name within this time: init execs, and zygote renames.
const YOUTH: Duration = Duration::from_secs(5);
/// Asking init runs a program, so it is done only when a process has appeared, and no more often than this.
const INIT_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Debug)]
struct Service {
    name: String,
    is_app: bool,
    /// Whether init knows the name. Its process may be called something else.
    is_init_service: bool,
    /// (pid, start time)
    running: Vec<(i32, u64)>,
    has_run: bool,
}

/// zygote keeps a pool of processes, which become apps long after their birth.
fn is_pooled(pid: i32) -> bool {
    procfs::comm(pid).is_some_and(|name| name.starts_with("usap"))
}

impl Service {
    fn pid_from_init(&self) -> Option<i32> {
        android::property(&format!("init.svc_debug_pid.{}", self.name))?.parse().ok()
    }
}

#[derive(Debug)]
pub(super) struct Watcher {
    services: Vec<Service>,
    /// When each process was first seen, while its name may still change.
    seen: BTreeMap<i32, Option<Instant>>,
    /// Processes that have the events, their own or inherited.
    covered: Vec<i32>,
    last_scan: Instant,
    last_question: Instant,
}

impl Watcher {
    pub fn new(selection: &Selection, attached: &[i32]) -> Self {
        let mut names: Vec<_> = selection
            .services
            .iter()
            .map(|name| (name, false))
            .chain(selection.app.iter().map(|name| (name, true)))
            .collect();
        names.sort_unstable();
        names.dedup();
        let mut everyone = if names.is_empty() { Vec::new() } else { procfs::processes() };
        everyone.retain(|&pid| pid as u32 != std::process::id());
        let mut covered = attached.to_vec();
        let find = |(name, is_app): (&String, bool)| {
            let mut service =
                Service { name: name.clone(), is_app, is_init_service: false, running: Vec::new(), has_run: false };
            let from_init = (!is_app).then(|| service.pid_from_init()).flatten();
            service.is_init_service =
                from_init.is_some() || !is_app && android::property(&format!("init.svc.{name}")).is_some();
            let by_name = || everyone.iter().copied().filter(|&pid| procfs::is_called(pid, name)).collect();
            let pids = from_init.filter(|&pid| procfs::start_time(pid).is_some()).map_or_else(by_name, |pid| vec![pid]);
            service.running.extend(
                pids.iter()
                    .filter(|pid| !covered.contains(pid))
                    .filter_map(|&pid| Some((pid, procfs::start_time(pid)?))),
            );
            covered.extend(pids);
            service.has_run = !service.running.is_empty();
            service
        };
        let (services, now) = (names.into_iter().map(find).collect(), Instant::now());
        let seen = everyone.into_iter().map(|pid| (pid, is_pooled(pid).then_some(now))).collect();
        Self { services, seen, covered, last_scan: now, last_question: now }
    }

    pub fn is_empty(&self) -> bool {
        self.services.is_empty()
    }

    pub fn is_waiting(&self) -> bool {
        self.services.iter().any(|service| service.running.is_empty())
    }

    pub fn running(&self) -> impl Iterator<Item = i32> {
        self.services.iter().flat_map(|service| &service.running).map(|&(pid, _)| pid)
    }

    pub fn patience(&self) -> Option<Duration> {
        (!self.is_empty()).then(|| Duration::from_millis(if self.is_waiting() { 1 } else { 10 }))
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

    /// The processes that have started and need events, each with the news of it.
    pub fn poll(&mut self, children_inherit: bool) -> Vec<(i32, String)> {
        for service in &mut self.services {
            for (pid, _) in service.running.extract_if(.., |(pid, started)| procfs::start_time(*pid) != Some(*started))
            {
                note!("{} (pid {pid}) has exited; waiting for it to restart", service.name);
            }
        }
        if self.is_empty() || !self.is_waiting() && self.last_scan.elapsed() < Duration::from_millis(50) {
            return Vec::new();
        }
        let young = self.scan(children_inherit);
        let asks_init = !young.is_empty() && self.last_question.elapsed() >= INIT_INTERVAL;
        let mut started = Vec::new();
        for service in &mut self.services {
            let mut pids: Vec<_> = young.iter().copied().filter(|&pid| procfs::is_called(pid, &service.name)).collect();
            if asks_init && service.is_init_service && service.running.is_empty() && pids.is_empty() {
                pids.extend(service.pid_from_init());
                self.last_question = Instant::now();
            }
            for (pid, time) in pids.into_iter().filter_map(|pid| Some((pid, procfs::start_time(pid)?))) {
                if !self.covered.contains(&pid) {
                    let verb = if service.has_run && !service.is_app { "restarted" } else { "started" };
                    started.push((pid, format!("{} has {verb} as pid {pid}; following it", service.name)));
                    service.running.push((pid, time));
                    service.has_run = true;
                    self.covered.push(pid);
                }
            }
        }
        started
    }

    /// The young processes that have no events yet.
    fn scan(&mut self, children_inherit: bool) -> Vec<i32> {
        self.last_scan = Instant::now();
        let before = std::mem::take(&mut self.seen);
        for pid in procfs::processes().into_iter().filter(|&pid| pid as u32 != std::process::id()) {
            let first_seen = before.get(&pid).copied().unwrap_or_else(|| {
                if children_inherit
                    && procfs::status_number(pid, "PPid").is_some_and(|parent| self.covered.contains(&parent))
                {
                    self.covered.push(pid);
                }
                Some(self.last_scan)
            });
            self.seen.insert(pid, first_seen);
        }
        self.covered.retain(|pid| self.seen.contains_key(pid));
        for (&pid, first_seen) in &mut self.seen {
            if first_seen.is_some_and(|time| time.elapsed() >= YOUTH) {
                *first_seen = is_pooled(pid).then_some(self.last_scan);
            }
        }
        let young = self.seen.iter().filter(|(_, first_seen)| first_seen.is_some());
        young.map(|(&pid, _)| pid).filter(|pid| !self.covered.contains(pid)).collect()
    }
}
