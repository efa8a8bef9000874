//! The call tree under one row, built when it is shown.

use std::cmp::Reverse;

use dp_profile::{FunctionId, Weight};
use rustc_hash::FxHashMap;

use super::forest::{Call, Forest};
use super::running_sums::RunningSums;
use super::table::{Row, Table};
use crate::select::Selection;

/// Which way a tree reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// Callers above callees.
    Caller,
    Callee,
}

/// One line of a call tree.
#[derive(Clone, Debug)]
pub struct Node {
    pub function: FunctionId,
    /// The least and the greatest depth of recursion among the samples here.
    pub depths: (u32, u32),
    pub weight: Weight,
    /// The part of `weight` whose paths end here.
    pub ending: Weight,
    /// How far it lies below the row. A node's children follow it, heaviest first.
    pub level: usize,
}

/// Which of the samples at a call a strand follows, and where to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Way {
    /// Those that the strand started with, to the caller.
    Outwards,
    /// The row's own, to the callees.
    OwnInwards,
    /// All but the row's own, to the callees.
    OthersInwards,
}

/// Samples at one of the forest's calls. A node is all the strands at its level that are in one function.
#[derive(Clone, Debug)]
struct Strand {
    call: u32,
    function: FunctionId,
    /// The call's depth of recursion.
    depth: u32,
    way: Way,
    weight: Weight,
    /// For a strand that goes inwards: how many of the row's own calls come before this call.
    own_before: u32,
}

impl Strand {
    fn outwards(forest: &Forest, call: u32, weight: Weight) -> Self {
        let Call { function, depth, .. } = *forest.call(call);
        Self { call, function, depth, way: Way::Outwards, weight, own_before: 0 }
    }
}

/// A node with its strands.
struct Branch {
    node: Node,
    strands: Vec<Strand>,
}

/// The children of one node. Most strands lead to one that is too light to show, so all are weighed before any is kept.
#[derive(Default)]
struct Fork {
    branches: FxHashMap<FunctionId, Branch>,
}

impl Fork {
    #[inline]
    fn weigh(&mut self, strand: &Strand, level: usize) {
        let Strand { function, depth, weight, .. } = *strand;
        let branch = self.branches.entry(function).or_insert_with(|| {
            let nothing = Weight::default();
            let node = Node { function, depths: (depth, depth), weight: nothing, ending: nothing, level };
            Branch { node, strands: Vec::new() }
        });
        branch.node.weight += weight;
        branch.node.depths = (branch.node.depths.0.min(depth), branch.node.depths.1.max(depth));
    }

    fn weight(&self) -> Weight {
        self.branches.values().map(|branch| branch.node.weight).sum()
    }

    /// Drops the branches whose period is under `least`.
    fn prune(&mut self, least: f64) {
        self.branches.retain(|_, branch| branch.node.weight.period as f64 >= least);
    }

    #[inline]
    fn take(&mut self, strand: Strand) {
        if let Some(branch) = self.branches.get_mut(&strand.function) {
            branch.strands.push(strand);
        }
    }

    /// Moves the branches to `waiting`, so that the heaviest comes off first.
    fn queue(&mut self, waiting: &mut Vec<Branch>) {
        let first = waiting.len();
        waiting.extend(std::mem::take(&mut self.branches).into_values());
        waiting[first..].sort_by_key(|branch| (branch.node.weight, Reverse(branch.node.function)));
    }
}

/// The walk of one row's tree.
struct Walk<'a> {
    forest: &'a Forest,
    /// The calls at which the row's own samples end, in the forest's order.
    own_calls: &'a [u32],
    /// Of the samples that end at those.
    own_sums: RunningSums,
}

impl<'a> Walk<'a> {
    fn new(forest: &'a Forest, own_calls: &'a [u32]) -> Self {
        let mut own_sums = RunningSums::default();
        own_calls.iter().for_each(|&call| own_sums.push(forest.ending(call)));
        Self { forest, own_calls, own_sums }
    }

    /// `start_of` each of the row's own calls, but for those that lie below an earlier result.
    fn starts_of_own(&self, start_of: impl Fn(u32) -> Option<u32>) -> Vec<u32> {
        let mut starts = Vec::new();
        let mut covered = 0;
        for &call in self.own_calls {
            if call >= covered
                && let Some(start) = start_of(call)
            {
                starts.push(start);
                covered = self.forest.call(start).end;
            }
        }
        starts
    }

    /// How many of the row's own calls come before `call`. That is at least `known`.
    #[inline]
    fn own_before(&self, call: u32, known: u32) -> u32 {
        known + self.own_calls[known as usize..].partition_point(|&own| own < call) as u32
    }

    /// Visits a strand for each of `calls` that has samples going that way. `calls` are in the forest's order, none
    /// below another, and at least `known` of the row's own calls come before them.
    #[inline]
    fn go_inwards(&self, calls: impl Iterator<Item = u32>, way: Way, mut known: u32, visit: &mut impl FnMut(Strand)) {
        for call in calls {
            let Call { function, depth, end, .. } = *self.forest.call(call);
            let own_before = self.own_before(call, known);
            known = self.own_before(end, own_before);
            let own = self.own_sums.between(own_before, known);
            let weight = if way == Way::OwnInwards { own } else { self.forest.total(call) - own };
            if weight != Weight::default() {
                visit(Strand { call, function, depth, way, weight, own_before });
            }
        }
    }

