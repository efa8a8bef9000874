//! Stacks as a tree of shared prefixes, so that memory follows distinct stacks and not samples.

use dp_symbols::Location;
use dp_unwind::End;
use rustc_hash::FxHashMap;

/// A frame with all its callers. The first few ids are the empty stacks, one for each [`End`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StackId(pub(crate) u32);

const EMPTY_STACKS: u32 = End::CUTS.len() as u32 + 1;

#[derive(Debug, Default)]
pub(crate) struct Stacks {
    /// By frame number.
    pub locations: Vec<Location>,
    frame_numbers: FxHashMap<Location, u32>,
    /// (callers, frame number)
    nodes: Vec<(StackId, u32)>,
    node_ids: FxHashMap<(StackId, u32), StackId>,
}

impl Stacks {
    /// `frames` are innermost first.
    #[inline]
    pub fn intern(&mut self, frames: &[Location], end: End) -> StackId {
        frames.iter().rev().fold(StackId(end as u32), |callers, &location| {
            let frame = *self.frame_numbers.entry(location).or_insert_with(|| {
                self.locations.push(location);
                self.locations.len() as u32 - 1
            });
            *self.node_ids.entry((callers, frame)).or_insert_with(|| {
                self.nodes.push((callers, frame));
                StackId(self.nodes.len() as u32 - 1 + EMPTY_STACKS)
            })
        })
    }

    #[inline]
    fn node(&self, stack: StackId) -> Option<(StackId, u32)> {
        self.nodes.get(stack.0.checked_sub(EMPTY_STACKS)? as usize).copied()
    }

    /// Frame numbers, innermost first.
    #[inline]
    pub fn frames(&self, stack: StackId) -> impl Iterator<Item = usize> {
        std::iter::successors(self.node(stack), |&(callers, _)| self.node(callers)).map(|(_, frame)| frame as usize)
    }

    pub fn end(&self, mut stack: StackId) -> End {
        while let Some((callers, _)) = self.node(stack) {
            stack = callers;
        }
        End::CUTS.into_iter().find(|&end| end as u32 == stack.0).unwrap_or(End::Root)
    }
}
