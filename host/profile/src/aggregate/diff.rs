//! The change in each function between two sets of samples, and whether it is more than noise.

use std::collections::{BTreeMap, BTreeSet};

use dp_symbols::file_name;

use crate::profile::Profile;
use crate::weight::Weight;

/// The chance of calling any function of two like recordings changed by sampling noise alone.
const FALSE_ALARM: f64 = 0.001;
/// Two runs differ by more than their sampling noise: clocks, caches and neighbours vary. This is
/// the standard deviation allowed for that, as a part of a function's weight.
const RUN_TO_RUN: f64 = 0.015;

/// One function, before and after.
#[derive(Clone, Debug)]
pub struct Change {
    pub dso: String,
    pub symbol: Option<String>,
    pub before: Weight,
    pub after: Weight,
    /// The change in period, in percent of the period before. `None` for a new function.
    pub percent: Option<f64>,
    /// How large a change in period noise could explain.
    pub noise: f64,
    pub is_significant: bool,
}

impl Change {
    /// `deviations` is how many standard deviations count as noise.
    fn new(name: Name, before: Weight, after: Weight, deviations: f64) -> Self {
        let old = before.period as f64;
        let new = after.period as f64;
        // Sample counts are Poisson's, each sample standing for its period.
        let variance = |weight: Weight| (weight.period as f64).powi(2) / weight.samples.max(1) as f64;
        let noise = deviations * (variance(before) + variance(after) + (RUN_TO_RUN * old.max(new)).powi(2)).sqrt();
        let percent = (old > 0.0).then(|| 100.0 * (new - old) / old);
        let is_significant = (new - old).abs() > noise;
        Self { dso: name.dso, symbol: name.symbol, before, after, percent, noise, is_significant }
    }

    pub fn difference(&self) -> f64 {
        self.after.period as f64 - self.before.period as f64
    }
}

/// What a function is known by from one build to the next.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Name {
    dso: String,
    symbol: Option<String>,
}

/// The suffixes that compilers give to clones of a function differ from build to build.
fn stable_name(name: &str) -> &str {
    let markers = [".llvm.", ".__uniq.", ".constprop.", ".isra.", ".part.", ".lto_priv.", " [clone "];
    &name[..markers.iter().filter_map(|marker| name.find(marker)).min().unwrap_or(name.len())]
}

/// One side of a comparison: the selected samples of an event, by function.
#[derive(Clone, Debug, Default)]
pub struct FunctionWeights(BTreeMap<Name, Weight>);

impl FunctionWeights {
    pub fn of(profile: &Profile, event: usize) -> Self {
        let mut weights = vec![Weight::default(); profile.functions().len()];
        for (origin, &weight) in profile.weights_of(event) {
            weights[profile.leaf(origin.stack).function.0 as usize] += weight;
        }
        let mut by_name = BTreeMap::new();
        for (function, weight) in profile.functions().iter().zip(weights) {
            if weight.samples != 0 {
                let symbol = function.symbol().map(|name| stable_name(name).to_owned());
                *by_name.entry(Name { dso: file_name(&function.dso).to_owned(), symbol }).or_default() += weight;
            }
        }
        Self(by_name)
    }

    /// The named functions of the binaries that `other` lacks.
    fn in_binaries_absent_from(&self, other: &Self) -> Vec<Name> {
        let theirs: BTreeSet<_> = other.0.keys().map(|name| &name.dso).collect();
        self.0.keys().filter(|name| name.symbol.is_some() && !theirs.contains(&name.dso)).cloned().collect()
    }

    /// Moves functions to the binary that has them in `after`, if it has another name there, as with
    /// `app-old` and `app-new`.
    fn follow_renames(&mut self, after: &Self) {
        let new_names = after.in_binaries_absent_from(self);
        let by_symbol: BTreeMap<_, _> = new_names.iter().map(|name| (&name.symbol, name)).collect();
        for old in self.in_binaries_absent_from(after) {
            if let Some(&new) = by_symbol.get(&old.symbol)
                && let Some(weight) = self.0.remove(&old)
            {
                *self.0.entry(new.clone()).or_default() += weight;
            }
        }
    }

    fn get(&self, name: &Name) -> Weight {
        self.0.get(name).copied().unwrap_or_default()
    }
}

/// Significant changes come first, largest first.
pub fn compare(mut before: FunctionWeights, after: &FunctionWeights) -> Vec<Change> {
    before.follow_renames(after);
    let names: BTreeSet<_> = before.0.keys().chain(after.0.keys()).collect();
    // A bound on the normal distribution's tails, shared among all the functions.
    let deviations = (2.0 * (names.len() as f64 / FALSE_ALARM).ln()).sqrt();
    let mut changes = Vec::new();
    for name in names {
        changes.push(Change::new(name.clone(), before.get(name), after.get(name), deviations));
    }
    changes.sort_by(|a, b| {
        b.is_significant.cmp(&a.is_significant).then(b.difference().abs().total_cmp(&a.difference().abs()))
    });
    changes
}
