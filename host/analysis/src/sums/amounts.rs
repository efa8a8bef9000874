//! Sums of times and counts, which never overflow whatever a file says.

use std::hash::Hash;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

pub fn saturating_sum(numbers: impl Iterator<Item = u64>) -> u64 {
    numbers.fold(0, u64::saturating_add)
}

/// An amount for each key, in the order in which the keys first came, so that ties fall the same way in every run.
#[derive(Clone, Debug)]
pub struct Amounts<K>(IndexMap<K, u64, FxBuildHasher>);

impl<K> Default for Amounts<K> {
    fn default() -> Self {
        Self(IndexMap::default())
    }
}

impl<K: Clone + Eq + Hash> Amounts<K> {
    pub fn add(&mut self, key: K, amount: u64) {
        let sum = self.0.entry(key).or_default();
        *sum = sum.saturating_add(amount);
    }

    pub fn add_all(&mut self, amounts: impl IntoIterator<Item = (K, u64)>) {
        amounts.into_iter().for_each(|(key, amount)| self.add(key, amount));
    }

    pub fn iter(&self) -> impl Iterator<Item = (K, u64)> {
        self.0.iter().map(|(key, &amount)| (key.clone(), amount))
    }

    pub fn heaviest_first(mut self) -> Vec<(K, u64)> {
        self.0.sort_by(|_, a, _, b| b.cmp(a));
        self.0.into_iter().collect()
    }
}

/// Adds up the amounts of each key.
pub fn heaviest_first<K: Clone + Eq + Hash>(amounts: impl Iterator<Item = (K, u64)>) -> Vec<(K, u64)> {
    let mut sums = Amounts::default();
    sums.add_all(amounts);
    sums.heaviest_first()
}
