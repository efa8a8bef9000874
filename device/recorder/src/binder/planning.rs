//! From `--binder` to the events of a plan. A call is sent in the client, which may be any process, so all of them
//! watch whole CPUs.

use std::ffi::CString;

use dp_args::{CallGraph, note};
use dp_events::probe::syntax::{Array, Definition};
use dp_events::probe::{Transient, sites};
use dp_events::{Error, Kind, Result, Spec, Targets, fail};
use dp_perfdata::attr::flag;
use dp_perfdata::binder::{
    CALLERS, DEAD_REPLY, FAILED_REPLY, FREE_BUFFER, FROZEN_REPLY, PARCEL_PROBE, TransactionFields, transaction_id,
};
use dp_perfdata::features::meta;

use super::events::{BinderEvents, ParcelProbe, Release};
use super::interfaces::Interfaces;
use super::own::OwnTransactions;
use super::parcel::NEVER_ZERO;
use crate::plan::Plan;
use crate::sampling::Sampling;
use crate::target_tasks::TargetTasks;
use crate::traced::FieldTest;
use crate::tracepoints::{WITH_FIELDS, add_on_cpus, fields, tracepoint};

/// Enough to get from the driver through libbinder and JNI to the proxy.
const CALLER_STACK_BYTES: u32 = 4096;
/// Enough for a header with a name of 150 letters.
const PARCEL_WORDS: usize = 40;

pub fn add_events(plan: &mut Plan, targets: &Targets) -> Result<()> {
    if !plan.options.binder && !plan.options.why {
        return Ok(());
    }
    let mut events = match add_tracepoints(plan, targets).map_err(why_no_binder) {
        Ok(events) => events,
        // The rest is recorded if the trace buffer is in use, and --why takes what it can get.
        Err(problem) if problem.kind == Kind::Other || !plan.options.binder => {
            if problem.kind != Kind::Unsupported {
                note!("warning: binder calls are not recorded: {problem}");
            }
            plan.options.binder = false;
            return Ok(());
        }
        Err(problem) => return Err(problem),
    };
    plan.options.binder = true;
    if events.free.is_none() {
        events.callers = add_callers(plan, targets).ok();
        events.release = add_release(plan, targets).ok();
        events.probe = events.release.as_ref().and_then(|_| add_probe(plan, targets).ok());
    }
    if events.probe.is_none() {
        let cause = if events.free.is_some() {
            "only root may probe the binder driver"
        } else {
            "this kernel's binder driver cannot be probed"
        };
        note!("note: {cause}, so interfaces are named only from stacks");
    }
    if !targets.is_system_wide {
        plan.screens.push(Box::new(OwnTransactions::new(
            events.clone(),
            TargetTasks::new(targets),
            plan.late_facts.clone(),
        )));
    }
    plan.screens.push(Box::new(Interfaces::new(events, plan.late_facts.clone())));
    plan.facts.push((meta::BINDER, "true".into()));
    Ok(())
}

fn on_cpus(name: &str, filter: Option<&str>, plan: &mut Plan, targets: &Targets) -> Result<Spec> {
    let filter = filter.and_then(|text| CString::new(text).ok());
    Ok(Spec { is_cpu_wide: true, is_timing: true, filter, ..tracepoint(name, plan, targets)? })
}

fn is_failure(answer: u64) -> bool {
    matches!(answer, DEAD_REPLY | FAILED_REPLY | FROZEN_REPLY)
}

/// Adds a tracepoint that has a `cmd`, for those commands that pass both `filter` and `passes`, which mean the same.
fn add_commands(
    name: &str,
    filter: &str,
    passes: fn(u64) -> bool,
    plan: &mut Plan,
    targets: &Targets,
) -> Result<usize> {
    let spec = on_cpus(name, Some(filter), plan, targets)?;
    let field = fields(&spec, |format| format.field("cmd").cloned())?;
    add_on_cpus(spec, Some(FieldTest { field, passes }), plan, targets)
}

