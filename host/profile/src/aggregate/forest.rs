//! A tree of calls for each group of samples, with the weight at and below every call.

use std::ops::Range;

use rayon::prelude::*;

use super::groups::PathSum;
use super::paths::{PathId, Paths};
use crate::functions::FunctionId;
use crate::weight::Weight;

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
    /// The samples whose paths end here.
    pub ending: Weight,
    /// Those, and all below.
    pub total: Weight,
}

/// The calls of all groups, each followed by those below it.
#[derive(Debug)]
pub(super) struct Forest {
    pub calls: Vec<Call>,
}

/// Each path's position when the tree is listed with every path ahead of those below it.
fn positions(paths: &Paths) -> Vec<u32> {
    let callers_of = |index: usize| paths.step(PathId(index as u32)).map_or(0, |step| step.callers.index());
    let mut sizes = vec![1; paths.count()];
    for index in (1..paths.count()).rev() {
        sizes[callers_of(index)] += sizes[index];
    }
    let mut positions = vec![0; paths.count()];
    let mut next_free_below = vec![1; paths.count()];
    for index in 1..paths.count() {
        positions[index] = next_free_below[callers_of(index)];
        next_free_below[callers_of(index)] += sizes[index];
        next_free_below[index] = positions[index] + 1;
    }
    positions
}

impl Forest {
    pub fn new(paths: &Paths, mut sums: Vec<PathSum>) -> Self {
        let positions = positions(paths);
        sums.par_sort_by_cached_key(|sum| (sum.group, positions[sum.path.index()]));
        let mut forest = Self { calls: Vec::with_capacity(sums.len()) };
        // By path: its latest call, which may be of an earlier group.
        let mut latest = vec![None; paths.count()];
        let mut missing = Vec::new();
        for sum in sums {
            let mut path = sum.path;
            let mut caller = None;
            while let Some(step) = paths.step(path) {
                caller = latest[path.index()].filter(|&call: &u32| forest.calls[call as usize].group == sum.group);
                if caller.is_some() {
                    break;
                }
                missing.push((path, step));
                path = step.callers;
            }
            while let Some((path, step)) = missing.pop() {
                let index = forest.calls.len() as u32;
                forest.calls.push(Call {
                    function: step.function,
                    depth: step.depth,
                    group: sum.group,
                    caller: caller.unwrap_or(index),
                    end: index + 1,
                    ending: Weight::default(),
                    total: Weight::default(),
                });
                caller = Some(index);
                latest[path.index()] = caller;
            }
            if let Some(innermost) = caller {
                forest.calls[innermost as usize].ending = sum.weight;
            }
        }
        forest.sum_upwards();
        forest
    }

    fn sum_upwards(&mut self) {
        for index in (0..self.calls.len()).rev() {
            let call = &mut self.calls[index];
            call.total += call.ending;
            let Call { total, end, .. } = *call;
            if let Some(caller) = self.caller_of(index as u32) {
                let caller = &mut self.calls[caller as usize];
                caller.total += total;
                caller.end = caller.end.max(end);
            }
        }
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
