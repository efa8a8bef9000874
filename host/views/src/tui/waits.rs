//! The view that a wall-clock recording opens on: how each thread spent its time.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use crossterm::event::KeyCode;
use dp_analysis::{Selection, Shape, Waits};
use dp_profile::{Metric, Waker};
use ratatui::Frame;

use super::screen::{Cursor, Screen};
use super::zoom::Focus;
use crate::layout::{Extent, Styled};
use crate::waits::{Topic, lines_and_topics};

/// The wall-clock report, to scroll through.
#[derive(Default)]
pub struct WaitsPane {
    lines: Vec<Styled>,
    topics: BTreeMap<usize, Topic>,
    /// What the lines were made for. `None` if they are out of date.
    width: Option<usize>,
    shows_all_threads: bool,
    cursor: Cursor,
}

impl WaitsPane {
    pub fn outdate(&mut self) {
        self.width = None;
    }

    fn topic(&self) -> Option<&Topic> {
        self.topics.range(..=self.cursor.row).next_back().map(|(_, topic)| topic).filter(|it| !it.threads.is_empty())
    }

    /// The threads that the line under the cursor is about.
    pub fn threads(&self) -> Option<Focus> {
        Some(Focus { threads: self.topic()?.threads.clone(), times: None })
    }

    /// The thread that ended the wait under the cursor, during the waits that it ended.
    pub fn waker(&self, selection: &Selection<'_>) -> Result<Focus> {
        let topic = self.topic().context("move to a thread, or to one of its waits")?;
        let name = topic.waker.as_ref().context("no thread is known to have ended this wait")?;
        let (mut threads, mut times) = (Vec::new(), Vec::new());
        for wait in selection.moments(Metric::WallClock).filter(|it| topic.threads.contains(&it.origin.thread)) {
            if let Some(Waker::Thread { thread, .. }) = selection.waker_of(wait.origin)
                && selection.thread(thread).comm == *name
            {
                threads.push(thread);
                times.push(wait.times());
            }
        }
        Ok(Focus { threads, times: Some(times) })
    }

    pub fn press(&mut self, key: KeyCode) {
        if key == KeyCode::Char('i') {
            self.shows_all_threads ^= true;
            self.outdate();
        }
        self.cursor.press(key, self.lines.len());
    }

    pub fn draw(&mut self, frame: &mut Frame<'_>, selection: &Selection<'_>, shape: Shape, mut screen: Screen) {
        let width = frame.area().width.into();
        if self.width != Some(width) {
            let style = Extent { width, shows_all: self.shows_all_threads };
            (self.lines, self.topics) = Waits::new(selection, shape)
                .map(|waits| lines_and_topics(selection, &waits, style))
                .unwrap_or_default();
            self.width = Some(width);
            self.cursor.row = self.cursor.row.min(self.lines.len().saturating_sub(1));
        }
        screen.title = "Where each thread's time went".into();
        screen.hint("Enter: its functions  f: follow the wait  y: why  i: idle threads  h: help");
        screen.draw(frame, &mut self.cursor, self.lines.len(), |at| self.lines[at].clone());
    }
}
