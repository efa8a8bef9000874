//! Paths as formats of text know them: by name alone, so two functions of one name are one.

use std::borrow::Cow;
use std::ops::AddAssign;

use dp_analysis::{PathId, Paths, Selection, Shape};
use dp_profile::{Function, Metric, Origin, Weight};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::preorder::{Visit, preorder};

const ROOT: u32 = 0;
const UNSET: u32 = u32::MAX;

/// A tree of names, with a sum of type `S` for the samples that end at each node. The root is called `all`.
pub(super) struct NameTree<S> {
    pub names: IndexSet<Box<str>, FxBuildHasher>,
    /// By node, as are the next two. A node comes after its parent.
    parents: Vec<u32>,
    pub name_numbers: Vec<u32>,
    pub sums: Vec<S>,
    /// By parent and name number.
    children: FxHashMap<[u32; 2], u32>,
}

/// The samples that go into a tree, and the names that they get there.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub selection: &'a Selection<'a>,
    pub metric: Metric,
    pub shape: Shape,
    /// Each path starts with its thread's name.
    pub names_threads: bool,
    pub name_of: fn(&Function) -> Cow<'_, str>,
}

impl<'a> Source<'a> {
    pub fn by_thread(selection: &'a Selection<'a>, metric: Metric, shape: Shape) -> Self {
        Self { selection, metric, shape, names_threads: true, name_of: |function| function.label().into() }
    }
}

/// The node that a path has below one thread's name.
#[derive(Clone, Copy)]
struct Known {
    top: u32,
    node: u32,
}

impl<S: Clone + Default> NameTree<S> {
    pub fn new() -> Self {
        Self {
            names: ["all".into()].into_iter().collect(),
            parents: vec![ROOT],
            name_numbers: vec![0],
            sums: vec![S::default()],
            children: FxHashMap::default(),
        }
    }

    fn number(&mut self, name: &str) -> u32 {
        self.names.insert_full(name.into()).0 as u32
    }

    fn child(&mut self, parent: u32, name_number: u32) -> u32 {
        *self.children.entry([parent, name_number]).or_insert_with(|| {
            self.parents.push(parent);
            self.name_numbers.push(name_number);
            self.sums.push(S::default());
            self.parents.len() as u32 - 1
        })
    }

    /// The selected origins, each with the node that its path hangs from, and grouped by that.
    fn by_top<'a>(&mut self, source: Source<'a>) -> Vec<(u32, &'a Origin, Weight)> {
        let mut tops = vec![if source.names_threads { UNSET } else { ROOT }; source.selection.comms().len()];
        let mut origins = Vec::new();
        for (origin, weight) in source.selection.weights(source.metric) {
            let top = &mut tops[origin.comm.0 as usize];
            if *top == UNSET {
                let name = self.number(source.selection.comm(origin.comm));
                *top = self.child(ROOT, name);
            }
            origins.push((*top, origin, weight));
        }
        origins.sort_by_key(|&(top, ..)| top);
        origins
    }

    /// `count` adds one origin's weight to the sum of its node.
    pub fn add(&mut self, source: Source<'_>, count: impl Fn(&mut S, &Origin, Weight)) {
        let paths = Paths::new(source.selection, source.shape);
        let mut known = vec![Known { top: UNSET, node: UNSET }; paths.count()];
        let mut names_of_functions = vec![UNSET; source.selection.functions().len()];
        let mut fresh = Vec::new();
        self.children.reserve(paths.count());
        for (top, origin, weight) in self.by_top(source) {
            known[PathId::EMPTY.index()] = Known { top, node: top };
            let mut path = paths.of(origin.stack);
            while known[path.index()].top != top
                && let Some(step) = paths.step(path)
            {
                fresh.push((path, step.function));
                path = step.callers;
            }
            let mut node = known[path.index()].node;
            while let Some((path, function)) = fresh.pop() {
                let name = &mut names_of_functions[function.0 as usize];
                if *name == UNSET {
                    *name = self.number(&(source.name_of)(source.selection.function(function)));
                }
                node = self.child(node, *name);
                known[path.index()] = Known { top, node };
            }
            count(&mut self.sums[node as usize], origin, weight);
        }
    }

    /// Adds to each node's sum those of all the nodes below it.
    pub fn accumulate(&mut self)
    where
        S: AddAssign,
    {
        for node in (1..self.sums.len()).rev() {
            let sum = self.sums[node].clone();
            self.sums[self.parents[node] as usize] += sum;
        }
    }

    pub fn name(&self, node: usize) -> &str {
        &self.names[self.name_numbers[node] as usize]
    }

    /// Siblings come in the order of their names. A node that is not wanted is left out with all below it.
    pub fn walk(&self, is_wanted: impl Fn(&S) -> bool) -> impl Iterator<Item = Visit> {
        let mut in_order: Vec<_> = (0..self.names.len()).collect();
        in_order.sort_unstable_by_key(|&number| &self.names[number]);
        let mut ranks = vec![0; in_order.len()];
        for (rank, number) in (0u32..).zip(in_order) {
            ranks[number] = rank;
        }
        let wanted = (1..self.sums.len()).filter(|&node| is_wanted(&self.sums[node]));
        let mut ranked: Vec<_> = wanted.map(|node| (ranks[self.name_numbers[node] as usize], node as u32)).collect();
        ranked.sort_unstable_by_key(|&(rank, _)| rank);
        preorder(&self.parents, ranked.into_iter().map(|(_, node)| node))
    }
}
