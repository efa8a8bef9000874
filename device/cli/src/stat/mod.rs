//! `stat`: counts events, once, at intervals or over several runs.

mod events;
mod figure;
mod latency;
mod line;
pub mod metrics;
mod print;
mod run;
mod scope;
mod table;

use std::io::Write;
use std::process::{Command, Stdio};

use dp_args::{CpuList, Selection, Stat, note};
use dp_events::{Counters, Error, Result, Session, Targets, fail, spawn_with_signals};
use dp_recorder::Timings;
use events::Events;
use print::Printer;
use run::Run;
use scope::Grouping;
use table::Table;

use crate::context::Context;
use crate::future_tasks::check_future_tasks;
use crate::record;

/// Whether this user may count what was asked for.
pub fn check(flags: &Stat, selection: &Selection) -> Result<()> {
    if flags.times_operations() {
        return record::check(selection, latency::options(flags, Timings::default()));
    }
    let targets = Targets::find(selection)?;
    Events::choose(flags, selection, &targets)?;
    check_future_tasks(selection, &targets)
}

/// Runs the shell line of `--pre` or `--post`.
fn run_hook(line: Option<&str>) -> Result<()> {
    let Some(line) = line else { return Ok(()) };
    let status = spawn_with_signals(Command::new("sh").args(["-c", line]).stdin(Stdio::null()))
        .and_then(|mut child| child.wait());
    if !status.map_err(|error| Error::cannot("run sh", error))?.success() {
        fail!(Other, "'{line}' failed, so stat stops");
    }
    Ok(())
}

fn open_output(flags: &Stat, context: Context) -> Result<Box<dyn Write>> {
    Ok(match &flags.output {
        Some(path) if flags.append => Box::new(context.append_to_output(path)?),
        Some(path) => Box::new(context.create_output(path, 0o666)?),
        None => Box::new(std::io::stderr()),
    })
}

pub fn run(flags: &Stat, selection: &Selection, context: Context) -> Result<u8> {
    if flags.times_operations() {
        return latency::run(flags, selection, context.supervision(), &mut open_output(flags, context)?);
    }
    let targets = Targets::find(selection)?;
    if flags.no_aggr && !targets.is_system_wide && selection.cpus.is_none() && !selection.names_tasks() {
        fail!(Usage, "-A needs -a, -C or running tasks; for a workload, use --per-core");
    }
    let events = Events::choose(flags, selection, &targets)?;
    let out = open_output(flags, context)?;
    let mut printer = Printer::new(flags, selection, targets.is_system_wide, out);
    let mut table = Table::new(events.columns(), Grouping::new(flags, &targets.cpus), !flags.no_scale);
    let mut first_targets = Some(targets);
    let mut status = 0;
    for _ in 0..flags.repeat {
        run_hook(flags.pre.as_deref())?;
        let targets = first_targets.take().map_or_else(|| Targets::find(selection), Ok)?;
        let counters = Counters::new(events.usable(), &targets, table.grouping.detail());
        let mut run = Run { flags, session: Session::new(targets, context.supervision())?, counters };
        let outcome = run.count(selection, &mut table, &mut printer)?;
        if let Some(outcome) = outcome.filter(|outcome| outcome.status != 0) {
            status = outcome.status;
        }
        run_hook(flags.post.as_deref())?;
        if run.session.was_interrupted() {
            break;
        }
    }
    if flags.interval_print.is_none() {
        printer.summary(&table)?;
    }
    // Scripts parse stderr, so there the remarks would be in the way.
    if flags.output.is_some() || flags.is_text() {
        events.remarks().iter().for_each(|remark| note!("note: {remark}"));
        for column in table.columns.iter().filter(|column| !column.refused_by.is_empty()) {
            let cpus = CpuList(column.refused_by.clone());
            note!("note: CPU {cpus} lacks {}, so its count and its ratios are those of the other CPUs", column.name);
        }
    }
    Ok(status)
}
