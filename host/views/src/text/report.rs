//! `report` in perf's layout.

use std::io::{self, Write};

use dp_analysis::{Row, Table};
use dp_profile::Profile;

use super::graph::{Graph, Trees};
use super::printer::Printer;
use crate::layout::{Column, Columns, Room, Shortener, Styled, Tone, width_of};

/// How a table is shown.
#[derive(Clone, Debug, Default)]
pub struct ReportStyle {
    pub columns: Vec<Column>,
    /// The column that orders the rows, in place of the table's own order.
    pub order: Option<Column>,
    pub percent_limit: f64,
    pub graph: Graph,
    /// Nothing but the rows.
    pub is_quiet: bool,
}

impl ReportStyle {
    pub fn sort(&self, profile: &Profile, table: &mut Table) {
        if let Some(column) = &self.order {
            column.sort(profile, &mut table.rows);
        }
    }

    /// Those that reach the limit.
    pub fn rows<'a>(&self, table: &'a Table) -> impl Iterator<Item = &'a Row> + Clone + use<'a> {
        let limit = self.percent_limit;
        table.rows.iter().filter(move |row| row.children.share_of(table.total) >= limit)
    }
}

impl<W: Write> Printer<W> {
    /// Has nothing to compare with where names stay whole.
    pub(super) fn shortener(&self, profile: &Profile) -> Shortener {
        if self.width.is_some() { Shortener::of_functions(profile) } else { Shortener::default() }
    }

    pub(super) fn totals(&mut self, profile: &Profile, table: &Table) -> io::Result<()> {
        self.comment(&format!("Samples: {} of event '{}'", table.total.samples, profile.name_of(table.metric)))?;
        self.comment(&format!("Event count (approx.): {}", table.total.period))?;
        self.comment("")
    }

    pub(super) fn titles(&mut self, table: &Table, titles: &[String]) -> io::Result<()> {
        let rules: Vec<_> = titles.iter().map(|title| ".".repeat(width_of(title))).collect();
        self.comment(&titles.join("  "))?;
        self.comment(&rules.join("  "))?;
        self.comment("")?;
        if table.rows.is_empty() && table.total.samples != 0 {
            self.comment("No sample passes the filters")?;
        }
        Ok(())
    }

    pub fn table(&mut self, profile: &Profile, table: &Table, style: &ReportStyle) -> io::Result<()> {
        let names = self.shortener(profile);
        let room = self.width.map(|width| Room { width, names: &names });
        let mut columns = Columns::new(profile, table, style.rows(table), &style.columns);
        if let Some(room) = room {
            columns = columns.within(room.less(2));
        }
        if !style.is_quiet {
            self.totals(profile, table)?;
            self.titles(table, &columns.titles())?;
        }
        let rows: Vec<_> = style.rows(table).collect();
        self.each(&rows, |printer, row| {
            printer.styled(&Styled::new(Tone::Plain, "  ").then(columns.line(profile, table, row)))?;
            printer.graph(Trees { profile, table, graph: style.graph, room }, row)
        })?;
        self.line("")
    }
}
