//! The table of functions, whose rows open into call trees.

use anyhow::{Result, anyhow, ensure};
use crossterm::event::KeyCode;
use dp_analysis::{Group, Key, Order, Quality, Query, Row, Selection, Table, Waits};
use dp_args::message::with_commas;
use dp_profile::FunctionId;
use dp_symbols::file_name;
use ratatui::Frame;
use rustc_hash::FxHashSet;

use super::entries::{Entry, Folds, Lister};
use super::screen::{Cursor, Screen};
use crate::layout::{Column, Columns, Room, Shortener, Styled, Tone, key_cell, node_label, width_of};
use crate::text::{ReportStyle, verdict};

/// The rest of the rows have no say in how wide the columns are.
const ROWS_MEASURED: usize = 2000;
pub(super) const NO_FUNCTION: &str = "this row is no function; sort by symbol, with S";
pub(super) const NO_STACKS: &str = "this needs stacks; record with -g";

/// The browser's first view.
pub struct Report {
    pub(super) query: Query,
    pub(super) table: Table,
    pub(super) search: String,
    pub(super) verdict: Vec<String>,
    style: ReportStyle,
    order: Order,
    columns: Columns<'static>,
    entries: Vec<Entry>,
    folds: Folds,
    cursor: Cursor,
}

impl Report {
    pub fn new(selection: &Selection<'_>, query: Query, style: ReportStyle) -> Self {
        let table = Table::new(selection, selection.shown_metrics()[0], &query);
        let mut report = Self {
            columns: Columns::new(selection, &table, std::iter::empty(), &[]),
            order: style.graph.order(query.children),
            verdict: verdict(&Quality::of(selection)),
            search: String::new(),
            entries: Vec::new(),
            folds: Folds::default(),
            cursor: Cursor::default(),
            query,
            style,
            table,
        };
        report.lay_out(selection);
        report
    }

    /// For when the profile has other samples.
    pub(super) fn refresh(&mut self, selection: &Selection<'_>) {
        self.table = Table::new(selection, self.table.metric, &self.query);
        self.verdict = verdict(&Quality::of(selection));
        self.lay_out(selection);
    }

    /// For when the selection has changed.
    pub(super) fn reselect(&mut self, selection: &Selection<'_>) {
        let ((), quality) = Quality::beside(selection, || self.sum(selection));
        self.verdict = verdict(&quality);
    }

    /// For when the query has changed.
    pub(super) fn sum(&mut self, selection: &Selection<'_>) {
        self.table = Table::on_paths(selection, self.table.metric, &self.query, self.table.paths.clone());
        self.lay_out(selection);
    }

    fn lay_out(&mut self, selection: &Selection<'_>) {
        self.style.sort(selection, &mut self.table);
        if self.puts_idle_last() {
            self.move_idle_threads_down(selection);
        }
        self.columns =
            Columns::new(selection, &self.table, self.table.rows.iter().take(ROWS_MEASURED), &self.style.columns);
        self.arrange(selection);
    }

    /// Every thread has about as much wall-clock time as any other, so that alone would let a daemon lead.
    fn puts_idle_last(&self) -> bool {
        self.table.metric.is_wall_clock() && self.style.order.is_none() && self.query.keys.contains(&Key::Comm)
    }

    /// And the recorder's own.
    fn move_idle_threads_down(&mut self, selection: &Selection<'_>) {
        let Some(waits) = Waits::new(selection, self.query.shape) else { return };
        let threads = waits.threads.iter().filter(|times| !times.is_idle).map(|times| selection.thread(times.thread));
        let busy: FxHashSet<_> =
            threads.filter(|it| !selection.process(it.process).is_recorder()).map(|it| it.comm.as_str()).collect();
        self.table.rows.sort_by_cached_key(|row| !busy.contains(selection.comm(row.group.comm)));
    }

