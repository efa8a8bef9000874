//! What every view has: bars above and below, a list that scrolls, and a box over it.

use crossterm::event::KeyCode;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout};
use ratatui::style::{Color, Style};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Clear, Paragraph, Wrap};

use crate::layout::{Styled, Tone, width_of};

/// The selected row of a list, and the part of the list that is on the screen.
#[derive(Debug, Default)]
pub struct Cursor {
    pub row: usize,
    top: usize,
    left: u16,
    height: usize,
    wants_centre: bool,
}

impl Cursor {
    pub fn jump(&mut self, row: usize) {
        self.row = row;
        self.wants_centre = true;
    }

    pub fn is_sideways(&self) -> bool {
        self.left != 0
    }

    /// Returns whether the key was one that moves.
    pub fn press(&mut self, key: KeyCode, rows: usize) -> bool {
        match key {
            KeyCode::Up | KeyCode::Char('k') => self.row = self.row.saturating_sub(1),
            KeyCode::Down | KeyCode::Char('j') => self.row += 1,
            KeyCode::PageUp => self.row = self.row.saturating_sub(self.height),
            KeyCode::PageDown | KeyCode::Char(' ') => self.row += self.height,
            KeyCode::Home | KeyCode::Char('g') => self.row = 0,
            KeyCode::End | KeyCode::Char('G') => self.row = rows,
            KeyCode::Char('<') => self.left = self.left.saturating_sub(20),
            KeyCode::Char('>') => self.left = (self.left + 20).min(10_000),
            _ => return false,
        }
        self.row = self.row.min(rows.saturating_sub(1));
        true
    }

    fn follow(&mut self, height: usize, rows: usize) {
        self.height = height;
        let is_visible = (self.top..self.top + height).contains(&self.row);
        if std::mem::take(&mut self.wants_centre) && !is_visible {
            self.top = self.row.saturating_sub(height / 2);
        }
        self.top = self.top.max((self.row + 1).saturating_sub(height)).min(self.row).min(rows.saturating_sub(height));
    }
}

/// What stands around a view's list.
pub struct Screen {
    pub title: String,
    /// The threads over time.
    pub strip: Vec<Styled>,
    pub headings: Vec<String>,
    /// Wrapped, so that a remedy is read to its end.
    pub status: String,
    pub has_colour: bool,
}

impl Screen {
    /// Gives the last line this text, unless it has a message or a prompt.
    pub fn hint(&mut self, text: &str) {
        if self.status.is_empty() {
            self.status = text.into();
        }
    }

    fn paint(&self, line: &Styled) -> Line<'static> {
        let style = |tone| match tone {
            Tone::Faint => Style::new().dim(),
            Tone::Source if self.has_colour => Style::new().fg(Color::Cyan),
            Tone::Warm if self.has_colour => Style::new().fg(Color::Green),
            Tone::Hot if self.has_colour => Style::new().fg(Color::Red),
            _ => Style::new(),
        };
        line.parts().map(|(tone, text)| Span::styled(text.to_owned(), style(tone))).collect()
    }

    /// `row` is asked only for the rows on the screen.
    pub fn draw(&self, frame: &mut Frame<'_>, cursor: &mut Cursor, rows: usize, row: impl Fn(usize) -> Styled) {
        let plain = |text: &str| self.paint(&Styled::new(Tone::Plain, text));
        let width = usize::from(frame.area().width).max(1);
        let status_height = if width_of(&self.status) <= width { 1 } else { (self.status.len() / width + 2).min(4) };
        let lines = |count: usize| Constraint::Length(count as u16);
        let heights =
            [lines(1), lines(self.strip.len()), lines(self.headings.len()), Constraint::Fill(1), lines(status_height)];
        let [title, strip, headings, list, status] = Layout::vertical(heights).areas(frame.area());
        cursor.follow(list.height.into(), rows);
        let bar = Style::new().reversed();
        let scroll = (0, cursor.left);
        let shown: Vec<_> = (cursor.top..rows).take(list.height.into()).map(|at| self.paint(&row(at))).collect();
        let heading_lines: Vec<_> = self.headings.iter().map(|heading| plain(heading)).collect();
        frame.render_widget(Paragraph::new(plain(&self.title)).style(bar), title);
        frame.render_widget(Paragraph::new(self.strip.iter().map(|line| self.paint(line)).collect::<Vec<_>>()), strip);
        frame.render_widget(Paragraph::new(heading_lines).style(Style::new().bold()).scroll(scroll), headings);
        frame.render_widget(Paragraph::new(shown).scroll(scroll), list);
        frame.render_widget(Paragraph::new(plain(&self.status)).style(bar).wrap(Wrap { trim: true }), status);
        if rows != 0
            && let Some(selected) = list.rows().nth(cursor.row - cursor.top)
        {
            frame.buffer_mut().set_style(selected, bar.fg(Color::Reset).not_dim());
        }
    }
}

pub fn draw_box(frame: &mut Frame<'_>, title: &str, lines: &[String], selected: Option<usize>) {
    let width = lines.iter().map(|line| width_of(line)).max().unwrap_or(0).clamp(20, 500) as u16 + 2;
    let inner = usize::from(width.min(frame.area().width).saturating_sub(2)).max(1);
    let height: usize = lines.iter().map(|line| width_of(line).div_ceil(inner).max(1)).sum();
    let area = frame.area().centered(Constraint::Length(width), Constraint::Length(height.min(500) as u16 + 2));
    let line = |(index, text): (usize, &String)| {
        let style = if selected == Some(index) { Style::new().reversed() } else { Style::new() };
        Line::styled(Styled::new(Tone::Plain, text).plain(), style)
    };
    let text = Paragraph::new(lines.iter().enumerate().map(line).collect::<Vec<_>>()).wrap(Wrap { trim: false });
    frame.render_widget(Clear, area);
    frame.render_widget(text.block(Block::bordered().title(title)), area);
}
