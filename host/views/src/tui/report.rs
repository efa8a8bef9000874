//! The table of functions, whose rows open into call trees.

use crossterm::event::KeyCode;
use dp_args::message::with_commas;
use dp_profile::aggregate::{Group, Key, Node, Order, Query, Row, Table};
use dp_profile::{Filter, FunctionId, Profile, Quality, ThreadId};
use dp_symbols::file_name;
use ratatui::Frame;
use rustc_hash::FxHashSet;

use super::screen::{Cursor, Screen};
use crate::layout::{Columns, Styled, Tone, node_label};
use crate::shown_events;
use crate::text::{GraphForm, ReportStyle, verdict};

/// Names a line across rebuilds of the table: its row, and the way down from there.
type Place = ((Group, FunctionId), Vec<FunctionId>);

struct Entry {
    row: usize,
    node: Option<Node>,
    place: Place,
    /// `None` if there is nothing under it.
    is_open: Option<bool>,
    indent: usize,
    share: f64,
}

pub struct Report {
    pub query: Query,
    style: ReportStyle,
    /// The filter from the command line, which zooming out returns to.
    pub(super) unzoomed: Filter,
    pub(super) search: String,
    pub(super) verdict: Vec<String>,
    order: Order,
    table: Table,
    columns: Columns<'static>,
    entries: Vec<Entry>,
    is_all_open: bool,
    /// Lines that the user has turned from how they start.
    toggled: FxHashSet<Place>,
    cursor: Cursor,
}

impl Report {
    pub fn new(profile: &Profile, query: Query, style: ReportStyle) -> Self {
        let table = Table::new(profile, shown_events(profile).first().copied().unwrap_or(0), &query);
        let mut report = Self {
            columns: Columns::new(profile, &table, table.rows.iter(), &style.columns),
            order: style.graph.order(query.children),
            unzoomed: profile.selection().filter.clone(),
            verdict: verdict(&Quality::of(profile)),
            search: String::new(),
            entries: Vec::new(),
            is_all_open: false,
            toggled: FxHashSet::default(),
            cursor: Cursor::default(),
            query,
            style,
            table,
        };
        report.arrange(profile);
        report
    }

    pub(super) fn rebuild(&mut self, profile: &Profile) {
        self.table = Table::new(profile, self.table.event, &self.query);
        self.columns = Columns::new(profile, &self.table, self.table.rows.iter(), &self.style.columns);
        self.verdict = verdict(&Quality::of(profile));
        self.arrange(profile);
    }

    fn is_shown(&self, profile: &Profile, row: &Row) -> bool {
        let matches = || {
            let line = self.columns.line(profile, &self.table, row);
            line.plain().to_lowercase().contains(&self.search.to_lowercase())
        };
        row.children.share_of(self.table.total) >= self.style.percent_limit && (self.search.is_empty() || matches())
    }

    /// Lists the visible lines, and keeps the cursor on the same one if it is still there.
    pub(super) fn arrange(&mut self, profile: &Profile) {
        let selected = self.entries.get(self.cursor.row).filter(|_| self.cursor.row != 0).map(|it| it.place.clone());
        let least = self.table.total.period as f64 * self.style.graph.threshold.unwrap_or(0.5) / 100.0;
        let mut entries = Vec::new();
        for (index, row) in self.table.rows.iter().enumerate().filter(|(_, row)| self.is_shown(profile, row)) {
            let place = ((row.group, row.function), Vec::new());
            let has_tree = self.table.has_stacks && self.style.graph.form != GraphForm::None;
            let is_open = (has_tree && row.children.period as f64 >= least)
                .then(|| self.is_all_open != self.toggled.contains(&place));
            entries.push(Entry { row: index, node: None, place, is_open, indent: 0, share: 0.0 });
            if is_open == Some(true) {
                self.add_tree(&mut entries, index, &self.table.tree(row, self.order, least, false));
            }
        }
        let found = entries.iter().position(|entry| Some(&entry.place) == selected.as_ref());
        self.cursor.row = found.unwrap_or(0);
        self.entries = entries;
    }

    fn add_tree(&self, entries: &mut Vec<Entry>, row: usize, nodes: &[Node]) {
        // The open entries above the next node.
        let mut parents = vec![entries.len() - 1];
        for (index, node) in nodes.iter().enumerate() {
            parents.truncate(node.level + 1);
            let Some(parent) = parents.get(node.level).map(|&at| &entries[at]) else { continue };
            let parent_weight = parent.node.as_ref().map_or(self.table.rows[row].children, |parent| parent.weight);
            let mut place = parent.place.clone();
            place.1.push(node.function);
            // A chain without branches opens as one, and is not indented further.
            let child = nodes.get(index + 1).filter(|next| next.level > node.level);
            let starts_open = |child: &Node| self.is_all_open || child.weight == node.weight;
            let is_open = child.map(|child| starts_open(child) != self.toggled.contains(&place));
            let indent = parent.indent + usize::from(node.level == 0 || node.weight != parent_weight);
            let whole = if self.style.graph.form == GraphForm::Fractal { parent_weight } else { self.table.total };
            entries.push(Entry {
                row,
                node: Some(node.clone()),
                place,
                is_open,
                indent,
                share: node.weight.share_of(whole),
            });
            parents.extend((is_open == Some(true)).then_some(entries.len() - 1));
        }
    }