    /// Lists the visible lines, and keeps the cursor on the same one if it is still there.
    pub(super) fn arrange(&mut self, selection: &Selection<'_>) {
        let selected = if self.cursor.row == 0 { None } else { self.entry().map(|entry| entry.place.clone()) };
        let search = self.search.to_lowercase();
        let matches = |row: &Row| {
            self.query.keys.iter().any(|key| key_cell(selection, row, key).to_lowercase().contains(&search))
        };
        let lister = Lister {
            profile: selection,
            keys: &self.query.keys,
            table: &self.table,
            folds: &self.folds,
            graph: self.style.graph,
            order: self.order,
            from_row: self.query.root.is_some(),
        };
        let mut entries = Vec::new();
        for (index, row) in self.table.rows.iter().enumerate() {
            if row.children.share_of(self.table.total) >= self.style.percent_limit
                && (search.is_empty() || matches(row))
            {
                lister.add_row(&mut entries, index);
            }
        }
        self.cursor.row = entries.iter().position(|entry| Some(&entry.place) == selected.as_ref()).unwrap_or(0);
        self.entries = entries;
    }

    fn entry(&self) -> Option<&Entry> {
        self.entries.get(self.cursor.row)
    }

    fn row_if_sorted_by(&self, keys: &[Key]) -> Option<&Row> {
        let is_sorted_so = keys.iter().any(|key| self.query.keys.contains(key));
        if is_sorted_so { self.table.rows.get(self.entry()?.row) } else { None }
    }

    /// The threads under the cursor, if the sort keys tell any apart.
    pub(super) fn threads(&self) -> Option<Group> {
        self.row_if_sorted_by(&[Key::Comm, Key::Pid, Key::Tid]).map(|row| row.group)
    }

    /// The function under the cursor, if the line stands for one.
    pub(super) fn function(&self) -> Option<FunctionId> {
        match &self.entry()?.node {
            Some(node) => Some(node.function),
            None => self.row_if_sorted_by(&[Key::Symbol]).map(|row| row.function),
        }
    }

    /// A function of the library under the cursor.
    pub(super) fn function_of_library(&self) -> Option<FunctionId> {
        self.function().or_else(|| self.row_if_sorted_by(&[Key::Dso]).map(|row| row.function))
    }

    /// `text` is a value of `--sort`.
    pub(super) fn sort_by_keys(&mut self, text: &str, selection: &Selection<'_>) -> Result<()> {
        let keys = text.split(',').map(|name| name.parse().map_err(|problem: String| anyhow!(problem)));
        let keys = keys.collect::<Result<Vec<Key>>>()?;
        for key in &keys {
            let was_kept = key.is_kept_by(&selection.detail);
            ensure!(was_kept, "`{0}` was not read; if it is a key or a field, start again with --sort {0}", key.name());
        }
        self.style.columns.retain(|column| column.key().is_none());
        self.style.columns.extend(keys.iter().cloned().map(Column::Key));
        self.style.order = None;
        self.query.keys = keys;
        self.sum(selection);
        Ok(())
    }

    /// After the last column comes the table's own order again, which is that of the first figure.
    fn order_by_next_column(&mut self) {
        let is_shown = |column: &&Column| self.table.has_children || **column != Column::Children;
        let shown: Vec<_> = self.style.columns.iter().filter(is_shown).collect();
        let now = shown.iter().position(|&column| Some(column) == self.style.order.as_ref()).unwrap_or(0);
        self.style.order = shown.get(now + 1).copied().cloned();
        self.cursor.row = 0;
    }

    fn toggle_children(&mut self) {
        self.query.children ^= true;
        if !self.style.columns.contains(&Column::Children) {
            self.style.columns.insert(0, Column::Children);
        }
        self.order = self.style.graph.order(self.query.children);
        self.style.order = None;
        self.cursor.row = 0;
    }

    fn turn_event(&mut self, selection: &Selection<'_>, is_forwards: bool) {
        let metrics = selection.shown_metrics();
        let at = metrics.iter().position(|&metric| metric == self.table.metric).unwrap_or(0);
        let step = if is_forwards { 1 } else { metrics.len().saturating_sub(1) };
        if let Some(&metric) = metrics.iter().cycle().nth(at + step) {
            self.table.metric = metric;
        }
    }

