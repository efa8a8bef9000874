//! One annotated function on the screen.

use std::cmp::Reverse;

use crossterm::event::KeyCode;
use dp_annotate::{Annotation, Sources};
use dp_profile::Profile;
use ratatui::Frame;

use super::screen::{Cursor, Screen};
use crate::layout::{Listing, ListingRow, ListingStyle, Tone};

pub struct Code {
    pub annotation: Annotation,
    rows: Vec<ListingRow>,
    cursor: Cursor,
    /// The branches that were followed to get here.
    trail: Vec<usize>,
}

impl Code {
    /// Opens on the hottest instruction.
    pub fn new(profile: &Profile, annotation: Annotation, style: ListingStyle, sources: &mut Sources) -> Self {
        let rows = Listing { profile, annotation: &annotation, style }.rows(sources);
        let mut code = Self { annotation, rows, cursor: Cursor::default(), trail: Vec::new() };
        code.go_to(code.annotation.main_heat().most_sampled());
        code
    }

    pub fn restyle(&mut self, profile: &Profile, style: ListingStyle, sources: &mut Sources) {
        let (instruction, count) = (self.instruction(), self.rows.len());
        self.rows = Listing { profile, annotation: &self.annotation, style }.rows(sources);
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

    /// Returns whether the text was found. The search wraps around.
    pub fn search(&mut self, text: &str, is_forwards: bool) -> bool {
        let (count, text) = (self.rows.len(), text.to_lowercase());
        let mut order =
            (1..=count).map(|step| (self.cursor.row + if is_forwards { step } else { count - step }) % count);
        let found = order.find(|&row| self.rows[row].code.plain().to_lowercase().contains(&text));
        found.map(|row| self.cursor.jump(row)).is_some()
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
        next.into_iter().for_each(|&instruction| self.go_to(instruction));
    }

    pub fn draw(&mut self, frame: &mut Frame<'_>, profile: &Profile, style: ListingStyle, mut screen: Screen) {
        let listing = Listing { profile, annotation: &self.annotation, style };
        let heat = self.annotation.main_heat();
        (screen.title, screen.headings) = (listing.title().plain(), listing.headings());
        if screen.status.is_empty() {
            let note = listing.skid_note(heat).map(|note| format!("{note}  ")).unwrap_or_default();
            screen.status = format!("{}.  {note}h: help", listing.totals(heat));
        }
        let from = self.cursor.row;
        let target = self.annotation.lines[self.instruction()].jumps_to.filter(|_| !self.rows[from].is_source);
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
