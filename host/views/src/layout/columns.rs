//! The columns of a report, as perf sets them.

use std::cmp::Reverse;
use std::str::FromStr;

use dp_analysis::{Key, Node, Row, Table};
use dp_profile::{Function, FunctionKind, Profile, Value, Weight};
use dp_symbols::file_name;

use super::names::Shortener;
use super::styled::{Styled, Tone};
use super::width::{elided, padded, width_of};

/// A longer name pushes the columns after it aside in its own row only.
const MAX_WIDTH: usize = 80;
/// On a terminal too narrow for this, lines overflow.
pub const NARROWEST_NAME: usize = 24;
const GAP: &str = "  ";

/// One column of a report: a figure, or a sort key.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Column {
    Children,
    Own,
    Samples,
    Period,
    Key(Key),
}

impl FromStr for Column {
    type Err = String;

    /// perf's names.
    fn from_str(name: &str) -> Result<Self, String> {
        Ok(match name.trim().to_lowercase().as_str() {
            "overhead_children" | "children" => Self::Children,
            "overhead" | "self" => Self::Own,
            "sample" | "samples" => Self::Samples,
            "period" => Self::Period,
            _ => Self::Key(name.parse()?),
        })
    }
}

impl Column {
    /// Both shares, then the keys.
    pub fn usual(keys: &[Key]) -> Vec<Self> {
        [Self::Children, Self::Own].into_iter().chain(keys.iter().cloned().map(Self::Key)).collect()
    }

    pub fn key(&self) -> Option<&Key> {
        if let Self::Key(key) = self { Some(key) } else { None }
    }

    /// A key that is not named here is shown by its name.
    pub fn title(&self, has_children: bool) -> String {
        match self {
            Self::Children => "Children".into(),
            Self::Own if has_children => "    Self".into(),
            Self::Own => "Overhead".into(),
            Self::Samples => "     Samples".into(),
            Self::Period => "      Period".into(),
            Self::Key(Key::Comm) => "Command".into(),
            Self::Key(Key::Pid) => "    Pid:Command".into(),
            Self::Key(Key::Tid) => "    Tid:Command".into(),
            Self::Key(Key::Cpu) => "CPU".into(),
            Self::Key(Key::Dso) => "Shared Object".into(),
            Self::Key(Key::SourceLine) => "Source:Line".into(),
            Self::Key(Key::SourceFile) => "Source File".into(),
            Self::Key(Key::Address) => "VaddrInFile".into(),
            Self::Key(Key::Field(name)) => name.to_string(),
            Self::Key(key) => key.name()[..1].to_uppercase() + &key.name()[1..],
        }
    }

    /// A figure is as wide as its title.
    pub fn cell(&self, profile: &Profile, table: &Table, row: &Row) -> (Tone, String) {
        match self {
            Self::Children => share_cell(row.children, table.total),
            Self::Own => share_cell(row.own, table.total),
            Self::Samples => (Tone::Plain, format!("{:12}", row.own.samples)),
            Self::Period => (Tone::Plain, format!("{:12}", row.own.period)),
            Self::Key(key) => (Tone::Plain, key_cell(profile, row, key)),
        }
    }

    /// Orders the rows by this column: the greatest figure, or the first name, on top.
    pub fn sort(&self, profile: &Profile, rows: &mut [Row]) {
        match self {
            Self::Children => rows.sort_by_key(|row| Reverse(row.children.period)),
            Self::Own | Self::Period => rows.sort_by_key(|row| Reverse(row.own.period)),
            Self::Samples => rows.sort_by_key(|row| Reverse(row.own.samples)),
            Self::Key(key) => rows.sort_by_cached_key(|row| {
                let value = key.value(profile, &row.group, row.function);
                (value == Value::Unknown, value)
            }),
        }
    }
}

pub fn share_cell(weight: Weight, total: Weight) -> (Tone, String) {
    let share = weight.share_of(total);
    (Tone::of(share), format!("{share:7.2}%"))
}

fn inlined_mark(function: &Function) -> &'static str {
    if function.kind == FunctionKind::Inlined { " (inlined)" } else { "" }
}

fn symbol_cell(function: &Function, name: &str) -> String {
    format!("[{}] {name}{}", if function.in_kernel { 'k' } else { '.' }, inlined_mark(function))
}

pub fn key_cell(profile: &Profile, row: &Row, key: &Key) -> String {
    let thread = profile.thread(row.group.thread);
    let function = profile.function(row.function);
    match key {
        Key::Pid => format!("{:7}:{}", thread.pid, profile.process(thread.process).name),
        Key::Tid => format!("{:7}:{}", thread.tid, thread.comm),
        Key::Cpu => row.group.cpu.map_or("?".into(), |cpu| format!("{cpu:03}")),
        Key::Dso => file_name(&function.dso).to_owned(),
        Key::Symbol => symbol_cell(function, function.label()),
        _ => match key.value(profile, &row.group, row.function) {
            Value::Unknown if key.is_of_place() => "[unknown]".into(),
            value => value.to_string(),
        },
    }
}

