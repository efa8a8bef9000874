//! `timeline`: a strip for each thread, and the spikes.

mod json;
mod operations;
mod text;

pub use json::json;
pub use operations::{operation_lines, operations_json};
pub use text::{LABEL_WIDTH, lines, spike_story};
