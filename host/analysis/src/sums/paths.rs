//! Stacks of addresses as the paths of functions that a person reads, in a tree of shared prefixes.

use dp_profile::{FrameId, FunctionId, FunctionKind, Numbering, Profile, StackId, Waker};
use dp_unwind::End;

use super::key::Key;
use super::methods::{merged_methods, unmerged_methods};
use super::shape::{Shape, WithoutArt};
use crate::select::Selection;

/// The longest cycle of functions that is recognised as recursion.
const MAX_CYCLE: usize = 8;

/// A function with all its callers. A path's id is greater than that of its callers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PathId(pub u32);

impl PathId {
    /// The path that all others start from.
    pub const EMPTY: Self = Self(0);
    const UNSET: Self = Self(u32::MAX);

    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The innermost function of a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Step {
    pub callers: PathId,
    pub function: FunctionId,
    /// How many frames this stands for: over 1 where recursion is folded.
    pub depth: u32,
}

#[derive(Debug, Default)]
struct PathTree {
    /// A step's number is one less than its path's id.
    steps: Numbering<Step>,
}

impl PathTree {
    #[inline]
    fn step(&self, path: PathId) -> Option<Step> {
        self.steps.keys().get(path.index().wrapping_sub(1)).copied()
    }

    #[inline]
    fn steps(&self, path: PathId) -> impl Iterator<Item = Step> {
        std::iter::successors(self.step(path), |step| self.step(step.callers))
    }

    #[inline]
    fn add(&mut self, step: Step) -> PathId {
        let number = match step.callers.0.checked_sub(1) {
            Some(parent) => self.steps.number_child(parent, step),
            None => self.steps.number(step),
        };
        PathId(number + 1)
    }

    /// Where the path would then end with one run of functions twice, the two become one, so folding
    /// never shows a call that did not happen.
    #[inline]
    fn add_folding(&mut self, last: Step) -> PathId {
        // A folded step has a depth over 1, so one like this was added only where there was nothing to fold.
        let first_child = PathId(last.callers.0 + 1);
        if self.step(first_child) == Some(last) {
            return first_child;
        }
        self.steps.find(&last).map_or_else(|| self.fold(last), |number| PathId(number + 1))
    }

    fn fold(&mut self, last: Step) -> PathId {
        if !self.steps(last.callers).take(MAX_CYCLE).any(|step| step.function == last.function) {
            return self.add(last);
        }
        let mut innermost = [last; 2 * MAX_CYCLE];
        let mut length = 1;
        for step in self.steps(last.callers).take(2 * MAX_CYCLE - 1) {
            innermost[length] = step;
            length += 1;
        }
        let repeats = |cycle: usize| (0..cycle).all(|at| innermost[at].function == innermost[at + cycle].function);
        let Some(cycle) = (1..=length / 2).find(|&cycle| repeats(cycle)) else { return self.add(last) };
        let mut path = innermost[2 * cycle - 1].callers;
        for at in (0..cycle).rev() {
            let depth = innermost[at].depth + innermost[at + cycle].depth;
            path = self.add(Step { callers: path, function: innermost[at].function, depth });
        }
        path
    }
}

/// The path of every stack that a profile's samples and wakers have, whatever is selected.
#[derive(Debug)]
pub struct Paths {
    tree: PathTree,
    by_stack: Vec<PathId>,
}

impl Paths {
    /// For tables with these sort keys.
    pub fn for_keys(selection: &Selection<'_>, shape: Shape, keys: &[Key]) -> Self {
        // A Java method's forms lie in different files, so what asks about files or forms keeps them apart.
        let merges_methods =
            keys.contains(&Key::Symbol) && !keys.contains(&Key::Tier) && selection.criteria().filter.dsos.is_empty();
        let shown_as = if merges_methods { merged_methods(selection) } else { unmerged_methods(selection) };
        Tracer::new(selection, shape, shown_as).trace_all()
    }

    pub fn new(profile: &Profile, shape: Shape) -> Self {
        Tracer::new(profile, shape, merged_methods(profile)).trace_all()
    }

    #[inline]
    pub fn of(&self, stack: StackId) -> PathId {
        self.by_stack[stack.index()]
    }

    /// One more than the greatest id. Not every path is that of a stack, or of its callers.
    pub fn count(&self) -> usize {
        self.tree.steps.keys().len() + 1
    }

    /// `None` for the empty path.
    #[inline]
    pub fn step(&self, path: PathId) -> Option<Step> {
        self.tree.step(path)
    }

    /// The function whose Self a path's samples are: the one that they fell in, and not what was inlined there.
    pub fn host_of(&self, profile: &Profile, path: PathId) -> Option<FunctionId> {
        self.steps(path).map(|step| step.function).find(|&id| profile.function(id).kind != FunctionKind::Inlined)
    }

    /// Innermost first. The outermost step of a stack that is cut is a marker that says why.
    #[inline]
    pub fn steps(&self, path: PathId) -> impl Iterator<Item = Step> {
        self.tree.steps(path)
    }
}

/// Turns stacks into paths.
struct Tracer<'a> {
    profile: &'a Profile,
    shape: Shape,
    /// By function.
    shown_as: Vec<FunctionId>,
    /// The sampled function ends its path even if it is ART's plumbing.
    keeps_leaves: bool,
    tree: PathTree,
    frames: Vec<FrameId>,
}

