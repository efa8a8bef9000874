//! What one event's name means on this system.

use dp_args::spelling::suggestion;
use dp_perfdata::Attr;
use dp_perfdata::attr::kind;

use crate::arm_events::{self, ArmEvent};
use crate::pmu::{self, Pmu, SYSFS};
use crate::processor::Processor;
use crate::system::kernel_arch;
use crate::tracefs::{Tracefs, Tracepoint};
use crate::{Error, Kind, Result, Spec, catalogue, fail};

/// A pattern of tracepoints gives several events.
pub fn look_up(name: &str) -> Result<Vec<Spec>> {
    if let Some(event) = catalogue::find(name, kernel_arch()) {
        return Ok(vec![match event.arm {
            Some(arm) => arm_event(&event.names[0], arm)?,
            None => Spec::new(&event.names[0], event.attr),
        }]);
    }
    if let Some((pmu_name, terms)) = name.strip_suffix('/').and_then(|name| name.split_once('/')) {
        return Ok(vec![on_pmus(name, terms, &[pmu_called(pmu_name)?])?]);
    }
    if let Some((system, event)) = name.split_once(':') {
        if system.trim().eq_ignore_ascii_case("ftrace") {
            fail!(Usage, "{name} never fires in a perf event; for what is written to trace_marker, use --atrace none");
        }
        let tracefs = Tracefs::find()?;
        let found = tracefs.matching(system.trim(), event.trim());
        if found.is_empty() {
            return Err(unknown(name));
        }
        return found.into_iter().map(|found| tracepoint(&tracefs, found)).collect();
    }
    Ok(vec![by_bare_name(name)?])
}

/// An event that is to be taken from the trace buffer. ftrace's own have no `id` file in some kernels.
pub fn traced((system, name): (&str, &str)) -> Result<Spec> {
    let tracepoint = (system.to_owned(), name.to_owned());
    let Some(format) = Tracefs::find()?.format(&tracepoint)? else { fail!(Other, "tracefs does not describe {name}") };
    let spec = Spec::new(&format!("{system}:{name}"), Attr::new(kind::TRACEPOINT, format.id));
    Ok(Spec { tracepoint: Some(tracepoint), ..spec })
}

pub(crate) fn tracepoint(tracefs: &Tracefs, tracepoint: Tracepoint) -> Result<Spec> {
    let attr = Attr::new(kind::TRACEPOINT, tracefs.id(&tracepoint)?);
    let spec = Spec::new(&format!("{}:{}", tracepoint.0, tracepoint.1), attr);
    Ok(Spec { tracepoint: Some(tracepoint), ..spec })
}

/// An event that a PMU lists in sysfs, or one of Arm's.
fn by_bare_name(name: &str) -> Result<Spec> {
    let mut pmus = pmu::all(SYSFS.as_ref());
    pmus.retain(|pmu| pmu.events().iter().any(|event| event.eq_ignore_ascii_case(name)));
    let is_of_cores = pmus.iter().any(Pmu::is_core);
    if let Some(event) = arm_events::find(name)
        && Processor::here().is_arm()
        && (is_of_cores || pmus.is_empty())
    {
        return arm_event(name, event);
    }
    if is_of_cores {
        pmus.retain(Pmu::is_core);
    } else if pmus.len() > 1 {
        fail!(Usage, "several PMUs have '{name}'; name one, as in {}/{name}/", pmus[0].name);
    }
    if pmus.is_empty() { Err(unknown(name)) } else { on_pmus(name, name, &pmus) }
}

fn arm_event(name: &str, event: ArmEvent) -> Result<Spec> {
    let mut spec = Spec::new(name, Attr::new(kind::RAW, event.number));
    if let Some(designs) = event.designs {
        let cpus = Processor::here().cpus_with(event);
        if cpus.is_empty() {
            fail!(Unsupported, "{name} exists only in {}, and this device has none", designs.replace(' ', ", "));
        }
        spec.per_pmu.push((cpus, spec.attr));
    }
    Ok(spec)
}

fn pmu_called(name: &str) -> Result<Pmu> {
    let pmus = pmu::all(SYSFS.as_ref());
    if let Some(pmu) = pmus.iter().find(|pmu| pmu.name.eq_ignore_ascii_case(name)) {
        return Ok(pmu.clone());
    }
    if catalogue::find(name, kernel_arch()).is_some() {
        fail!(Usage, "{name} takes only the terms period, freq, call-graph, stack-size and name");
    }
    fail!(Other, "this device has no PMU '{name}'{}", suggestion(name, pmus.iter().map(|pmu| &pmu.name)))
}

fn on_pmus(name: &str, terms: &str, pmus: &[Pmu]) -> Result<Spec> {
    let mut spec = Spec::new(name, Attr::default());
    for pmu in pmus {
        let (cpus, attr) = match pmu.encode(terms) {
            Ok(attr) => (pmu.cpus(), attr),
            // Android lets shell list a PMU's files, but not read them.
            Err(error) if error.kind == Kind::Denied => {
                let (cpus, attr) = Processor::here().raw_event(&pmu.name, terms).ok_or(error)?;
                (Some(cpus), attr)
            }
            Err(error) => return Err(error),
        };
        spec.attr = attr;
        spec.is_uncore = pmu.is_uncore();
        spec.per_pmu.extend(cpus.map(|cpus| (cpus, attr)));
    }
    Ok(spec)
}

fn unknown(name: &str) -> Error {
    let mut known: Vec<_> = catalogue::all(kernel_arch()).flat_map(|event| event.names).collect();
    known.extend(pmu::all(SYSFS.as_ref()).iter().flat_map(Pmu::events));
    let tracepoints = Tracefs::find().map(|tracefs| tracefs.matching("*", "*")).unwrap_or_default();
    known.extend(tracepoints.into_iter().map(|(system, event)| format!("{system}:{event}")));
    let near = suggestion(name, known);
    Error::new(Kind::Usage, format!("unknown event '{name}'{near} (`droidperf list` shows them all)"))
}
