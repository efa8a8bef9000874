//! The call tree under one row, built when it is shown.

use std::cmp::Reverse;
use std::ops::Range;

use super::forest::{Call, Forest};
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
#[derive(Clone, Debug)]
struct Strand {
    call: u32,
    function: FunctionId,
    /// The call's depth of recursion.
    depth: u32,
    way: Way,
    weight: Weight,
    /// For a strand that goes inwards: which of the row's own calls lie at or below this call.
    own: Range<u32>,
}

impl Strand {
    fn outwards(forest: &Forest, call: u32, weight: Weight) -> Self {
        let Call { function, depth, .. } = *forest.call(call);
        Self { call, function, depth, way: Way::Outwards, weight, own: 0..0 }
    }
}

/// The walk of one row's tree.
struct Walk<'a> {
    forest: &'a Forest,
    /// The calls at which the row's own samples end, in the forest's order.
    own_calls: &'a [u32],
    /// The samples of the first so many of those.
    own_sums: Vec<Weight>,
}

impl<'a> Walk<'a> {
    fn new(forest: &'a Forest, own_calls: &'a [u32]) -> Self {
        let mut sum = Weight::default();
        let mut own_sums = vec![sum];
        for &call in own_calls {
            sum += forest.call(call).ending;
            own_sums.push(sum);
        }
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

    fn start_inwards(&self, call: u32, way: Way) -> Option<Strand> {
        self.inwards(call, way, 0..self.own_calls.len() as u32)
    }

    /// `None` if no sample goes that way. The own calls below `call` are known to be `among` these.
    fn inwards(&self, call: u32, way: Way, among: Range<u32>) -> Option<Strand> {
        let Call { function, depth, total, end, .. } = *self.forest.call(call);
        let candidates = &self.own_calls[among.start as usize..among.end as usize];
        let first_from = |call: u32| among.start + candidates.partition_point(|&own| own < call) as u32;
        let own = first_from(call)..first_from(end);
        let own_weight = self.own_sums[own.end as usize] - self.own_sums[own.start as usize];
        let weight = if way == Way::OwnInwards { own_weight } else { total - own_weight };
        (weight != Weight::default()).then_some(Strand { call, function, depth, way, weight, own })
    }

    fn continue_strand(&self, strand: Strand, next: &mut Vec<Strand>) {
        if strand.way == Way::Outwards {
            let caller = self.forest.caller_of(strand.call);
            next.extend(caller.map(|call| Strand::outwards(self.forest, call, strand.weight)));
        } else {
            let callees = self.forest.callees_of(strand.call);
            next.extend(callees.filter_map(|call| self.inwards(call, strand.way, strand.own.clone())));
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
        // Stable, so that the forest is read in its own order.
        strands.sort_by_key(|strand| strand.function);
        let first = waiting.len();
        for alike in strands.chunk_by(|a, b| a.function == b.function) {
            let weight: Weight = alike.iter().map(|strand| strand.weight).sum();
            if (weight.period as f64) < least {
                continue;
            }
            let depths = alike.iter().map(|strand| strand.depth);
            let depths = (depths.clone().min().unwrap_or(1), depths.max().unwrap_or(1));
            let node = Node { function: alike[0].function, depths, weight, ending: Weight::default(), level };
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
        let walk = Walk::new(&self.forest, &row.own_calls);
        let strands = match order {
            Order::Caller => self.strands_inwards(&walk, row, from_row),
            Order::Callee if self.has_children => self.strands_outwards(row),
            Order::Callee => self.own_strands_outwards(row),
        };
        walk.nodes(strands, least)
    }

    /// One tree of all the samples, from the outermost selected functions inwards.
    pub fn whole_tree(&self, profile: &Profile, least: f64) -> Vec<Node> {
        let walk = Walk::new(&self.forest, &[]);
        let roots = self.outermost_selected(profile).into_iter();
        walk.nodes(roots.filter_map(|call| walk.start_inwards(call, Way::OthersInwards)).collect(), least)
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
        let own = own_starts.into_iter().filter_map(|call| walk.start_inwards(call, Way::OwnInwards));
        let others = self.outermost_calls(row).filter_map(|call| walk.start_inwards(call, Way::OthersInwards));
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
            strands.push(Strand::outwards(&self.forest, call, weight));
        }
        strands.retain(|strand| strand.weight != Weight::default());
        strands
    }

    fn own_strands_outwards(&self, row: &Row) -> Vec<Strand> {
        let strand = |&innermost: &u32| {
            let call = self.calls_of_row(row, innermost).next().unwrap_or(innermost);
            Strand::outwards(&self.forest, call, self.forest.call(innermost).ending)
        };
        row.own_calls.iter().map(strand).collect()
    }
}
