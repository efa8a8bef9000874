//! Stacks as a tree of shared prefixes, so that memory follows distinct stacks and not samples.

use dp_perfdata::prefetch;
use dp_symbols::{Location, PackedLocation};
use dp_unwind::End;

use crate::numbering::{Firsts, Numbering};

/// A frame with all its callers. The first few ids are the empty stacks, one for each [`End`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StackId(pub(crate) u32);

const EMPTY_STACKS: u32 = End::MARKED.len() as u32 + 1;

impl StackId {
    /// The stack with no frames that all those ending in this way grow from.
    pub(crate) fn empty(end: End) -> Self {
        Self(end as u32)
    }

    #[inline]
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

/// A distinct place in the code, which keeps its id for as long as a recording is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FrameId(pub u32);

/// A stack's innermost frame, and the stack of its callers, which always has a lower id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct StackNode {
    pub callers: StackId,
    /// An index into [`Stacks::locations`].
    pub frame: u32,
}

/// The tree of stacks.
#[derive(Debug, Default)]
struct Nodes {
    /// A node's number is [`EMPTY_STACKS`] less than its stack's id.
    numbering: Numbering<StackNode>,
    /// The nodes with no caller: by their empty stack, and then by frame.
    outermost: [Firsts; EMPTY_STACKS as usize],
}

/// A stack that is being interned from its outermost frame inwards.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Growing<'a> {
    pub stack: StackId,
    /// The frames that are still to go on top, innermost first.
    pub frames: &'a [u32],
}

impl Growing<'_> {
    #[inline]
    fn next_node(&self) -> Option<StackNode> {
        self.frames.last().map(|&frame| StackNode { callers: self.stack, frame })
    }

    #[inline]
    fn advance(&mut self, number: u32) {
        self.stack = StackId(number + EMPTY_STACKS);
        self.frames = &self.frames[..self.frames.len() - 1];
    }
}

impl Nodes {
    /// `None` for a node that must be found by its hash.
    #[inline(always)]
    fn number_without_hash(&mut self, node: StackNode) -> Option<u32> {
        match self.outermost.get_mut(node.callers.index()) {
            Some(firsts) => Some(self.numbering.number_sole(firsts, node.frame as usize, &node)),
            None => self.numbering.number_if_first_child(node.callers.0 - EMPTY_STACKS, &node),
        }
    }

    #[inline(always)]
    fn push(&mut self, callers: StackId, frame: u32) -> StackId {
        let node = StackNode { callers, frame };
        let number = self.number_without_hash(node).unwrap_or_else(|| self.numbering.number_one(&node));
        StackId(number + EMPTY_STACKS)
    }

    /// Adds frames until one needs a hash, and returns its node.
    #[inline(always)]
    fn grow_without_hash(&mut self, growing: &mut Growing<'_>) -> Option<StackNode> {
        // A copy, which can stay in registers.
        let mut grown = *growing;
        let mut next = grown.next_node();
        while let Some(number) = next.and_then(|node| self.number_without_hash(node)) {
            grown.advance(number);
            next = grown.next_node();
        }
        *growing = grown;
        next
    }

    /// The stacks take turns, one hash each, so that their waits for memory overlap.
    fn grow_all(&mut self, stacks: &mut [Growing<'_>]) {
        for growing in stacks.iter() {
            if let [.., _, outermost] = growing.frames {
                prefetch(self.numbering.keys(), self.outermost[growing.stack.index()].guess(*outermost as usize) + 1);
            }
        }
        let mut unfinished = Vec::new();
        for growing in stacks {
            if let Some(node) = self.grow_without_hash(growing) {
                self.numbering.prefetch(&node);
                unfinished.push((growing, node));
            }
        }
        while !unfinished.is_empty() {
            unfinished.retain_mut(|(growing, node)| {
                growing.advance(self.numbering.number_one(node));
                let Some(next) = self.grow_without_hash(growing) else { return false };
                self.numbering.prefetch(&next);
                *node = next;
                true
            });
        }
    }
}

/// Every distinct location and stack of a profile.
#[derive(Debug, Default)]
pub(crate) struct Stacks {
    locations: Numbering<PackedLocation>,
    nodes: Nodes,
}

impl Stacks {
    /// The stack in which `callers` call `location`.
    #[inline]
    pub fn push(&mut self, callers: StackId, location: Location) -> StackId {
        let location = PackedLocation::new(location);
        // This is mostly the answer, and then not even the location needs a hash.
        let next = StackId(callers.0 + 1);
        if let Some(node) = self.node(next)
            && node.callers == callers
            && self.locations()[node.frame as usize] == location
        {
            return next;
        }
        let frame = self.locations.number_one(&location);
        self.nodes.push(callers, frame)
    }

