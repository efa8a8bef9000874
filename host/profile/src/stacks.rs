//! Stacks as a tree of shared prefixes, so that memory follows distinct stacks and not samples.

use std::ops::Range;

use dp_symbols::Location;
use dp_unwind::End;

use crate::numbering::Numbering;
use crate::packed_location::PackedLocation;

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

/// A stack's innermost frame, and the stack of its callers, which always has a lower id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct StackNode {
    pub callers: StackId,
    /// An index into [`Stacks::locations`].
    pub frame: u32,
}

/// A stack on its way in: `stack` is interned, and the frames at `rest`, innermost first, are not yet.
#[derive(Clone, Debug)]
pub(crate) struct Growing {
    pub stack: StackId,
    rest: Range<u32>,
}

impl Growing {
    #[inline]
    pub fn new(frames: Range<usize>, end: End) -> Self {
        Self { stack: StackId::empty(end), rest: frames.start as u32..frames.end as u32 }
    }
}

/// Every distinct location and stack of a profile.
#[derive(Debug, Default)]
pub(crate) struct Stacks {
    locations: Numbering<PackedLocation>,
    nodes: Numbering<StackNode>,
}

impl Stacks {
    /// The stack in which `callers` call `location`.
    #[inline]
    pub fn push(&mut self, callers: StackId, location: Location) -> StackId {
        let frame = self.locations.number_one(&PackedLocation::new(location));
        StackId(self.nodes.number_one(&StackNode { callers, frame }) + EMPTY_STACKS)
    }

    /// `frames` are innermost first.
    pub fn intern_one(&mut self, frames: &[Location], end: End) -> StackId {
        frames.iter().rev().fold(StackId::empty(end), |callers, &location| self.push(callers, location))
    }

    /// Grows each stack to its innermost frame: all of them by one frame, then by the next.
    pub fn intern(&mut self, frames: &[PackedLocation], stacks: &mut [Growing]) {
        let mut frame_numbers = Vec::new();
        self.locations.number(frames, &mut frame_numbers);
        let mut nodes = Vec::new();
        let mut node_numbers = Vec::new();
        let mut unfinished: Vec<_> = stacks.iter_mut().collect();
        while !unfinished.is_empty() {
            nodes.clear();
            unfinished.retain_mut(|growing| {
                let Some(next) = growing.rest.next_back() else { return false };
                nodes.push(StackNode { callers: growing.stack, frame: frame_numbers[next as usize] });
                true
            });
            self.nodes.number(&nodes, &mut node_numbers);
            for (growing, number) in unfinished.iter_mut().zip(&node_numbers) {
                growing.stack = StackId(number + EMPTY_STACKS);
            }
        }
    }

    /// Keeps only the innermost and the outermost frame of each of `stacks`, whose ids change, and forgets all
    /// other stacks. `ends` is by the old ids. Frames keep their numbers.
    pub fn hollow_out<'a>(&mut self, stacks: impl Iterator<Item = &'a mut StackId>, ends: &[End]) {
        let mut nodes = Numbering::default();
        for stack in stacks {
            let mut frames = self.frames(*stack);
            let innermost = frames.next();
            let mut short = StackId::empty(ends[stack.index()]);
            for frame in [frames.last(), innermost].into_iter().flatten() {
                short = StackId(nodes.number_one(&StackNode { callers: short, frame: frame as u32 }) + EMPTY_STACKS);
            }
            *stack = short;
        }
        self.nodes = nodes;
    }

    /// Interns a stack of `other`.
    pub fn copy_from(&mut self, other: &Self, mut stack: StackId) -> StackId {
        let mut frames = Vec::new();
        while let Some(node) = other.node(stack) {
            frames.push(other.locations()[node.frame as usize].unpack());
            stack = node.callers;
        }
        frames.iter().rev().fold(stack, |callers, &location| self.push(callers, location))
    }

    /// Frees the memory that only adding stacks needs.
    pub fn rest(&mut self) {
        self.locations.rest();
        self.nodes.rest();
    }

    /// By frame number.
    #[inline]
    pub fn locations(&self) -> &[PackedLocation] {
        self.locations.keys()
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
    pub fn extend_ends(&self, ends: &mut Vec<End>, is_entry_point: impl Fn(usize) -> bool) {
        for id in ends.len() as u32..self.count() as u32 {
            let end = match self.node(StackId(id)) {
                None => End::MARKED.into_iter().find(|&end| end as u32 == id).unwrap_or(End::Root),
                Some(node) => match ends[node.callers.index()] {
                    End::Early | End::NullReturn if is_entry_point(node.frame as usize) => End::Root,
                    end => end,
                },
            };
            ends.push(end);
        }
    }
}
