//! `report --hierarchy`: each sort key's values, nested under those of the key before it.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

use dp_analysis::{Key, Row, Table};
use dp_profile::Profile;

use super::graph::Trees;
use super::printer::Printer;
use super::report::ReportStyle;
use crate::layout::{Column, Columns, Room, Styled, Tone};

const INDENT: usize = 3;

/// The rows that have one value of a key.
struct Branch<'a> {
    /// The first of them, with the weight of all.
    sum: Row,
    rows: Vec<&'a Row>,
}

/// Heaviest first, but for times, which stay in order.
fn branches<'a>(profile: &Profile, rows: &[&'a Row], key: &Key) -> Vec<Branch<'a>> {
    let mut by_value = BTreeMap::<_, Vec<&Row>>::new();
    for &row in rows {
        // Functions of one name, or of none, are still not one.
        let function = (*key == Key::Symbol).then_some(row.function);
        by_value.entry((key.value(profile, &row.group, row.function), function)).or_default().push(row);
    }
    let mut branches = Vec::new();
    for rows in by_value.into_values() {
        let mut sum = rows[0].clone();
        sum.own = rows.iter().map(|row| row.own).sum();
        branches.push(Branch { sum, rows });
    }
    if *key != Key::Time {
        branches.sort_by_key(|branch| Reverse(branch.sum.own));
    }
    branches
}

/// One key, and the columns of its lines.
struct Level<'a> {
    key: &'a Key,
    indent: String,
    columns: Columns<'a>,
}

impl<W: Write> Printer<W> {
    /// The table must have no rows for callers, or the sums would count a sample many times.
    pub fn hierarchy(&mut self, profile: &Profile, table: &Table, style: &ReportStyle) -> io::Result<()> {
        let names = self.shortener(profile);
        let room = self.width.map(|width| Room { width, names: &names });
        let is_figure = |column: &&Column| column.key().is_none() && **column != Column::Children;
        let figures: Vec<_> = style.columns.iter().filter(is_figure).cloned().collect();
        let mut levels = Vec::new();
        let mut key_titles = Vec::new();
        for key in style.columns.iter().filter_map(Column::key) {
            let column = Column::Key(key.clone());
            key_titles.push(column.title(false).trim().to_owned());
            let indent = " ".repeat(2 + INDENT * levels.len());
            let mut columns = Columns::new(profile, table, std::iter::empty(), &[&figures[..], &[column]].concat());
            if let Some(room) = room {
                columns = columns.within(room.less(indent.len()));
            }
            levels.push(Level { key, indent, columns });
        }
        if !style.is_quiet {
            let mut titles: Vec<_> = figures.iter().map(|figure| figure.title(false)).collect();
            titles.push(key_titles.join(" / "));
            self.totals(profile, table)?;
            self.titles(table, &titles)?;
        }
        let trees = Trees { profile, table, graph: style.graph, room };
        self.nest(trees, &table.rows.iter().collect::<Vec<_>>(), &levels, style.percent_limit)?;
        self.line("")
    }

    fn nest(&mut self, trees: Trees<'_>, rows: &[&Row], levels: &[Level<'_>], percent_limit: f64) -> io::Result<()> {
        let Some((level, deeper)) = levels.split_first() else {
            return rows.iter().try_for_each(|row| self.graph(trees, row));
        };
        for branch in branches(trees.profile, rows, level.key) {
            if branch.sum.own.share_of(trees.table.total) >= percent_limit {
                let line = level.columns.line(trees.profile, trees.table, &branch.sum);
                self.styled(&Styled::new(Tone::Plain, &level.indent).then(line))?;
                self.nest(trees, &branch.rows, deeper, percent_limit)?;
            }
        }
        Ok(())
    }
}
