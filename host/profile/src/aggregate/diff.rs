//! The change in each function between two recordings, and whether it is more than noise.

use std::collections::BTreeMap;

use dp_symbols::file_name;

use super::Filter;
use crate::{Profile, Weight};

/// The chance of calling any function of two like recordings changed by sampling noise alone.
const FALSE_ALARM: f64 = 0.001;
/// Two runs differ by more than their sampling noise: clocks, caches and neighbours vary. This is
/// the standard deviation allowed for that, as a part of a function's weight.
const RUN_TO_RUN: f64 = 0.015;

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
    pub fn difference(&self) -> f64 {
        self.after.period as f64 - self.before.period as f64
    }
}

/// The suffixes that compilers give to clones of a function differ from build to build.
fn stable_name(name: &str) -> &str {
    let markers = [".llvm.", ".__uniq.", ".constprop.", ".isra.", ".part.", ".lto_priv.", " [clone "];
    &name[..markers.iter().filter_map(|marker| name.find(marker)).min().unwrap_or(name.len())]
}

type Sums = BTreeMap<(String, Option<String>), [Weight; 2]>;

fn add(sums: &mut Sums, side: usize, profile: &Profile, event: usize, filter: &Filter) {
    let mut weights = vec![Weight::default(); profile.functions().len()];
    for (origin, &weight) in profile.weights_of(event).filter(|(it, _)| filter.allows_thread(profile.thread(it.thread)))
    {
        weights[profile.leaf(origin.stack).function.0 as usize] += weight;
    }
    for (function, weight) in profile.functions().iter().zip(weights) {
        if weight.samples != 0 && filter.allows_function(function) {
            let key = (file_name(&function.dso).to_owned(), function.symbol().map(|name| stable_name(name).to_owned()));
            sums.entry(key).or_default()[side] += weight;
        }
    }
}

/// Joins functions that each recording has in a binary of another name, as with `app-old` and `app-new`.
fn join_renamed(sums: &mut Sums) {
    let only_on = |side: usize| {
        let is_absent = |dso: &String| sums.iter().all(|(key, both)| key.0 != *dso || both[1 - side].samples == 0);
        let dsos: std::collections::BTreeSet<_> = sums.keys().map(|key| &key.0).collect();
        let dsos: Vec<_> = dsos.into_iter().filter(|dso| is_absent(dso)).collect();
        sums.keys().filter(|key| key.1.is_some() && dsos.contains(&&key.0)).cloned().collect::<Vec<_>>()
    };
    let (old_keys, new_keys) = (only_on(0), only_on(1));
    let new_keys: BTreeMap<_, _> = new_keys.iter().map(|key| (&key.1, key)).collect();
    for old in old_keys {
        if let Some(&new) = new_keys.get(&old.1)
            && let Some([before, _]) = sums.remove(&old)
        {
            sums.entry(new.clone()).or_default()[0] += before;
        }
    }
}

fn judge(sums: Sums) -> Vec<Change> {
    // A bound on the normal distribution's tails, shared among all the functions.
    let deviations = (2.0 * (sums.len() as f64 / FALSE_ALARM).ln()).sqrt();
    let change = |((dso, symbol), [before, after]): ((String, Option<String>), [Weight; 2])| {
        let (old, new) = (before.period as f64, after.period as f64);
        // Sample counts are Poisson's, each sample standing for its period.
        let variance = |weight: Weight| (weight.period as f64).powi(2) / weight.samples.max(1) as f64;
        let noise = deviations * (variance(before) + variance(after) + (RUN_TO_RUN * old.max(new)).powi(2)).sqrt();
        let percent = (old > 0.0).then(|| 100.0 * (new - old) / old);
        Change { dso, symbol, before, after, percent, noise, is_significant: (new - old).abs() > noise }
    };
    let mut changes: Vec<_> = sums.into_iter().map(change).collect();
    changes.sort_by(|a, b| {
        b.is_significant.cmp(&a.is_significant).then(b.difference().abs().total_cmp(&a.difference().abs()))
    });
    changes
}

/// Each side is a profile and the index of its event. Significant changes come first, largest first.
pub fn compare(sides: [(&Profile, usize); 2], filter: &Filter) -> Vec<Change> {
    let mut sums = Sums::new();
    for (side, (profile, event)) in sides.into_iter().enumerate() {
        add(&mut sums, side, profile, event, filter);
    }
    join_renamed(&mut sums);
    judge(sums)
}