/// What follows a node's name if it stands for folded recursion.
pub fn recursion_mark(node: &Node) -> String {
    match node.depths {
        (_, ..=1) => String::new(),
        (least, most) if least == most => format!(" (recursive, {most} deep)"),
        (least, most) => format!(" (recursive, {least} to {most} deep)"),
    }
}

/// The columns that a line has left, and what makes names fit them.
#[derive(Clone, Copy, Debug)]
pub struct Room<'a> {
    pub width: usize,
    pub names: &'a Shortener,
}

impl Room<'_> {
    /// What is left after `taken` columns.
    pub fn less(self, taken: usize) -> Self {
        Self { width: self.width.saturating_sub(taken), ..self }
    }

    pub fn fit(self, name: &str) -> String {
        self.names.fit(name, self.width.max(NARROWEST_NAME))
    }
}

/// With no `room`, the name is whole.
pub fn node_label(profile: &Profile, node: &Node, room: Option<Room<'_>>) -> String {
    let function = profile.function(node.function);
    let marks = inlined_mark(function).to_owned() + &recursion_mark(node);
    match room {
        Some(room) => room.less(marks.len()).fit(function.label()) + &marks,
        None => function.label().to_owned() + &marks,
    }
}

#[derive(Clone, Debug)]
struct Slot {
    column: Column,
    width: usize,
}

/// A table's columns, each with its width.
#[derive(Clone, Debug)]
pub struct Columns<'a> {
    has_children: bool,
    list: Vec<Slot>,
    /// Set if names are to be cut to their columns.
    names: Option<&'a Shortener>,
}

impl Columns<'_> {
    /// Wide enough for `rows`. The Children column is left out if the table has none.
    pub fn new<'a>(
        profile: &Profile,
        table: &Table,
        rows: impl Iterator<Item = &'a Row> + Clone,
        columns: &[Column],
    ) -> Self {
        let mut list = Vec::new();
        for (index, column) in columns.iter().enumerate() {
            let mut width = width_of(&column.title(table.has_children));
            if let Column::Key(key) = column
                && index + 1 != columns.len()
            {
                let widths = rows.clone().map(|row| width_of(&key_cell(profile, row, key)));
                width = width.max(widths.max().unwrap_or(0).min(MAX_WIDTH));
            }
            if table.has_children || *column != Column::Children {
                list.push(Slot { column: column.clone(), width });
            }
        }
        Self { has_children: table.has_children, list, names: None }
    }

    /// The same columns within `room`, most of which goes to the function's name.
    pub fn within<'a>(&self, room: Room<'a>) -> Columns<'a> {
        let mut list = self.list.clone();
        let symbol = list.iter().position(|slot| slot.column == Column::Key(Key::Symbol));
        let last = list.len().saturating_sub(1);
        let widest = symbol.unwrap_or(last);
        let mut left = room.width;
        for (index, slot) in list.iter_mut().enumerate().filter(|&(index, _)| index != widest) {
            let title_width = width_of(&slot.column.title(self.has_children));
            let wanted = if index == last && slot.column.key().is_some() { MAX_WIDTH } else { slot.width };
            slot.width = wanted.min(room.width / 4).max(title_width);
            left = left.saturating_sub(slot.width + GAP.len());
        }
        if let Some(slot) = list.get_mut(widest).filter(|slot| slot.column.key().is_some()) {
            slot.width =
                if widest == last { left.max(NARROWEST_NAME) } else { slot.width.min(left.max(NARROWEST_NAME)) };
        }
        Columns { has_children: self.has_children, list, names: Some(room.names) }
    }

    /// Each but the last padded to its column's width.
    pub fn titles(&self) -> Vec<String> {
        let mut titles = Vec::new();
        for (index, slot) in self.list.iter().enumerate() {
            let width = if index + 1 == self.list.len() { 0 } else { slot.width };
            titles.push(padded(&slot.column.title(self.has_children), width));
        }
        titles
    }

    fn cell(&self, profile: &Profile, table: &Table, row: &Row, slot: &Slot) -> (Tone, String) {
        let (tone, text) = slot.column.cell(profile, table, row);
        match (self.names, slot.column.key()) {
            (Some(names), Some(Key::Symbol)) => {
                let function = profile.function(row.function);
                let room = slot.width.saturating_sub(symbol_cell(function, "").len());
                (tone, symbol_cell(function, &names.fit(function.label(), room)))
            }
            (Some(_), Some(_)) => (tone, elided(&text, slot.width).into_owned()),
            _ => (tone, text),
        }
    }

    pub fn line(&self, profile: &Profile, table: &Table, row: &Row) -> Styled {
        let mut line = Styled::default();
        for (index, slot) in self.list.iter().enumerate() {
            let (tone, text) = self.cell(profile, table, row, slot);
            line = if index + 1 == self.list.len() {
                line.with(tone, text.trim_end())
            } else {
                line.with(tone, &(padded(&text, slot.width) + GAP))
            };
        }
        line
    }
}
