//! `report --summary`. Every part has a limit on its lines, so that the whole stays under 200.

use std::io::{self, Write};

use dp_analysis::words::counted;
use dp_analysis::{JavaTimes, Key, Quality, Query, Row, Selection, Table, Waits, monitor_waits};
use dp_args::duration::readable;
use dp_profile::{Metric, percent};

use super::outline::runs;
use super::printer::Printer;
use super::report::ReportStyle;
use super::verdict::verdict;
use crate::binder;
use crate::layout::{Column, Columns, Extent, Room, Shortener, Styled, Tone, amount, clipped};
use crate::waits;

const MOST_EVENTS: usize = 4;
const MOST_FINDINGS: usize = 12;
const MOST_HOLDERS: usize = 3;
const MOST_THREADS: usize = 5;
const MOST_FUNCTIONS: usize = 12;
const MOST_FUNCTIONS_OF_OTHER_EVENTS: usize = 5;
const MOST_LINES_WITH_WAITS: usize = 180;
const MOST_TREE_LINES: usize = 40;
/// In percent. A list always has its first few rows.
const LEAST_SHARE: f64 = 1.0;
const FEWEST_ROWS: usize = 3;

/// A summary that is being put together.
struct Summary<'a> {
    selection: &'a Selection<'a>,
    query: &'a Query,
    style: &'a ReportStyle,
    room: Room<'a>,
    lines: Vec<Styled>,
    left_out: Vec<String>,
}

/// Without the callers that only hand the same samples on, between the first and the last of them.
fn without_relays(rows: &[Row]) -> Vec<&Row> {
    let is_relay = |index: usize| {
        let is_as_heavy = |other: usize| rows.get(other).is_some_and(|it| it.children == rows[index].children);
        rows[index].own.samples == 0 && is_as_heavy(index.wrapping_sub(1)) && is_as_heavy(index + 1)
    };
    (0..rows.len()).filter(|&index| !is_relay(index)).map(|index| &rows[index]).collect()
}

