//! The slowest operations, beside a timeline.

use dp_analysis::{Selection, Timeline, calls_by_name};
use dp_args::duration::readable;
use dp_profile::{Operation, Value as Shown};
use serde_json::{Value, json};

use super::text::LABEL_WIDTH;
use crate::json::seconds;
use crate::layout::{Styled, Tone, clipped};

const MOST_SHOWN: usize = 5;
const MOST_OF_A_KIND: usize = 3;

/// The slowest of each kind, the slowest of all first.
fn slowest<'a>(selection: &Selection<'a>) -> Vec<&'a Operation> {
    let mut slowest = Vec::new();
    for calls in calls_by_name(selection) {
        let mut all: Vec<_> = calls.all().filter(|call| call.duration() != 0).collect();
        all.sort_by_key(|call| std::cmp::Reverse(call.duration()));
        slowest.extend(all.into_iter().take(MOST_OF_A_KIND));
    }
    slowest.sort_by_key(|call| std::cmp::Reverse(call.duration()));
    slowest
}

/// A row for each, on the timeline's columns, and the flags that select it. Empty if no operation is selected.
pub fn operation_lines(selection: &Selection<'_>, timeline: &Timeline) -> Vec<Styled> {
    let mut lines = Vec::new();
    for operation in slowest(selection).into_iter().take(MOST_SHOWN) {
        let times = selection.recorded_times(operation);
        let [first, last] =
            [times.start, times.end.saturating_sub(1).max(times.start)].map(|time| timeline.quanta.index_of(time));
        let thread = selection.thread(operation.thread);
        let (name, length) = (selection.label_of(operation), readable(operation.duration()));
        let label = format!("{:1$} {length:>8} ", clipped(name, LABEL_WIDTH - 10), LABEL_WIDTH - 10);
        lines.push(
            Styled::new(Tone::Plain, &format!("{label}{:first$}", "")).with(Tone::Hot, &"━".repeat(last - first + 1)),
        );
        let flags = format!("--time {},{} --tid {}", Shown::Time(times.start), Shown::Time(times.end), thread.tid);
        lines.push(
            Styled::new(Tone::Plain, &format!("    {flags}"))
                .with(Tone::Faint, &format!("    {name}, in {}", thread.comm)),
        );
    }
    if !lines.is_empty() {
        let heading = "The slowest operations. Give one's flags to `droidperf why` or `report`:";
        lines.insert(0, Styled::new(Tone::Plain, heading));
        lines.push(Styled::default());
    }
    lines
}

pub fn operations_json(selection: &Selection<'_>) -> Value {
    let describe = |operation: &Operation| {
        let thread = selection.thread(operation.thread);
        let (start, end) = (seconds(operation.times.start), seconds(operation.times.end));
        json!({"name": selection.label_of(operation), "start": start, "end": end, "tid": thread.tid, "comm": thread.comm})
    };
    slowest(selection).into_iter().map(describe).collect()
}
