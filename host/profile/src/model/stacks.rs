//! Stacks as a tree of shared prefixes, so that memory follows distinct stacks and not samples.

use dp_schedule::StackId;
use dp_symbols::PackedLocation;
use dp_unwind::End;

use super::numbering::{Firsts, Numbering};

/// The first few ids are the empty stacks, one for each [`End`].
const EMPTY_STACKS: u32 = End::MARKED.len() as u32 + 1;

/// A distinct place in the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FrameId(pub u32);

/// A stack's innermost frame, and the stack of its callers, which always has a lower id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StackNode {
    pub callers: StackId,
    pub frame: FrameId,
}

/// Every distinct location and stack of a profile.
#[derive(Debug, Default)]
pub(crate) struct Stacks {
    locations: Numbering<PackedLocation>,
    /// A node's number is [`EMPTY_STACKS`] less than its stack's id.
    nodes: Numbering<StackNode>,
    /// By frame: its first node that has no caller.
    outermost: Firsts,
}

impl Stacks {
    /// The stack with no frames that all those ending in this way grow from.
    pub fn empty(end: End) -> StackId {
        StackId(end as u32)
    }

    /// The stack in which `callers` call `frames`, which are innermost first.
    #[inline]
    pub fn push_all(&mut self, callers: StackId, frames: &[PackedLocation]) -> StackId {
        let mut stack = callers;
        for &location in frames.iter().rev() {
            // This is mostly the answer, and then not even the location needs a hash.
            let next = StackId(stack.0 + 1);
            if self.node(next).is_some_and(|node| node.callers == stack && self.location(node.frame) == location) {
                stack = next;
            } else {
                let frame = self.frame_of(location);
                stack = self.push(stack, frame);
            }
        }
        stack
    }

    #[inline(always)]
    pub fn frame_of(&mut self, location: PackedLocation) -> FrameId {
        FrameId(self.locations.number(location))
    }

    #[inline(always)]
    fn push(&mut self, callers: StackId, frame: FrameId) -> StackId {
        let node = StackNode { callers, frame };
        let number = match callers.0.checked_sub(EMPTY_STACKS) {
            Some(parent) => self.nodes.number_child(parent, node),
            None => self.nodes.number_owned(&mut self.outermost, frame.0 as usize, node),
        };
        StackId(number + EMPTY_STACKS)
    }

    /// Innermost first, and the empty stack that they are on.
    pub fn unpack(&self, mut stack: StackId) -> (Vec<PackedLocation>, StackId) {
        let mut locations = Vec::new();
        while let Some(node) = self.node(stack) {
            locations.push(self.location(node.frame));
            stack = node.callers;
        }
        (locations, stack)
    }

    /// See [`Numbering::shrink`].
    pub fn shrink(&mut self) {
        self.locations.shrink();
        self.nodes.shrink();
        self.outermost = Firsts::default();
    }

    /// By frame.
    #[inline]
    pub fn locations(&self) -> &[PackedLocation] {
        self.locations.keys()
    }

    #[inline]
    pub fn location(&self, frame: FrameId) -> PackedLocation {
        self.locations()[frame.0 as usize]
    }

    /// One more than the greatest id.
    pub fn count(&self) -> usize {
        self.nodes.keys().len() + EMPTY_STACKS as usize
    }

    /// `None` for an empty stack.
    #[inline]
    pub fn node(&self, stack: StackId) -> Option<StackNode> {
        self.nodes.keys().get(stack.0.checked_sub(EMPTY_STACKS)? as usize).copied()
    }

    /// Innermost first.
    #[inline]
    pub fn frames(&self, stack: StackId) -> impl Iterator<Item = FrameId> {
        std::iter::successors(self.node(stack), |node| self.node(node.callers)).map(|node| node.frame)
    }

    /// How each stack ends, for those from `ends.len()` on. One that its unwinder left in doubt is
    /// whole from the frame that `is_entry_point` on.
    pub fn extend_ends(&self, ends: &mut Vec<End>, is_entry_point: impl Fn(FrameId) -> bool) {
        for id in ends.len() as u32..self.count() as u32 {
            let end = match self.node(StackId(id)) {
                None => End::MARKED.into_iter().find(|&end| end as u32 == id).unwrap_or(End::Root),
                Some(node) => match ends[node.callers.index()] {
                    End::Early | End::NullReturn | End::NoRule if is_entry_point(node.frame) => End::Root,
                    end => end,
                },
            };
            ends.push(end);
        }
    }
}