    /// The thread and function under the cursor, each if the sort keys single one out.
    pub(super) fn selection(&self) -> (Option<ThreadId>, Option<FunctionId>) {
        let Some(entry) = self.entries.get(self.cursor.row) else { return (None, None) };
        let (row, has) = (&self.table.rows[entry.row], |key| self.query.keys.contains(&key));
        let function = entry.node.as_ref().map(|node| node.function);
        let thread = (has(Key::Comm) || has(Key::Pid) || has(Key::Tid)).then_some(row.group.thread);
        (thread, function.or((has(Key::Symbol) || has(Key::Dso)).then_some(row.function)))
    }

    pub(super) fn names_a_function(&self) -> bool {
        self.query.keys.contains(&Key::Symbol) || self.entries.get(self.cursor.row).is_some_and(|it| it.node.is_some())
    }

    /// Returns whether the key meant anything here.
    pub(super) fn press(&mut self, key: KeyCode, profile: &Profile) -> bool {
        let entry = self.entries.get(self.cursor.row).filter(|entry| entry.is_open.is_some());
        match (key, entry) {
            (KeyCode::Enter | KeyCode::Char('+' | 'e'), Some(entry)) => {
                if !self.toggled.remove(&entry.place) {
                    self.toggled.insert(entry.place.clone());
                }
            }
            (KeyCode::Char(letter @ ('E' | 'C')), _) => {
                self.is_all_open = letter == 'E';
                self.toggled.clear();
            }
            (KeyCode::Char('o'), _) => {
                self.order = if self.order == Order::Caller { Order::Callee } else { Order::Caller };
            }
            (KeyCode::Tab | KeyCode::BackTab, _) => {
                let events = shown_events(profile);
                let at = events.iter().position(|&event| event == self.table.event).unwrap_or(0);
                let step = if key == KeyCode::Tab { 1 } else { events.len() - 1 };
                self.table.event = events[(at + step) % events.len()];
                self.rebuild(profile);
            }
            _ => return self.cursor.press(key, self.entries.len()),
        }
        self.arrange(profile);
        true
    }

    fn title(&self, profile: &Profile, headline: Option<String>) -> String {
        let (name, total, filter) =
            (&profile.events()[self.table.event].name, self.table.total, &profile.selection().filter);
        let mut parts = vec![match headline {
            Some(headline) => format!("{headline}, event '{name}'"),
            None => format!("Samples: {} of event '{name}'", with_commas(total.samples)),
        }];
        parts.extend(self.table.has_stacks.then(|| format!("{:?} order", self.order).to_lowercase()));
        parts.extend(filter.comms.iter().map(|comm| format!("thread: {comm}")));
        parts.extend(filter.pids.iter().chain(&filter.tids).map(|id| format!("thread: {id}")));
        parts.extend(filter.dsos.iter().map(|dso| format!("library: {}", file_name(dso))));
        parts.extend((!self.search.is_empty()).then(|| format!("filter: {}", self.search)));
        parts.join(", ")
    }

    pub(super) fn draw(
        &mut self,
        frame: &mut Frame<'_>,
        profile: &Profile,
        headline: Option<String>,
        mut screen: Screen,
    ) {
        screen.title = self.title(profile, headline);
        screen.headings = vec![format!("  {}", self.columns.titles().join("  "))];
        if screen.status.is_empty() {
            let hint = if self.verdict.len() > 1 { "v: why  h: help" } else { "h: help" };
            screen.status = format!("{}  {hint}", self.verdict[0]);
        }
        screen.draw(frame, &mut self.cursor, self.entries.len(), |at| {
            let entry = &self.entries[at];
            let mark = entry.is_open.map_or(' ', |is_open| if is_open { '-' } else { '+' });
            let start = Styled::new(Tone::Plain, &format!("{}{mark} ", "   ".repeat(entry.indent)));
            match &entry.node {
                None => start.then(self.columns.line(profile, &self.table, &self.table.rows[entry.row])),
                Some(node) => start
                    .with(Tone::of(entry.share), &format!("{:.2}% ", entry.share))
                    .with(Tone::Plain, &node_label(profile, node, None)),
            }
        });
    }
}
