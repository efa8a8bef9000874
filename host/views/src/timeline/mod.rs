//! `timeline`: a strip for each thread, and the spikes.

mod json;
mod text;

pub use json::json;
pub use text::{LABEL_WIDTH, lines, spike_story};
