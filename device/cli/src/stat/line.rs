//! One count as a line, in perf's three forms: text, CSV and JSON.

use std::time::Duration;

use dp_args::decimal::fixed;
use dp_args::message::{json_string, printable, with_commas};
use dp_args::{CpuList, csv};
use dp_events::Processor;

use super::figure::Figure;
use super::scope::Scope;
use super::table::{Cell, Column, Row};

/// A value and its JSON key. CSV has the same fields in the same order.
struct Field {
    key: &'static str,
    value: String,
    is_text: bool,
}

fn text(key: &'static str, value: impl Into<String>) -> Field {
    Field { key, value: value.into(), is_text: true }
}

fn number(key: &'static str, value: String) -> Field {
    Field { key, value, is_text: false }
}

/// What a cluster's cores are called.
pub fn core_name(scope: &Scope) -> Option<String> {
    let Scope::Cluster(cpus) = scope else { return None };
    Processor::here().core_name(cpus[0])
}

/// One event in one row.
pub struct Line<'a> {
    pub time: Option<Duration>,
    pub row: &'a Row,
    pub column: &'a Column,
    pub cell: &'a Cell,
    pub figure: Option<Figure>,
    pub has_spread: bool,
    /// Whether the rows are clusters whose cores have names.
    pub names_cores: bool,
}

impl Line<'_> {
    fn scope_fields(&self) -> Vec<Field> {
        let set = |key, name, cpus: usize| vec![text(key, name), number("aggregate-number", cpus.to_string())];
        match &self.row.scope {
            Scope::All => Vec::new(),
            Scope::Cpu(cpu) => vec![text("cpu", format!("CPU{cpu}"))],
            Scope::Thread(tid) => vec![text("thread", format!("{}-{tid}", self.row.thread_name))],
            Scope::Core(cpus) => {
                // A core's own number repeats in each cluster, so it is called after its first CPU.
                let package = Processor::here().fact(cpus[0], "topology/physical_package_id");
                set("core", format!("S{}-D0-C{}", package.as_deref().unwrap_or("0"), cpus[0]), cpus.len())
            }
            Scope::Cluster(cpus) => set("cluster", format!("CPU{}", CpuList(cpus.clone())), cpus.len()),
            Scope::Total(cpus) => set("cluster", "total".to_owned(), *cpus),
        }
    }

    /// Whether no CPU of the row's has the event.
    fn is_unsupported(&self) -> bool {
        let cpus = match &self.row.scope {
            Scope::Cpu(cpu) => std::slice::from_ref(cpu),
            Scope::Core(cpus) | Scope::Cluster(cpus) => cpus,
            _ => return !self.column.is_supported,
        };
        !self.column.is_supported || cpus.iter().all(|cpu| self.column.refused_by.contains(cpu))
    }

    fn value(&self, count_places: usize, clock_places: usize) -> String {
        match self.cell.value() {
            None if self.is_unsupported() => "<not supported>".to_owned(),
            None => "<not counted>".to_owned(),
            Some(time) if self.column.attr.is_clock() => fixed(time / 1e6, clock_places),
            Some(count) => fixed(count, count_places),
        }
    }

    fn unit(&self) -> &'static str {
        if self.column.attr.is_clock() { "msec" } else { "" }
    }

    fn fields(&self, is_json: bool) -> Vec<Field> {
        let mut fields = Vec::from_iter(self.time.map(|time| number("interval", fixed(time.as_secs_f64(), 9))));
        fields.extend(self.scope_fields());
        fields.push(text("counter-value", if is_json { self.value(6, 6) } else { self.value(0, 2) }));
        fields.push(text("unit", self.unit()));
        fields.push(text("event", &self.column.name));
        if self.has_spread {
            fields.push(number("variance", fixed(self.cell.spread(), 2) + if is_json { "" } else { "%" }));
        }
        fields.push(number("event-runtime", self.cell.running_nanoseconds().to_string()));
        fields.push(number("pcnt-running", fixed(self.cell.running_percent(), 2)));
        let figure = match &self.figure {
            Some(figure) => fixed(figure.value, 3),
            None if is_json => fixed(0.0, 6),
            None => String::new(),
        };
        fields.push(number("metric-value", figure));
        fields.push(text("metric-unit", self.figure.as_ref().map_or("", |figure| figure.unit)));
        if self.names_cores {
            fields.push(text("core-name", core_name(&self.row.scope).unwrap_or_default()));
        }
        if is_json && self.has_spread {
            fields.push(number("runs", self.cell.counted_runs().to_string()));
        }
        if is_json && !self.column.refused_by.is_empty() {
            fields.push(text("missing-cpus", CpuList(self.column.refused_by.clone()).to_string()));
        }
        fields
    }

    pub fn csv(&self, separator: &str) -> String {
        let fields: Vec<_> = self.fields(false).iter().map(|field| csv::text_field(&field.value, separator)).collect();
        fields.join(separator)
    }

    pub fn json(&self) -> String {
        let mut members = Vec::new();
        for Field { key, value, is_text } in self.fields(true) {
            let value = if key == "cpu" { value.trim_start_matches("CPU") } else { &value };
            members.push(format!("\"{key}\" : {}", if is_text { json_string(value) } else { value.to_owned() }));
        }
        format!("{{{}}}", members.join(", "))
    }

    pub fn text(&self, has_commas: bool) -> String {
        let mut line = self.time.map(|time| format!("{:>16} ", fixed(time.as_secs_f64(), 9))).unwrap_or_default();
        for field in self.scope_fields() {
            let width = match field.key {
                "thread" => 24,
                "core" => 10,
                _ => 8,
            };
            line += &format!("{:<width$} ", printable(&field.value));
        }
        let mut value = self.value(0, 2);
        if has_commas && let Ok(count) = value.parse() {
            value = with_commas(count);
        }
        let figure = match &self.figure {
            Some(Figure { value, unit, is_percentage: true }) => format!("# {:>7}% {unit}", fixed(*value, 2)),
            Some(Figure { value, unit, .. }) => format!("# {:>8} {unit}", fixed(*value, 3)),
            None => String::new(),
        };
        line += &format!("{value:>18} {:<4} {:<32} {figure:<30}", self.unit(), printable(&self.column.name));
        if self.has_spread && self.cell.value().is_some() {
            line += &format!("  ( +-{:>6}% )", fixed(self.cell.spread(), 2));
        }
        if self.cell.running_percent() < 99.995 {
            line += &format!("  ({}%)", fixed(self.cell.running_percent(), 2));
        }
        line.trim_end().to_owned()
    }
}
