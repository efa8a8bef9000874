//! What one run comes to, under names that last from build to build.

use std::collections::{BTreeMap, BTreeSet};

use dp_profile::{FunctionId, FunctionKind, Metric, Profile, State, Value};
use dp_symbols::file_name;
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::growth::Percentile;
use super::names::stable_name;
use super::noise::Measure;
use crate::select::Selection;
use crate::sums::{Group, Key, Paths, Query, Sums, calls_by_name};

/// What a row is known by from one build to the next.
pub(super) type Name = Vec<Value>;

fn name_of(profile: &Profile, keys: &[Key], group: &Group, function: FunctionId) -> Name {
    let stable_value = |key: &Key| match (key, key.value(profile, group, function)) {
        (Key::Dso, Value::Text(path)) => Value::Text(file_name(&path).into()),
        (Key::Symbol, Value::Text(_)) => Value::Text(stable_name(profile.function(function)).into()),
        (_, value) => value,
    };
    keys.iter().map(stable_value).collect()
}

/// What a figure depends on, beside the code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Nature {
    /// Nothing much: instructions, faults, calls.
    #[default]
    Count,
    /// The machine's speed.
    CpuTime,
    /// That, and whatever else runs.
    WallTime,
}

impl Nature {
    pub fn of(profile: &Profile, metric: Metric) -> Self {
        if metric.is_wall_clock() { Self::WallTime } else { Self::of_event(profile.name_of(metric)) }
    }

    /// Misses depend on a cache's neighbours, and switches on the scheduler's other work.
    pub fn of_event(name: &str) -> Self {
        let is_counted =
            ["instructions", "page-faults", "minor-faults", "probe", "syscalls:"].iter().any(|it| name.contains(it));
        if is_counted { Self::Count } else { Self::CpuTime }
    }
}

/// One run of one side of a comparison: the selected samples of an event, by their sort keys.
#[derive(Clone, Debug, Default)]
pub struct Side {
    pub(super) rows: BTreeMap<Name, Measure>,
    /// The samples that count in any row. `None` if the rows do not add up to anything.
    pub(super) total: Option<Measure>,
}

impl Side {
    /// The profile must have been read without inlined functions.
    ///
    /// Not a table's rows, because the clones of a function may call each other, and a sample counts once.
    pub fn of(selection: &Selection<'_>, metric: Metric, query: &Query, skips_runnable: bool) -> Self {
        let paths = Paths::for_keys(selection, query.shape, &query.keys);
        // The state decides how noisy a sum is.
        let sums = Sums::new(selection, metric, &[&query.keys[..], &[Key::State]].concat(), query.time_quantum, &paths);
        let depth = if query.counts_callers() { usize::MAX } else { 1 };
        let mut names = IndexSet::<Name, FxBuildHasher>::default();
        let mut numbers = FxHashMap::default();
        let mut weights = Vec::new();
        let mut total = Measure::default();
        let mut counted = Vec::new();
        for sum in &sums.by_path {
            let context = selection.context(sums.groups[sum.group as usize].context);
            if skips_runnable && context.state == Some(State::Runnable) {
                continue;
            }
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
            let measure = Measure::new(sum.weight, context);
            for &number in &counted {
                weights[number] += measure;
            }
            if !counted.is_empty() {
                total += measure;
            }
        }
        Self { rows: names.into_iter().zip(weights).collect(), total: Some(total) }
    }

    /// The percentiles of each kind of operation, in nanoseconds.
    pub fn of_operations(selection: &Selection<'_>) -> Self {
        let mut rows = BTreeMap::new();
        for calls in calls_by_name(selection) {
            for percentile in Percentile::ALL {
                let Some(length) = percentile.of(&calls).filter(|&length| length != 0) else { continue };
                let name = vec![Value::Text(percentile.label(&calls.kind.name).into())];
                rows.insert(name, Measure::once(length, calls.all().count() as u64));
            }
        }
        Self { rows, total: None }
    }

    /// The named functions of the binaries that `other` lacks. `dso` and `symbol` are positions in a name.
    fn in_binaries_absent_from(&self, other: &Self, dso: usize, symbol: usize) -> Vec<Name> {
        let theirs: BTreeSet<_> = other.rows.keys().map(|name| &name[dso]).collect();
        let is_absent = |name: &&Name| name[symbol] != Value::Unknown && !theirs.contains(&name[dso]);
        self.rows.keys().filter(is_absent).cloned().collect()
    }

    /// Moves functions to the binary that has them in `after`, if it has another name there, as with
    /// `app-old` and `app-new`.
    pub(super) fn follow_renames(&mut self, after: &Self, keys: &[Key]) {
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

    pub(super) fn get(&self, name: &Name) -> Measure {
        self.rows.get(name).copied().unwrap_or_default()
    }
}