    /// The stack in which `callers` call `frames`, which are innermost first.
    #[inline]
    pub fn push_all(&mut self, callers: StackId, frames: &[PackedLocation]) -> StackId {
        frames.iter().rev().fold(callers, |callers, &location| self.push(callers, location.unpack()))
    }

    /// The stack in which `callers` call the frame with this number.
    #[inline]
    pub fn push_frame(&mut self, callers: StackId, frame: u32) -> StackId {
        self.nodes.push(callers, frame)
    }

    /// Replaces `frames` with the numbers of `locations`.
    pub fn number_frames(&mut self, locations: &[PackedLocation], frames: &mut Vec<u32>) {
        self.locations.number(locations, frames);
    }

    /// Puts all their frames on `stacks`, which start empty.
    #[inline]
    pub fn grow_all(&mut self, stacks: &mut [Growing<'_>]) {
        self.nodes.grow_all(stacks);
    }

    /// Keeps only the innermost and the outermost frame of each of `stacks`, whose ids change, and forgets all
    /// other stacks. `ends` is by the old ids. Frames keep their numbers.
    pub fn hollow_out<'a>(&mut self, stacks: impl Iterator<Item = &'a mut StackId>, ends: &[End]) {
        let mut nodes = Nodes::default();
        for stack in stacks {
            let mut frames = self.frames(*stack);
            let innermost = frames.next();
            let mut short = StackId::empty(ends[stack.index()]);
            for frame in [frames.last(), innermost].into_iter().flatten() {
                short = nodes.push(short, frame as u32);
            }
            *stack = short;
        }
        self.nodes = nodes;
    }

    /// Interns a stack of `other`.
    pub fn copy_from(&mut self, other: &Self, mut stack: StackId) -> StackId {
        let mut frames = Vec::new();
        while let Some(node) = other.node(stack) {
            frames.push(other.locations()[node.frame as usize]);
            stack = node.callers;
        }
        self.push_all(stack, &frames)
    }

    /// Frees the memory that only adding stacks needs. None may be added after this.
    pub fn finish(&mut self) {
        self.locations.finish();
        self.nodes.numbering.finish();
        self.nodes.outermost = Default::default();
    }

    /// By frame number.
    #[inline]
    pub fn locations(&self) -> &[PackedLocation] {
        self.locations.keys()
    }

    /// One more than the greatest id.
    pub fn count(&self) -> usize {
        self.nodes.numbering.keys().len() + EMPTY_STACKS as usize
    }

    /// `None` for an empty stack.
    #[inline]
    pub fn node(&self, stack: StackId) -> Option<StackNode> {
        self.nodes.numbering.keys().get(stack.0.checked_sub(EMPTY_STACKS)? as usize).copied()
    }

    /// Frame numbers, innermost first.
    #[inline]
    pub fn frames(&self, mut stack: StackId) -> impl Iterator<Item = usize> {
        std::iter::from_fn(move || {
            let node = self.node(stack)?;
            stack = node.callers;
            Some(node.frame as usize)
        })
    }

    /// How each stack ends, for those from `ends.len()` on. One that its unwinder left in doubt is
    /// whole from the frame that `is_entry_point` on.
    pub fn extend_ends(&self, ends: &mut Vec<End>, is_entry_point: impl Fn(u32) -> bool) {
        for id in ends.len() as u32..self.count() as u32 {
            let end = match self.node(StackId(id)) {
                None => End::MARKED.into_iter().find(|&end| end as u32 == id).unwrap_or(End::Root),
                Some(node) => match ends[node.callers.index()] {
                    End::Early | End::NullReturn if is_entry_point(node.frame) => End::Root,
                    end => end,
                },
            };
            ends.push(end);
        }
    }
}
