//! The call tree under one row, built when it is shown.

use std::cmp::Reverse;

use super::{Row, Step, Table};
use crate::{FunctionId, Weight};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// Callers above callees.
    Caller,
    Callee,
}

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

/// What is left of a path, in the order of reading.
#[derive(Clone, Copy)]
struct Rest<'a> {
    steps: &'a [Step],
    weight: Weight,
}

impl Table {
    /// The nodes in the order of display, without those whose period is under `least`.
    ///
    /// As in perf, a row's own samples show their whole stack. Where the row is a caller, the tree
    /// leads from it to its callees or, in callee order, to its callers.
    pub fn tree(&self, row: &Row, order: Order, least: f64, from_row: bool) -> Vec<Node> {
        let code_key = self.code_keys[row.function.0 as usize];
        let rest = |&path: &u32| {
            let path = &self.paths[path as usize];
            let steps = &self.steps[path.steps.clone()];
            let is_row = |step: &Step| self.code_keys[step.function.0 as usize] == code_key;
            let steps = match order {
                Order::Caller if path.own_key == Some(code_key) && !from_row => steps,
                Order::Caller => &steps[steps.iter().position(is_row).unwrap_or(0)..],
                Order::Callee => &steps[..steps.iter().rposition(is_row).map_or(steps.len(), |at| at + 1)],
            };
            Rest { steps, weight: path.weight }
        };
        let is_shown = self.has_stacks && row.children.period as f64 >= least;
        let mut rests: Vec<_> = row.paths.iter().filter(|_| is_shown).map(rest).collect();
        let (mut nodes, mut waiting) = (Vec::new(), Vec::new());
        branch(&mut rests, 0, order, least, &mut waiting);
        while let Some((node, rests)) = waiting.pop() {
            branch(rests, node.level + 1, order, least, &mut waiting);
            nodes.push(node);
        }
        nodes
    }
}

/// Groups `rests` by their next function, and queues the groups so that the heaviest comes off first.
fn branch<'r, 'a>(
    rests: &'r mut [Rest<'a>],
    level: usize,
    order: Order,
    least: f64,
    waiting: &mut Vec<(Node, &'r mut [Rest<'a>])>,
) {
    let split = |steps: &'a [Step]| if order == Order::Caller { steps.split_first() } else { steps.split_last() };
    let next = |rest: &Rest<'a>| split(rest.steps).map(|(step, _)| step.function);
    rests.sort_unstable_by_key(next);
    let first = waiting.len();
    for group in rests.chunk_by_mut(|a, b| next(a) == next(b)) {
        let Some(function) = next(&group[0]) else { continue };
        let mut node =
            Node { function, depths: (u32::MAX, 0), weight: Weight::default(), ending: Weight::default(), level };
        for rest in group.iter_mut() {
            let Some((step, after)) = split(rest.steps) else { continue };
            rest.steps = after;
            node.depths = (node.depths.0.min(step.depth), node.depths.1.max(step.depth));
            node.weight += rest.weight;
            if after.is_empty() {
                node.ending += rest.weight;
            }
        }
        if node.weight.period as f64 >= least {
            waiting.push((node, group));
        }
    }
    waiting[first..].sort_by_key(|(node, _)| (node.weight, Reverse(node.function)));
}
