//! `stat`'s rows in perf's three forms: text, CSV and JSON.

use std::fmt::Write as _;
use std::io::Write;
use std::time::Duration;

use dp_args::message::{printable, with_commas};
use dp_args::{CpuList, Selection, Stat};
use dp_events::{Error, Outcome, Result};

use super::metric::{self, Metric};
use super::table::{Cell, Column, Scope, Table, mean, spread};

/// (JSON key, text, whether JSON quotes it). CSV has the same fields in the same order.
type Field = (&'static str, String, bool);

struct Row<'a> {
    time: Option<Duration>,
    scope: Vec<Field>,
    column: &'a Column,
    cell: &'a Cell,
    metric: Option<Metric>,
    has_spread: bool,
}

impl Row<'_> {
    fn value(&self, format_count: fn(f64) -> String, clock_decimals: usize) -> String {
        match self.cell.value() {
            None if self.column.is_supported => "<not counted>".into(),
            None => "<not supported>".into(),
            Some(time) if self.column.attr.is_clock() => format!("{:.clock_decimals$}", time / 1e6),
            Some(count) => format_count(count),
        }
    }

    fn unit(&self) -> &'static str {
        if self.column.attr.is_clock() { "msec" } else { "" }
    }

    fn fields(&self, is_json: bool) -> Vec<Field> {
        let value =
            if is_json { self.value(|it| format!("{it:.6}"), 6) } else { self.value(|it| format!("{it:.0}"), 2) };
        let no_metric = if is_json { "0.000000" } else { "" };
        let metric = self.metric.as_ref();
        let mut fields = Vec::from_iter(self.time.map(|it| ("interval", format!("{:.9}", it.as_secs_f64()), false)));
        fields.extend(self.scope.iter().cloned());
        fields.extend([("counter-value", value, true), ("unit", self.unit().into(), true)]);
        fields.push(("event", self.column.name.clone(), true));
        if self.has_spread {
            fields.push(("variance", format!("{:.2}{}", self.cell.spread(), if is_json { "" } else { "%" }), false));
        }
        fields.extend([
            ("event-runtime", self.cell.running_nanoseconds().to_string(), false),
            ("pcnt-running", format!("{:.2}", self.cell.running_percent()), false),
            ("metric-value", metric.map_or(no_metric.into(), |metric| format!("{:.3}", metric.value)), false),
            ("metric-unit", metric.map_or("", |metric| metric.unit).into(), true),
        ]);
        fields
    }

    fn csv(&self, separator: &str) -> String {
        let quote = |(_, text, _): Field| {
            let text = printable(&text);
            if text.contains(separator) || text.contains('"') {
                format!("\"{}\"", text.replace('"', "\"\""))
            } else {
                text.into()
            }
        };
        self.fields(false).into_iter().map(quote).collect::<Vec<_>>().join(separator)
    }

    fn json(&self) -> String {
        let member = |(key, text, is_text): Field| {
            let text = printable(if key == "cpu" { text.trim_start_matches("CPU") } else { &text });
            let quote = if is_text { "\"" } else { "" };
            format!("\"{key}\" : {quote}{}{quote}", text.replace('\\', "\\\\").replace('"', "\\\""))
        };
        format!("{{{}}}", self.fields(true).into_iter().map(member).collect::<Vec<_>>().join(", "))
    }

    fn text(&self) -> String {
        let mut line = self.time.map(|time| format!("{:16.9} ", time.as_secs_f64())).unwrap_or_default();
        for (key, text, _) in &self.scope {
            let width = if *key == "thread" { 24 } else { 8 };
            let _ = write!(line, "{:<width$} ", printable(text));
        }
        let value = self.value(|count| with_commas(count.round() as u64), 2);
        let metric = self.metric.as_ref().map_or(String::new(), |Metric { value, unit, is_percentage }| {
            if *is_percentage { format!("# {value:7.2}% {unit}") } else { format!("# {value:8.3} {unit}") }
        });
        let _ = write!(line, "{value:>18} {:<4} {:<32} {metric:<30}", self.unit(), printable(&self.column.name));
        if self.has_spread && self.cell.value().is_some() {
            let _ = write!(line, "  ( +-{:6.2}% )", self.cell.spread());
        }
        if self.cell.running_percent() < 99.995 {
            let _ = write!(line, "  ({:.2}%)", self.cell.running_percent());
        }
        line.trim_end().to_owned()
    }
}

