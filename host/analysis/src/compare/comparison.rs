//! The change in each row between two sets of runs.

use std::collections::BTreeSet;

use dp_profile::{Value, Weight};
use statrs::statistics::{Data, Median, Statistics};

use super::interval::{Interval, Mean, MeanOf};
use super::noise::{Measure, noise};
use super::side::{Name, Nature, Side};
use crate::sums::Key;

/// The chance that any interval of a comparison of runs misses the truth. Half goes to the main rows, so that a long tail
/// of small ones does not blunt those.
const RISK: f64 = 0.01;
/// In percent of the total.
const MAIN_SHARE: f64 = 2.0;
/// With fewer main rows, a change in one cannot be told from a change in the machine.
const FEWEST_WITNESSES: usize = 3;
/// Runs a side.
const FEWEST_TO_FIT: usize = 5;
/// Up to so many samples a run, a row varies at least as Poisson has it, even if its few runs happen to agree.
const FEW_SAMPLES: f64 = 10.0;
/// A new row may be an old one under another name if their sizes differ by no more than one part in this many.
const RENAMED_WITHIN_ONE_IN: u64 = 5;
const MOST_RENAMED: usize = 200;

/// One row, before and after.
#[derive(Clone, Debug)]
pub struct Change {
    /// The value of each sort key. A binary is known by its file name, and a function by its stable name.
    pub name: Vec<Value>,
    /// In one run, on average.
    pub before: Weight,
    pub after: Weight,
    pub interval: Interval,
    /// It has changed by more than noise, and not merely along with all the others.
    pub is_significant: bool,
    /// What the interval comes from, if that is the spread of runs.
    pub(super) evidence: Option<Evidence>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Evidence {
    /// Before and after. Those of a function's time are trimmed.
    means: [Mean; 2],
    untrimmed: [Mean; 2],
    risk: f64,
}

impl Evidence {
    /// As it would be from `factor` times as many runs. Code may be slow in only a few runs, so none is left out of
    /// the upper bound, on which a gate passes.
    pub fn interval(self, factor: f64) -> Interval {
        let between = |[before, after]: [Mean; 2]| {
            Interval::between(before.with_more_runs(factor), after.with_more_runs(factor), self.risk)
        };
        let interval = between(self.means);
        Interval { high: interval.high.max(between(self.untrimmed).high), ..interval }
    }
}

impl Change {
    fn from_evidence(name: Name, [before, after]: [Weight; 2], evidence: Evidence) -> Self {
        let interval = evidence.interval(1.0);
        Self { name, before, after, interval, is_significant: interval.is_significant(), evidence: Some(evidence) }
    }

