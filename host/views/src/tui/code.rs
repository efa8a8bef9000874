//! One annotated function on the screen.

use std::cmp::Reverse;

use anyhow::{Context, Result};
use crossterm::event::KeyCode;
use dp_annotate::{Annotation, Sources, Syntax};
use dp_profile::Profile;
use ratatui::Frame;

use super::screen::{Cursor, Screen};
use crate::layout::{Figure, Listing, ListingRow, ListingStyle, Tone};

/// How functions are annotated.
#[derive(Default)]
pub struct Disassembly {
    pub syntax: Syntax,
    pub style: ListingStyle,
    pub sources: Sources,
}

impl Disassembly {
    /// Returns whether the key is one that changes the style.
    pub(super) fn restyle(&mut self, key: char) -> bool {
        let style = &mut self.style;
        match key {
            's' => style.hides_source ^= true,
            'o' => {
                style.is_relative ^= true;
                style.bytes = !style.is_relative;
            }
            'J' => style.jumps_in ^= true,
            'p' => style.percent_type.is_global ^= true,
            'b' => style.percent_type.is_of_hits ^= true,
            't' => {
                style.figure = match style.figure {
                    Figure::Percent => Figure::Period,
                    Figure::Period => Figure::Samples,
                    Figure::Samples => Figure::Percent,
                }
            }
            _ => return false,
        }
        true
    }
}

/// The view of a function's instructions.
pub struct Code {
    pub annotation: Annotation,
    rows: Vec<ListingRow>,
    /// Why the listing may mislead.
    warnings: Vec<String>,
    cursor: Cursor,
    /// The branches that were followed to get here.
    trail: Vec<usize>,
}

impl Code {
    /// Opens on the hottest instruction.
    pub fn new(profile: &Profile, annotation: Annotation, how: &mut Disassembly) -> Self {
        let listing = Listing { profile, annotation: &annotation, style: how.style };
        let rows = listing.rows(&mut how.sources);
        let warnings = listing.warnings(&mut how.sources);
        let mut code = Self { annotation, rows, warnings, cursor: Cursor::default(), trail: Vec::new() };
        code.go_to(code.annotation.main_heat().most_sampled());
        code
    }

    pub fn restyle(&mut self, profile: &Profile, how: &mut Disassembly) {
        let instruction = self.instruction();
        let count = self.rows.len();
        let listing = Listing { profile, annotation: &self.annotation, style: how.style };
        self.rows = listing.rows(&mut how.sources);
        self.warnings = listing.warnings(&mut how.sources);
        if self.rows.len() != count {
            self.go_to(instruction);
        }
    }

    pub fn instruction(&self) -> usize {
        self.rows[self.cursor.row].instruction
    }

    fn row_of(&self, instruction: usize) -> usize {
        self.rows.partition_point(|row| row.instruction <= instruction).saturating_sub(1)
    }

    pub fn go_to(&mut self, instruction: usize) {
        self.cursor.jump(self.row_of(instruction));
    }

    pub fn follow(&mut self, target: usize) {
        self.trail.push(self.instruction());
        self.go_to(target);
    }

    /// Returns whether there was a followed branch to go back to.
    pub fn retrace(&mut self) -> bool {
        self.trail.pop().map(|instruction| self.go_to(instruction)).is_some()
    }

    /// The search wraps around.
    pub fn search(&mut self, text: &str, is_forwards: bool) -> Result<()> {
        let count = self.rows.len();
        let wanted = text.to_lowercase();
        let mut order =
            (1..=count).map(|step| (self.cursor.row + if is_forwards { step } else { count - step }) % count);
        let found = order.find(|&row| self.rows[row].code.plain().to_lowercase().contains(&wanted));
        self.cursor.jump(found.with_context(|| format!("`{text}` is not in this function"))?);
        Ok(())
    }

    pub fn press(&mut self, key: KeyCode) {
        let raw = &self.annotation.main_heat().raw;
        let mut hot: Vec<_> = (0..raw.len()).filter(|&index| raw[index].samples != 0).collect();
        hot.sort_by_key(|&index| Reverse(raw[index]));
        let next = match (key, hot.iter().position(|&index| index == self.instruction())) {
            (KeyCode::Tab, Some(at)) => hot.get((at + 1) % hot.len()),
            (KeyCode::BackTab, Some(at)) => hot.get((at + hot.len() - 1) % hot.len()),
            (KeyCode::Tab | KeyCode::BackTab | KeyCode::Char('H'), _) => hot.first(),
            _ => {
                self.cursor.press(key, self.rows.len());
                None
            }
        };
        if let Some(&instruction) = next {
            self.go_to(instruction);
        }
    }

    pub fn draw(&mut self, frame: &mut Frame<'_>, profile: &Profile, style: ListingStyle, mut screen: Screen) {
        let listing = Listing { profile, annotation: &self.annotation, style };
        let heat = self.annotation.main_heat();
        screen.title = listing.title().plain();
        screen.headings = listing.headings();
        let notes: String = self.warnings.iter().cloned().chain(listing.skid_note(heat)).map(|it| it + "  ").collect();
        screen.hint(&format!("{}.  {notes}h: help", listing.totals(heat)));
        let from = self.cursor.row;
        let target = if self.rows[from].is_source { None } else { self.annotation.lines[self.instruction()].jumps_to };
        let to = target.map(|target| self.row_of(target));
        let arrow = |at: usize| match to {
            Some(to) if at == to && to < from => " ┌─▶",
            Some(to) if at == to => " └─▶",
            Some(to) if at == from && to < from => " └──",
            Some(_) if at == from => " ┌──",
            Some(to) if (from.min(to)..from.max(to)).contains(&at) => " │  ",
            _ => "    ",
        };
        screen.draw(frame, &mut self.cursor, self.rows.len(), |at| {
            self.rows[at].figures.clone().with(Tone::Plain, arrow(at)).then(self.rows[at].code.clone())
        });
    }
}
