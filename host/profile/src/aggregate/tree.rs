//! The call tree under one row, built when it is shown.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::forest::Forest;
use super::table::{Row, Table};
use crate::functions::FunctionId;
use crate::profile::Profile;
use crate::weight::Weight;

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
#[derive(Clone, Copy, Debug)]
struct Strand {
    call: u32,
    way: Way,
    weight: Weight,
}

/// The walk of one row's tree.
struct Walk<'a> {
    forest: &'a Forest,
    /// By call: the row's own samples at and below it.
    own: FxHashMap<u32, Weight>,
}

impl<'a> Walk<'a> {
    fn new(forest: &'a Forest) -> Self {
        Self { forest, own: FxHashMap::default() }
    }

    /// Fills `own`, and returns the outermost calls in it.
    fn sum_own_samples(&mut self, row: &Row) -> Vec<u32> {
        let mut calls = Vec::new();
        for &innermost in &row.own_calls {
            for call in self.forest.outwards(innermost) {
                if self.own.contains_key(&call) {
                    break;
                }
                self.own.insert(call, Weight::default());
                calls.push(call);
            }
            self.own.insert(innermost, self.forest.call(innermost).ending);
        }
        calls.sort_unstable_by_key(|&call| Reverse(call));
        let mut outermost = Vec::new();
        for call in calls {
            let weight = self.own[&call];
            match self.forest.caller_of(call) {
                Some(caller) => *self.own.entry(caller).or_default() += weight,
                None => outermost.push(call),
            }
        }
        outermost
    }

    /// `None` if no sample goes that way.
    fn inwards(&self, call: u32, way: Way) -> Option<Strand> {
        let own = self.own.get(&call).copied().unwrap_or_default();
        let weight = if way == Way::OwnInwards { own } else { self.forest.call(call).total - own };
        (weight != Weight::default()).then_some(Strand { call, way, weight })
    }

    fn continue_strand(&self, strand: Strand, next: &mut Vec<Strand>) {
        if strand.way == Way::Outwards {
            next.extend(self.forest.caller_of(strand.call).map(|call| Strand { call, ..strand }));
        } else {
            next.extend(self.forest.callees_of(strand.call).filter_map(|call| self.inwards(call, strand.way)));
        }
    }

    /// The nodes that grow from `strands`, in the order of display.
    fn nodes(&self, strands: Vec<Strand>, least: f64) -> Vec<Node> {
        let mut nodes = Vec::new();
        let mut waiting = Vec::new();
        self.branch(strands, 0, least, &mut waiting);
        while let Some((mut node, strands)) = waiting.pop() {
            let mut next = Vec::new();
            for strand in strands {
                self.continue_strand(strand, &mut next);
            }
            node.ending = node.weight - next.iter().map(|strand| strand.weight).sum();
            self.branch(next, node.level + 1, least, &mut waiting);
            nodes.push(node);
        }
        nodes
    }

    /// Makes a node of each function's strands, and queues them so that the heaviest comes off first.
    fn branch(&self, mut strands: Vec<Strand>, level: usize, least: f64, waiting: &mut Vec<(Node, Vec<Strand>)>) {
        let function_of = |strand: &Strand| self.forest.call(strand.call).function;
        strands.sort_unstable_by_key(function_of);
        let first = waiting.len();
        for alike in strands.chunk_by(|a, b| function_of(a) == function_of(b)) {
            let weight: Weight = alike.iter().map(|strand| strand.weight).sum();
            if (weight.period as f64) < least {
                continue;
            }
            let depths = alike.iter().map(|strand| self.forest.call(strand.call).depth);
            let depths = (depths.clone().min().unwrap_or(1), depths.max().unwrap_or(1));
            let node = Node { function: function_of(&alike[0]), depths, weight, ending: Weight::default(), level };
            waiting.push((node, alike.to_vec()));
        }
        waiting[first..].sort_by_key(|(node, _)| (node.weight, Reverse(node.function)));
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
        let mut walk = Walk::new(&self.forest);
        let strands = match order {
            Order::Caller => self.strands_inwards(&mut walk, row, from_row),
            Order::Callee if self.has_children => self.strands_outwards(row),
            Order::Callee => self.own_strands_outwards(row),
        };
        walk.nodes(strands, least)
    }

    /// One tree of all the samples, from the outermost selected functions inwards.
    pub fn whole_tree(&self, profile: &Profile, least: f64) -> Vec<Node> {
        let walk = Walk::new(&self.forest);
        let roots = self.outermost_selected(profile).into_iter();
        walk.nodes(roots.filter_map(|call| walk.inwards(call, Way::OthersInwards)).collect(), least)
    }

    /// The row's calls on the path that ends at `innermost`, innermost first.
    fn calls_of_row(&self, row: &Row, innermost: u32) -> impl Iterator<Item = u32> {
        let code_key = self.code_keys[row.function.0 as usize];
        let is_rows = move |&call: &u32| self.code_keys[self.forest.call(call).function.0 as usize] == code_key;
        self.forest.outwards(innermost).filter(is_rows)
    }

    fn strands_inwards(&self, walk: &mut Walk<'_>, row: &Row, from_row: bool) -> Vec<Strand> {
        let mut own_starts = walk.sum_own_samples(row);
        if from_row {
            own_starts = row.own_calls.iter().filter_map(|&call| self.calls_of_row(row, call).last()).collect();
            own_starts.sort_unstable();
            own_starts.dedup();
        }
        let own = own_starts.into_iter().filter_map(|call| walk.inwards(call, Way::OwnInwards));
        let others = self.outermost_calls(row).filter_map(|call| walk.inwards(call, Way::OthersInwards));
        own.chain(others).collect()
    }

    /// Each sample starts from the innermost of the row's calls on its path.
    fn strands_outwards(&self, row: &Row) -> Vec<Strand> {
        let mut strands = Vec::<Strand>::new();
        let mut enclosing = Vec::<usize>::new();
        for &call in &row.calls {
            while enclosing.last().is_some_and(|&outer| self.forest.call(strands[outer].call).end <= call) {
                enclosing.pop();
            }
            let weight = self.forest.call(call).total;
            if let Some(&outer) = enclosing.last() {
                strands[outer].weight = strands[outer].weight - weight;
            }
            enclosing.push(strands.len());
            strands.push(Strand { call, way: Way::Outwards, weight });
        }
        strands.retain(|strand| strand.weight != Weight::default());
        strands
    }

    fn own_strands_outwards(&self, row: &Row) -> Vec<Strand> {
        let strand = |&innermost: &u32| Strand {
            call: self.calls_of_row(row, innermost).next().unwrap_or(innermost),
            way: Way::Outwards,
            weight: self.forest.call(innermost).ending,
        };
        row.own_calls.iter().map(strand).collect()
    }
}
