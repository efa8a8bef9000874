//! Phrases that findings and views share.

use dp_args::message::with_commas;

/// `1 call`, or `1,200 calls`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", with_commas(count), if count == 1 { "" } else { "s" })
}

/// `a, b and 3 more`, where `most` is 2.
pub fn first_few(names: &[String], most: usize) -> String {
    match names.len().saturating_sub(most) {
        0 => names.join(", "),
        more => format!("{} and {more} more", names[..most].join(", ")),
    }
}
