//! Stacks as a tree of shared prefixes, so that memory follows distinct stacks and not samples.

use std::ops::Range;

use dp_symbols::Location;
use dp_unwind::End;

use crate::numbering::Numbering;

/// A frame with all its callers. The first few ids are the empty stacks, one for each [`End`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StackId(pub(crate) u32);

const EMPTY_STACKS: u32 = End::CUTS.len() as u32 + 1;

/// A stack on its way in: `callers` are interned, and the frames at `rest`, innermost first, are not yet.
#[derive(Clone, Debug)]
pub(crate) struct Growing {
    pub callers: StackId,
    rest: Range<u32>,
}

impl Growing {
    #[inline]
    pub fn new(frames: Range<usize>, end: End) -> Self {
        Self { callers: StackId(end as u32), rest: frames.start as u32..frames.end as u32 }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Stacks {
    locations: Numbering<Location>,
    /// (callers, frame number)
    nodes: Numbering<(StackId, u32)>,
}

impl Stacks {
    /// Grows each stack to its innermost frame: all of them by one frame, then by the next.
    pub fn intern(&mut self, frames: &[Location], stacks: &mut [Growing]) {
        let (mut frame_numbers, mut nodes, mut node_numbers) = (Vec::new(), Vec::new(), Vec::new());
        self.locations.number(frames, &mut frame_numbers);
        let mut growing: Vec<_> = stacks.iter_mut().collect();
        while !growing.is_empty() {
            nodes.clear();
            growing.retain_mut(|stack| {
                let node = stack.rest.next_back().map(|frame| (stack.callers, frame_numbers[frame as usize]));
                node.map(|node| nodes.push(node)).is_some()
            });
            self.nodes.number(&nodes, &mut node_numbers);
            growing.iter_mut().zip(&node_numbers).for_each(|(stack, node)| stack.callers.0 = node + EMPTY_STACKS);
        }
    }

    /// By frame number.
    pub fn locations(&self) -> &[Location] {
        self.locations.keys()
    }

    #[inline]
    fn node(&self, stack: StackId) -> Option<(StackId, u32)> {
        self.nodes.keys().get(stack.0.checked_sub(EMPTY_STACKS)? as usize).copied()
    }

    /// Frame numbers, innermost first.
    #[inline]
    pub fn frames(&self, mut stack: StackId) -> impl Iterator<Item = usize> {
        std::iter::from_fn(move || {
            let frame;
            (stack, frame) = self.node(stack)?;
            Some(frame as usize)
        })
    }

    pub fn end(&self, mut stack: StackId) -> End {
        while let Some((callers, _)) = self.node(stack) {
            stack = callers;
        }
        End::CUTS.into_iter().find(|&end| end as u32 == stack.0).unwrap_or(End::Root)
    }
}
