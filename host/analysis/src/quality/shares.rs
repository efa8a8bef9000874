//! Counts of samples by their cause, of which only the largest are worth a line.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use dp_profile::percent;

/// A smaller share of the samples, in percent, gets no line of its own.
pub(super) const MATTERS: f64 = 1.0;
const MAX_LINES_OF_A_KIND: usize = 3;

/// The causes that matter, largest first, each with its percentage of `total`.
pub(super) fn largest<K>(counts: BTreeMap<K, u64>, total: u64) -> Vec<(K, f64)> {
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.retain(|&(_, count)| percent(count, total) >= MATTERS);
    counts.sort_by_key(|&(_, count)| Reverse(count));
    counts.truncate(MAX_LINES_OF_A_KIND);
    counts.into_iter().map(|(cause, count)| (cause, percent(count, total))).collect()
}
