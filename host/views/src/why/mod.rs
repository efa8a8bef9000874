//! What `why` prints: for each subject, its causes in words, and the same for scripts.

mod json;
mod text;
mod words;

use dp_analysis::{Explanation, Link, Paths};
use dp_profile::Profile;
pub use json::json;
pub use text::{WhyStyle, lines};
pub use words::contention_line;

/// All that `why` has found.
#[derive(Clone, Copy, Debug)]
pub struct Findings<'a> {
    pub profile: &'a Profile,
    pub paths: &'a Paths,
    pub deadlocks: &'a [Vec<Link>],
    pub explanations: &'a [Explanation],
}
