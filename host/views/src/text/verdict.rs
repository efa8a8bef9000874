//! How far a report can be trusted, and where its names came from.

use std::io::{self, Write};

use dp_analysis::Quality;
use dp_args::message::with_commas;
use dp_profile::{Profile, percent};

use super::printer::Printer;

/// The three shares, then a line for each cause that matters.
pub fn verdict(quality: &Quality) -> Vec<String> {
    let share = |count| format!("{:.1}%", percent(count, quality.samples));
    let mut cut = quality.cut_stacks.map(|count| format!(", {} of stacks cut", share(count))).unwrap_or_default();
    if quality.joined_stacks != 0 {
        cut += &format!(", {} completed from memory", share(quality.joined_stacks));
    }
    let samples = with_commas(quality.samples);
    let lost = quality.lost_share();
    let unnamed = share(quality.unnamed);
    let summary = format!("{samples} samples: {lost:.1}% lost, {unnamed} unnamed{cut}");
    [summary].into_iter().chain(quality.findings.iter().cloned()).collect()
}

impl<W: Write> Printer<W> {
    pub fn verdict(&mut self, quality: &Quality) -> io::Result<()> {
        verdict(quality).iter().try_for_each(|line| self.comment(line))
    }

    pub fn binaries(&mut self, profile: &Profile) -> io::Result<()> {
        for module in profile.library.opened() {
            let identity = module.identity.map_or("no build id".into(), |id| format!("build id {id}"));
            self.comment(&format!("{} ({identity})", module.name))?;
            for attempt in &module.files.attempts {
                self.comment(&format!("    {}: {}", attempt.path.display(), attempt.outcome))?;
            }
        }
        Ok(())
    }
}
