//! Whether anything has grown past a limit.

use super::comparison::{Change, Comparison};
use super::interval::Interval;
use super::side::Nature;

/// A row with this share of the total, in percent, must be shown not to have grown.
const GATED_SHARE: f64 = 5.0;
/// Advice stops at this many times the runs or samples.
const MOST_FACTOR: f64 = 100.0;

/// From best to worst. It is displayed as in JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    Passed,
    Undecided,
    #[strum(to_string = "failed")]
    Grown,
}

/// A verdict, and the row that it rests on.
#[derive(Clone, Debug)]
pub struct Judgement {
    pub verdict: Verdict,
    /// The one that grew most, or is furthest from being settled. The total has no name.
    pub change: Option<Change>,
    /// For `Undecided`: how many times as many runs, or with one run samples, would settle it if the estimate holds. `None`
    /// if no sensible number would.
    pub factor: Option<f64>,
}

/// Past the limit, an estimate needs to be significant, and short of it an upper bound does.
fn is_settled(interval: Interval, limit: f64) -> bool {
    if interval.percent > limit { interval.low > 0.0 } else { interval.high <= limit }
}

fn factor_to_settle(change: &Change, limit: f64) -> Option<f64> {
    let [before, after] = [change.before, change.after].map(|weight| weight.period as f64);
    let interval_with = |factor: f64| match change.evidence {
        Some(evidence) => evidence.interval(factor),
        None => Interval::around(before, after, change.interval.noise / factor.sqrt()),
    };
    let factors =
        std::iter::successors(Some(1.1), |factor| Some(factor * 1.1)).take_while(|&factor| factor <= MOST_FACTOR);
    factors.into_iter().find(|&factor| is_settled(interval_with(factor), limit))
}

/// One run does not show how times vary between runs, but the other rows give an idea. A row has grown only if it is past the
/// limit by more than any of those has moved.
fn stands_out(comparison: &Comparison, change: &Change, gated: &[&Change], limit: f64) -> bool {
    let others = gated.iter().filter(|other| other.name != change.name && !other.name.is_empty());
    let unrest = others.map(|other| other.interval.percent.abs()).reduce(f64::max);
    comparison.nature == Nature::CpuTime && unrest.is_some_and(|unrest| change.interval.low > limit + unrest)
}

/// `limit` is in percent. Rows that are `excused` do not count.
pub fn judge(comparison: &Comparison, limit: f64, is_excused: impl Fn(&Change) -> bool) -> Judgement {
    let is_gated = |change: &&Change| comparison.share_of(change).is_some_and(|share| share >= GATED_SHARE);
    // Work that has only moved to a new name has not grown.
    let as_judged =
        |change: &Change| comparison.renamed.iter().find(|it| it.name == change.name).unwrap_or(change).clone();
    let changes: Vec<_> = comparison.changes.iter().map(as_judged).collect();
    let gated: Vec<_> = changes.iter().filter(is_gated).chain(&comparison.total).collect();
    let knows_noise = comparison.has_runs() || comparison.nature == Nature::Count;
    let has_grown = |change: &&Change| {
        let is_over = change.is_significant && change.interval.percent > limit && !is_excused(change);
        is_over && (knows_noise || stands_out(comparison, change, &gated, limit))
    };
    let by_growth = |a: &&Change, b: &&Change| a.difference().total_cmp(&b.difference());
    let grown = changes.iter().filter(has_grown).max_by(by_growth).or(comparison.total.as_ref().filter(has_grown));
    if let Some(change) = grown {
        return Judgement { verdict: Verdict::Grown, change: Some(change.clone()), factor: None };
    }
    if !knows_noise && comparison.total.is_some() {
        let suspect = changes.iter().filter(|it| it.is_significant && it.interval.percent > limit).max_by(by_growth);
        return Judgement { verdict: Verdict::Undecided, change: suspect.cloned(), factor: None };
    }
    let open = gated.into_iter().filter(|change| change.interval.high > limit);
    let hardest = open
        .map(|change| (change, factor_to_settle(change, limit)))
        .max_by(|(_, a), (_, b)| a.unwrap_or(f64::MAX).total_cmp(&b.unwrap_or(f64::MAX)));
    match hardest {
        Some((change, factor)) => Judgement { verdict: Verdict::Undecided, change: Some(change.clone()), factor },
        None => Judgement { verdict: Verdict::Passed, change: None, factor: None },
    }
}