impl Summary<'_> {
    fn comment(&mut self, text: &str) {
        self.lines.push(Styled::new(Tone::Plain, &format!("# {text}")));
    }

    fn heading(&mut self, text: &str) {
        self.lines.push(Styled::default());
        self.comment(text);
    }

    fn leave_out(&mut self, count: usize, noun: &str) {
        if count != 0 {
            self.left_out.push(counted(count as u64, noun));
        }
    }

    fn recording(&mut self, metrics: &[Metric]) {
        let header = &self.selection.library.header;
        let length = self.selection.span.map(|span| readable(span.length())).unwrap_or_default();
        let model = header.meta.get("product_props").map_or(header.hostname.as_str(), String::as_str);
        let facts: Vec<_> =
            [&length, model, &header.arch, &header.os_release].into_iter().filter(|it| !it.is_empty()).collect();
        for line in [header.cmdline.join(" "), facts.join(", ")] {
            if !line.is_empty() {
                self.comment(&clipped(&line, self.room.width.saturating_sub(2)));
            }
        }
        for &index in metrics {
            let total = self.selection.total(index);
            let samples = counted(total.samples, "sample");
            let period = amount(self.selection.counts_time(index), total.period);
            self.comment(&format!("{}: {samples}, {period}", self.selection.name_of(index)));
        }
    }

    fn verdict(&mut self) {
        let lines = verdict(&Quality::of(self.selection));
        lines.iter().take(MOST_FINDINGS).for_each(|line| self.comment(line));
        self.leave_out(lines.len().saturating_sub(MOST_FINDINGS), "finding");
    }

    /// Lists the first of `rows`, which are heaviest first in the first of `columns`. Returns how many.
    fn list(&mut self, title: &str, table: &Table, rows: &[&Row], columns: &[Column], most: usize) -> usize {
        let weight_of = |row: &Row| if columns[0] == Column::Children { row.children } else { row.own };
        // In a flat profile no row reaches the usual limit.
        let least = rows.first().map_or(0.0, |row| weight_of(row).share_of(table.total) / 2.0).min(LEAST_SHARE);
        let mut shown = Vec::new();
        for &row in rows.iter().take(most) {
            let weight = weight_of(row);
            let share = weight.share_of(table.total);
            let is_notable = share >= least || shown.len() < FEWEST_ROWS;
            if is_notable && share >= self.style.percent_limit && weight.samples != 0 {
                shown.push(row);
            }
        }
        let columns = Columns::new(self.selection, table, shown.iter().copied(), columns).within(self.room.less(2));
        self.heading(title);
        self.comment(&columns.titles().join("  "));
        for row in &shown {
            self.lines.push(Styled::new(Tone::Plain, "  ").then(columns.line(self.selection, table, row)));
        }
        shown.len()
    }

    fn by_self(&mut self, title: &str, table: &Table, most: usize) -> usize {
        let mut rows: Vec<_> = table.rows.iter().collect();
        rows.sort_by_key(|row| std::cmp::Reverse(row.own.period));
        let mut columns = self.style.columns.clone();
        columns.retain(|column| !matches!(column, Column::Own | Column::Children));
        self.list(title, table, &rows, &[&[Column::Own, Column::Children], &columns[..]].concat(), most)
    }

    fn threads(&mut self, table: &Table) {
        let query = Query { keys: vec![Key::Comm], children: false, ..self.query.clone() };
        let threads = Table::on_paths(self.selection, table.metric, &query, table.paths.clone());
        if threads.rows.len() > 1 {
            let rows: Vec<_> = threads.rows.iter().collect();
            let shown = self.list("Threads", &threads, &rows, &[Column::Own, Column::Key(Key::Comm)], MOST_THREADS);
            self.leave_out(rows.len() - shown, "thread name");
        }
    }

    fn call_tree(&mut self, table: &Table) {
        let period_of = |percent: f64| table.total.period as f64 * percent / 100.0;
        let mut percent = LEAST_SHARE.max(self.style.percent_limit);
        let nodes = table.whole_tree(self.selection, period_of(percent));
        while runs(&nodes, period_of(percent)).len() > MOST_TREE_LINES && percent <= 100.0 {
            percent += 0.5;
        }
        self.heading("Call tree, callers first");
        for run in runs(&nodes, period_of(percent)).iter().take(MOST_TREE_LINES) {
            let line = run.line(self.selection, table.total, self.room.less(2));
            self.lines.push(Styled::new(Tone::Plain, "  ").then(line));
        }
        self.left_out.push(format!("calls under {percent}%"));
    }

    fn main_event(&mut self, metric: Metric) {
        let table = Table::new(self.selection, metric, self.query);
        if table.rows.is_empty() {
            return self.heading(if table.total.samples == 0 { "No samples" } else { "No sample passes the filters" });
        }
        let name = self.selection.name_of(metric);
        let shown = self.by_self(&format!("Hottest by Self, in {name}"), &table, MOST_FUNCTIONS);
        let with_own = table.rows.iter().filter(|row| row.own.samples != 0).count();
        self.leave_out(with_own - shown, if self.query.keys.contains(&Key::Symbol) { "function" } else { "row" });
        if table.has_children {
            let is_crowded =
                table.rows.get(MOST_FUNCTIONS).is_some_and(|row| row.children.share_of(table.total) >= LEAST_SHARE);
            let rows = if is_crowded { without_relays(&table.rows) } else { table.rows.iter().collect() };
            let title = if is_crowded {
                "Hottest by Children, less callers that only pass samples on"
            } else {
                "Hottest by Children"
            };
            self.list(title, &table, &rows, &self.style.columns, MOST_FUNCTIONS);
        }
        if table.has_stacks {
            self.call_tree(&table);
        }
        self.threads(&table);
    }

    fn java(&mut self, metric: Metric) {
        let Some(times) = JavaTimes::new(self.selection, metric) else { return };
        let [interpreted, jit, compiled, collector] =
            [times.interpreted, times.jit, times.ahead_of_time, times.collector].map(|it| percent(it, times.running));
        self.comment(&format!(
            "Of the running, {interpreted:.0}% is interpreted Java, {jit:.0}% JIT code, {compiled:.0}% compiled ahead, \
             and {collector:.0}% the collector"
        ));
        for &(holder, time) in monitor_waits(self.selection).iter().take(MOST_HOLDERS) {
            let held = holder.map(|thread| format!(" that {} held", self.selection.thread(thread).comm));
            self.comment(&format!("Threads waited {} for monitors{}", readable(time), held.unwrap_or_default()));
        }
    }

    fn binder(&mut self) {
        let lines = binder::lines(self.selection, self.room.width);
        if !lines.is_empty() {
            self.lines.push(Styled::default());
            self.lines.extend(lines);
        }
    }

    /// The threads that do not fit are left out whole.
    fn waits(&mut self, times: &Waits) {
        let mut lines = waits::lines(self.selection, times, Extent { width: self.room.width, shows_all: false });
        let room = MOST_LINES_WITH_WAITS.saturating_sub(self.lines.len());
        if lines.len() > room {
            let last_gap = lines[..room].iter().rposition(|line| line.plain().is_empty());
            lines.truncate(last_gap.unwrap_or(room));
            self.left_out.push("the stacks of more threads".into());
        }
        self.lines.push(Styled::default());
        self.lines.extend(lines);
        self.left_out.push("small stacks and the tables of functions".into());
    }

    fn other_event(&mut self, metric: Metric) {
        let table = Table::new(self.selection, metric, self.query);
        let title = format!("Hottest by Self, in {}", self.selection.name_of(metric));
        self.by_self(&title, &table, MOST_FUNCTIONS_OF_OTHER_EVENTS);
    }

    fn last_line(&mut self) {
        let what = if self.left_out.is_empty() { "nothing".to_owned() } else { self.left_out.join(", ") };
        self.heading(&format!("Left out: {what}. report --full prints all"));
    }
}

impl<W: Write> Printer<W> {
    /// With `waits`, they stand in place of the functions.
    pub fn summary(
        &mut self,
        selection: &Selection<'_>,
        query: &Query,
        style: &ReportStyle,
        waits: Option<&Waits>,
    ) -> io::Result<()> {
        let names = Shortener::of_functions(selection);
        let room = Room { width: self.prose_width(), names: &names };
        let mut summary = Summary { selection, query, style, room, lines: Vec::new(), left_out: Vec::new() };
        let mut metrics = selection.shown_metrics();
        summary.leave_out(metrics.len().saturating_sub(MOST_EVENTS), "event");
        metrics.truncate(MOST_EVENTS);
        summary.recording(&metrics);
        summary.verdict();
        summary.java(metrics[0]);
        summary.binder();
        if let Some(waits) = waits {
            summary.waits(waits);
        } else if let Some((&first, others)) = metrics.split_first() {
            summary.main_event(first);
            others.iter().for_each(|&metric| summary.other_event(metric));
        }
        summary.last_line();
        self.lines(&summary.lines)
    }
}
