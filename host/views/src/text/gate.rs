//! The sentences with which `diff` ends.

use dp_analysis::{Comparison, Grown, Judgement, Nature, Verdict};
use dp_args::duration::readable;

use super::diff::{change_label, change_text};

/// `label` is that of a row of operations, and `times` are the cause's nanoseconds before and after.
pub fn cause_line(label: &str, grown: &Grown, times: [f64; 2]) -> String {
    let place = grown.function.as_ref().map(|function| format!(" in {function}")).unwrap_or_default();
    let [before, after] = times.map(|time| readable(time as u64));
    format!("The {label} grew mostly in this cause: {}, {}{place}, from {before} to {after}", grown.comm, grown.kind)
}

fn remedy(comparison: &Comparison, judgement: &Judgement) -> String {
    let runs = comparison.runs[0].min(comparison.runs[1]);
    match judgement.factor {
        _ if !comparison.has_runs() && comparison.nature != Nature::Count => {
            "One run does not show how much runs differ: record about 10 runs a side, with record -r 10 -o FOLDER"
                .into()
        }
        Some(factor) if comparison.has_runs() => {
            format!("About {} more runs a side would settle it", (runs as f64 * factor).ceil() as usize - runs)
        }
        Some(factor) => format!("About {:.0} times as many samples would settle it, or record -r 5", factor.ceil()),
        None => "It is so near the limit, or so unsteady, that 100 times as many runs would not settle it".into(),
    }
}

/// `event` is the name of the comparison that the judgement is of, and `limit` is in percent.
pub fn verdict_line(event: &str, comparison: &Comparison, judgement: &Judgement, limit: f64) -> String {
    let change = judgement
        .change
        .as_ref()
        .map(|change| format!("{} is {} in {event}", change_label(change), change_text(change)));
    match (judgement.verdict, change) {
        (Verdict::Passed, _) => {
            format!("Passed: neither the total nor any function with 5% of it grew by more than {limit}%")
        }
        (Verdict::Grown, change) => {
            let is_total = judgement.change.as_ref().is_some_and(|change| change.name.is_empty());
            let blame =
                if is_total && !comparison.changes.is_empty() { ", and no one function stands out" } else { "" };
            let evened = if comparison.is_evened && !is_total { ", at an equal speed of the machine" } else { "" };
            format!("Grown past {limit}%: {}{evened}{blame}", change.unwrap_or_default())
        }
        (Verdict::Undecided, change) => {
            let detail = change.map(|change| format!(": {change}")).unwrap_or_default();
            format!("Undecided: these runs cannot tell a growth of {limit}%{detail}. {}", remedy(comparison, judgement))
        }
    }
}
