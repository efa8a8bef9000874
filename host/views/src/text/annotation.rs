use std::io::{self, Write};

use dp_annotate::Sources;

use super::printer::Printer;
use crate::layout::{Listing, Tone};

impl<W: Write> Printer<W> {
    pub fn annotation(&mut self, listing: Listing<'_>, sources: &mut Sources) -> io::Result<()> {
        let heat = listing.annotation.main_heat();
        self.styled(&listing.title())?;
        listing.annotation.heat.iter().try_for_each(|heat| self.line(&listing.totals(heat)))?;
        listing.warnings(sources).iter().try_for_each(|warning| self.line(&format!("Warning: {warning}")))?;
        listing.skid_note(heat).iter().try_for_each(|note| self.line(note))?;
        let hottest = listing.hottest_lines(heat);
        if !hottest.is_empty() {
            self.line("")?;
            self.line(" Percent  Blamed  Hottest source lines")?;
            hottest.iter().try_for_each(|line| self.styled(line))?;
        }
        self.line("")?;
        listing.headings().iter().try_for_each(|heading| self.line(heading))?;
        self.each(&listing.entries(sources), |printer, entry| {
            for row in listing.rows_of(entry) {
                let gap = if row.is_source { "  " } else { "    " };
                printer.styled(&row.figures.with(Tone::Plain, gap).then(row.code))?;
            }
            Ok(())
        })?;
        self.line("")
    }
}
