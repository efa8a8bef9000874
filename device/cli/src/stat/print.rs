//! `stat`'s output: the lines in their order, and the text around them.

use std::io::Write;
use std::time::Duration;

use dp_args::decimal::fixed;
use dp_args::message::printable;
use dp_args::{Selection, Stat};
use dp_events::{Error, Outcome, Result};

use super::figure::Counts;
use super::line::{Line, core_name};
use super::table::{Row, Table, mean, spread};

fn subject(selection: &Selection) -> String {
    let named = [
        ("process id", selection.processes.join(",")),
        ("thread id", selection.threads.join(",")),
        ("service", selection.services.join(",")),
        ("app", selection.app.clone().unwrap_or_default()),
    ];
    let named = named.iter().filter(|(_, names)| !names.is_empty()).map(|(kind, names)| format!("{kind} '{names}'"));
    match &selection.cpus {
        _ if selection.names_tasks() => named.collect::<Vec<_>>().join(" and "),
        Some(cpus) => format!("'CPU(s) {cpus}'"),
        None if selection.all_cpus || selection.workload.is_empty() => "'system wide'".into(),
        None => format!("'{}'", selection.workload.join(" ")),
    }
}

fn times(table: &Table) -> String {
    let elapsed = mean(&table.elapsed);
    let mut text = if table.elapsed.len() < 2 {
        format!("{:>18} seconds time elapsed\n\n", fixed(elapsed, 9))
    } else {
        let spread = spread(&table.elapsed);
        let error = fixed(elapsed * spread / 100.0, 6);
        format!("{:>18} +- {error} seconds time elapsed  ( +-{:>6}% )\n\n", fixed(elapsed, 6), fixed(spread, 2))
    };
    if !table.outcomes.is_empty() {
        let seconds = |time: fn(&Outcome) -> Duration| {
            fixed(mean(&table.outcomes.iter().map(|outcome| time(outcome).as_secs_f64()).collect::<Vec<_>>()), 9)
        };
        text += &format!("{:>18} seconds user\n{:>18} seconds sys\n\n", seconds(|it| it.user), seconds(|it| it.system));
    }
    text
}

/// Writes tables in the form that the flags ask for.
pub struct Printer<'a> {
    flags: &'a Stat,
    subject: String,
    /// Most of a system's threads sleep, so their empty counts are left out, as in perf.
    hides_zeros: bool,
    out: Box<dyn Write>,
    has_begun: bool,
}

impl<'a> Printer<'a> {
    pub fn new(flags: &'a Stat, selection: &Selection, is_system_wide: bool, out: Box<dyn Write>) -> Self {
        let hides_zeros = flags.per_thread && is_system_wide;
        Self { flags, subject: subject(selection), hides_zeros, out, has_begun: false }
    }

    fn line(&self, table: &Table, row: &Row, event: usize, time: Option<Duration>) -> String {
        let column = &table.columns[event];
        let cell = &row.cells[event];
        if self.hides_zeros && cell.value().is_none_or(|value| value == 0.0) {
            return String::new();
        }
        let line = Line {
            time,
            row,
            column,
            cell,
            figure: Counts { columns: &table.columns, cells: &row.cells }.figure(event, mean(&table.elapsed)),
            has_spread: self.flags.repeat > 1,
            names_cores: core_name(&table.rows[0].scope).is_some(),
        };
        let line = match self.flags.separator() {
            Some(separator) => line.csv(&separator),
            None if self.flags.json => line.json(),
            None => line.text(self.flags.groups_digits()),
        };
        line + "\n"
    }

    fn lines(&self, table: &Table, time: Option<Duration>) -> String {
        let mut text = String::new();
        if self.flags.per_cluster || self.flags.per_core {
            for row in &table.rows {
                if self.flags.is_text()
                    && let Some(name) = core_name(&row.scope)
                {
                    text += &format!("# {name}\n");
                }
                text.extend((0..table.columns.len()).map(|event| self.line(table, row, event, time)));
            }
        } else {
            for event in 0..table.columns.len() {
                text.extend(table.rows.iter().map(|row| self.line(table, row, event, time)));
            }
        }
        text
    }

    fn write(&mut self, text: &str) -> Result<()> {
        self.has_begun = true;
        self.out.write_all(text.as_bytes()).map_err(|error| Error::cannot("write the counts", error))
    }

    pub fn interval(&mut self, table: &Table, time: Duration) -> Result<()> {
        if self.flags.is_text() && !self.has_begun {
            self.write("#           time             counts unit events\n")?;
        }
        self.write(&self.lines(table, Some(time)))
    }

    pub fn summary(&mut self, table: &Table) -> Result<()> {
        let lines = self.lines(table, None);
        if !self.flags.is_text() {
            return self.write(&lines);
        }
        let runs = table.elapsed.len();
        let repeats = if runs > 1 { format!(" ({runs} runs)") } else { String::new() };
        let subject = printable(&self.subject);
        self.write(&format!("\n Performance counter stats for {subject}{repeats}:\n\n{lines}\n{}", times(table)))
    }
}
