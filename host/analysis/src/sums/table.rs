//! One event's samples, summed by sort keys.

use std::cmp::Reverse;
use std::sync::Arc;

use dp_profile::{FunctionId, FunctionKind, Metric, Weight};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::forest::Forest;
use super::groups::Sums;
use super::key::{Group, Key};
use super::paths::Paths;
use super::shape::Shape;
use crate::select::Selection;

/// How a table is summed. What it sums is the profile's selection.
#[derive(Clone, Debug)]
pub struct Query {
    pub keys: Vec<Key>,
    /// Callers get rows too, and rows are ordered by their children's weight.
    pub children: bool,
    pub shape: Shape,
    /// The nanoseconds that one value of [`Key::Time`] stands for.
    pub time_quantum: u64,
    /// Percentages are of the samples that have rows, and not of all.
    pub is_relative: bool,
    /// Only this function and what it calls have rows.
    pub root: Option<FunctionId>,
}

impl Query {
    /// perf's.
    pub const DEFAULT_TIME_QUANTUM: u64 = 100_000_000;

    pub fn new(keys: Vec<Key>, children: bool, shape: Shape) -> Self {
        Self { keys, children, shape, time_quantum: Self::DEFAULT_TIME_QUANTUM, is_relative: false, root: None }
    }

    pub(crate) fn counts_callers(&self) -> bool {
        self.children && !self.keys.iter().any(Key::is_of_place)
    }
}

/// The samples that the sort keys cannot tell apart.
#[derive(Clone, Debug, Default)]
pub struct Row {
    pub group: Group,
    /// Stands for all of the row's functions; it means something only where a sort key looks at it.
    pub function: FunctionId,
    pub own: Weight,
    /// Samples with this row anywhere in their stack, each counted once.
    pub children: Weight,
    /// The forest's calls of the row's functions, in its order.
    pub(super) calls: Vec<u32>,
    /// The forest's calls at which the paths of its own samples end.
    pub(super) own_calls: Vec<u32>,
    /// How many callers the outermost of `calls` has.
    least_level: usize,
}

/// The rows of a report, and the call trees behind them.
#[derive(Debug)]
pub struct Table {
    pub metric: Metric,
    pub total: Weight,
    pub has_stacks: bool,
    pub has_children: bool,
    /// Heaviest first, within each quantum if time is the first key.
    pub rows: Vec<Row>,
    pub paths: Arc<Paths>,
    pub(super) forest: Forest,
    /// By function: a number that is the same for functions that share a row. `None` if they have none.
    pub(super) code_keys: Vec<Option<u32>>,
}

fn code_keys(selection: &Selection<'_>, keys: &[Key]) -> Vec<Option<u32>> {
    let by_symbol = keys.contains(&Key::Symbol);
    let by_dso = keys.contains(&Key::Dso);
    let by_tier = keys.contains(&Key::Tier);
    let mut firsts = FxHashMap::default();
    let mut code_keys = Vec::new();
    for (function, id) in selection.functions().iter().zip(0..) {
        let has_row = !matches!(function.kind, FunctionKind::Cut(_)) && selection.has_function(FunctionId(id));
        let likeness = (by_dso.then_some(function.dso_number), by_tier.then_some(function.tier));
        let key = if by_symbol { id } else { *firsts.entry(likeness).or_insert(id) };
        code_keys.push(has_row.then_some(key));
    }
    code_keys
}

/// Makes each row when it is first asked for.
struct Rows<'a> {
    list: Vec<Row>,
    by_group_and_code: FxHashMap<(u32, u32), usize>,
    groups: &'a [Group],
    code_keys: &'a [Option<u32>],
}

impl Rows<'_> {
    fn of(&mut self, group: u32, function: FunctionId) -> Option<&mut Row> {
        let code_key = self.code_keys[function.0 as usize]?;
        let index = *self.by_group_and_code.entry((group, code_key)).or_insert(self.list.len());
        if index == self.list.len() {
            let group = self.groups[group as usize];
            self.list.push(Row { group, function, least_level: usize::MAX, ..Row::default() });
        }
        Some(&mut self.list[index])
    }
}

impl Table {
    pub fn new(selection: &Selection<'_>, metric: Metric, query: &Query) -> Self {
        Self::on_paths(selection, metric, query, Paths::for_keys(selection, query.shape, &query.keys).into())
    }

