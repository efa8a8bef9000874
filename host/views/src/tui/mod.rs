//! The interactive browser: a report, and above it a stack of annotations and lists of callers.

mod browser;
mod causes;
mod code;
mod entries;
mod menu;
mod overlay;
mod relatives;
mod report;
mod screen;
mod strip;
mod waits;
mod zoom;

use std::io::IsTerminal;
use std::time::Duration;

use anyhow::Result;
pub use browser::Browser;
pub use code::Disassembly;
use crossterm::event::{self, Event, KeyEventKind};
use dp_analysis::{Criteria, Selection};
use dp_profile::Profile;
use ratatui::DefaultTerminal;
pub use report::Report;

const TICK: Duration = Duration::from_millis(100);

/// Why the browser has stopped showing a profile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pause {
    Quit,
    /// A later profile is ready.
    Refresh,
}

/// How a live profile is doing.
#[derive(Clone, Debug, Default)]
pub struct Status {
    /// The start of the report's first line, in place of the number of samples.
    pub headline: Option<String>,
    pub is_pulling: bool,
}

/// Has the terminal until it is dropped. ratatui's hook gives that back after a panic too.
pub struct Session {
    terminal: DefaultTerminal,
    browser: Browser,
    /// What the user has selected.
    criteria: Criteria,
    has_drawn: bool,
}

impl Session {
    pub fn open(mut browser: Browser, selection: &Selection<'_>) -> Result<Self> {
        browser.start(selection);
        let terminal = ratatui::try_init().inspect_err(|_| _ = ratatui::try_restore())?;
        Ok(Self { terminal, browser, criteria: selection.criteria().clone(), has_drawn: false })
    }

    /// Lets the user browse `profile` until they quit, or until `poll` gives a reason to pause.
    pub fn show(
        &mut self,
        profile: &Profile,
        status: &Status,
        mut poll: impl FnMut() -> Option<Pause>,
    ) -> Result<Pause> {
        let mut selection = Selection::new(profile, self.criteria.clone())?;
        if self.has_drawn {
            self.browser.refresh(&selection, status.is_pulling);
        }
        let mut is_stale = true;
        // A terminal that has hung up is none any more.
        while std::io::stdin().is_terminal() {
            // Keys that are held down may come faster than the screen can be drawn.
            if is_stale && !(self.has_drawn && event::poll(Duration::ZERO)?) {
                self.has_drawn = true;
                is_stale = false;
                self.terminal.draw(|frame| self.browser.draw(frame, &selection, status.headline.clone()))?;
            }
            if event::poll(TICK)? {
                is_stale = true;
                if let Event::Key(key) = event::read()?
                    && key.kind != KeyEventKind::Release
                    && self.browser.press(key, &mut selection).is_break()
                {
                    break;
                }
            }
            if let Some(pause) = poll() {
                self.criteria = selection.criteria().clone();
                return Ok(pause);
            }
        }
        Ok(Pause::Quit)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let _ = ratatui::try_restore();
    }
}