fn add_tracepoints(plan: &mut Plan, targets: &Targets) -> Result<BinderEvents> {
    let mut send = on_cpus("binder:binder_transaction", None, plan, targets)?;
    let receive = on_cpus("binder:binder_transaction_received", None, plan, targets)?;
    if !targets.is_system_wide {
        // A client may be gone before /proc can be asked for its name.
        send.attr.flags |= flag::COMM | flag::COMM_EXEC;
    }
    // One of these two must tell when a one-way call ends. Android lets shell have only the second.
    let rest = on_cpus("binder:binder_wait_for_work", Some("proc_work == 1"), plan, targets)
        .and_then(|spec| plan.add(spec, WITH_FIELDS, targets));
    let free = match &rest {
        Ok(_) => None,
        Err(_) => Some(add_commands(
            "binder:binder_command",
            &format!("cmd == {FREE_BUFFER}"),
            |it| it == FREE_BUFFER,
            plan,
            targets,
        )?),
    };
    let no_reply = format!("cmd == {DEAD_REPLY} || cmd == {FAILED_REPLY} || cmd == {FROZEN_REPLY}");
    Ok(BinderEvents {
        send_fields: fields(&send, TransactionFields::of)?,
        received_id: fields(&receive, transaction_id)?,
        send: add_on_cpus(send, None, plan, targets)?,
        receive: add_on_cpus(receive, None, plan, targets)?,
        failure: add_commands("binder:binder_return", &no_reply, is_failure, plan, targets)?,
        rest: rest.ok(),
        free,
        callers: None,
        release: None,
        probe: None,
    })
}

/// A proxy's frame names the method.
fn add_callers(plan: &mut Plan, targets: &Targets) -> Result<usize> {
    let call_graph = match plan.options.call_graph {
        _ if plan.options.keeps_stacks => fail!(Unsupported, "another process's stack must not be stored"),
        None | Some(CallGraph::Dwarf { .. }) => Some(CallGraph::Dwarf { stack_bytes: CALLER_STACK_BYTES }),
        chosen => chosen,
    };
    let sending = on_cpus("binder:binder_transaction", Some("reply == 0"), plan, targets)?;
    let spec = Spec { name: CALLERS.into(), is_timing: false, ..sending };
    plan.add(spec, Sampling { call_graph, ..WITH_FIELDS }, targets)
}

fn add_release(plan: &mut Plan, targets: &Targets) -> Result<Release> {
    let spec = on_cpus("binder:binder_transaction_buffer_release", None, plan, targets)?;
    Ok(Release {
        id: fields(&spec, transaction_id)?,
        size: fields(&spec, |format| format.field("data_size").cloned())?,
        event: plan.add(spec, WITH_FIELDS, targets)?,
    })
}

/// The server's copy of a Parcel is read, since the kernel cannot follow the client's pointer if that has a tag.
fn add_probe(plan: &mut Plan, targets: &Targets) -> Result<ParcelProbe> {
    let probe = Definition {
        function: "binder_alloc_prepare_to_free".into(),
        array: Some(Array { pointer: "$arg2", words: PARCEL_WORDS, text_offset: NEVER_ZERO }),
        ..Definition::default()
    };
    let mut transient = Transient::default();
    let Some(spec) = transient.add_at(&probe, &sites(&probe, None)?)?.pop() else { fail!(Unsupported, "no probe") };
    plan.probes.push(transient);
    Ok(ParcelProbe {
        text: fields(&spec, |format| format.field("text").cloned())?,
        array: fields(&spec, |format| format.field("array").cloned())?,
        event: plan.add(Spec { name: PARCEL_PROBE.into(), is_cpu_wide: true, ..spec }, WITH_FIELDS, targets)?,
    })
}

fn why_no_binder(error: Error) -> Error {
    match error.kind {
        Kind::Denied => Error::new(Kind::Denied, format!("--binder needs the driver's tracepoints: {error}")),
        Kind::Usage => Error::new(Kind::Unsupported, "--binder needs the binder tracepoints, and this kernel has none"),
        _ => error,
    }
}
