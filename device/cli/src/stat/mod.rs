//! `stat`: counts events, once, at intervals or over several runs.

mod metric;
mod print;
mod table;

use std::io::Write;
use std::time::{Duration, Instant};

use dp_args::{Selection, Stat, note};
use dp_events::{Counters, Error, Kind, Outcome, Resolved, Result, Session, Targets, fail, resolve, try_open};
use dp_perfdata::attr::flag;
use print::Printer;
use table::{Column, Grouping, Table};

use crate::context::Context;
use crate::future_tasks::check_future_tasks;

const DEFAULT_EVENTS: &str = "context-switches,cpu-migrations,page-faults,cycles,instructions,branches,branch-misses";

/// The events to count, each with the reason if it cannot be.
fn prepare(selection: &Selection, targets: &Targets) -> Result<(Resolved, Vec<Option<Error>>)> {
    let clock = if targets.is_system_wide { "cpu-clock" } else { "task-clock" };
    let defaults = [(format!("{clock},{DEFAULT_EVENTS}"), None)];
    let is_default = selection.events.is_empty();
    let mut resolved = resolve(if is_default { &defaults } else { &selection.events }, targets)?;
    let mut refusals = Vec::new();
    for (index, spec) in resolved.specs.iter_mut().enumerate() {
        refusals.push(match try_open(spec, targets.trial_task(), &targets.cpus) {
            Err(error) if error.kind == Kind::Unsupported && !spec.is_probe_or_tracepoint() => Some(error),
            Err(error) if error.kind == Kind::Denied && is_default && index > 0 => Some(error),
            other => other.map(|()| None)?,
        });
    }
    Ok((resolved, refusals))
}

pub fn check(selection: &Selection) -> Result<()> {
    let targets = Targets::find(selection)?;
    prepare(selection, &targets)?;
    check_future_tasks(selection, &targets)
}

pub fn run(flags: &Stat, selection: &Selection, context: Context) -> Result<u8> {
    let targets = Targets::find(selection)?;
    if flags.no_aggr && !targets.is_system_wide && selection.cpus.is_none() && !selection.names_tasks() {
        fail!(Usage, "-A needs -a, -C or running tasks");
    }
    let (resolved, refusals) = prepare(selection, &targets)?;
    let out: Box<dyn Write> = match &flags.output {
        Some(path) => Box::new(context.create_output(path, 0o666)?),
        None => Box::new(std::io::stderr()),
    };
    let columns = resolved.specs.iter().zip(&refusals).map(|(spec, refusal)| Column::new(spec, refusal.as_ref()));
    let mut counting = Counting {
        flags,
        selection,
        table: Table::new(columns.collect(), Grouping::new(flags, &targets.cpus)),
        printer: Printer::new(flags, selection, out),
        notes: remarks(&resolved, &refusals),
    };
    let (mut next_targets, mut status) = (Some(targets), 0);
    for _ in 0..flags.repeat {
        let targets = next_targets.take().map_or_else(|| Targets::find(selection), Ok)?;
        let usable = resolved.specs.iter().cloned().enumerate().filter(|(index, _)| refusals[*index].is_none());
        let counters = Counters::new(usable.collect(), targets.cpus.clone(), flags.no_aggr || flags.per_cluster);
        let mut session = Session::new(targets, context.supervision())?;
        let outcome = counting.count_once(&mut session, counters)?;
        status = outcome.map(|outcome| outcome.status).filter(|&status| status != 0).unwrap_or(status);
        if session.was_interrupted() {
            break;
        }
    }
    if flags.interval_print.is_none() {
        counting.printer.summary(&counting.table)?;
    }
    // Scripts parse stderr, so there the remarks would be in the way.
    if flags.output.is_some() || !(flags.json || flags.field_separator.is_some()) {
        counting.notes.iter().for_each(|text| note!("note: {text}"));
    }
    Ok(status)
}

/// One remark for each kind of refusal, and one if the kernel's share is left out.
fn remarks(resolved: &Resolved, refusals: &[Option<Error>]) -> Vec<String> {
    let first_of = |kind| refusals.iter().flatten().find(|error| error.kind == kind).map(Error::to_string);
    let is_reduced = resolved.specs.iter().any(|spec| spec.attr.has(flag::EXCLUDE_KERNEL) && !spec.names_modes());
    let reduced =
        is_reduced.then(|| "counting in the kernel is refused, so :u events cover user space only".to_owned());
    [first_of(Kind::Unsupported), first_of(Kind::Denied), reduced].into_iter().flatten().collect()
}

struct Counting<'a> {
    flags: &'a Stat,
    selection: &'a Selection,
    table: Table,
    printer: Printer<'a>,
    notes: Vec<String>,
}

impl Counting<'_> {
    fn count_once(&mut self, session: &mut Session, mut counters: Counters) -> Result<Option<Outcome>> {
        let milliseconds = |count: u32| Duration::from_millis(count.into());
        session.attach(&mut counters, self.flags.delay > 0)?;
        let mut started = Instant::now();
        session.start(self.selection.duration.map(|seconds| seconds.0))?;
        if self.flags.delay > 0 {
            wait(session, &mut counters, Some(started + milliseconds(self.flags.delay)));
            session.set_enabled(&mut counters, !session.is_over());
            started = Instant::now();
        }
        let (interval, mut due, mut last_read) = (self.flags.interval_print.map(milliseconds), started, started);
        loop {
            due += interval.unwrap_or_default();
            wait(session, &mut counters, interval.map(|_| due));
            let now = Instant::now();
            if session.is_over() {
                session.set_enabled(&mut counters, false);
            }
            self.table.add_run(&counters.read()?, now - std::mem::replace(&mut last_read, now));
            if interval.is_some() {
                self.printer.interval(&self.table, now - started)?;
                self.table.clear();
            }
            if session.is_over() {
                break;
            }
        }
        for (index, column) in self.table.columns.iter().enumerate().filter(|(_, column)| column.is_hardware) {
            let text = format!("{} is counted on only some CPUs, so it is not scaled for multiplexing", column.name);
            if counters.is_partial(index) && !self.notes.contains(&text) {
                self.notes.push(text);
            }
        }
        let outcome = session.finish();
        self.table.outcomes.extend(outcome.filter(|_| session.targets.is_workload()));
        Ok(outcome)
    }
}

fn wait(session: &mut Session, counters: &mut Counters, until: Option<Instant>) {
    while !session.is_over() && until.is_none_or(|until| Instant::now() < until) {
        session.sleep(&[], until);
        session.follow(counters);
    }
}
