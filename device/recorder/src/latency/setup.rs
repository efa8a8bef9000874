//! From `--latency [LIB:]FUNC` to the events of a plan.

use dp_args::{CallGraph, note};
use dp_events::probe::syntax::Definition;
use dp_events::probe::{ProbedFile, Site, Transient, find_file, sites};
use dp_events::tracefs::Tracefs;
use dp_events::{Kind, Result, Spec, Targets, fail};
use dp_latency::{Probe, Role, Timed};
use dp_symbols::{demangle, file_name};

use super::cost;
use super::placing::Placement;
use super::timer::Timer;
use crate::plan::Plan;
use crate::sampling::{Payload, Rate, Sampling};

/// Splits `LIB:FUNC` at its first colon that is not half of a C++ `::`.
fn split(point: &str) -> (Option<&str>, &str) {
    let is_alone = |&at: &usize| !point[..at].ends_with(':') && !point[at + 1..].starts_with(':');
    match point.match_indices(':').map(|(at, _)| at).find(is_alone) {
        Some(at) if !point[..at].contains("::") => (Some(point[..at].trim()), point[at + 1..].trim()),
        _ => (None, point.trim()),
    }
}

fn offset_of_fields(spec: &Spec) -> Result<Option<usize>> {
    let Some(tracepoint) = &spec.tracepoint else { return Ok(None) };
    Ok(Tracefs::find()?.format(tracepoint)?.and_then(|format| Some(format.field("sp")?.offset)))
}

struct Setup<'a> {
    plan: &'a mut Plan,
    targets: &'a Targets,
    functions: Vec<Timed>,
    /// The entry of each of `functions` that is in a file.
    entries: Vec<Site>,
    /// In user space and in the kernel, once they are measured.
    user_cost: Option<u64>,
    kernel_cost: Option<u64>,
}

pub fn add_events(plan: &mut Plan, targets: &Targets) -> Result<()> {
    let points = plan.wishes.latency.clone();
    if points.is_empty() {
        return Ok(());
    }
    plan.probes.push(Transient::default());
    let mut setup =
        Setup { plan, targets, functions: Vec::new(), entries: Vec::new(), user_cost: None, kernel_cost: None };
    for point in &points {
        match split(point) {
            (_, "") | (Some(""), _) => fail!(Usage, "--latency takes [LIB:]FUNCTION, as in libc.so:malloc"),
            (Some(library), function) => setup.add_from_file(library, function)?,
            (None, function) => setup.add_from_kernel(function)?,
        }
    }
    let Setup { functions, .. } = setup;
    let names: Vec<_> = functions.iter().map(|function| function.name.as_str()).collect();
    plan.description += &format!(", and timing {}", names.join(", "));
    plan.facts.push((dp_latency::FACT, dp_latency::encode(&functions)));
    plan.screens.push(Box::new(Timer::new(functions, &plan.wishes)));
    Ok(())
}

