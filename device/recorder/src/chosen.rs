//! The events that the user chose with `-e`, or else the default one.

use dp_args::{Clock, Frequency, Selection, note};
use dp_events::system::kernel_setting;
use dp_events::{Kind, Result, Spec, Targets, highest_precision};
use dp_perfdata::attr::{field, flag};

use crate::options::Options;
use crate::plan::Plan;
use crate::sampling::{Payload, Rate, Sampling};
use crate::screen::WithoutProcess;

/// A description names no more events than this.
const NAMED: usize = 4;

pub fn add_events(plan: &mut Plan, selection: &Selection, targets: &Targets) -> Result<()> {
    if selection.events.is_empty() {
        add_default(plan, targets)?;
    } else {
        add_lists(plan, &selection.events, targets)?;
    }
    warn_of_shortfalls(&plan.specs);
    if plan.options.excludes_self {
        plan.screens.push(Box::new(WithoutProcess(std::process::id() as i32)));
    }
    Ok(())
}

fn add_default(plan: &mut Plan, targets: &Targets) -> Result<()> {
    let Err(refusal) = add_lists(plan, &[("cycles:P".into(), None)], targets) else {
        for spec in &mut plan.specs {
            let granted = spec.name.replace('P', &"p".repeat(spec.attr.precision().into()));
            spec.name = granted.trim_end_matches(':').to_owned();
        }
        plan.description = describe(&plan.specs);
        return Ok(());
    };
    add_lists(plan, &[("cpu-clock".into(), None)], targets)?;
    plan.description += match refusal.kind {
        Kind::Denied => " (cycles is refused)",
        // x86 samples cycles in an NMI, where these clocks cannot be read.
        _ if matches!(plan.options.clock, Clock::Realtime | Clock::Boottime) => {
            " (no cycle counter can sample here, or not on this clock)"
        }
        _ => " (no cycle counter can sample here)",
    };
    Ok(())
}

fn add_lists(plan: &mut Plan, lists: &[(String, Option<String>)], targets: &Targets) -> Result<()> {
    let specs = plan.resolve(lists, targets)?;
    let options = plan.options.clone();
    let asked_rate = match (options.period, options.frequency) {
        (Some(period), _) => Some(Rate::Period(period)),
        (None, Some(frequency)) => Some(Rate::Hertz(allowed_hertz(frequency))),
        (None, None) => None,
    };
    // A rate is meant for counters and clocks. Only where there are none can it be meant for the rest.
    let is_all_traced = specs.iter().all(Spec::is_probe_or_tracepoint);
    for mut spec in specs {
        restrict_modes(&mut spec, &options);
        if options.names_data && !spec.attr.is_clock() {
            spec.attr.sample_type |= field::ADDR;
        }
        let rate = match (spec.terms.period, spec.terms.frequency, asked_rate) {
            (Some(period), ..) => Rate::Period(period),
            (_, Some(hertz), _) => Rate::Hertz(allowed_hertz(Frequency::Hertz(hertz))),
            (.., Some(rate)) if is_all_traced || !spec.is_probe_or_tracepoint() => rate,
            _ if spec.is_probe_or_tracepoint() => Rate::EVERY_EVENT,
            _ => Rate::Hertz(Frequency::DEFAULT_HERTZ.min(hertz_limit())),
        };
        let sampling = sampling_of(&spec, rate, &options);
        plan.add(spec, sampling, targets)?;
    }
    plan.description = describe(&plan.specs);
    Ok(())
}

/// An event's own `:u` or `:k` comes first. A tracepoint or probe is in one mode by its nature.
fn restrict_modes(spec: &mut Spec, options: &Options) {
    if spec.names_modes() || spec.is_probe_or_tracepoint() {
        return;
    }
    if options.excludes_kernel {
        spec.modifiers.user = true;
        spec.attr.flags |= flag::EXCLUDE_KERNEL | flag::EXCLUDE_HV;
        spec.add_suffix("u");
    } else if options.excludes_user {
        spec.modifiers.kernel = true;
        spec.attr.flags |= flag::EXCLUDE_USER | flag::EXCLUDE_HV;
        spec.add_suffix("k");
    }
}

fn sampling_of(spec: &Spec, rate: Rate, options: &Options) -> Sampling {
    let payload = if options.insists_on_payloads {
        Payload::Required
    } else if options.keeps_payloads && spec.tracepoint.is_some() {
        Payload::IfAllowed
    } else {
        Payload::None
    };
    Sampling { rate, call_graph: spec.terms.call_graph.unwrap_or(options.call_graph), payload }
}

fn hertz_limit() -> u64 {
    kernel_setting("perf_event_max_sample_rate").map_or(100_000, |limit| limit.max(1) as u64)
}

fn allowed_hertz(wanted: Frequency) -> u64 {
    let limit = hertz_limit();
    match wanted {
        Frequency::Hertz(hertz) if hertz <= limit => hertz,
        Frequency::Hertz(_) => {
            note!("warning: sampling at {limit} Hz, which is kernel.perf_event_max_sample_rate");
            limit
        }
        Frequency::Max => limit,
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

fn describe_rate(spec: &Spec) -> String {
    match spec.attr.sample_period {
        hertz if spec.attr.has(flag::FREQ) => format!("at {hertz} Hz"),
        period @ 2.. => format!("once in {period} events"),
        _ => "at every event".to_owned(),
    }
}

/// Such as `cycles, instructions at 4000 Hz; sched:sched_switch at every event`.
fn describe(specs: &[Spec]) -> String {
    let describe_run = |run: &[Spec]| {
        let names: Vec<_> = run.iter().take(NAMED).map(|spec| spec.name.as_str()).collect();
        let more = if run.len() > NAMED { format!(" and {} more", run.len() - NAMED) } else { String::new() };
        format!("{}{more} {}", names.join(", "), describe_rate(&run[0]))
    };
    let runs: Vec<_> = specs.chunk_by(|a, b| describe_rate(a) == describe_rate(b)).map(describe_run).collect();
    runs.join("; ")
}
