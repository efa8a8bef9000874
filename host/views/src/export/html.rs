//! One page that needs no other file: the flame graph, the table, and the hot functions' code.

use std::io::{self, Write};

use dp_annotate::{Annotation, Sources, Subject};
use dp_profile::Quality;
use dp_profile::aggregate::{Key, Query, Table};

use super::Export;
use super::flame::escape;
use crate::layout::{Column, Columns, Listing, ListingStyle, Styled, Tone};
use crate::text::verdict;

const MAX_ROWS: usize = 500;
const STYLE: &str = "body{font-family:sans-serif;margin:1em 2em} pre{overflow-x:auto} a{color:inherit} \
    h3{overflow-wrap:anywhere} .Faint{color:gray} .Source{color:teal} .Warm{color:green} .Hot{color:firebrick}";
const SEARCH: &str = r#"<p><input id="search" type="search" placeholder="Search" aria-label="Search"> <span id="found"></span>
Click a box to zoom, and the top one to go back.</p>
<script>document.getElementById("search").addEventListener("input", ({ target }) => {
  const share = searchFlames(target.value.trim());
  document.getElementById("found").textContent = target.value ? share.toFixed(2) + "% match." : "";
});</script>"#;

fn markup(line: &Styled) -> String {
    let span = |(tone, text)| match tone {
        Tone::Plain => escape(text),
        _ => format!(r#"<span class="{tone:?}">{}</span>"#, escape(text)),
    };
    line.parts().map(span).collect()
}

impl Export<'_> {
    /// `missing` says why other hot functions have no annotation.
    pub fn html(
        &self,
        annotations: &[Annotation],
        missing: &[String],
        sources: &mut Sources,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let title = escape(&format!("Profile of {}", self.profile.events()[self.event].name));
        writeln!(
            out,
            r#"<!doctype html><html lang="en"><meta charset="utf-8"><title>{title}</title><style>{STYLE}</style>"#
        )?;
        writeln!(out, "<h1>{title}</h1>")?;
        verdict(&Quality::of(self.profile)).iter().try_for_each(|line| writeln!(out, "<p>{}</p>", escape(line)))?;
        writeln!(out, "<h2>Flame graph</h2>{SEARCH}")?;
        self.svg(out)?;
        self.table(annotations, out)?;
        writeln!(out, "<h2>Hot functions</h2>")?;
        missing.iter().try_for_each(|reason| writeln!(out, "<p>{}</p>", escape(reason)))?;
        for (index, annotation) in annotations.iter().enumerate() {
            let listing = Listing { profile: self.profile, annotation, style: ListingStyle::default() };
            writeln!(out, r#"<h3 id="function{index}">{}</h3>"#, markup(&listing.title()))?;
            let notes = annotation
                .heat
                .iter()
                .map(|heat| listing.totals(heat))
                .chain(listing.skid_note(annotation.main_heat()));
            notes.into_iter().try_for_each(|note| writeln!(out, "<p>{}</p>", escape(&note)))?;
            writeln!(out, "<pre>")?;
            listing.headings().iter().try_for_each(|heading| writeln!(out, "{}", escape(heading)))?;
            for row in listing.rows(sources) {
                writeln!(out, "{}  {}", markup(&row.figures), markup(&row.code))?;
            }
            writeln!(out, "</pre>")?;
        }
        writeln!(out, "</html>")
    }

    fn table(&self, annotations: &[Annotation], out: &mut dyn Write) -> io::Result<()> {
        let keys = vec![Key::Comm, Key::Dso, Key::Symbol];
        let query = Query::new(keys, true, self.shape);
        let table = Table::new(self.profile, self.event, &query);
        let rows = table.rows.iter().take(MAX_ROWS);
        let columns = Columns::new(self.profile, &table, rows.clone(), &Column::usual(&query.keys));
        writeln!(out, "<h2>Functions</h2><p>The first {} of {}.</p>", rows.len(), table.rows.len())?;
        writeln!(out, r#"<pre id="table"><b>{}</b>"#, columns.titles().join("  "))?;
        for row in rows {
            let line = markup(&columns.line(self.profile, &table, row));
            let subject = Subject::from(self.profile.function(row.function));
            match annotations.iter().position(|annotation| annotation.subject == subject) {
                Some(index) => writeln!(out, r##"<a href="#function{index}">{line}</a>"##)?,
                None => writeln!(out, "{line}")?,
            }
        }
        writeln!(out, "</pre>")
    }
}
