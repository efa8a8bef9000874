//! The view that a wall-clock recording opens on: how each thread spent its time.

use crossterm::event::KeyCode;
use dp_analysis::{Selection, Shape, Waits};
use ratatui::Frame;

use super::screen::{Cursor, Screen};
use crate::layout::Styled;
use crate::waits::{WaitsStyle, lines};

/// The wall-clock report, to scroll through.
#[derive(Default)]
pub struct WaitsPane {
    lines: Vec<Styled>,
    /// What the lines were made for. `None` if they are out of date.
    width: Option<usize>,
    shows_all_threads: bool,
    cursor: Cursor,
}

impl WaitsPane {
    pub fn outdate(&mut self) {
        self.width = None;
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
            let style = WaitsStyle { width, shows_all_threads: self.shows_all_threads };
            self.lines = Waits::new(selection, shape).map(|waits| lines(selection, &waits, style)).unwrap_or_default();
            self.width = Some(width);
            self.cursor.row = self.cursor.row.min(self.lines.len().saturating_sub(1));
        }
        screen.title = "Where each thread's time went".into();
        if screen.status.is_empty() {
            screen.status = "Enter: the table of functions  i: idle threads  h: help".into();
        }
        screen.draw(frame, &mut self.cursor, self.lines.len(), |at| self.lines[at].clone());
    }
}
