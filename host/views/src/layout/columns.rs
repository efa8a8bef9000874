//! The columns of a report, as perf sets them.

use dp_profile::Profile;
use dp_profile::aggregate::{Key, Node, Row, Table};
use dp_symbols::file_name;

use super::{Styled, Tone};

/// A longer name pushes the columns after it aside in its own row only.
const MAX_WIDTH: usize = 80;

#[derive(Clone, Copy, Debug, Default)]
pub struct Extras {
    pub samples: bool,
    pub period: bool,
}

#[derive(Debug)]
pub struct Columns {
    has_children: bool,
    extras: Extras,
    keys: Vec<(Key, usize)>,
}

/// A key that is not named here is shown by its name and its value.
fn title(key: &Key) -> String {
    match key {
        Key::Comm => "Command".into(),
        Key::Pid => "    Pid:Command".into(),
        Key::Tid => "    Tid:Command".into(),
        Key::Cpu => "CPU".into(),
        Key::Dso => "Shared Object".into(),
        Key::Field(name) => name.to_string(),
        _ => key.name()[..1].to_uppercase() + &key.name()[1..],
    }
}

fn cell(profile: &Profile, row: &Row, key: &Key) -> String {
    let thread = profile.thread(row.group.thread);
    let function = profile.function(row.function);
    match key {
        Key::Pid => format!("{:7}:{}", thread.pid, thread.comm),
        Key::Tid => format!("{:7}:{}", thread.tid, thread.comm),
        Key::Cpu => row.group.cpu.map_or("?".into(), |cpu| format!("{cpu:03}")),
        Key::Dso => file_name(&function.dso).to_owned(),
        Key::Symbol => format!("[{}] {}", if function.in_kernel { 'k' } else { '.' }, function.label()),
        _ => key.value(profile, &row.group, row.function).to_string(),
    }
}

pub fn node_label(profile: &Profile, node: &Node) -> String {
    let label = profile.function(node.function).label();
    match node.depths {
        (_, ..=1) => label.to_string(),
        (least, most) if least == most => format!("{label} (recursive, {most} deep)"),
        (least, most) => format!("{label} (recursive, {least} to {most} deep)"),
    }
}

impl Columns {
    /// Wide enough for `rows`.
    pub fn new<'a>(
        profile: &Profile,
        table: &Table,
        rows: impl Iterator<Item = &'a Row> + Clone,
        keys: &[Key],
        extras: Extras,
    ) -> Self {
        let sized = |(index, key): (usize, &Key)| {
            let padded = rows.clone().take_while(|_| index + 1 != keys.len());
            let widest = padded.map(|row| cell(profile, row, key).chars().count()).max().unwrap_or(0);
            (key.clone(), widest.min(MAX_WIDTH).max(title(key).len()))
        };
        Self { has_children: table.has_children, extras, keys: keys.iter().enumerate().map(sized).collect() }
    }

    /// Each padded to its column's width.
    pub fn titles(&self) -> Vec<String> {
        let shares: &[&str] = if self.has_children { &["Children", "    Self"] } else { &["Overhead"] };
        let extras = [(self.extras.samples, "     Samples"), (self.extras.period, "      Period")];
        let figures = shares.iter().copied().chain(extras.into_iter().filter_map(|(is_on, it)| is_on.then_some(it)));
        let keys = self.keys.iter().map(|(key, width)| format!("{:width$}", title(key)));
        figures.map(str::to_owned).chain(keys).collect()
    }

    pub fn line(&self, profile: &Profile, table: &Table, row: &Row) -> Styled {
        let mut line = Styled::default();
        for weight in self.has_children.then_some(row.children).into_iter().chain([row.own]) {
            let share = weight.share_of(table.total);
            line = line.with(Tone::of(share), &format!("{share:7.2}%  "));
        }
        let extras = [(self.extras.samples, row.own.samples), (self.extras.period, row.own.period)];
        let extras = extras.into_iter().filter(|&(is_on, _)| is_on).map(|(_, value)| format!("{value:12}"));
        let keys = self.keys.iter().map(|(key, width)| format!("{:width$}", cell(profile, row, key)));
        line.with(Tone::Plain, extras.chain(keys).collect::<Vec<_>>().join("  ").trim_end())
    }
}
