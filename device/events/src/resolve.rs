//! From what follows `-e` to the events that it means on this system.

use std::ffi::CString;

use crate::lookup::look_up;
use crate::probe::Transient;
use crate::syntax::{self, Modifiers};
use crate::system::kernel_arch;
use crate::terms::Terms;
use crate::tracefs::Tracefs;
use crate::{Result, Spec, Targets, catalogue, fail};

/// The events that some lists stand for, and the probes that were made for them.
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
