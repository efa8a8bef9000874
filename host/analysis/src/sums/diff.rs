//! The change in each function between two sets of samples, and whether it is more than noise.

use std::collections::{BTreeMap, BTreeSet};

use dp_profile::{Function, FunctionId, FunctionKind, Metric, Profile, Value, Weight};
use dp_symbols::{file_name, original_name};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::groups::Sums;
use super::key::{Group, Key};
use super::noise::{Measure, noise};
use super::paths::Paths;
use super::table::Query;
use crate::select::Selection;

/// One row, before and after.
#[derive(Clone, Debug)]
pub struct Change {
    /// The value of each sort key. A binary is known by its file name, and a function without a clone's suffix.
    pub name: Vec<Value>,
    pub before: Weight,
    pub after: Weight,
    /// The change in period, in percent of the period before. `None` for a new function.
    pub percent: Option<f64>,
    /// How large a change in period noise could explain.
    pub noise: f64,
    pub is_significant: bool,
}

fn scaled(weight: Weight, scale: f64) -> Weight {
    if scale == 1.0 { weight } else { Weight { period: (weight.period as f64 * scale).round() as u64, ..weight } }
}

impl Change {
    fn new(name: Name, before: Measure, after: Measure, scale: f64, comparisons: usize) -> Self {
        let old = before.weight.period as f64 * scale;
        let new = after.weight.period as f64;
        let noise = noise(before, after, scale, comparisons);
        let percent = (old > 0.0).then(|| 100.0 * (new - old) / old);
        let is_significant = (new - old).abs() > noise;
        Self { name, before: scaled(before.weight, scale), after: after.weight, percent, noise, is_significant }
    }

    pub fn difference(&self) -> f64 {
        self.after.period as f64 - self.before.period as f64
    }
}

/// What a row is known by from one build to the next.
type Name = Vec<Value>;

/// The suffixes that compilers give to clones of a function differ from build to build.
pub fn stable_name(function: &Function) -> &str {
    let name = function.label();
    // In a Java name, `.part.` is a package.
    if function.tier.is_some() { name } else { original_name(name.split(" [clone ").next().unwrap_or(name)).0 }
}

fn name_of(profile: &Profile, keys: &[Key], group: &Group, function: FunctionId) -> Name {
    let stable_value = |key: &Key| match (key, key.value(profile, group, function)) {
        (Key::Dso, Value::Text(path)) => Value::Text(file_name(&path).into()),
        (Key::Symbol, Value::Text(_)) => Value::Text(stable_name(profile.function(function)).into()),
        (_, value) => value,
    };
    keys.iter().map(stable_value).collect()
}

/// One side of a comparison: the selected samples of an event, by their sort keys.
#[derive(Clone, Debug)]
pub struct Side {
    rows: BTreeMap<Name, Measure>,
    /// The samples that count in any row.
    total: Weight,
}

impl Side {
    /// The profile must have been read without inlined functions.
    ///
    /// Not a table's rows, because the clones of a function may call each other, and a sample counts once.
    pub fn of(selection: &Selection<'_>, metric: Metric, query: &Query) -> Self {
        let paths = Paths::for_keys(selection, query.shape, &query.keys);
        // The state decides how noisy a sum is.
        let sums = Sums::new(selection, metric, &[&query.keys[..], &[Key::State]].concat(), query.time_quantum, &paths);
        let depth = if query.counts_callers() { usize::MAX } else { 1 };
        let mut names = IndexSet::<Name, FxBuildHasher>::default();
        let mut numbers = FxHashMap::default();
        let mut weights = Vec::new();
        let mut total = Weight::default();
        let mut counted = Vec::new();
        for sum in &sums.by_path {
            counted.clear();
            for function in paths.steps(sum.path).take(depth).map(|step| step.function) {
                let is_marker = matches!(selection.function(function).kind, FunctionKind::Cut(_));
                if is_marker || !selection.has_function(function) {
                    continue;
                }
                let name = || name_of(selection, &query.keys, &sums.groups[sum.group as usize], function);
                counted.push(*numbers.entry((sum.group, function)).or_insert_with(|| names.insert_full(name()).0));
            }
            counted.sort_unstable();
            counted.dedup();
            weights.resize(names.len(), Measure::default());
            let measure = Measure::new(sum.weight, selection.context(sums.groups[sum.group as usize].context));
            for &number in &counted {
                weights[number] += measure;
            }
            if !counted.is_empty() {
                total += sum.weight;
            }
        }
        Self { rows: names.into_iter().zip(weights).collect(), total }
    }

    /// The named functions of the binaries that `other` lacks. `dso` and `symbol` are positions in a name.
    fn in_binaries_absent_from(&self, other: &Self, dso: usize, symbol: usize) -> Vec<Name> {
        let theirs: BTreeSet<_> = other.rows.keys().map(|name| &name[dso]).collect();
        let is_absent = |name: &&Name| name[symbol] != Value::Unknown && !theirs.contains(&name[dso]);
        self.rows.keys().filter(is_absent).cloned().collect()
    }

