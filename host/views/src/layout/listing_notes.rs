//! What stands above an annotated function: its title and totals, warnings, and its hottest lines.

use std::collections::BTreeSet;

use dp_analysis::words::first_few;
use dp_annotate::{Heat, HotLine, Sources};
use dp_args::message::with_commas;
use dp_profile::percent;

use super::amount;
use super::listing::Listing;
use super::styled::{Styled, Tone};

/// Blame that concerns a smaller share of the samples, in percent, gets no sentence.
const MUCH: f64 = 20.0;
const HOTTEST_LINES: usize = 5;
const MAX_TWINS_NAMED: usize = 8;

impl Listing<'_> {
    pub fn title(&self) -> Styled {
        let name = match &self.annotation.inlined_name {
            Some(inlined) => format!("{inlined}, inlined in {}", self.annotation.name),
            None => self.annotation.name.clone(),
        };
        Styled::new(Tone::Plain, &name).with(Tone::Faint, &format!("  {}", self.annotation.dso))
    }

    pub fn totals(&self, heat: &Heat) -> String {
        let (name, is_time) = (self.profile.name_of(heat.metric), self.profile.counts_time(heat.metric));
        let total = self.annotation.wanted_weight(heat);
        let samples = with_commas(total.samples);
        let share = total.share_of(heat.metric_total);
        format!("{}: {samples} samples, {}, {share:.2}% of all", name, amount(is_time, total.period))
    }

    /// A sentence or two, where blame tells another story than the samples.
    pub fn skid_note(&self, heat: &Heat) -> Option<String> {
        let mut sentences = Vec::new();
        if heat.moved() >= MUCH {
            let culprit = &self.annotation.instructions[heat.most_blamed()];
            sentences.push(format!(
                "Samples land after their cause, so Blamed moves {:.0}% of them back; `{}` at {:x} gets most. It is an estimate.",
                heat.moved(),
                culprit.mnemonic,
                culprit.address.0 - self.base()
            ));
        }
        let from_callees = percent(heat.from_callees as u64, heat.total.samples);
        if from_callees >= MUCH {
            sentences.push(format!(
                "{from_callees:.0}% landed just after a call. They stay there, but belong to the callee's return."
            ));
        }
        (!sentences.is_empty()).then(|| sentences.join(" "))
    }

    fn sharing_warning(&self) -> Option<String> {
        let twins = &self.annotation.shared_by;
        if twins.is_empty() {
            return None;
        }
        let names = first_few(twins, MAX_TWINS_NAMED);
        let source = self.annotation.source_of.as_ref().map(|name| format!(" The source is that of {name}."));
        let source = source.unwrap_or_default();
        Some(format!(
            "This code is shared by {names}, as aliases or folded by the linker; any of them may have run.{source}"
        ))
    }

    /// Each reason why the listing may mislead, or lacks its source.
    pub fn warnings(&self, sources: &mut Sources) -> Vec<String> {
        let annotation = self.annotation;
        let mut warnings = Vec::from_iter(self.sharing_warning());
        if !self.style.hides_source {
            let shown = annotation.lines.iter().filter(|line| line.is_wanted);
            let files: BTreeSet<_> = shown.filter_map(|line| Some(&line.source.as_ref()?.file)).collect();
            warnings.extend(files.into_iter().filter_map(|file| sources.doubt(file, annotation.built_by)));
            let why_no_lines = self.profile.module(annotation.subject.binary).why_no_lines();
            warnings.extend(why_no_lines.map(|why| format!("There are no source lines: {why}")));
        }
        warnings
    }

    pub fn hottest_lines(&self, heat: &Heat) -> Vec<Styled> {
        let whole = self.whole(heat).period.max(1) as f64;
        let row = |hot: HotLine<'_>| {
            let mut row = Styled::default();
            for period in [hot.raw as f64, hot.blamed] {
                let share = 100.0 * period / whole;
                row = row.with(Tone::of(share), &format!("{share:8.2}"));
            }
            row.with(Tone::Source, &format!("  {}", self.place(hot.line)))
        };
        let count = if self.style.line_numbers { usize::MAX } else { HOTTEST_LINES };
        self.annotation.hottest_lines(heat).into_iter().take(count).map(row).collect()
    }
}