    pub fn difference(&self) -> f64 {
        self.after.period as f64 - self.before.period as f64
    }
}

/// One row's measure in each run, before and after.
struct Row {
    name: Name,
    runs: [Vec<Measure>; 2],
}

/// A figure for each run, before and after.
type ByRun = [Vec<f64>; 2];

/// How the slowness of each run is taken out of a row's values.
#[derive(Clone, Copy)]
enum Evening<'a> {
    None,
    InProportion(&'a ByRun),
    /// As far as the row is seen to follow it. Code that waits for memory suffers more from a neighbour than other code.
    Fitted(&'a ByRun),
}

impl Row {
    fn values(&self) -> ByRun {
        self.runs.each_ref().map(|runs| runs.iter().map(|run| run.weight.period as f64).collect())
    }

    fn sums(&self) -> [Measure; 2] {
        self.runs.each_ref().map(|runs| {
            let mut sum = Measure::default();
            runs.iter().for_each(|&run| sum += run);
            sum
        })
    }

    /// Of one run. The period before counts `scale` times.
    fn weights(&self, scale: f64) -> [Weight; 2] {
        let sums = self.sums();
        [(0, scale), (1, 1.0)].map(|(side, scale)| {
            let (sum, runs) = (sums[side].weight, self.runs[side].len().max(1) as u64);
            Weight {
                period: (sum.period as f64 * scale / runs as f64).round() as u64,
                samples: sum.samples.div_ceil(runs),
            }
        })
    }

    fn means(&self, evening: Evening<'_>, mean_of: MeanOf) -> [Mean; 2] {
        let [mut both, after] = self.sums();
        both += after;
        let step = both.weight.period as f64 / both.draws().max(1) as f64;
        let draws = both.draws() as f64 / (self.runs[0].len() + self.runs[1].len()) as f64;
        let least_variance = if both.is_sampled() { step * step * draws.min(FEW_SAMPLES) } else { 0.0 };
        let mut values = self.values();
        match evening {
            Evening::None => {}
            Evening::InProportion(slowness) => {
                for (value, slowness) in values.iter_mut().flatten().zip(slowness.iter().flatten()) {
                    *value /= slowness;
                }
            }
            Evening::Fitted(slowness) => return Mean::at_equal(slowness, &values, |it| mean_of(it, least_variance)),
        }
        values.map(|values| mean_of(&values, least_variance))
    }

    fn evidence(&self, evening: Evening<'_>, mean_of: MeanOf, risk: f64) -> Evidence {
        Evidence { means: self.means(evening, mean_of), untrimmed: self.means(evening, Mean::of), risk }
    }

    /// From sampling noise alone.
    fn single_change(&self, scale: f64, comparisons: usize, nature: Nature) -> Change {
        let ([before, after], [old, new]) = (self.weights(scale), self.sums());
        let [old_runs, new_runs] = self.runs.each_ref().map(|runs| runs.len() as f64);
        let noise = noise(old, new, scale * new_runs / old_runs, comparisons, nature != Nature::Count) / new_runs;
        let interval = Interval::around(before.period as f64, after.period as f64, noise);
        let is_significant = interval.is_significant();
        Change { name: self.name.clone(), before, after, interval, is_significant, evidence: None }
    }
}

/// How slow the machine was in each run: the median, over the `witnesses`, of a row's value against its usual one.
fn slowness(witnesses: &[&Row]) -> Option<ByRun> {
    let values: Vec<_> =
        witnesses.iter().map(|row| row.values()).filter(|it| it.iter().flatten().all(|&value| value > 0.0)).collect();
    if values.len() < FEWEST_WITNESSES {
        return None;
    }
    let usual: Vec<f64> = values.iter().map(|row| row.iter().flatten().mean()).collect();
    let of_run = |side: usize, run: usize| {
        Data::new(Vec::from_iter(values.iter().zip(&usual).map(|(row, usual)| row[side][run] / usual))).median()
    };
    Some([0, 1].map(|side| (0..values[0][side].len()).map(|run| of_run(side, run)).collect()))
}

/// Pairs the largest new rows, each with the one nearest its size among those that are gone.
fn renamings(rows: &[Row], scale: f64) -> Vec<Row> {
    let only_on = |side: usize| {
        let sized = rows.iter().map(|row| (row, row.weights(scale).map(|weight| weight.period)));
        let mut found: Vec<_> =
            sized.filter(|(_, sizes)| sizes[1 - side] == 0).map(|(row, it)| (row, it[side])).collect();
        found.sort_by_key(|&(_, size)| std::cmp::Reverse(size));
        found.truncate(MOST_RENAMED);
        found
    };
    let mut gone = only_on(0);
    let mut pairs = Vec::new();
    for (new, size) in only_on(1) {
        let nearest = (0..gone.len()).min_by_key(|&index| gone[index].1.abs_diff(size));
        if let Some(index) = nearest.filter(|&index| gone[index].1.abs_diff(size) <= size / RENAMED_WITHIN_ONE_IN) {
            let before = gone.remove(index).0.runs[0].clone();
            pairs.push(Row { name: new.name.clone(), runs: [before, new.runs[1].clone()] });
        }
    }
    pairs
}

/// The changes in one event, or in the operations.
#[derive(Clone, Debug, Default)]
pub struct Comparison {
    pub keys: Vec<Key>,
    pub nature: Nature,
    /// Significant changes come first, largest first.
    pub changes: Vec<Change>,
    /// `None` if the rows do not add up to anything. It is never evened out, or trimmed.
    pub total: Option<Change>,
    /// Some of the new rows again, each against one of about its size that is gone.
    pub(super) renamed: Vec<Change>,
    /// How many, before and after.
    pub runs: [usize; 2],
    /// The machine's speed varied from run to run, and the rows' changes are those at an equal speed.
    pub is_evened: bool,
    /// The change, in percent, that most of the main rows share, if that is more than noise.
    pub common_change: Option<f64>,
}

impl Comparison {
    /// `sides` are the runs before and those after. The periods before are multiplied by `scale`, which is 1 unless single
    /// runs cover different lengths of time. The comparison is one of `family`, which share the risk of an error.
    pub fn new(mut sides: [Vec<Side>; 2], keys: &[Key], nature: Nature, scale: f64, family: usize) -> Self {
        let all_after = Side { rows: sides[1].iter().flat_map(|run| run.rows.clone()).collect(), total: None };
        sides[0].iter_mut().for_each(|run| run.follow_renames(&all_after, keys));
        let row = |name: Name, measure: &dyn Fn(&Side) -> Measure| Row {
            name,
            runs: sides.each_ref().map(|runs| runs.iter().map(measure).collect()),
        };
        let has_total = sides.iter().flatten().any(|run| run.total.is_some());
        let total = has_total.then(|| row(Vec::new(), &|run| run.total.unwrap_or_default()));
        let mut names: BTreeSet<_> = sides.iter().flatten().flat_map(|run| run.rows.keys()).collect();
        // A run that had no such operation did not do it in no time.
        names.retain(|name| has_total || sides.iter().flatten().all(|run| run.rows.contains_key(*name)));
        let rows: Vec<_> = names.into_iter().map(|name| row(name.clone(), &|run| run.get(name))).collect();

        let runs = sides.each_ref().map(Vec::len);
        let mut comparison = Self { keys: keys.to_vec(), nature, runs, ..Self::default() };
        let renamed = renamings(&rows, scale);
        if comparison.has_runs() {
            comparison.compare_runs(&rows, total.as_ref(), &renamed, RISK / family as f64);
        } else {
            let change = |row: &Row| row.single_change(scale, rows.len().max(1), nature);
            comparison.changes = rows.iter().map(change).collect();
            comparison.total = total.as_ref().map(change);
            comparison.renamed = renamed.iter().map(change).collect();
        }
        comparison.order_by(|change| change.difference().abs());
        comparison
    }

    /// Of one count of `stat -r`, which has summed its runs up. The comparison is one of `family`.
    pub fn of_means(means: [Mean; 2], nature: Nature, family: usize) -> Self {
        let weights = means.map(|mean| Weight { period: mean.value.round() as u64, samples: 0 });
        let evidence = Evidence { means, untrimmed: means, risk: RISK / family as f64 };
        let total = Change::from_evidence(Vec::new(), weights, evidence);
        Self { nature, total: Some(total), runs: means.map(|mean| mean.runs), ..Self::default() }
    }

    fn compare_runs(&mut self, rows: &[Row], total: Option<&Row>, renamed: &[Row], risk: f64) {
        let totals = total.map(|total| total.weights(1.0));
        let is_main = |row: &Row| {
            totals.is_none_or(|totals| (0..2).any(|side| row.weights(1.0)[side].share_of(totals[side]) >= MAIN_SHARE))
        };
        let main: Vec<_> = rows.iter().filter(|row| is_main(row)).collect();
        let main_risk = risk / 2.0 / (main.len() + 1) as f64;
        let small_risk = risk / 2.0 / (rows.len() - main.len()).max(1) as f64;
        let mean_of: MeanOf = if self.nature == Nature::Count || total.is_none() { Mean::of } else { Mean::trimmed };
        let change = |row: &Row, evening: Evening<'_>| {
            let risk = if is_main(row) { main_risk } else { small_risk };
            let (weights, means) = (row.weights(1.0), row.means(Evening::None, mean_of));
            let weights = [0, 1].map(|side| Weight { period: means[side].value.round() as u64, ..weights[side] });
            Change::from_evidence(row.name.clone(), weights, row.evidence(evening, mean_of, risk))
        };
        self.total = total.map(|total| {
            Change::from_evidence(Vec::new(), total.weights(1.0), total.evidence(Evening::None, Mean::of, main_risk))
        });

        // Evening out takes away only a difference in speed that chance could explain. A larger one may be the code's.
        let holds_for_most = |slowness: &ByRun| {
            let alike =
                main.iter().map(|row| change(row, Evening::InProportion(slowness))).filter(|it| !it.is_significant);
            alike.map(|it| totals.map_or(0.0, |totals| it.before.share_of(totals[0]))).sum::<f64>() > 50.0
        };
        let slowness = slowness(&main).filter(holds_for_most);
        if let Some(slowness) = &slowness {
            let [before, after] = slowness.each_ref().map(|runs| Mean::of(runs, 0.0));
            let shift = Interval::between(before, after, main_risk);
            let unrest = |evening| {
                main.iter().flat_map(|row| row.means(evening, mean_of)).map(|mean| mean.variance).sum::<f64>()
            };
            self.common_change = shift.is_significant().then_some(shift.percent);
            let can_fit = self.nature != Nature::Count && self.runs.iter().all(|&runs| runs >= FEWEST_TO_FIT);
            self.is_evened =
                can_fit && self.common_change.is_none() && unrest(Evening::Fitted(slowness)) < unrest(Evening::None);
        }
        let own_change = |row: &Row| {
            let mut own =
                change(row, slowness.as_ref().filter(|_| self.is_evened).map_or(Evening::None, Evening::Fitted));
            if let Some(slowness) = slowness.as_ref().filter(|_| self.common_change.is_some()) {
                let beside_others = change(row, Evening::InProportion(slowness));
                own.is_significant &=
                    beside_others.is_significant && beside_others.interval.percent * own.interval.percent > 0.0;
            }
            own
        };
        (self.changes, self.renamed) =
            (rows.iter().map(own_change).collect(), renamed.iter().map(own_change).collect());
    }

    /// Whether the noise is measured, which takes two runs a side.
    pub fn has_runs(&self) -> bool {
        self.runs.iter().all(|&runs| runs >= 2)
    }

    /// The greater of a row's shares of the two totals, in percent. `None` if there is no total.
    pub fn share_of(&self, change: &Change) -> Option<f64> {
        self.total.as_ref().map(|total| change.before.share_of(total.before).max(change.after.share_of(total.after)))
    }

    /// Significant changes stay first.
    pub fn order_by(&mut self, size: impl Fn(&Change) -> f64) {
        self.changes.sort_by(|a, b| b.is_significant.cmp(&a.is_significant).then(size(b).total_cmp(&size(a))));
    }
}
