//! Messages for people, in which text from elsewhere stays harmless.

use std::borrow::Cow;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static IS_QUIET: AtomicBool = AtomicBool::new(false);

/// Writes a line to stderr, made safe for a terminal. A closed stderr is no reason to stop.
#[macro_export]
macro_rules! note {
    ($($format:tt)*) => { $crate::message::write_note(&format!($($format)*)) };
}

/// From now on, only warnings and errors are written.
pub fn keep_quiet() {
    IS_QUIET.store(true, Relaxed);
}

pub fn write_note(message: &str) {
    if IS_QUIET.load(Relaxed) && !message.starts_with("warning:") && !message.starts_with("error:") {
        return;
    }
    let lines: String = message.lines().map(|line| printable(line) + "\n").collect();
    let _ = std::io::stderr().write_all(lines.as_bytes());
}

/// Replaces what a terminal would act on: control characters, and those that reorder text.
pub fn printable(text: &str) -> Cow<'_, str> {
    // Nearly all text is plain ASCII, and this test of it has no branch.
    if text.bytes().fold(true, |is_plain, byte| is_plain & (b' '..=b'~').contains(&byte)) {
        return text.into();
    }
    let is_active = |it: char| it.is_control() || matches!(it, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if text.contains(is_active) { text.replace(is_active, "\u{fffd}").into() } else { text.into() }
}

/// In quotes, as JSON writes it.
pub fn json_string(text: &str) -> String {
    format!("\"{}\"", printable(text).replace('\\', "\\\\").replace('"', "\\\""))
}

/// `1234567` as `1,234,567`.
pub fn with_commas(number: u64) -> String {
    let digits = number.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}