impl Setup<'_> {
    fn transient(&mut self) -> &mut Transient {
        self.plan.probes.last_mut().expect("add_events has pushed one")
    }

    /// A bare name may also be the workload's, which is not running yet.
    fn open(&self, library: &str) -> Result<ProbedFile> {
        let workload = self.targets.workload.first().filter(|program| file_name(program) == library);
        ProbedFile::open(&find_file(workload.map_or(library, String::as_str), &self.targets.pids())?)
    }

    fn add_from_file(&mut self, library: &str, name: &str) -> Result<()> {
        let file = self.open(library)?;
        let arch = file.arch()?;
        let mut found = file.functions_for(&Definition { function: name.to_owned(), ..Definition::default() })?;
        // A function's cold part demangles to the same name, but is jumped into and never called.
        if found.len() > 1 {
            found.retain(|function| !function.name.windows(5).any(|part| part == b".cold"));
        }
        for function in &found {
            let entry = file.site(function.address)?;
            if self.entries.iter().any(|known| known.in_file == entry.in_file) {
                continue;
            }
            self.entries.push(entry);
            let stored = String::from_utf8_lossy(function.name);
            let name = if found.len() == 1 { name.into() } else { demangle(&stored) };
            let placement = Placement::of(&file, function.address, &self.targets.pids())?;
            check(&placement, &name)?;
            let mut timed = Timed { name: self.unused_name(&name), ..Timed::default() };
            for (shape, sites) in &placement.groups {
                // The unwinder learns from the entry's stack what a return probe has overwritten.
                let needs_stack = shape.role == Role::Entry && placement.has_return_probe_at_entry();
                let call_graph = if needs_stack { self.plan.wishes.call_graph } else { None };
                for spec in self.transient().add_at(&shape.definition(arch), sites)? {
                    let probe = self.add_event(spec, &timed.name, shape.role, call_graph)?;
                    timed.probes.push(Probe { to_entry: shape.to_entry(arch), ..probe });
                }
            }
            self.user_cost = self.user_cost.or_else(|| cost::in_user_space(self.transient()));
            self.functions.push(Timed { cost: self.user_cost, ..timed });
        }
        Ok(())
    }

    /// The kernel has no exceptions, so its return probes are safe.
    fn add_from_kernel(&mut self, name: &str) -> Result<()> {
        let mut timed = Timed { name: self.unused_name(name), ..Timed::default() };
        for role in [Role::Entry, Role::Return] {
            let probe =
                Definition { function: name.to_owned(), is_return: role == Role::Return, ..Definition::default() };
            let specs = self.transient().add_at(&probe, &sites(&probe, None)?).map_err(|mut error| {
                if error.kind != Kind::Denied {
                    error.message += &format!("; for a function of a program or library, write FILE:{name}");
                }
                error
            })?;
            for spec in specs {
                timed.probes.push(self.add_event(spec, &timed.name, role, None)?);
            }
        }
        self.kernel_cost = self.kernel_cost.or_else(|| cost::in_kernel(self.transient()));
        self.functions.push(Timed { cost: self.kernel_cost, ..timed });
        Ok(())
    }

    /// Static functions, and those of two libraries, may have one name.
    fn unused_name(&self, name: &str) -> String {
        let mut unused = name.to_owned();
        let mut number = 1;
        while self.functions.iter().any(|function| function.name == unused) {
            number += 1;
            unused = format!("{name}#{number}");
        }
        unused
    }

    fn add_event(
        &mut self,
        mut spec: Spec,
        function: &str,
        role: Role,
        call_graph: Option<CallGraph>,
    ) -> Result<Probe> {
        spec.name = format!("latency:{function}:{}", role.name());
        spec.is_timing = true;
        let fields_at = offset_of_fields(&spec)?;
        let sampling = Sampling { rate: Rate::EVERY_EVENT, call_graph, payload: Payload::Required };
        Ok(Probe { event: self.plan.add(spec, sampling, self.targets)?, role, fields_at, to_entry: 0 })
    }
}

fn check(placement: &Placement, name: &str) -> Result<()> {
    const WHY: &str = "and the kernel's return probe would kill the process on an exception or in Thumb code";
    if !placement.sees_returns() {
        fail!(
            Unsupported,
            "{name} cannot be timed: it has no return that a probe can follow, as with a jump through a pointer, {WHY}; \
             time its caller, or the function that it jumps to"
        );
    } else if placement.is_incomplete {
        note!("warning: {name} may leave by a jump that a probe cannot follow; such calls are counted as unpaired");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_library_is_told_from_a_namespace() {
        assert_eq!(split(" libui.so : android::Fence::wait "), (Some("libui.so"), "android::Fence::wait"));
        assert_eq!(split("android::Fence::wait"), (None, "android::Fence::wait"));
        assert_eq!(split("/a/base.apk!/lib/libx.so:f[abi:cxx11]"), (Some("/a/base.apk!/lib/libx.so"), "f[abi:cxx11]"));
    }
}
