//! `why` for people. Unless all is asked for, it fits on one screen.

use std::collections::BTreeSet;
use std::ops::Range;

use dp_analysis::{Cause, Explanation, Link, PathId, saturating_sum};
use dp_profile::percent;

use super::findings::Findings;
use super::words::{contention_line, heading};
use crate::layout::{Extent, Styled, Tone, width_of};

/// No further cause is begun beyond these lines, for the first subject and for each later one.
const LINES_OF_FIRST: usize = 13;
const LINES_OF_OTHERS: usize = 3;
/// In percent of the slow operations' time.
const LEAST_SHARE: f64 = 3.0;
/// CPUs count as slower than usual below this part of the usual speed.
const SLOWER: f64 = 0.85;
const MOST_CALLERS: usize = 4;
const INDENT: usize = 7;

/// The lines that tell of one cause.
pub(crate) struct CauseLines<'a> {
    pub lines: Range<usize>,
    pub cause: &'a Cause,
}

struct Page<'a> {
    findings: &'a Findings<'a>,
    style: Extent,
    lines: Vec<Styled>,
    places: Vec<CauseLines<'a>>,
}

impl<'a> Page<'a> {
    /// A long line goes on in the next, since its end is as important as its start.
    fn line(&mut self, mut line: Styled, indent: usize, tone: Tone, text: &str) {
        let mut used = line.plain().len();
        for (index, word) in text.split(' ').enumerate() {
            if index != 0 && used + 1 + width_of(word) > self.style.width {
                self.lines.push(std::mem::replace(&mut line, Styled::new(Tone::Plain, &" ".repeat(indent + 3))));
                used = indent + 3;
            }
            let space = if index == 0 { "" } else { " " };
            line = line.with(tone, &format!("{space}{word}"));
            used += space.len() + width_of(word);
        }
        self.lines.push(line);
    }

    fn indented(&mut self, indent: usize, tone: Tone, text: &str) {
        self.line(Styled::new(Tone::Plain, &" ".repeat(indent)), indent, tone, text);
    }

    fn chain(&mut self, via: &[Link], lines: Vec<String>) {
        for (depth, line) in lines.iter().enumerate() {
            let indent = INDENT + 2 * depth.min(6);
            self.indented(indent, Tone::Source, line);
            let section = via.get(depth).and_then(|link| link.contention).map(|it| self.findings.profile.text(it));
            if let Some(line) = section.and_then(contention_line) {
                self.indented(indent + 2, Tone::Faint, &format!("(ART: {line})"));
            }
        }
    }

    fn deadlock(&mut self, cycle: &[Link]) {
        let Some(first) = cycle.first() else { return };
        self.indented(0, Tone::Hot, "Deadlock: to the end, these waited in a cycle:");
        self.chain(cycle, self.findings.chain(cycle, first.thread, PathId::EMPTY));
        self.lines.push(Styled::default());
    }

    fn cause(&mut self, cause: &Cause, explanation: &Explanation) {
        let share = percent(cause.time, explanation.total);
        let sentence = self.findings.headline(cause, explanation);
        self.line(Styled::new(Tone::of(share), &format!("{share:>4.0}%  ")), INDENT, Tone::Plain, &sentence);
        if cause.branches.len() > 1 {
            // As few callers as tell the branches apart.
            let differ = |&depth: &usize| {
                let places = cause.branches.iter().map(|it| self.findings.place(it.path, depth));
                places.collect::<BTreeSet<_>>().len() == cause.branches.len()
            };
            let depth = (1..=MOST_CALLERS).find(differ).unwrap_or(1);
            let part = |it: &dp_analysis::Branch| {
                format!("{:.0}%{}", percent(it.time, cause.time), self.findings.place(it.path, depth))
            };
            let parts: Vec<_> = cause.branches.iter().map(part).collect();
            self.indented(INDENT, Tone::Faint, &format!("of that, {}", parts.join(", ")));
        }
        self.chain(&cause.via, self.findings.chain_of(cause));
    }

    fn speeds(&mut self, Explanation { speed, usual_speed, .. }: &Explanation) {
        let slower = |own: Option<f64>, usual: Option<f64>| own.zip(usual).filter(|(own, usual)| *own < SLOWER * usual);
        if let Some((own, usual)) = slower(speed.capacity(), usual_speed.capacity()) {
            let text = format!("The slow ones ran on smaller cores, with a capacity of {own:.0} against {usual:.0}.");
            self.indented(2, Tone::Plain, &text);
        }
        if let Some((own, usual)) = slower(speed.kilohertz(), usual_speed.kilohertz()) {
            let text =
                format!("The slow ones ran at a lower frequency, {:.2} GHz against {:.2}.", own / 1e6, usual / 1e6);
            self.indented(2, Tone::Plain, &text);
        }
    }

    fn explanation(&mut self, explanation: &'a Explanation, room: usize) {
        self.indented(0, Tone::Plain, &heading(explanation));
        let start = self.lines.len();
        for (index, cause) in explanation.causes.iter().enumerate() {
            let is_notable = percent(cause.time, explanation.total) >= LEAST_SHARE && self.lines.len() - start < room;
            if index != 0 && !is_notable && !self.style.shows_all {
                let rest = &explanation.causes[index..];
                let share = percent(saturating_sum(rest.iter().map(|cause| cause.time)), explanation.total);
                if share >= LEAST_SHARE {
                    let text = format!("{share:>4.0}%  in {} smaller causes (--all shows them)", rest.len());
                    self.lines.push(Styled::new(Tone::Faint, &text));
                }
                break;
            }
            let first = self.lines.len();
            self.cause(cause, explanation);
            self.places.push(CauseLines { lines: first..self.lines.len(), cause });
        }
        self.speeds(explanation);
        self.lines.push(Styled::default());
    }
}

pub fn lines(findings: &Findings<'_>, style: Extent) -> Vec<Styled> {
    lines_and_causes(findings, style).0
}

pub(crate) fn lines_and_causes<'a>(findings: &'a Findings<'a>, style: Extent) -> (Vec<Styled>, Vec<CauseLines<'a>>) {
    let mut page = Page { findings, style, lines: Vec::new(), places: Vec::new() };
    findings.deadlocks.iter().for_each(|cycle| page.deadlock(cycle));
    for (index, explanation) in findings.explanations.iter().enumerate() {
        page.explanation(explanation, if index == 0 { LINES_OF_FIRST } else { LINES_OF_OTHERS });
    }
    findings.untimed().iter().for_each(|line| page.indented(0, Tone::Plain, line));
    if !page.places.is_empty() {
        let key = "Under a cause is its chain of waiting threads, from the slow one on. f < g is f, called by g.";
        page.indented(0, Tone::Faint, key);
    }
    (page.lines, page.places)
}
