//! What `why` prints: for each subject, its causes in words, and the same for scripts.

mod findings;
mod json;
mod text;
mod words;

pub use findings::Findings;
pub use json::json;
pub use text::lines;
pub(crate) use text::lines_and_causes;
pub use words::contention_line;
pub(crate) use words::heading;
