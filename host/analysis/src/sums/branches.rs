//! Says in a few calls where time went that is spread over many stacks.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::amounts::{heaviest_first, saturating_sum};
use super::paths::{PathId, Paths};

/// A branch holds at least one in this many parts of the time.
const PARTS: u64 = 5;

/// A call, and the time in and under it that no other branch has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Branch {
    pub path: PathId,
    pub time: u64,
    /// Other branches lie under it.
    pub is_rest: bool,
}

impl Paths {
    /// The deepest call that holds two thirds of the time of some paths. Failing any, the path with the most.
    pub fn trunk(&self, times: &[(PathId, u64)]) -> PathId {
        let total = saturating_sum(times.iter().map(|&(_, time)| time));
        let sums = heaviest_first(times.iter().copied());
        let mut open = BTreeMap::from_iter(sums.iter().copied());
        while let Some((path, time)) = open.pop_last()
            && let Some(step) = self.step(path)
        {
            if time >= total - total / 3 {
                return path;
            }
            let callers = open.entry(step.callers).or_default();
            *callers = callers.saturating_add(time);
        }
        sums.first().map_or(PathId::EMPTY, |&(path, _)| path)
    }

    /// Splits the time of some paths among the deepest calls that hold a good part of it. Longest first.
    pub fn branches(&self, times: Vec<(PathId, u64)>) -> Vec<Branch> {
        let total = saturating_sum(times.iter().map(|&(_, time)| time));
        let mut open = BTreeMap::from_iter(heaviest_first(times.into_iter()));
        let mut has_branch_below = FxHashMap::<PathId, bool>::default();
        let mut branches = Vec::new();
        // A path's id is greater than that of its callers, so each is complete when its turn comes.
        while let Some((path, time)) = open.pop_last() {
            let is_rest = has_branch_below.get(&path).is_some_and(|&has| has);
            let is_branch = time != 0 && (time >= total.div_ceil(PARTS) || path == PathId::EMPTY);
            if is_branch {
                branches.push(Branch { path, time, is_rest });
            }
            if let Some(step) = self.step(path) {
                let left = open.entry(step.callers).or_default();
                *left = left.saturating_add(if is_branch { 0 } else { time });
                *has_branch_below.entry(step.callers).or_default() |= is_branch || is_rest;
            }
        }
        branches.sort_by_key(|branch| (branch.path == PathId::EMPTY, std::cmp::Reverse(branch.time)));
        branches
    }
}
