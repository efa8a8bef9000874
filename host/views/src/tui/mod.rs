//! The interactive browser: a report, and above it a stack of annotations and lists of callers.

mod browser;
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
use dp_profile::Profile;
use ratatui::DefaultTerminal;
pub use report::Report;

const TICK: Duration = Duration::from_millis(100);

/// What has happened to a feed since it was last polled.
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
    browser.start(feed.profile());
    let mut is_stale = true;
    let mut has_drawn = false;
    // A terminal that has hung up is none any more.
    while std::io::stdin().is_terminal() {
        // Keys that are held down may come faster than the screen can be drawn.
        if is_stale && !(has_drawn && event::poll(Duration::ZERO)?) {
            has_drawn = true;
            is_stale = false;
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
