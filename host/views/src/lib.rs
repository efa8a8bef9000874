//! Every way to show a profile. `layout` arranges rows and listings once, as styled lines; `text`,
//! `tui` and the HTML page only put those lines on their medium.

pub mod binder;
pub mod export;
pub mod json;
pub mod layout;
pub mod script;
pub mod text;
pub mod timeline;
pub mod tui;
pub mod waits;
pub mod why;

/// The number of lines of the terminal, if there is one.
pub fn terminal_height() -> Option<usize> {
    crossterm::terminal::size().ok().map(|(_, lines)| lines.into()).filter(|&lines| lines != 0)
}

/// The number of columns of the terminal, if there is one.
pub fn terminal_width() -> Option<usize> {
    crossterm::terminal::size().ok().map(|(columns, _)| columns.into()).filter(|&columns| columns != 0)
}

/// Whether the terminal takes escape sequences. A Windows console does only once it has been asked to, which this does.
pub fn terminal_takes_escapes() -> bool {
    #[cfg(windows)]
    return crossterm::ansi_support::supports_ansi();
    #[cfg(not(windows))]
    true
}
