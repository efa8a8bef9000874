//! The interactive browser: a report, and above it a stack of annotated functions.

mod browser;
mod code;
mod report;
mod screen;

use std::io::IsTerminal;
use std::time::Duration;

use anyhow::Result;
pub use browser::{Browser, Disassembly};
use crossterm::event::{self, Event, KeyEventKind};
use dp_profile::Profile;
use ratatui::DefaultTerminal;
pub use report::Report;

const TICK: Duration = Duration::from_millis(100);

pub enum News {
    None,
    Changed {
        is_pulling: bool,
    },
    /// Leave the browser.
    Stop,
}

/// Where the profile comes from: a file that has been read, or a device that is still sampling.
pub trait Feed {
    fn profile(&mut self) -> &mut Profile;
    fn poll(&mut self) -> Result<News>;
    /// The start of the report's first line, in place of the number of samples.
    fn headline(&self) -> Option<String> {
        None
    }
}

fn run(terminal: &mut DefaultTerminal, feed: &mut dyn Feed, mut browser: Browser) -> Result<()> {
    let mut is_stale = true;
    // A terminal that has hung up is none any more.
    while std::io::stdin().is_terminal() {
        if std::mem::take(&mut is_stale) {
            let headline = feed.headline();
            terminal.draw(|frame| browser.draw(frame, feed.profile(), headline))?;
        }
        if event::poll(TICK)? {
            is_stale = true;
            if let Event::Key(key) = event::read()?
                && key.kind != KeyEventKind::Release
                && browser.press(key, feed.profile()).is_break()
            {
                return Ok(());
            }
        }
        match feed.poll()? {
            News::None => {}
            News::Changed { is_pulling } => {
                browser.refresh(feed.profile(), is_pulling);
                is_stale = true;
            }
            News::Stop => break,
        }
    }
    Ok(())
}

/// Takes over the terminal until the user quits. ratatui's hook gives it back after a panic too.
pub fn browse(feed: &mut dyn Feed, browser: Browser) -> Result<()> {
    let result = ratatui::try_init().map_err(Into::into).and_then(|mut terminal| run(&mut terminal, feed, browser));
    let _ = ratatui::try_restore();
    result
}
