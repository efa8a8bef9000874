//! The events of `--wall`, as far as the caller's privilege reaches.

use std::ffi::CString;

use dp_args::{Selection, note};
use dp_events::{Kind, Result, Spec, Targets, fail};
use dp_perfdata::Attr;
use dp_perfdata::attr::{CONTEXT_SWITCHES, DUMMY, field, flag, kind};
use dp_perfdata::features::meta;
use dp_perfdata::scheduling::{BLOCKED_SWITCHES, IN_INTERRUPT, UNINTERRUPTIBLE, WakeupFields};

use super::sleepers::Sleepers;
use super::wakeups::TargetWakeups;
use crate::deep::SMALL_COPY;
use crate::options::Options;
use crate::plan::Plan;
use crate::sampling::Sampling;
use crate::target_tasks::{TargetTasks, TargetsOnly};
use crate::traced::FieldTest;
use crate::tracepoints::{BARE, WITH_FIELDS, fields, tracepoint};

fn names_clock(selection: &Selection) -> bool {
    selection.events.iter().any(|(list, _)| list.to_ascii_lowercase().contains("-clock"))
}

/// Running time is shared out by the samples of a clock, so `--wall` needs one among the events.
pub fn with_clock(selection: &Selection, options: &Options) -> Selection {
    let mut selection = selection.clone();
    if options.wall && !names_clock(&selection) {
        selection.events.push(("cpu-clock".into(), None));
    }
    selection
}

/// `selection` is the user's own.
pub fn add_events(plan: &mut Plan, selection: &Selection, targets: &Targets) -> Result<()> {
    if plan.options.wall {
        if selection.cpus.is_some() {
            fail!(Usage, "--wall must follow threads onto every CPU; leave out -C");
        }
        // What counters count until a sample that is left out would go to the next thread that is sampled.
        if targets.is_system_wide && !names_clock(selection) && plan.options.counters.is_empty() {
            // An idle CPU is in no thread's time, and the recorder's own is known from its switches. On a quiet device
            // the two would have most of the samples.
            plan.clock_of_others = plan.specs.iter().position(|spec| spec.attr.is_clock());
            if let Some(clock) = plan.clock_of_others {
                plan.specs[clock].attr.flags |= flag::EXCLUDE_IDLE;
            }
        }
        add_wall(plan, targets)?;
    }
    Ok(())
}

fn add_wall(plan: &mut Plan, targets: &Targets) -> Result<()> {
    let switch_event = add_switches(plan, targets)?;
    let blocked_event = add_blocked(plan, targets).ok();
    if let Err(problem) = add_wakeups(plan, targets) {
        let missing = if blocked_event.is_some() { "wakers" } else { "wakers and blocked time" };
        note!("note: {missing} are not recorded: {problem}");
        plan.facts.push((meta::WAKERS_PROBLEM, problem.message));
    }
    plan.sleepers = Some(Sleepers::new(switch_event, blocked_event, targets.lone_threads()));
    plan.facts.push((meta::WALL, "true".into()));
    plan.description += ", and every wait";
    Ok(())
}

/// The target decides how often these events come, and may make a storm of them.
fn shrinkable(spec: Spec) -> Spec {
    Spec { shallower_stack: Some(SMALL_COPY), ..spec }
}

/// The event that samples each thread as it leaves the CPU, and in whose name the switch records come.
fn add_switches(plan: &mut Plan, targets: &Targets) -> Result<usize> {
    let with_records = |config, flags| Attr {
        flags: flag::CONTEXT_SWITCH | flags,
        sample_type: field::ADDR,
        ..Attr::new(kind::SOFTWARE, config)
    };
    let sampling = Sampling { call_graph: plan.options.call_graph, ..BARE };
    match plan.add(shrinkable(Spec::new("context-switches", with_records(CONTEXT_SWITCHES, 0))), sampling, targets) {
        Err(refusal) if refusal.kind == Kind::Denied => {
            note!("warning: sampling the kernel is refused, so waits will have times and no stacks");
            let attr = with_records(DUMMY, flag::EXCLUDE_KERNEL | flag::EXCLUDE_HV);
            plan.add(Spec::new("dummy", attr), sampling, targets)
        }
        added => added,
    }
}

/// Only root may see a tracepoint's fields, but anyone who may sample it can filter on them.
fn add_blocked(plan: &mut Plan, targets: &Targets) -> Result<usize> {
    let spec = Spec {
        name: BLOCKED_SWITCHES.into(),
        filter: CString::new(format!("prev_state & {UNINTERRUPTIBLE}")).ok(),
        is_timing: true,
        ..tracepoint("sched:sched_switch", plan, targets)?
    };
    match plan.add(spec.clone(), BARE, targets) {
        Err(refusal) if refusal.kind == Kind::Denied => {
            let field = fields(&spec, |format| format.field("prev_state").cloned())?;
            let event =
                plan.add_traced(spec, Some(FieldTest { field, passes: |state| state & UNINTERRUPTIBLE != 0 }))?;
            plan.screens.push(Box::new(TargetsOnly { event, targets: TargetTasks::new(targets) }));
            Ok(event)
        }
        added => added,
    }
}

fn add_wakeups(plan: &mut Plan, targets: &Targets) -> Result<()> {
    let spec = tracepoint("sched:sched_waking", plan, targets)?;
    let fields = fields(&spec, WakeupFields::of)?;
    let on_cpus = |name: &str, filter: String| Spec {
        name: name.into(),
        filter: CString::new(filter).ok(),
        is_cpu_wide: true,
        is_timing: true,
        ..spec.clone()
    };
    let plain = on_cpus("outside-wakeups", format!("!(common_flags & {IN_INTERRUPT})"));
    let mut in_interrupts = on_cpus("interrupt-wakeups", format!("common_flags & {IN_INTERRUPT}"));
    in_interrupts.attr.sample_type |= field::CALLCHAIN;
    in_interrupts.attr.flags |= flag::EXCLUDE_CALLCHAIN_USER;
    let mut from_outside = Vec::new();
    let sampling = Sampling { call_graph: plan.options.call_graph, ..WITH_FIELDS };
    let main = match plan.add(shrinkable(spec.clone()), sampling, targets) {
        Err(refusal) if refusal.kind == Kind::Denied => plan.add_traced(spec, None)?,
        added if targets.is_system_wide => added?,
        added => {
            let with_stacks = added?;
            from_outside
                .extend([plain, in_interrupts].into_iter().filter_map(|it| plan.add(it, WITH_FIELDS, targets).ok()));
            with_stacks
        }
    };
    plan.wakeup_events = [&[main], &from_outside[..]].concat();
    plan.screens.push(Box::new(TargetWakeups::new(main, from_outside, fields)));
    Ok(())
}