    /// Quicker than [`Table::new`], given the paths of a table of the same samples, keys and shape.
    pub fn on_paths(selection: &Selection<'_>, metric: Metric, query: &Query, paths: Arc<Paths>) -> Self {
        let sums = Sums::new(selection, metric, &query.keys, query.time_quantum, &paths);
        let has_stacks = selection.has_stacks(metric);
        let mut table = Self {
            metric,
            total: selection.total(metric),
            has_stacks,
            has_children: has_stacks && query.counts_callers(),
            rows: Vec::new(),
            forest: Forest::new(&paths, sums.by_path),
            paths,
            code_keys: code_keys(selection, &query.keys),
        };
        table.rows = table.sum_rows(selection, &sums.groups, query.root);
        if query.is_relative {
            table.total = table.weight_with_rows(selection);
        }
        table.sort_rows(selection, &query.keys);
        table
    }

    fn sum_rows(&self, selection: &Selection<'_>, groups: &[Group], root: Option<FunctionId>) -> Vec<Row> {
        let mut rows =
            Rows { list: Vec::new(), by_group_and_code: FxHashMap::default(), groups, code_keys: &self.code_keys };
        let mut counted = 0..if root.is_some() { 0 } else { u32::MAX };
        let mut ends_of_callers = Vec::new();
        for (call, index) in self.forest.calls.iter().zip(0..) {
            while ends_of_callers.pop_if(|end| *end <= index).is_some() {}
            let level = ends_of_callers.len();
            ends_of_callers.push(call.end);
            if !counted.contains(&index) {
                if root != Some(call.function) {
                    continue;
                }
                counted = index..call.end;
            }
            if self.has_children
                && let Some(row) = rows.of(call.group, call.function)
            {
                row.calls.push(index);
                row.least_level = row.least_level.min(level);
            }
            let ending = self.forest.ending(index);
            if ending != Weight::default()
                && let sampled = self.sampled_call(selection, index)
                && counted.contains(&sampled)
                && let Some(row) = rows.of(call.group, self.forest.call(sampled).function)
            {
                row.own += ending;
                row.own_calls.push(index);
            }
        }
        for row in &mut rows.list {
            row.children = match self.has_children {
                true => self.outermost_calls(row).map(|call| self.forest.total(call)).sum(),
                false => row.own,
            };
        }
        rows.list
    }

    /// A sample is the own of the function that it fell in, and not of what was inlined there.
    fn sampled_call(&self, selection: &Selection<'_>, innermost: u32) -> u32 {
        let is_inlined = |call| selection.function(self.forest.call(call).function).kind == FunctionKind::Inlined;
        self.forest.outwards(innermost).find(|&call| !is_inlined(call)).unwrap_or(innermost)
    }

    fn weight_with_rows(&self, selection: &Selection<'_>) -> Weight {
        if self.has_children {
            self.outermost_selected(selection).into_iter().map(|call| self.forest.total(call)).sum()
        } else {
            self.rows.iter().map(|row| row.own).sum()
        }
    }

    /// The calls of selected functions that lie below no other such call.
    pub(super) fn outermost_selected(&self, selection: &Selection<'_>) -> Vec<u32> {
        let mut outermost = Vec::new();
        let mut index = 0;
        while let Some(call) = self.forest.calls.get(index as usize) {
            if selection.has_function(call.function) {
                outermost.push(index);
                index = call.end;
            } else {
                index += 1;
            }
        }
        outermost
    }

    /// The row's calls that lie below no other of its calls.
    pub(super) fn outermost_calls<'a>(&'a self, row: &'a Row) -> impl Iterator<Item = u32> {
        let mut covered = 0;
        row.calls.iter().copied().filter(move |&call| {
            let is_outermost = call >= covered;
            covered = covered.max(self.forest.call(call).end);
            is_outermost
        })
    }

    fn sort_rows(&mut self, selection: &Selection<'_>, keys: &[Key]) {
        let is_by_time = keys.first() == Some(&Key::Time);
        self.rows.par_sort_by_cached_key(|row| {
            let quantum = if is_by_time { row.group.time } else { 0 };
            // Among callers of equal weight, the outer one comes first, as one reads a stack.
            let level = row.least_level;
            let thread = selection.thread(row.group.thread);
            let function = selection.function(row.function);
            let thread_names = (selection.comm(row.group.comm), thread.pid, thread.tid, row.group.cpu);
            let function_names = (&function.dso, &function.raw_name, function.start);
            (quantum, Reverse(row.children.period), level, Reverse(row.own), thread_names, function_names, row.group)
        });
    }
}