    /// Moves functions to the binary that has them in `after`, if it has another name there, as with
    /// `app-old` and `app-new`.
    fn follow_renames(&mut self, after: &Self, keys: &[Key]) {
        let Some(dso) = keys.iter().position(|key| *key == Key::Dso) else { return };
        let Some(symbol) = keys.iter().position(|key| *key == Key::Symbol) else { return };
        let without_dso = |name: &Name| [&name[..dso], &name[dso + 1..]].concat();
        let new_names = after.in_binaries_absent_from(self, dso, symbol);
        let new_names: BTreeMap<_, _> = new_names.iter().map(|name| (without_dso(name), name)).collect();
        for old in self.in_binaries_absent_from(after, dso, symbol) {
            if let Some(&new) = new_names.get(&without_dso(&old))
                && let Some(weight) = self.rows.remove(&old)
            {
                *self.rows.entry(new.clone()).or_default() += weight;
            }
        }
    }

    fn get(&self, name: &Name) -> Measure {
        self.rows.get(name).copied().unwrap_or_default()
    }
}

/// The changes in one event.
#[derive(Clone, Debug)]
pub struct Comparison {
    pub keys: Vec<Key>,
    /// Significant changes come first, largest first.
    pub changes: Vec<Change>,
    /// The totals of the two sides.
    pub before: Weight,
    pub after: Weight,
}

impl Comparison {
    /// The periods before are multiplied by `scale`, which is 1 unless the sides cover different lengths of time.
    pub fn new([mut before, after]: [Side; 2], keys: &[Key], scale: f64) -> Self {
        before.follow_renames(&after, keys);
        let names: BTreeSet<_> = before.rows.keys().chain(after.rows.keys()).collect();
        let comparisons = names.len();
        let mut changes = Vec::new();
        for name in names {
            changes.push(Change::new(name.clone(), before.get(name), after.get(name), scale, comparisons));
        }
        let mut comparison =
            Self { keys: keys.to_vec(), changes, before: scaled(before.total, scale), after: after.total };
        comparison.order_by(|change| change.difference().abs());
        comparison
    }

    /// Significant changes stay first.
    pub fn order_by(&mut self, size: impl Fn(&Change) -> f64) {
        self.changes.sort_by(|a, b| b.is_significant.cmp(&a.is_significant).then(size(b).total_cmp(&size(a))));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sketch::Sketch;
    use crate::sums::shape::Shape;
    use dp_profile::State;

    fn side(stacks: &[(&str, u64)], children: bool) -> Side {
        let mut sketch = Sketch::new();
        for &(stack, count) in stacks {
            (0..count).for_each(|time| sketch.sample(0, stack, time, 1000));
        }
        Side::of(
            &Selection::all(&sketch.finish()),
            Metric::FIRST_EVENT,
            &Query::new(vec![Key::Symbol], children, Shape::default()),
        )
    }

    fn significant(before: Side, after: Side, scale: f64) -> Vec<String> {
        let changes = Comparison::new([before, after], &[Key::Symbol], scale).changes;
        let significant = changes.iter().filter(|change| change.is_significant);
        significant.map(|change| format!("{} {}", change.name[0], change.difference())).collect()
    }

    #[test]
    fn with_children_a_sample_counts_once_in_each_caller() {
        let before = side(&[("mfgf", 100), ("mh", 100)], true);
        let after = side(&[("mfgf", 400), ("mh", 100)], true);
        assert_eq!(significant(before, after, 1.0), ["f 300000", "g 300000", "m 300000"]);
    }

    #[test]
    fn a_short_stretch_is_not_changed_by_the_samples_that_it_happens_to_lack_or_have() {
        let rest = side(&[("a", 10_000), ("r", 200)], false);
        let stretch = side(&[("a", 100), ("b", 80), ("x", 2)], false);
        assert_eq!(significant(rest, stretch, 0.01), ["b 80000"]);
    }

    #[test]
    fn a_few_waits_that_grow_long_are_no_noise() {
        const MS: u64 = 1_000_000;
        let side = |in_lock: u64, preempted: u64| {
            let mut sketch = Sketch::new();
            for round in 0..3 {
                sketch.stretch(0, "ml", State::Sleeping, round * 1000 * MS, in_lock * MS);
                sketch.stretch(1, "mp", State::Runnable, round * 1000 * MS, preempted * MS);
                sketch.stretch(2, "ms", State::Sleeping, round * 1000 * MS, (900 + in_lock / 100) * MS);
            }
            Side::of(
                &Selection::all(&sketch.finish()),
                Metric::WallClock,
                &Query::new(vec![Key::Symbol], false, Shape::default()),
            )
        };
        assert_eq!(significant(side(10, 5), side(200, 50), 1.0), ["l 570000000"]);
    }
}
