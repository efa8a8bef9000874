//! Remembers the stacks of recent call chains. A thread waits in the same few places again and again.

use std::hash::BuildHasher;

use dp_perfdata::Sample;
use rustc_hash::FxBuildHasher;

use crate::stacks::StackId;

const SLOTS: usize = 4096;

#[derive(Clone, Debug, Default)]
struct Slot {
    /// That of [`RecentStacks`] when the slot was filled.
    generation: u64,
    pid: i32,
    ip: u64,
    chain: Vec<u8>,
    stack: Option<StackId>,
}

/// The stacks that chains led to, for as long as no mapping changes.
#[derive(Debug, Default)]
pub(super) struct RecentStacks {
    slots: Vec<Slot>,
    generation: u64,
}

impl RecentStacks {
    pub fn forget(&mut self) {
        self.generation += 1;
    }

    /// The sample's stack, for the caller to fill in if it is `None`.
    #[inline]
    pub fn entry(&mut self, sample: &Sample<'_>) -> &mut Option<StackId> {
        self.slots.resize(SLOTS, Slot::default());
        let chain = sample.callchain.0;
        let slot = &mut self.slots[FxBuildHasher.hash_one((sample.pid, sample.ip, chain)) as usize % SLOTS];
        let is_same = slot.generation == self.generation && slot.pid == sample.pid && slot.ip == sample.ip;
        if !is_same || slot.chain != chain {
            slot.generation = self.generation;
            slot.pid = sample.pid;
            slot.ip = sample.ip;
            slot.chain.clear();
            // Or every slot would in time keep room for the longest chain.
            slot.chain.shrink_to(2 * chain.len());
            slot.chain.extend_from_slice(chain);
            slot.stack = None;
        }
        &mut slot.stack
    }
}
