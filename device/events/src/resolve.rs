//! From what follows `-e` to the events that it means on this system.

use std::ffi::CString;

use dp_args::spelling::suggestion;
use dp_perfdata::Attr;
use dp_perfdata::attr::kind;

use crate::pmu::{self, Pmu, SYSFS};
use crate::probe::Transient;
use crate::syntax::{self, Modifiers};
use crate::system::kernel_arch;
use crate::terms::Terms;
use crate::tracefs::{Tracefs, Tracepoint};
use crate::{Error, Kind, Result, Spec, Targets, catalogue, fail};

#[derive(Debug)]
pub struct Resolved {
    pub specs: Vec<Spec>,
    /// Drop this after the events are closed: the kernel keeps a probe that is in use.
    pub probes: Transient,
}

/// `lists` holds each `-e` with its filter.
pub fn resolve(lists: &[(String, Option<String>)], targets: &Targets) -> Result<Resolved> {
    let mut resolved = Resolved { specs: Vec::new(), probes: Transient::default() };
    for (list, filter) in lists {
        let first = resolved.specs.len();
        for group in syntax::parse(list)? {
            let leader = resolved.specs.len();
            for member in group.members {
                let (event, terms) = Terms::split_off(member)?;
                let (base, own) = split_modifiers(&event);
                let letters = [own, group.modifiers.unwrap_or_default()].concat();
                let found = match syntax::split_probe(base) {
                    Some((kind, point)) => resolved.probes.add(kind, point, targets, filter.is_some())?,
                    None => look_up(base)?,
                };
                for mut spec in found {
                    if !letters.is_empty() {
                        let Some(modifiers) = Modifiers::parse(&letters) else {
                            fail!(Usage, "in '{member}', the modifiers must be u, k, h, P, or one to three p");
                        };
                        spec.set_modifiers(modifiers);
                        spec.add_suffix(&letters);
                    }
                    if let Some(name) = &terms.name {
                        spec.name = name.clone();
                    }
                    spec.terms = terms.clone();
                    spec.is_member = group.modifiers.is_some() && resolved.specs.len() > leader;
                    resolved.specs.push(spec);
                }
            }
        }
        if let Some(filter) = filter {
            if !resolved.specs[first..].iter().any(|spec| spec.tracepoint.is_some()) {
                fail!(Usage, "--filter applies to tracepoints and probes, and '{list}' has none");
            }
            let tracepoints = resolved.specs[first..].iter_mut().filter(|spec| spec.tracepoint.is_some());
            tracepoints.for_each(|spec| spec.filter = CString::new(filter.as_str()).ok());
        }
    }
    Ok(resolved)
}

/// The last part of `probe:up` is a name, and that of `cycles:up` is not.
fn split_modifiers(event: &str) -> (&str, &str) {
    let probe = syntax::split_probe(event);
    if let Some(at) = event.rfind('/').filter(|_| probe.is_none()) {
        return (&event[..=at], event[at + 1..].trim_start_matches(':'));
    }
    let Some((base, last)) = event.rsplit_once(':').filter(|(base, _)| !base.ends_with(':')) else {
        return (event, "");
    };
    let is_split = match probe {
        Some((kind, _)) => {
            Modifiers::parse(last).is_some() && base.matches(':').count() > usize::from(kind.starts_with('u'))
        }
        None if base.contains(':') || catalogue::find(base, kernel_arch()).is_some() => true,
        None => {
            Modifiers::parse(last).is_some() && !Tracefs::find().is_ok_and(|it| !it.matching(base, last).is_empty())
        }
    };
    if is_split { (base, last) } else { (event, "") }
}

fn look_up(name: &str) -> Result<Vec<Spec>> {
    if let Some(attr) = catalogue::find(name, kernel_arch()) {
        let known = catalogue::all(kernel_arch())
            .into_iter()
            .flat_map(|event| event.names)
            .find(|it| it.eq_ignore_ascii_case(name));
        return Ok(vec![Spec::new(known.as_deref().unwrap_or(name), attr)]);
    }
    let mut pmus = pmu::all(SYSFS.as_ref());
    if let Some((pmu_name, terms)) = name.strip_suffix('/').and_then(|name| name.split_once('/')) {
        let Some(pmu) = pmus.iter().find(|pmu| pmu.name.eq_ignore_ascii_case(pmu_name)) else {
            if catalogue::find(pmu_name, kernel_arch()).is_some() {
                fail!(Usage, "{pmu_name} takes only the terms period, freq, call-graph, stack-size and name");
            }
            fail!(
                Other,
                "this device has no PMU '{pmu_name}'{}",
                suggestion(pmu_name, pmus.iter().map(|pmu| &pmu.name))
            );
        };
        return Ok(vec![on_pmus(name, terms, std::slice::from_ref(pmu))?]);
    }
    if let Some((system, event)) = name.split_once(':') {
        let tracefs = Tracefs::find()?;
        let found = tracefs.matching(system.trim(), event.trim());
        return if found.is_empty() {
            Err(unknown(name))
        } else {
            found.into_iter().map(|it| tracepoint(&tracefs, it)).collect()
        };
    }
    pmus.retain(|pmu| pmu.events().iter().any(|event| event.eq_ignore_ascii_case(name)));
    if pmus.iter().any(Pmu::is_core) {
        pmus.retain(Pmu::is_core);
    } else if pmus.len() > 1 {
        fail!(Usage, "several PMUs have '{name}'; name one, as in {}/{name}/", pmus[0].name);
    }
    if pmus.is_empty() { Err(unknown(name)) } else { Ok(vec![on_pmus(name, name, &pmus)?]) }
}

pub(crate) fn tracepoint(tracefs: &Tracefs, tracepoint: Tracepoint) -> Result<Spec> {
    let spec =
        Spec::new(&format!("{}:{}", tracepoint.0, tracepoint.1), Attr::new(kind::TRACEPOINT, tracefs.id(&tracepoint)?));
    Ok(Spec { tracepoint: Some(tracepoint), ..spec })
}

fn on_pmus(name: &str, terms: &str, pmus: &[Pmu]) -> Result<Spec> {
    let mut spec = Spec::new(name, Attr::default());
    for pmu in pmus {
        (spec.attr, spec.is_uncore) = (pmu.encode(terms)?, pmu.is_uncore());
        spec.per_pmu.extend(pmu.cpus().map(|cpus| (cpus, spec.attr)));
    }
    Ok(spec)
}

fn unknown(name: &str) -> Error {
    let mut known: Vec<_> = catalogue::all(kernel_arch()).into_iter().flat_map(|event| event.names).collect();
    known.extend(pmu::all(SYSFS.as_ref()).iter().flat_map(Pmu::events));
    let tracepoints = Tracefs::find().map(|tracefs| tracefs.matching("*", "*")).unwrap_or_default();
    known.extend(tracepoints.into_iter().map(|(system, event)| format!("{system}:{event}")));
    Error::new(
        Kind::Usage,
        format!("unknown event '{name}'{} (`droidperf list` shows them all)", suggestion(name, known)),
    )
}
