use std::io::{self, Write};

use dp_perfdata::Event;
use dp_profile::aggregate::Change;

use super::Printer;
use crate::layout::{Styled, Tone, amount};

impl<W: Write> Printer<W> {
    pub fn changes(&mut self, event: &Event, changes: &[Change]) -> io::Result<()> {
        let total = |side: fn(&Change) -> u64| amount(event, changes.iter().map(side).fold(0, u64::saturating_add));
        let (before, after) = (total(|it| it.before.period), total(|it| it.after.period));
        let width = changes.iter().map(|change| change.dso.chars().count()).max().unwrap_or(0).clamp(13, 60);
        let digits = before.len().max(after.len());
        self.comment(&format!("Event '{}': {before} before, {after} after", event.name))?;
        self.comment("")?;
        self.comment(&format!(
            "{:>digits$}  {:>digits$}    Change     Noise  Verdict  {:width$}  Symbol",
            "Before", "After", "Shared Object"
        ))?;
        for change in changes {
            let (tone, verdict) = match change.is_significant {
                true if change.difference() > 0.0 => (Tone::Hot, "more"),
                true => (Tone::Warm, "less"),
                false => (Tone::Faint, "noise"),
            };
            let noise = change.percent.map(|_| format!("±{:.1}%", 100.0 * change.noise / change.before.period as f64));
            let line = format!(
                "  {:>digits$}  {:>digits$}  {:>8}  {:>8}  {verdict:7}  {:width$}  {}",
                amount(event, change.before.period),
                amount(event, change.after.period),
                change.percent.map_or("new".into(), |percent| format!("{percent:+.1}%")),
                noise.unwrap_or_default(),
                change.dso,
                change.symbol.as_deref().unwrap_or("[unknown]"),
            );
            self.styled(&Styled::new(tone, &line))?;
        }
        self.line("")?;
        match changes.iter().filter(|change| change.is_significant).count() {
            0 => self.comment("No significant change."),
            count => self.comment(&format!("Changed by more than noise: {count} of {} functions.", changes.len())),
        }
    }
}
