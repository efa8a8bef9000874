//! Opens events, and settles beforehand what form of each the kernel grants.

use dp_perfdata::attr::{CONTEXT_SWITCHES, CPU_MIGRATIONS, flag, kind};
use nix::errno::Errno;

use crate::barrier::explain;
use crate::sys::EventFd;
use crate::{Error, Kind, Result, Spec, fail};

/// `None` stands for every task, or for any CPU. Thread 0 is ourselves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub tid: Option<i32>,
    pub cpu: Option<u32>,
}

/// `None` if the task has exited, the CPU has gone offline, or its PMU lacks the event.
pub(crate) fn open(spec: &Spec, extra_flags: u64, place: Place, leader: Option<&EventFd>) -> Result<Option<EventFd>> {
    let Some(mut attr) = spec.attr_on(place.cpu) else { return Ok(None) };
    // A member runs whenever its leader does.
    attr.flags |= if leader.is_some() { extra_flags & !flag::ENABLE_ON_EXEC } else { extra_flags | flag::DISABLED };
    let event = match EventFd::open(&attr, place.tid, place.cpu, leader) {
        Ok(event) => event,
        Err(Errno::ESRCH | Errno::ENODEV) => return Ok(None),
        Err(Errno::ENOENT | Errno::EOPNOTSUPP) if spec.is_hardware() && place.cpu.is_some() => return Ok(None),
        Err(errno) => return Err(explain(errno, spec, place.tid)),
    };
    if let Some(filter) = spec.filter.as_ref().filter(|filter| event.set_filter(filter).is_err()) {
        let filter = filter.to_string_lossy();
        fail!(
            Usage,
            "the kernel rejects the filter '{filter}' for {}; its fields are in the event's `format` file in tracefs",
            spec.name
        );
    }
    Ok(Some(event))
}

/// Opens `specs` at one place, each member in its leader's group. Returns (index, event).
pub(crate) fn open_all<'a>(
    specs: impl Iterator<Item = (usize, &'a Spec)>,
    extra_flags: u64,
    place: Place,
) -> Result<Vec<(usize, EventFd)>> {
    let (mut events, mut leader) = (Vec::<(usize, EventFd)>::new(), None);
    for (index, spec) in specs {
        leader = leader.filter(|_| spec.is_member);
        if let Some(event) = open(spec, extra_flags, place, leader.map(|at: usize| &events[at].1))? {
            leader = leader.or(Some(events.len()));
            events.push((index, event));
        }
    }
    Ok(events)
}

/// An event that was opened to try it, and never enabled. Closing the last event of a tracepoint waits for every CPU,
/// for some 50 ms, so it pays to keep this until the real ones are open.
#[derive(Debug)]
pub struct Trial {
    _event: Option<EventFd>,
}

fn attempt(spec: &Spec, tid: Option<i32>, cpus: &[u32]) -> std::result::Result<Trial, Errno> {
    let mut refusal = Errno::ENOENT;
    for &cpu in cpus {
        let Some(mut attr) = spec.attr_on(Some(cpu)) else { continue };
        attr.flags |= flag::DISABLED;
        match EventFd::open(&attr, tid, Some(cpu), None) {
            opened @ (Ok(_) | Err(Errno::ESRCH)) => return Ok(Trial { _event: opened.ok() }),
            Err(errno) if matches!(refusal, Errno::ENOENT | Errno::ENODEV) => refusal = errno,
            Err(_) => {}
        }
    }
    Err(refusal)
}

/// Tries `spec` on a task, or on whole CPUs, and gives up what the user did not insist on: precision
/// under `:P`, and the kernel's share where that is refused. Its name then says what is left.
pub fn try_open(spec: &mut Spec, tid: Option<i32>, cpus: &[u32]) -> Result<()> {
    open_trial(spec, tid, cpus).map(drop)
}

/// As [`try_open`], for a caller that will open the event again.
pub fn open_trial(spec: &mut Spec, tid: Option<i32>, cpus: &[u32]) -> Result<Trial> {
    if spec.attr.kind == kind::RAW && cpus.iter().all(|&cpu| spec.attr_on(Some(cpu)).is_none()) {
        fail!(Unsupported, "no core here implements {}; `droidperf list` shows the events that one does", spec.name);
    }
    let mut trial = spec.clone();
    // These happen in the kernel, so without it they would always read 0.
    let needs_kernel = spec.is_probe_or_tracepoint()
        || spec.attr.kind == kind::SOFTWARE && matches!(spec.attr.config, CONTEXT_SWITCHES | CPU_MIGRATIONS);
    let opened = loop {
        let precision = trial.attr.precision();
        match attempt(&trial, tid, cpus) {
            Ok(opened) => break opened,
            Err(Errno::EACCES | Errno::EPERM)
                if !trial.attr.has(flag::EXCLUDE_KERNEL) && !spec.names_modes() && !needs_kernel =>
            {
                trial.attr.flags |= flag::EXCLUDE_KERNEL | flag::EXCLUDE_HV;
            }
            Err(_) if spec.modifiers.best_precision && precision > 0 => trial.attr.set_precision(precision - 1),
            Err(errno) => {
                let error = explain(errno, &trial, tid);
                return Err(if errno == Errno::ENODEV { Error { kind: Kind::Unsupported, ..error } } else { error });
            }
        }
    };
    if trial.attr.has(flag::EXCLUDE_KERNEL) && !spec.attr.has(flag::EXCLUDE_KERNEL) {
        trial.add_suffix("u");
    }
    *spec = trial;
    Ok(opened)
}
