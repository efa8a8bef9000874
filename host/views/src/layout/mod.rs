//! What the views share: the columns of a report, and the rows of an annotated function.

mod columns;
mod listing;
mod listing_notes;
mod names;
mod strip;
mod styled;
mod width;

pub use columns::{Column, Columns, Room, key_cell, node_label, recursion_mark, share_cell};
pub use listing::{Figure, Listing, ListingRow, ListingStyle, PercentType};
pub use names::Shortener;
pub use strip::{full_column, state_legend, strip_line};
pub use styled::{Styled, Tone};
pub use width::{clipped, elided, padded, width_of};

use dp_args::message::with_commas;

/// How much of a report in sentences is shown.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    pub width: usize,
    /// No small cause or idle thread is left out.
    pub shows_all: bool,
}

/// A period in its own unit: only the clocks count time.
pub fn amount(is_time: bool, period: u64) -> String {
    if is_time { format!("{:.2} ms", period as f64 / 1e6) } else { format!("{} events", with_commas(period)) }
}
