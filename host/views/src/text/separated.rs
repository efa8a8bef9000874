//! Rows for other programs: perf's `-t`, and simpleperf's `--csv`.

use std::io::{self, Write};

use dp_analysis::{Key, Row, Table};
use dp_args::csv::text_field;
use dp_profile::{Profile, Value};

use super::printer::Printer;
use super::report::ReportStyle;
use crate::layout::{Column, key_cell};

/// The bare value, without the marks of the text report.
fn csv_value(profile: &Profile, row: &Row, key: &Key, separator: &str) -> String {
    match key.value(profile, &row.group, row.function) {
        Value::Unknown if *key == Key::Symbol => "[unknown]".into(),
        Value::Unknown => String::new(),
        Value::Text(text) => text_field(&text, separator),
        number => number.to_string(),
    }
}

fn csv_title(column: &Column, has_children: bool) -> String {
    match column {
        Column::Samples => "Sample".into(),
        Column::Period => "EventCount".into(),
        Column::Key(Key::Pid) => "Pid".into(),
        Column::Key(Key::Tid) => "Tid".into(),
        _ => column.title(has_children).trim().to_owned(),
    }
}

impl<W: Write> Printer<W> {
    /// As in perf, a separator within a name becomes a dot.
    pub fn separated(
        &mut self,
        profile: &Profile,
        table: &Table,
        style: &ReportStyle,
        separator: &str,
    ) -> io::Result<()> {
        let columns: Vec<_> =
            style.columns.iter().filter(|it| table.has_children || **it != Column::Children).collect();
        if !style.is_quiet {
            let titles: Vec<_> = columns.iter().map(|it| it.title(table.has_children).trim().to_owned()).collect();
            self.totals(profile, table)?;
            self.comment(&titles.join(separator))?;
        }
        for row in style.rows(table) {
            let cell = |column: &&Column| match column.key() {
                Some(key) => text_field(&key_cell(profile, row, key).trim().replace(separator, "."), separator),
                None => column.cell(profile, table, row).1.trim().to_owned(),
            };
            writeln!(self.out, "{}", columns.iter().map(cell).collect::<Vec<_>>().join(separator))?;
        }
        Ok(())
    }

    /// One line of titles, then the rows of all the tables, each with its period and the name of its event.
    pub fn csv(&mut self, profile: &Profile, tables: &[Table], style: &ReportStyle, separator: &str) -> io::Result<()> {
        let has_children = tables.iter().any(|table| table.has_children);
        let mut columns: Vec<_> = style.columns.iter().filter(|it| has_children || **it != Column::Children).collect();
        if !columns.contains(&&Column::Period) {
            columns.push(&Column::Period);
        }
        if !style.is_quiet {
            let titles: Vec<_> = columns.iter().map(|it| text_field(&csv_title(it, has_children), separator)).collect();
            writeln!(self.out, "{}{separator}EventName", titles.join(separator))?;
        }
        for table in tables {
            let metric = text_field(profile.name_of(table.metric), separator);
            for row in style.rows(table) {
                let cell = |column: &&Column| match column.key() {
                    Some(key) => csv_value(profile, row, key, separator),
                    None => column.cell(profile, table, row).1.trim().to_owned(),
                };
                let cells: Vec<_> = columns.iter().map(cell).collect();
                writeln!(self.out, "{}{separator}{metric}", cells.join(separator))?;
            }
        }
        Ok(())
    }
}
