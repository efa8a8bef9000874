//! `list`: the events that open here, found by opening them.

use std::fmt::Write;

use dp_args::message::printable;
use dp_args::{List, note};
use dp_events::pmu::{self, SYSFS};
use dp_events::system::{kernel_arch, online_cpus};
use dp_events::tracefs::Tracefs;
use dp_events::{Result, Spec, catalogue, try_open};
use dp_perfdata::attr::kind;
use dp_symbols::pattern::{glob_matches, is_glob};

use crate::output::print;

/// (what selects it, what labels it)
type Family = (&'static [&'static str], &'static str);
const HARDWARE: Family = (&["hw", "hardware"], "Hardware event");
const SOFTWARE: Family = (&["sw", "software"], "Software event");
const CACHE: Family = (&["cache", "hwcache"], "Hardware cache event");
const RAW: Family = (&["raw"], "Raw ARM event");
const PMU: Family = (&["pmu"], "Kernel PMU event");
const TRACEPOINT: Family = (&["tracepoint"], "Tracepoint event");

fn is_wanted(patterns: &[String], family: Family, names: &[String]) -> bool {
    let selects = |pattern: &String| {
        if [HARDWARE, SOFTWARE, CACHE, RAW, PMU, TRACEPOINT].iter().any(|any| any.0.contains(&pattern.as_str())) {
            return family.0.contains(&pattern.as_str());
        }
        let mut names = names.iter().map(|name| name.to_ascii_lowercase());
        names.any(|name| if is_glob(pattern) { glob_matches(pattern, &name) } else { name.contains(pattern) })
    };
    patterns.is_empty() || patterns.iter().any(selects)
}

pub fn run(flags: &List) -> Result<()> {
    let patterns: Vec<String> = flags.pattern.iter().map(|pattern| pattern.trim().to_ascii_lowercase()).collect();
    let (cpus, mut out, mut refusal) = (online_cpus(), String::new(), None);
    let mut show = |names: &[String], family: Family| {
        let _ = writeln!(out, "  {:<50} [{}]", printable(&names.join(" OR ")), family.1);
    };
    for event in catalogue::all(kernel_arch()) {
        let family = match event.attr.kind {
            kind::HARDWARE => HARDWARE,
            kind::SOFTWARE => SOFTWARE,
            kind::CACHE => CACHE,
            _ => RAW,
        };
        if is_wanted(&patterns, family, &event.names) {
            match try_open(&mut Spec::new(&event.names[0], event.attr), Some(0), &cpus) {
                Ok(()) => show(&event.names, family),
                Err(error) => refusal = refusal.or(Some(error)),
            }
        }
    }
    for pmu in pmu::all(SYSFS.as_ref()) {
        let (task, own_cpus) = ((!pmu.is_uncore()).then_some(0), pmu.cpus().unwrap_or_else(|| cpus.clone()));
        for event in pmu.events() {
            let names = [format!("{}/{event}/", pmu.name)];
            let open = |attr| try_open(&mut Spec::new(&names[0], attr), task, &own_cpus);
            if is_wanted(&patterns, PMU, &names) && pmu.encode(&event).and_then(open).is_ok() {
                show(&names, PMU);
            }
        }
    }
    match Tracefs::find() {
        // To open and close a tracepoint takes milliseconds, so a readable id stands for the trial.
        Ok(tracefs) => {
            for tracepoint in tracefs.matching("*", "*") {
                let names = [format!("{}:{}", tracepoint.0, tracepoint.1)];
                if is_wanted(&patterns, TRACEPOINT, &names) && tracefs.id(&tracepoint).is_ok() {
                    show(&names, TRACEPOINT);
                }
            }
        }
        Err(error) if is_wanted(&patterns, TRACEPOINT, &[]) || out.is_empty() => note!("note: {error}"),
        Err(_) => {}
    }
    match refusal {
        Some(error) if out.is_empty() => note!("note: no such event opens here: {error}"),
        None if out.is_empty() => note!("note: no event matches"),
        _ => {}
    }
    print(&out)
}