    #[inline]
    fn continue_strand(&self, strand: &Strand, visit: &mut impl FnMut(Strand)) {
        if strand.way != Way::Outwards {
            self.go_inwards(self.forest.callees_of(strand.call), strand.way, strand.own_before, visit);
        } else if let Some(caller) = self.forest.caller_of(strand.call) {
            visit(Strand::outwards(self.forest, caller, strand.weight));
        }
    }

    /// The nodes that grow from `strands`, in the order of display.
    fn nodes(&self, strands: Vec<Strand>, least: f64) -> Vec<Node> {
        let mut nodes = Vec::new();
        let mut fork = Fork::default();
        let mut waiting = Vec::new();
        strands.iter().for_each(|strand| fork.weigh(strand, 0));
        fork.prune(least);
        strands.into_iter().for_each(|strand| fork.take(strand));
        fork.queue(&mut waiting);
        while let Some(Branch { mut node, strands, .. }) = waiting.pop() {
            for strand in &strands {
                self.continue_strand(strand, &mut |next| fork.weigh(&next, node.level + 1));
            }
            node.ending = node.weight - fork.weight();
            fork.prune(least);
            if !fork.branches.is_empty() {
                for strand in &strands {
                    self.continue_strand(strand, &mut |next| fork.take(next));
                }
                fork.queue(&mut waiting);
            }
            nodes.push(node);
        }
        nodes
    }
}

impl Table {
    /// The nodes in the order of display, without those whose period is under `least`.
    ///
    /// As in perf, a row's own samples show their whole stack, unless `from_row` is set. Where the row
    /// is a caller, the tree leads from it to its callees or, in callee order, to its callers.
    pub fn tree(&self, row: &Row, order: Order, least: f64, from_row: bool) -> Vec<Node> {
        if !self.has_stacks || (row.children.period as f64) < least {
            return Vec::new();
        }
        let walk = Walk::new(&self.forest, &row.own_calls);
        let strands = match order {
            Order::Caller => self.strands_inwards(&walk, row, from_row),
            Order::Callee if self.has_children => self.strands_outwards(row),
            Order::Callee => self.own_strands_outwards(row),
        };
        walk.nodes(strands, least)
    }

    /// One tree of all the samples, from the outermost selected functions inwards.
    pub fn whole_tree(&self, selection: &Selection<'_>, least: f64) -> Vec<Node> {
        let walk = Walk::new(&self.forest, &[]);
        let roots = self.outermost_selected(selection).into_iter();
        let mut strands = Vec::new();
        walk.go_inwards(roots, Way::OthersInwards, 0, &mut |strand| strands.push(strand));
        walk.nodes(strands, least)
    }

    /// The row's calls on the path that ends at `innermost`, innermost first.
    fn calls_of_row(&self, row: &Row, innermost: u32) -> impl Iterator<Item = u32> {
        let code_key = self.code_keys[row.function.0 as usize];
        let is_rows = move |&call: &u32| self.code_keys[self.forest.call(call).function.0 as usize] == code_key;
        self.forest.outwards(innermost).filter(is_rows)
    }

    fn strands_inwards(&self, walk: &Walk<'_>, row: &Row, from_row: bool) -> Vec<Strand> {
        let own_starts = if from_row {
            walk.starts_of_own(|call| self.calls_of_row(row, call).last())
        } else {
            walk.starts_of_own(|call| self.forest.outwards(call).last())
        };
        let mut strands = Vec::new();
        let mut keep = |strand| strands.push(strand);
        walk.go_inwards(own_starts.into_iter(), Way::OwnInwards, 0, &mut keep);
        walk.go_inwards(self.outermost_calls(row), Way::OthersInwards, 0, &mut keep);
        strands
    }

    /// Each sample starts from the innermost of the row's calls on its path.
    fn strands_outwards(&self, row: &Row) -> Vec<Strand> {
        let mut strands = Vec::<Strand>::new();
        let mut enclosing = Vec::<usize>::new();
        for &call in &row.calls {
            while enclosing.last().is_some_and(|&outer| self.forest.call(strands[outer].call).end <= call) {
                enclosing.pop();
            }
            let weight = self.forest.total(call);
            if let Some(&outer) = enclosing.last() {
                strands[outer].weight = strands[outer].weight - weight;
            }
            enclosing.push(strands.len());
            strands.push(Strand::outwards(&self.forest, call, weight));
        }
        strands.retain(|strand| strand.weight != Weight::default());
        strands
    }

    fn own_strands_outwards(&self, row: &Row) -> Vec<Strand> {
        let strand = |&innermost: &u32| {
            let call = self.calls_of_row(row, innermost).next().unwrap_or(innermost);
            Strand::outwards(&self.forest, call, self.forest.ending(innermost))
        };
        row.own_calls.iter().map(strand).collect()
    }
}