    /// Returns whether the key meant anything here.
    pub(super) fn press(&mut self, key: KeyCode, selection: &Selection<'_>) -> bool {
        let foldable = self.entry().filter(|entry| entry.is_open.is_some()).map(|entry| entry.place.clone());
        match (key, foldable) {
            (KeyCode::Enter | KeyCode::Char('+' | 'e'), Some(place)) => self.folds.toggle(&place),
            (KeyCode::Char(letter @ ('E' | 'C')), _) => self.folds = Folds::all(letter == 'E'),
            (KeyCode::Char('o'), _) => {
                self.order = if self.order == Order::Caller { Order::Callee } else { Order::Caller };
            }
            (KeyCode::Char('c'), _) if self.table.has_stacks => self.toggle_children(),
            (KeyCode::Char('s'), _) => self.order_by_next_column(),
            (KeyCode::Tab | KeyCode::BackTab, _) => self.turn_event(selection, key == KeyCode::Tab),
            _ => return self.cursor.press(key, self.entries.len()),
        }
        if matches!(key, KeyCode::Char('c' | 's') | KeyCode::Tab | KeyCode::BackTab) {
            self.sum(selection);
        } else {
            self.arrange(selection);
        }
        true
    }

    fn title(&self, selection: &Selection<'_>, headline: Option<String>) -> String {
        let name = selection.name_of(self.table.metric);
        let filter = &selection.criteria().filter;
        let mut parts = vec![match headline {
            Some(headline) => format!("{headline}, event '{name}'"),
            None => format!("Samples: {} of event '{name}'", with_commas(self.table.total.samples)),
        }];
        if self.table.has_stacks {
            parts.push(if self.order == Order::Caller { "caller order" } else { "callee order" }.into());
        }
        parts.extend(
            self.style.order.iter().map(|column| format!("by {}", column.title(self.table.has_children).trim())),
        );
        parts.extend(self.puts_idle_last().then(|| "idle last".into()));
        parts.extend(filter.comms.iter().map(|comm| format!("thread: {comm}")));
        parts.extend(filter.pids.iter().chain(&filter.tids).map(|id| format!("thread: {id}")));
        parts.extend(filter.dsos.iter().map(|dso| format!("library: {}", file_name(dso))));
        if !self.search.is_empty() {
            parts.push(format!("filter: {}", self.search));
        }
        parts.extend(self.query.root.map(|root| format!("under: {}", selection.function(root).label())));
        parts.join(", ")
    }

    pub(super) fn draw(
        &mut self,
        frame: &mut Frame<'_>,
        selection: &Selection<'_>,
        names: &Shortener,
        headline: Option<String>,
        mut screen: Screen,
    ) {
        // Whoever scrolls sideways wants to read the whole name.
        let room = (!self.cursor.is_sideways()).then_some(Room { width: frame.area().width.into(), names });
        let columns = room.map_or_else(|| self.columns.clone(), |room| self.columns.within(room.less(2)));
        screen.title = self.title(selection, headline);
        screen.headings = vec![format!("  {}", columns.titles().join("  "))];
        let keys = if self.verdict.len() > 1 { "v: why  h: help" } else { "h: help" };
        screen.hint(&format!("{}  {keys}", self.verdict[0]));
        screen.draw(frame, &mut self.cursor, self.entries.len(), |at| {
            let entry = &self.entries[at];
            let mark = entry.is_open.map_or(' ', |is_open| if is_open { '-' } else { '+' });
            let start = Styled::new(Tone::Plain, &format!("{}{mark} ", "   ".repeat(entry.indent)));
            let Some(node) = &entry.node else {
                return start.then(columns.line(selection, &self.table, &self.table.rows[entry.row]));
            };
            let start = start.with(Tone::of(entry.share), &format!("{:.2}% ", entry.share));
            let room = room.map(|room| room.less(width_of(&start.plain())));
            start.with(Tone::Plain, &node_label(selection, node, room))
        });
    }
}
