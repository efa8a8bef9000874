//! The events that the user chose with `-e`, or else the default one.

use dp_args::{Frequency, Selection, note};
use dp_events::system::kernel_setting;
use dp_events::{Kind, Result, Spec, Targets, highest_precision};
use dp_perfdata::attr::flag;

use crate::plan::Plan;
use crate::sampling::{Payload, Rate, Sampling};
use crate::wishes::Wishes;

const DEFAULT_HERTZ: u64 = 4000;
/// A description names no more events than this.
const NAMED: usize = 4;

pub fn add_events(plan: &mut Plan, selection: &Selection, targets: &Targets) -> Result<()> {
    let hertz = allowed_hertz(plan.wishes.frequency);
    if selection.events.is_empty() {
        add_default(plan, hertz, targets)?;
    } else {
        add_lists(plan, &selection.events, hertz, targets)?;
    }
    warn_of_shortfalls(&plan.specs);
    Ok(())
}

fn add_default(plan: &mut Plan, hertz: u64, targets: &Targets) -> Result<()> {
    let Err(refusal) = add_lists(plan, &[("cycles:P".into(), None)], hertz, targets) else {
        for spec in &mut plan.specs {
            let granted = spec.name.replace('P', &"p".repeat(spec.attr.precision().into()));
            spec.name = granted.trim_end_matches(':').to_owned();
        }
        plan.description = describe(&plan.specs);
        return Ok(());
    };
    add_lists(plan, &[("cpu-clock".into(), None)], hertz, targets)?;
    plan.description += match refusal.kind {
        Kind::Denied => " (cycles is refused)",
        _ => " (no cycle counter can sample here)",
    };
    Ok(())
}

fn add_lists(plan: &mut Plan, lists: &[(String, Option<String>)], hertz: u64, targets: &Targets) -> Result<()> {
    for spec in plan.resolve(lists, targets)? {
        let sampling = sampling_of(&spec, &plan.wishes, hertz);
        plan.add(spec, sampling, targets)?;
    }
    plan.description = describe(&plan.specs);
    Ok(())
}

fn sampling_of(spec: &Spec, wishes: &Wishes, hertz: u64) -> Sampling {
    let rate = match wishes.period {
        Some(period) => Rate::Period(period),
        None if spec.is_probe_or_tracepoint() && wishes.frequency.is_none() => Rate::EVERY_EVENT,
        None => Rate::Hertz(hertz),
    };
    let payload = if wishes.insists_on_payloads {
        Payload::Required
    } else if wishes.keeps_payloads && spec.tracepoint.is_some() {
        Payload::IfAllowed
    } else {
        Payload::None
    };
    Sampling { rate, call_graph: wishes.call_graph, payload }
}

fn allowed_hertz(wanted: Option<Frequency>) -> u64 {
    let limit = kernel_setting("perf_event_max_sample_rate").map_or(100_000, |limit| limit.max(1) as u64);
    match wanted {
        None => DEFAULT_HERTZ.min(limit),
        Some(Frequency::Max) => limit,
        Some(Frequency::Hertz(hertz)) => {
            if hertz > limit {
                note!("warning: sampling at {limit} Hz, which is kernel.perf_event_max_sample_rate");
            }
            hertz.min(limit)
        }
    }
}

fn warn_of_shortfalls(specs: &[Spec]) {
    for spec in specs.iter().filter(|spec| spec.attr.precision() > highest_precision()) {
        note!("warning: ARM's PMU ignores the precision of {}; without `p`, annotate corrects for skid", spec.name);
    }
    if specs.iter().any(|spec| spec.attr.has(flag::EXCLUDE_KERNEL) && !spec.names_modes()) {
        note!("note: sampling the kernel is refused, so this covers user space only");
    }
}

fn describe(specs: &[Spec]) -> String {
    let names: Vec<_> = specs.iter().take(NAMED).map(|spec| spec.name.as_str()).collect();
    let more = if specs.len() > NAMED { format!(" and {} more", specs.len() - NAMED) } else { String::new() };
    let rate = match specs.first().map(|spec| (spec.attr.has(flag::FREQ), spec.attr.sample_period)) {
        Some((true, hertz)) => format!("at {hertz} Hz"),
        Some((false, period @ 2..)) => format!("once in {period} events"),
        _ => "at every event".to_owned(),
    };
    format!("{}{more} {rate}", names.join(", "))
}
