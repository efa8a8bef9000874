//! What `why` finds, as the page carries it.

use dp_analysis::{Cause, Criteria, Explanation, PathId, Selection};
use dp_args::message::printable;
use dp_profile::{FunctionId, percent};
use serde_json::{Value, json};

use super::samples::Packer;
use crate::export::request::is_filtered;
use crate::why::{Findings, heading};

const MOST_CAUSES: usize = 6;
/// In percent of the slow operations' time.
const LEAST_SHARE: f64 = 3.0;

/// `None` where there is nothing to explain. A page that was filtered holds no more than was asked for.
pub(super) fn find<'a>(selection: &Selection<'a>) -> Option<Findings<'a>> {
    if !selection.has_wall_clock || is_filtered(selection) {
        return None;
    }
    let mut findings = Findings::new(selection.profile, &[], &Criteria::default(), true).ok()?;
    // The page has its own list of spikes.
    if selection.operations.is_empty() {
        findings.explanations.clear();
    }
    for Explanation { causes, total, .. } in &mut findings.explanations {
        let notable = causes.partition_point(|cause| percent(cause.time, *total) >= LEAST_SHARE);
        causes.truncate(notable.clamp(1, MOST_CAUSES));
    }
    Some(findings)
}

/// The function that each cause lies in.
pub(super) fn functions(findings: &Findings<'_>) -> Vec<FunctionId> {
    let causes = findings.explanations.iter().flat_map(|it| &it.causes);
    causes.filter_map(|cause| findings.paths.host_of(findings.profile, cause.path)).collect()
}

fn describe_cause(findings: &Findings<'_>, explanation: &Explanation, cause: &Cause, packer: &mut Packer<'_>) -> Value {
    let threads = cause.via.iter().map(|link| link.thread).chain([cause.thread]);
    let mut chain = Vec::new();
    for (text, thread) in findings.chain_of(cause).iter().zip(threads) {
        chain.push(json!({"text": printable(text), "tid": findings.profile.thread(thread).tid}));
    }
    json!({
        "share": percent(cause.time, explanation.total),
        "text": printable(&findings.headline(cause, explanation)),
        "chain": chain,
        "routes": packer.pack_episodes(&cause.episodes),
    })
}

/// The `Explanation`s of data.js. Their episodes go into the packer's columns, in order.
pub(super) fn describe(findings: &Findings<'_>, packer: &mut Packer<'_>) -> Value {
    let mut explanations = Vec::new();
    for explanation in &findings.explanations {
        let causes: Value =
            explanation.causes.iter().map(|it| describe_cause(findings, explanation, it, packer)).collect();
        let name = printable(&explanation.subject.name);
        explanations.push(json!({"name": name, "heading": printable(&heading(explanation)), "causes": causes}));
    }
    explanations.into()
}

pub(super) fn deadlock_lines(findings: &Findings<'_>) -> Vec<String> {
    let mut lines = Vec::new();
    for cycle in &findings.deadlocks {
        let chain = cycle.first().map(|first| findings.chain(cycle, first.thread, PathId::EMPTY));
        lines.extend(chain.map(|chain| format!("Deadlock: {}", chain.join(", "))));
    }
    lines
}
