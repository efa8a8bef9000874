//! Probes that need no set-up, and go when we do.
//!
//! The kernel's probe PMUs tie a probe to a descriptor, which is ideal. But a child that inherits
//! such an event makes the kernel read the probe's name again from the child's memory, and the fork
//! fails. So they serve only whole CPUs. Tasks get a probe in tracefs, and a janitor: a shell that
//! waits for our end of a pipe to close, and then deletes it.

use std::ffi::CString;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};

use super::files::find_file;
use super::locate::{Site, function_names, no_such_function, sites};
use super::registry::{Defined, Registry};
use super::syntax::Definition;
use crate::lookup::tracepoint;
use crate::pmu::{self, SYSFS};
use crate::tracefs::Tracefs;
use crate::{Error, Result, Spec, Targets, fail, procfs, try_open};

const GROUP_PREFIX: &str = "droidperf_";
/// Reads `FILE GROUP/NAME` lines. The events close a moment after the pipe, so it tries again.
const JANITOR: &str = r#"trap '' INT TERM HUP; set --; while read -r file name; do set -- "$@" "$file" "$name"; done
while [ $# -gt 0 ]; do
  n=0; while grep -q ":$2 " "$1" && ! echo "-:$2" >>"$1" && [ $((n += 1)) -lt 100 ]; do sleep 0.1; done; shift 2
done"#;

/// How many events this process has defined.
static EVENTS_DEFINED: AtomicUsize = AtomicUsize::new(0);

/// The probes that this process has defined for itself. Dropping it deletes them.
#[derive(Debug, Default)]
pub struct Transient {
    defined: Vec<Defined>,
    janitor: Option<(Registry, Child)>,
}

impl Defined {
    /// The droidperf process that made this probe for itself, if one did.
    pub fn owner(&self) -> Option<i32> {
        let (group, name) = &self.event;
        if name.starts_with("transient") { group.strip_prefix(GROUP_PREFIX)?.parse().ok() } else { None }
    }
}

impl Transient {
    /// `kind` is `kprobe` or one of its like, and `point` is `FUNC` or `FILE:FUNC`.
    pub(crate) fn add(&mut self, kind: &str, point: &str, targets: &Targets, is_filtered: bool) -> Result<Vec<Spec>> {
        let (file, function) = match point.split_once(':') {
            _ if kind.starts_with('k') => (None, point),
            Some((file, function)) => (Some(find_file(file.trim(), &targets.pids())?), function),
            None => fail!(Usage, "write {kind}:FILE:FUNCTION, as in {kind}:libc.so:malloc"),
        };
        let mut probe = Definition::parse(function)?;
        probe.is_return |= kind.contains("ret");
        let sites = sites(&probe, file.as_deref())?;
        let mut specs = Vec::new();
        for (index, site) in sites.iter().enumerate() {
            let by_pmu = targets.is_system_wide && probe.arguments.is_empty() && !is_filtered;
            let spec = match by_pmu.then(|| on_pmu(&probe, site, targets)).flatten() {
                Some(spec) => spec?,
                None => self.in_tracefs(&probe, site)?,
            };
            let number = if sites.len() > 1 { format!("#{}", index + 1) } else { String::new() };
            specs.push(Spec { name: format!("{kind}:{}{number}", point.split(" $").next().unwrap_or(point)), ..spec });
        }
        Ok(specs)
    }

    /// Puts `probe` at each of `sites`, with as few events as this kernel allows: each costs a descriptor for every
    /// thread and CPU, and a pause when it is closed.
    pub fn add_at(&mut self, probe: &Definition, sites: &[Site]) -> Result<Vec<Spec>> {
        let registry = Registry(Tracefs::find()?);
        let sites_an_event = if registry.can_extend() { usize::MAX } else { 1 };
        let mut specs = Vec::new();
        for group in sites.chunks(sites_an_event) {
            let spec = self.in_tracefs(probe, &group[0])?;
            if let Some(event) = &spec.tracepoint {
                group[1..].iter().try_for_each(|site| registry.extend(event, probe, site).map(drop))?;
            }
            specs.push(spec);
        }
        Ok(specs)
    }

    fn in_tracefs(&mut self, probe: &Definition, site: &Site) -> Result<Spec> {
        let registry = Registry(Tracefs::find()?);
        let is_user = site.in_file.is_some();
        registry.open(is_user)?;
        let (_, janitor) = match &mut self.janitor {
            Some(running) => running,
            none => none.insert((registry.clone(), start_janitor(&registry)?)),
        };
        let number = EVENTS_DEFINED.fetch_add(1, Ordering::Relaxed);
        let event = (format!("{GROUP_PREFIX}{}", std::process::id()), format!("transient{number}"));
        if let Some(input) = &mut janitor.stdin {
            writeln!(input, "{} {}/{}", registry.control_file(is_user).display(), event.0, event.1)
                .map_err(|error| Error::cannot("arrange the removal of a probe", error))?;
        }
        self.defined.push(registry.add(&event, probe, site)?);
        tracepoint(&registry.0, event)
    }
}

/// `None` where the kernel has no such PMU, or will not say why it refuses.
fn on_pmu(probe: &Definition, site: &Site, targets: &Targets) -> Option<Result<Spec>> {
    let (name, text, offset) = match &site.in_file {
        Some((path, offset)) => ("uprobe", path, offset.0),
        None => ("kprobe", &probe.function, probe.offset),
    };
    let pmu = pmu::all(SYSFS.as_ref()).into_iter().find(|pmu| pmu.name == name)?;
    let mut spec = Spec::new(name, pmu.encode(if probe.is_return { "retprobe" } else { "" }).ok()?);
    (spec.attr.config2, spec.probed) = (offset, Some(CString::new(text.as_str()).ok()?));
    match try_open(&mut spec, None, &targets.cpus) {
        Ok(()) => Some(Ok(spec)),
        Err(_) if site.in_file.is_none() && !function_names(None).ok()?.iter().any(|name| name == text) => {
            Some(Err(no_such_function(text, None)))
        }
        Err(_) => None,
    }
}

/// Also deletes what a run left whose janitor was killed with it.
fn start_janitor(registry: &Registry) -> Result<Child> {
    let has_defined_any = EVENTS_DEFINED.load(Ordering::Relaxed) != 0;
    let is_stale = |pid: i32| pid as u32 == std::process::id() && !has_defined_any || procfs::start_time(pid).is_none();
    registry
        .list()?
        .iter()
        .filter(|probe| probe.owner().is_some_and(is_stale))
        .for_each(|probe| _ = registry.delete(probe));
    let mut shell = Command::new("sh");
    shell.args(["-c", JANITOR]).process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    shell.spawn().map_err(|error| Error::cannot("run sh, which removes the probe if droidperf is killed", error))
}

impl Drop for Transient {
    fn drop(&mut self) {
        if let Some((registry, mut janitor)) = self.janitor.take() {
            self.defined.retain(|probe| registry.delete(probe).is_err());
            if self.defined.is_empty() {
                let _ = janitor.kill();
            }
            let _ = janitor.wait();
        }
    }
}