fn scope_fields(scope: &Scope, table: &Table) -> Vec<Field> {
    let cluster = |name, cpus: usize| vec![("cluster", name, true), ("aggregate-number", cpus.to_string(), false)];
    match scope {
        Scope::All => Vec::new(),
        Scope::Cpu(cpu) => vec![("cpu", format!("CPU{cpu}"), true)],
        Scope::Thread(tid) => vec![("thread", format!("{}-{tid}", table.thread_names[tid]), true)],
        Scope::Cluster(cpus) => cluster(format!("CPU{}", CpuList(cpus.clone())), cpus.len()),
        Scope::Total(cpus) => cluster("total".into(), *cpus),
    }
}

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

pub struct Printer<'a> {
    flags: &'a Stat,
    subject: String,
    out: Box<dyn Write>,
    has_begun: bool,
}

impl<'a> Printer<'a> {
    pub fn new(flags: &'a Stat, selection: &Selection, out: Box<dyn Write>) -> Self {
        Self { flags, subject: subject(selection), out, has_begun: false }
    }

    fn is_text(&self) -> bool {
        !self.flags.json && self.flags.field_separator.is_none()
    }

    fn rows(&self, table: &Table, time: Option<Duration>) -> String {
        let mut order: Vec<_> =
            table.rows.iter().flat_map(|row| (0..table.columns.len()).map(move |at| (row, at))).collect();
        if !self.flags.per_cluster {
            order.sort_by_key(|&(_, index)| index);
        }
        let line = |((scope, cells), index): ((&Scope, &Vec<Cell>), usize)| {
            let row = Row {
                time,
                scope: scope_fields(scope, table),
                column: &table.columns[index],
                cell: &cells[index],
                metric: metric::derive(&table.columns, cells, index, mean(&table.elapsed)),
                has_spread: self.flags.repeat > 1,
            };
            let line = match &self.flags.field_separator {
                Some(separator) => row.csv(&separator.replace("\\t", "\t")),
                None if self.flags.json => row.json(),
                None => row.text(),
            };
            line + "\n"
        };
        order.into_iter().map(line).collect()
    }

    fn write(&mut self, text: &str) -> Result<()> {
        self.has_begun = true;
        self.out.write_all(text.as_bytes()).map_err(|error| Error::cannot("write the counts", error))
    }

    pub fn interval(&mut self, table: &Table, time: Duration) -> Result<()> {
        if self.is_text() && !self.has_begun {
            self.write("#           time             counts unit events\n")?;
        }
        self.write(&self.rows(table, Some(time)))
    }

    pub fn summary(&mut self, table: &Table) -> Result<()> {
        let rows = self.rows(table, None);
        if !self.is_text() {
            return self.write(&rows);
        }
        let (elapsed, runs) = (mean(&table.elapsed), table.elapsed.len());
        let repeats = if runs > 1 { format!(" ({runs} runs)") } else { String::new() };
        let mut text = format!("\n Performance counter stats for {}{repeats}:\n\n{rows}\n", printable(&self.subject));
        let _ = match spread(&table.elapsed) {
            _ if runs < 2 => writeln!(text, "{elapsed:18.9} seconds time elapsed\n"),
            spread => {
                let error = elapsed * spread / 100.0;
                writeln!(text, "{elapsed:18.6} +- {error:.6} seconds time elapsed  ( +-{spread:6.2}% )\n")
            }
        };
        if !table.outcomes.is_empty() {
            let seconds = |time: fn(&Outcome) -> Duration| {
                mean(&table.outcomes.iter().map(|outcome| time(outcome).as_secs_f64()).collect::<Vec<_>>())
            };
            let (user, system) = (seconds(|it| it.user), seconds(|it| it.system));
            let _ = writeln!(text, "{user:18.9} seconds user\n{system:18.9} seconds sys\n");
        }
        self.write(&text)
    }
}