impl<'a> Tracer<'a> {
    fn new(profile: &'a Profile, shape: Shape, shown_as: Vec<FunctionId>) -> Self {
        let shape = shape.for_profile(profile);
        let keeps_leaves = shape.keeps_leaves(profile);
        Self { profile, shape, shown_as, keeps_leaves, tree: PathTree::default(), frames: Vec::new() }
    }

    fn trace_all(mut self) -> Paths {
        let by_stack = if self.shape.max_stack == usize::MAX { self.trace_shared() } else { self.trace_cut() };
        self.tree.steps.shrink();
        Paths { tree: self.tree, by_stack }
    }

    /// Finds each stack's path from that of its callers, which comes earlier.
    fn trace_shared(&mut self) -> Vec<PathId> {
        let profile = self.profile;
        let mut by_stack = Vec::with_capacity(profile.stack_count());
        // By stack too, and empty unless ART's frames are hidden.
        let mut without_art = Vec::new();
        for stack in (0..profile.stack_count() as u32).map(StackId) {
            let path = match profile.node(stack) {
                // The callers of an entry point look cut until it is seen, and so have no path to share with it.
                Some(node) if profile.end(node.callers) == profile.end(stack) => {
                    let index = node.callers.index();
                    let callers = without_art.get(index).copied().unwrap_or_else(|| WithoutArt::new(by_stack[index]));
                    self.push_frame(callers, node.frame)
                }
                _ => self.trace_alone(stack),
            };
            if !self.shape.shows_art_frames {
                without_art.push(path);
            }
            by_stack.push(self.end_path(path, stack));
        }
        by_stack
    }

    /// Stacks that are cut to their innermost frames share no prefixes, so only those that are needed are traced.
    fn trace_cut(&mut self) -> Vec<PathId> {
        let profile = self.profile;
        let sampled = profile.samples.origins().iter().chain(profile.stretches.origins()).map(|origin| origin.stack);
        let of_wakers = profile.contexts().filter_map(|context| match context.waker? {
            Waker::Thread { stack, .. } => stack,
            Waker::Interrupt | Waker::Timer => None,
        });
        let mut by_stack = vec![PathId::UNSET; profile.stack_count()];
        for stack in sampled.chain(of_wakers) {
            if by_stack[stack.index()] == PathId::UNSET {
                let path = self.trace_alone(stack);
                by_stack[stack.index()] = self.end_path(path, stack);
            }
        }
        by_stack
    }

    fn trace_alone(&mut self, stack: StackId) -> WithoutArt<PathId> {
        let end = self.shape.innermost(self.profile, stack, &mut self.frames);
        let mut path = self.start(end);
        while let Some(frame) = self.frames.pop() {
            path = self.push_frame(path, frame);
        }
        path
    }

    /// The path of a sample that has `stack`.
    #[inline]
    fn end_path(&mut self, path: WithoutArt<PathId>, stack: StackId) -> PathId {
        if !self.keeps_leaves || self.profile.node(stack).is_none() {
            return path.shown;
        }
        let leaf = self.profile.leaf(stack);
        let function = leaf.inlined.first().copied().unwrap_or(leaf.function);
        let is_shown = self.tree.step(path.shown).is_some_and(|step| step.function == function);
        if is_shown || self.profile.function(function).art.is_none() {
            path.shown
        } else {
            self.extend(path.shown, function)
        }
    }

    fn start(&mut self, end: End) -> WithoutArt<PathId> {
        match FunctionId::of_cut(end) {
            Some(marker) => WithoutArt::new(self.extend(PathId::EMPTY, marker)),
            None => WithoutArt::new(PathId::EMPTY),
        }
    }

    #[inline(always)]
    fn push_frame(&mut self, path: WithoutArt<PathId>, frame: FrameId) -> WithoutArt<PathId> {
        let frame = self.profile.frame(frame);
        let path = self.push_function(path, frame.function);
        frame.inlined.iter().rev().fold(path, |path, &inlined| self.push_function(path, inlined))
    }

    #[inline(always)]
    fn push_function(&mut self, path: WithoutArt<PathId>, id: FunctionId) -> WithoutArt<PathId> {
        if self.shape.shows_art_frames {
            return WithoutArt::new(self.extend(path.shown, id));
        }
        path.push(self.profile.function(id), |callers| self.extend(callers, id))
    }

    #[inline]
    fn extend(&mut self, callers: PathId, function: FunctionId) -> PathId {
        let step = Step { callers, function: self.shown_as[function.0 as usize], depth: 1 };
        if self.shape.folds_recursion { self.tree.add_folding(step) } else { self.tree.add(step) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fold(names: &str) -> String {
        let mut tree = PathTree::default();
        let mut path = PathId::EMPTY;
        for name in names.bytes() {
            path = tree.add_folding(Step { callers: path, function: FunctionId(name.into()), depth: 1 });
        }
        let steps: Vec<_> = tree.steps(path).collect();
        steps.iter().rev().map(|step| format!("{}{}", step.function.0 as u8 as char, step.depth)).collect()
    }

    #[test]
    fn recursion_folds_with_its_depth() {
        assert_eq!(fold("mffff"), "m1f4");
        assert_eq!(fold("mabababc"), "m1a3b3c1");
        assert_eq!(fold("maabaab"), "m1a4b2");
    }

    #[test]
    fn a_function_that_merely_comes_twice_stays() {
        assert_eq!(fold("mabac"), "m1a1b1a1c1");
    }
}
