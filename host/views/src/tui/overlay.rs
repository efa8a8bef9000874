//! What opens over a view: help, a menu, or a line to type in.

use crossterm::event::KeyCode;
use ratatui::Frame;

use super::screen::{Cursor, draw_box};

pub const REPORT_KEYS: &str = "\
Enter    expand or collapse, or open the menu
m        open the menu
E, C     expand all, collapse all
o        caller or callee order
c        Self or Children
s, S     order by the next column, type sort keys
a        annotate
x        callers and callees
z        zoom to the function's subtree, and out
t, d     zoom to the thread or library, and out
/        filter
Tab      next event
w, y     where the time went, why the slow ones were slow
v        what is lost, unnamed or cut, and why
<, >     scroll sideways, with whole names
q        quit";

pub const RELATIVES_KEYS: &str = "\
Enter    go to that function
a        annotate
q        go back one step";

pub const WAITS_KEYS: &str = "\
Enter    the functions of this thread
f        follow the wait to the thread that ended it
Esc      zoom out
w        the table of functions, where w leads back
y        why the slow operations were slow
i        show or fold the idle threads
q        quit";

pub const CAUSES_KEYS: &str = "\
Enter    the stacks of this cause, where Esc zooms out
a        annotate its function
q        go back one step";

pub const CODE_KEYS: &str = "\
Enter    follow a branch, enter a call, return
q        go back one step
Tab, H   next hottest instruction, the hottest
s        source
o        addresses and bytes
J        the number of jumps to each target
t        percent, period or samples
p, b     local or global, period or hits
/, n, N  search, again, backwards
<, >     scroll sideways";

pub const TIME_KEYS: &str = "\
[, ]     select an earlier or later time
{, }     make it shorter or longer
*, r     select the next spike, type a range
=        select all the time";

/// What a typed line is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Question {
    Search,
    SortKeys,
    TimeRange,
}

/// A line of a menu, and the key that it stands for.
pub struct Choice {
    pub label: String,
    pub key: char,
}

/// Takes the keys until it closes.
pub enum Overlay {
    Text { title: &'static str, lines: Vec<String> },
    Menu { choices: Vec<Choice>, cursor: Cursor },
    Prompt { question: Question, text: String },
}

/// What a key did to an overlay.
pub enum Outcome {
    Open(Overlay),
    Closed,
    Chose(char),
    Answered(Question, String),
}

impl Overlay {
    pub fn prompt(question: Question) -> Self {
        Self::Prompt { question, text: String::new() }
    }

    pub fn press(mut self, key: KeyCode) -> Outcome {
        match (&mut self, key) {
            (Self::Text { .. }, _) | (_, KeyCode::Esc) => return Outcome::Closed,
            (Self::Menu { .. }, KeyCode::Char('q') | KeyCode::Left) => return Outcome::Closed,
            (Self::Menu { choices, cursor }, KeyCode::Enter | KeyCode::Right) => {
                return Outcome::Chose(choices[cursor.row].key);
            }
            (Self::Menu { choices, cursor }, key) => _ = cursor.press(key, choices.len()),
            (Self::Prompt { question, text }, KeyCode::Enter) => {
                return Outcome::Answered(*question, text.trim().into());
            }
            (Self::Prompt { text, .. }, KeyCode::Char(character)) => text.push(character),
            (Self::Prompt { text, .. }, KeyCode::Backspace) => _ = text.pop(),
            (Self::Prompt { .. }, _) => {}
        }
        Outcome::Open(self)
    }

    /// What a prompt puts on the last line.
    pub fn status(&self) -> Option<String> {
        let Self::Prompt { question, text } = self else { return None };
        Some(match question {
            Question::Search => format!("/{text}"),
            Question::SortKeys => format!("--sort {text}"),
            Question::TimeRange => format!("--time {text}"),
        })
    }

    pub fn draw(&self, frame: &mut Frame<'_>) {
        match self {
            Self::Text { title, lines } => draw_box(frame, title, lines, None),
            Self::Menu { choices, cursor } => {
                let labels: Vec<_> = choices.iter().map(|choice| choice.label.clone()).collect();
                draw_box(frame, "Menu", &labels, Some(cursor.row));
            }
            Self::Prompt { .. } => {}
        }
    }
}
