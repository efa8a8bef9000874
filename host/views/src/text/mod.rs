//! Plain text, for pipes and `--stdio`.

mod annotation;
mod diff;
mod gate;
mod graph;
mod header;
mod hierarchy;
mod outline;
mod printer;
mod report;
mod separated;
mod summary;
mod verdict;

pub use diff::{DiffStyle, Method, change_label};
pub use gate::{cause_line, verdict_line};
pub use graph::{Graph, GraphForm};
pub use printer::Printer;
pub use report::ReportStyle;
pub use verdict::verdict;
