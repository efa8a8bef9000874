//! The answer of `why`, from which each cause leads to its stacks and its code.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use crossterm::event::KeyCode;
use dp_analysis::{Criteria, Selection};
use dp_profile::FunctionId;
use ratatui::Frame;

use super::screen::{Cursor, Screen};
use super::zoom::Focus;
use crate::layout::{Extent, Styled};
use crate::why::{Findings, lines_and_causes};

/// Where one cause is told of, and where it leads.
pub struct Lead {
    lines: Range<usize>,
    pub focus: Focus,
    pub function: Option<FunctionId>,
}

/// The causes of the slow operations, to scroll through.
pub struct CausesPane {
    lines: Vec<Styled>,
    leads: Vec<Lead>,
    cursor: Cursor,
}

impl CausesPane {
    /// `criteria` are those of the command line.
    pub fn new(selection: &Selection<'_>, criteria: &Criteria) -> Result<Self> {
        ensure!(selection.has_wall_clock, "this needs each thread's waits; record with --why");
        ensure!(
            !criteria.chooses_samples(),
            "why explains all of an operation's time, and the command line leaves some out"
        );
        let (names, criteria) = (&criteria.inside, Criteria { inside: Vec::new(), ..criteria.clone() });
        let findings = Findings::new(selection.profile, names, &criteria, true)?;
        let style = Extent { width: crate::terminal_width().unwrap_or(usize::MAX), shows_all: false };
        let (lines, places) = lines_and_causes(&findings, style);
        let mut leads = Vec::new();
        for place in places {
            let episodes = place.cause.episodes.iter();
            let threads = episodes.clone().filter_map(|episode| episode.threads.last().copied()).collect();
            let focus = Focus { threads, times: Some(episodes.map(|episode| episode.times.clone()).collect()) };
            leads.push(Lead {
                lines: place.lines,
                focus,
                function: findings.paths.host_of(selection, place.cause.path),
            });
        }
        let mut cursor = Cursor::default();
        cursor.row = leads.first().map_or(0, |lead| lead.lines.start);
        Ok(Self { lines, leads, cursor })
    }

    pub fn lead(&self) -> Result<&Lead> {
        self.leads.iter().find(|lead| lead.lines.contains(&self.cursor.row)).context("move to a cause")
    }

    pub fn press(&mut self, key: KeyCode) {
        self.cursor.press(key, self.lines.len());
    }

    pub fn draw(&mut self, frame: &mut Frame<'_>, mut screen: Screen) {
        screen.title = "Why the slow ones were slow".into();
        screen.hint("Enter: this cause's stacks  a: its code  q: back  h: help");
        screen.draw(frame, &mut self.cursor, self.lines.len(), |at| self.lines[at].clone());
    }
}
