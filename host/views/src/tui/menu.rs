//! What can be done with the report's line under the cursor.

use dp_analysis::{Key, Selection};
use dp_symbols::file_name;

use super::overlay::{Choice, Overlay};
use super::report::Report;
use super::screen::Cursor;
use super::zoom::Zoom;
use crate::layout::clipped;

const NAME_WIDTH: usize = 60;

pub fn menu(selection: &Selection<'_>, report: &Report, zoom: &Zoom) -> Overlay {
    let filter = &selection.criteria().filter;
    let way = |is_in| if is_in { "out of" } else { "into" };
    let mut choices = Vec::new();
    let mut offer = |key, label| choices.push(Choice { label, key });
    if let Some(function) = report.function() {
        offer('a', format!("Annotate {}", clipped(selection.function(function).name(), NAME_WIDTH)));
        if report.table.has_stacks {
            offer('x', "Show its callers and callees".into());
            offer('z', format!("Zoom {} its subtree", way(report.query.root == Some(function))));
        }
    }
    if let Some(group) = report.threads() {
        let by_comm = report.query.keys.contains(&Key::Comm);
        let name = if by_comm { selection.comm(group.comm) } else { &selection.thread(group.thread).comm };
        offer('t', format!("Zoom {} thread {}", way(zoom.is_in_thread(filter)), name));
    }
    if let Some(function) = report.function_of_library() {
        let library = file_name(&selection.function(function).dso);
        offer('d', format!("Zoom {} library {library}", way(zoom.is_in_library(filter))));
    }
    offer('q', "Quit".into());
    Overlay::Menu { choices, cursor: Cursor::default() }
}
