//! `report` in perf's layout.

use std::io::{self, Write};

use dp_profile::aggregate::{Key, Table};
use dp_profile::{Profile, Span};

use super::{Graph, Printer};
use crate::layout::{Columns, Extras, Styled, Tone};

#[derive(Clone, Copy, Debug, Default)]
pub struct ReportStyle {
    pub extras: Extras,
    pub percent_limit: f64,
    pub graph: Graph,
}

impl<W: Write> Printer<W> {
    pub fn header(&mut self, profile: &Profile) -> io::Result<()> {
        let header = &profile.library.header;
        let seconds = |span: Span| format!("{:.3} s", span.length() as f64 / 1e9);
        let facts = [
            ("hostname", header.hostname.clone()),
            ("os release", header.os_release.clone()),
            ("recorder", format!("{:?} {}", header.dialect, header.version).to_lowercase()),
            ("arch", header.arch.clone()),
            ("nrcpus online", header.online_cpus.map(|count| count.to_string()).unwrap_or_default()),
            ("cmdline", header.cmdline.join(" ")),
            ("sample duration", profile.span.map(seconds).unwrap_or_default()),
        ];
        self.comment("========")?;
        for (name, value) in facts.iter().filter(|(_, value)| !value.is_empty()) {
            self.comment(&format!("{name} : {value}"))?;
        }
        for event in profile.events() {
            let attr = &event.attr;
            let rate = if attr.has(dp_perfdata::attr::flag::FREQ) { "sample_freq" } else { "sample_period" };
            let (name, kind, config, value) = (&event.name, attr.kind, attr.config, attr.sample_period);
            self.comment(&format!("event : name = {name}, type = {kind}, config = {config:#x}, {rate} = {value}"))?;
        }
        for (name, value) in &header.meta {
            self.comment(&format!("{name} : {}", value.replace('\n', "; ")))?;
        }
        self.comment("========")?;
        self.comment("")
    }

    pub fn table(&mut self, profile: &Profile, table: &Table, keys: &[Key], style: ReportStyle) -> io::Result<()> {
        let rows = table.rows.iter().filter(|row| row.children.share_of(table.total) >= style.percent_limit);
        let columns = Columns::new(profile, table, rows.clone(), keys, style.extras);
        let titles = columns.titles();
        self.comment(&format!("Samples: {} of event '{}'", table.total.samples, profile.events()[table.event].name))?;
        self.comment(&format!("Event count (approx.): {}", table.total.period))?;
        self.comment("")?;
        self.comment(&titles.join("  "))?;
        self.comment(&titles.iter().map(|title| ".".repeat(title.len())).collect::<Vec<_>>().join("  "))?;
        self.comment("")?;
        if table.rows.is_empty() && table.total.samples != 0 {
            self.comment("No sample passes the filters")?;
        }
        for row in rows {
            self.styled(&Styled::new(Tone::Plain, "  ").then(columns.line(profile, table, row)))?;
            self.graph(profile, table, row, style.graph)?;
        }
        self.line("")
    }
}
