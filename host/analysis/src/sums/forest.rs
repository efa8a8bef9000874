//! A tree of calls for each group of samples, with the weight at and below every call.

use std::ops::Range;

use dp_profile::{FunctionId, Weight};
use rayon::prelude::*;

use super::groups::PathSum;
use super::paths::{PathId, Paths, Step};
use super::running_sums::RunningSums;

/// A path that a group's samples pass through.
#[derive(Clone, Copy, Debug)]
pub(super) struct Call {
    pub function: FunctionId,
    /// How many frames of folded recursion this stands for.
    pub depth: u32,
    pub group: u32,
    /// The index of the caller, or of this call itself if it has none.
    caller: u32,
    /// The index after the last of the calls below this one.
    pub end: u32,
}

/// The calls of all groups, each followed by those below it.
#[derive(Debug)]
pub(super) struct Forest {
    pub calls: Vec<Call>,
    /// Of the samples whose paths end at each call.
    endings: RunningSums,
}

/// Each path's position when the tree is listed with every path ahead of those below it.
fn positions(paths: &Paths) -> Vec<u32> {
    let callers_of = |index: usize| paths.step(PathId(index as u32)).map_or(0, |step| step.callers.index());
    let mut sizes = vec![1; paths.count()];
    for index in (1..paths.count()).rev() {
        sizes[callers_of(index)] += sizes[index];
    }
    let mut positions = vec![0; paths.count()];
    // A path's size is needed only to place it, and then makes way for the next free position below it.
    let mut next_free_below = sizes;
    next_free_below[0] = 1;
    for index in 1..paths.count() {
        let position = next_free_below[callers_of(index)];
        next_free_below[callers_of(index)] += std::mem::replace(&mut next_free_below[index], position + 1);
        positions[index] = position;
    }
    positions
}

/// A sum's place in the forest, and its index.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct SortKey {
    group: u32,
    position: u32,
    sum: u32,
}

fn in_forest_order(sums: &[PathSum], paths: &Paths) -> Vec<SortKey> {
    let positions = positions(paths);
    let key = |(index, sum): (usize, &PathSum)| SortKey {
        group: sum.group,
        position: positions[sum.path.index()],
        sum: index as u32,
    };
    let mut keys: Vec<_> = sums.par_iter().enumerate().map(key).collect();
    keys.par_sort_unstable();
    keys
}

/// A call that may get more callees.
#[derive(Clone, Copy)]
struct OpenCall {
    index: u32,
    path: PathId,
}

/// Makes a forest of sums that come in its order.
struct ForestBuilder<'a> {
    paths: &'a Paths,
    forest: Forest,
    /// The latest call and its callers, outermost first.
    open: Vec<OpenCall>,
    /// The paths of a sum that have no call yet, innermost first.
    missing: Vec<(PathId, Step)>,
}

impl ForestBuilder<'_> {
    /// Closes the open calls of the paths whose ids are greater.
    #[inline]
    fn close_after(&mut self, path: PathId) {
        while let Some(closed) = self.open.pop_if(|open| open.path > path) {
            self.forest.calls[closed.index as usize].end = self.forest.calls.len() as u32;
        }
    }

    fn close_all(&mut self) {
        self.close_after(PathId::EMPTY);
    }

    fn add(&mut self, sum: &PathSum) {
        if self.forest.calls.last().is_some_and(|latest| latest.group != sum.group) {
            self.close_all();
        }
        // Ids fall from callee to caller, both in `open` and on the way out from the sum's path.
        let mut path = sum.path;
        self.close_after(path);
        while self.open.last().is_none_or(|open| open.path != path)
            && let Some(step) = self.paths.step(path)
        {
            self.missing.push((path, step));
            path = step.callers;
            self.close_after(path);
        }
        while let Some((path, Step { function, depth, .. })) = self.missing.pop() {
            let index = self.forest.calls.len() as u32;
            let caller = self.open.last().map_or(index, |open| open.index);
            self.forest.calls.push(Call { function, depth, group: sum.group, caller, end: index + 1 });
            self.open.push(OpenCall { index, path });
            self.forest.endings.push(if self.missing.is_empty() { sum.weight } else { Weight::default() });
        }
    }
}

impl Forest {
    pub fn new(paths: &Paths, sums: Vec<PathSum>) -> Self {
        let forest = Self { calls: Vec::with_capacity(sums.len()), endings: RunningSums::default() };
        let mut builder = ForestBuilder { paths, forest, open: Vec::new(), missing: Vec::new() };
        for key in in_forest_order(&sums, paths) {
            builder.add(&sums[key.sum as usize]);
        }
        builder.close_all();
        builder.forest
    }

    /// The samples whose paths end at the call.
    #[inline]
    pub fn ending(&self, index: u32) -> Weight {
        self.endings.between(index, index + 1)
    }

    /// Those, and all below.
    #[inline]
    pub fn total(&self, index: u32) -> Weight {
        self.endings.between(index, self.call(index).end)
    }

    #[inline]
    pub fn call(&self, index: u32) -> &Call {
        &self.calls[index as usize]
    }

    #[inline]
    pub fn caller_of(&self, index: u32) -> Option<u32> {
        Some(self.call(index).caller).filter(|&caller| caller != index)
    }

    /// The call itself, then its callers, outwards.
    #[inline]
    pub fn outwards(&self, index: u32) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(index), |&index| self.caller_of(index))
    }

    /// The calls that this one makes.
    pub fn callees_of(&self, index: u32) -> impl Iterator<Item = u32> {
        let below: Range<u32> = index + 1..self.call(index).end;
        let first = Some(below.start).filter(|first| below.contains(first));
        std::iter::successors(first, move |&callee| Some(self.call(callee).end).filter(|next| below.contains(next)))
    }
}
