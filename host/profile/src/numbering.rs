//! Numbers distinct keys in the order of their first appearance.
//!
//! A profile's tables outgrow the CPU's caches, and a hash map then waits for memory once or twice for every
//! key. So most keys are found with no hash, as the first child of a parent or the first key of an owner. Where
//! many keys come at once, the memory that they will need is prefetched, so that the waits overlap.

use std::hash::{BuildHasher, Hash};
use std::num::NonZeroU32;

use dp_perfdata::prefetch;
use rustc_hash::FxBuildHasher;

/// Few enough that what was prefetched is still in the nearest cache when it is used.
pub(crate) const KEYS_AT_A_TIME: usize = 128;
/// In a long list, memory is asked for this many items ahead.
pub(crate) const LOOKAHEAD: usize = 16;
const FEWEST_SLOTS: usize = 16;

/// It has a copy of its key, which saves a second wait for memory.
#[derive(Clone, Copy, Debug)]
struct Slot<K> {
    key: K,
    /// The key's number plus one.
    successor: NonZeroU32,
}

/// By owner: the number of its first key, plus one. An owner is any small number that a key has.
#[derive(Debug, Default)]
pub(crate) struct Firsts(Vec<u32>);

impl Firsts {
    #[inline]
    fn get(&self, owner: usize) -> Option<u32> {
        self.0.get(owner)?.checked_sub(1)
    }

    /// For prefetching: the number of the owner's first key, or 0.
    #[inline]
    pub fn guess(&self, owner: usize) -> usize {
        self.0.get(owner).map_or(0, |successor| successor.saturating_sub(1)) as usize
    }

    #[inline]
    fn set(&mut self, owner: usize, number: u32) {
        if self.0.len() <= owner {
            self.0.resize((owner + 1).next_multiple_of(1024), 0);
        }
        self.0[owner] = number + 1;
    }
}

/// Distinct keys, each with a number. A key must always be asked for through the same method.
#[derive(Debug)]
pub(crate) struct Numbering<K> {
    keys: Vec<K>,
    /// Open addressing. The length is a power of two, and at least a third is free.
    slots: Vec<Option<Slot<K>>>,
    /// How many of the keys have a slot.
    hashed: usize,
}

impl<K> Default for Numbering<K> {
    fn default() -> Self {
        Self { keys: Vec::new(), slots: Vec::new(), hashed: 0 }
    }
}

impl<K: Copy + Eq + Hash> Numbering<K> {
    /// By number.
    #[inline]
    pub fn keys(&self) -> &[K] {
        &self.keys
    }

    /// Replaces `numbers` with those of `keys`, as [`Numbering::number_one`] gives them.
    pub fn number(&mut self, keys: &[K], numbers: &mut Vec<u32>) {
        numbers.clear();
        numbers.extend(keys.iter().map(hash_of));
        self.make_room();
        for (index, key) in keys.iter().enumerate() {
            if let Some(&coming) = numbers.get(index + LOOKAHEAD) {
                self.prefetch_slot(coming);
            }
            numbers[index] = self.find_or_add(key, numbers[index]);
        }
    }

    #[inline]
    pub fn number_one(&mut self, key: &K) -> u32 {
        self.make_room();
        self.find_or_add(key, hash_of(key))
    }

    /// Call this ahead of [`Numbering::number_one`] for many keys.
    #[inline]
    pub fn prefetch(&self, key: &K) {
        self.prefetch_slot(hash_of(key));
    }

    #[inline]
    fn prefetch_slot(&self, hash: u32) {
        let at = hash as usize & self.slots.len().wrapping_sub(1);
        prefetch(&self.slots, at);
        // The search may go on into the next line of the cache.
        prefetch(&self.slots, at + 2);
    }

    /// The number of a key that was found by its hash before.
    #[inline]
    pub fn find(&self, key: &K) -> Option<u32> {
        if self.slots.is_empty() {
            return None;
        }
        self.slots[self.place_of(key, hash_of(key))].map(|slot| slot.successor.get() - 1)
    }

    /// For a node of a tree, whose parent is the key with the number `parent`. A branch is mostly added from end
    /// to end, so a node's first child is mostly the next key. Any other child is left to [`Numbering::number_one`].
    #[inline]
    pub fn number_if_first_child(&mut self, parent: u32, key: &K) -> Option<u32> {
        match self.keys.get(parent as usize + 1) {
            None => Some(self.add_unhashed(key)),
            Some(next) => (next == key).then_some(parent + 1),
        }
    }

    #[inline]
    pub fn number_child(&mut self, parent: u32, key: &K) -> u32 {
        self.number_if_first_child(parent, key).unwrap_or_else(|| self.number_one(key))
    }

    /// For the only key that its owner can have.
    #[inline]
    pub fn number_sole(&mut self, firsts: &mut Firsts, owner: usize, key: &K) -> u32 {
        firsts.get(owner).unwrap_or_else(|| {
            let number = self.add_unhashed(key);
            firsts.set(owner, number);
            number
        })
    }

    /// For keys that each have an owner, of which most have only one key.
    #[inline(always)]
    pub fn number_owned(&mut self, firsts: &mut Firsts, owner: usize, key: &K) -> u32 {
        let first = self.number_sole(firsts, owner, key);
        if self.keys[first as usize] == *key { first } else { self.number_one(key) }
    }

    /// Frees the memory that only adding keys needs. None may be added after this.
    pub fn finish(&mut self) {
        self.slots = Vec::new();
    }

    #[inline]
    fn add_unhashed(&mut self, key: &K) -> u32 {
        self.keys.push(*key);
        self.keys.len() as u32 - 1
    }

    #[inline]
    fn make_room(&mut self) {
        if 3 * self.hashed >= 2 * self.slots.len() {
            self.grow();
        }
    }

    /// The index of the slot that has the key, or of the free one where it belongs. There must be slots.
    #[inline(always)]
    fn place_of(&self, key: &K, hash: u32) -> usize {
        let mask = self.slots.len() - 1;
        let mut at = hash as usize & mask;
        while self.slots[at].as_ref().is_some_and(|slot| slot.key != *key) {
            at = (at + 1) & mask;
        }
        at
    }

    /// There must be room for one more key, and it leaves room for another.
    #[inline(always)]
    fn find_or_add(&mut self, key: &K, hash: u32) -> u32 {
        let at = self.place_of(key, hash);
        match &self.slots[at] {
            Some(slot) => slot.successor.get() - 1,
            None => self.add_at(at, key),
        }
    }

    #[inline(never)]
    fn add_at(&mut self, at: usize, key: &K) -> u32 {
        let number = self.add_unhashed(key);
        self.hashed += 1;
        self.slots[at] = Some(Slot { key: *key, successor: NonZeroU32::MIN.saturating_add(number) });
        self.make_room();
        number
    }

    #[cold]
    fn grow(&mut self) {
        assert!(self.hashed == 0 || !self.slots.is_empty(), "a key was added to a finished numbering");
        let length = (2 * self.slots.len()).max(FEWEST_SLOTS);
        for slot in std::mem::replace(&mut self.slots, vec![None; length]).into_iter().flatten() {
            let at = self.place_of(&slot.key, hash_of(&slot.key));
            self.slots[at] = Some(slot);
        }
    }
}

/// Fx leaves neighbouring keys in a pattern, which would make runs of full slots.
#[inline]
fn hash_of(key: &impl Hash) -> u32 {
    (FxBuildHasher.hash_one(key).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_hash_map_however_the_keys_are_batched() {
        for seed in 0..20 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut numbering, mut numbers) = (Numbering::default(), Vec::new());
            let mut expected = std::collections::HashMap::new();
            for _ in 0..30 {
                let keys: Vec<_> = (0..random.usize(..700)).map(|_| random.u64(..5000) << seed).collect();
                numbering.number(&keys, &mut numbers);
                assert_eq!(numbers.len(), keys.len());
                for (key, number) in keys.iter().zip(&numbers) {
                    let next = expected.len() as u32;
                    assert_eq!(number, expected.entry(*key).or_insert(next), "seed {seed}");
                    assert_eq!(numbering.keys()[*number as usize], *key);
                }
            }
        }
    }

    #[test]
    fn the_nodes_of_a_tree_get_the_numbers_that_a_hash_map_gives() {
        for seed in 0..20 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut numbering, mut firsts) = (Numbering::default(), Firsts::default());
            let mut expected = std::collections::HashMap::new();
            for _ in 0..2000 {
                let mut parent = None;
                for _ in 0..random.usize(1..8) {
                    let key = (parent, random.usize(..6));
                    let number = match parent {
                        Some(parent) => numbering.number_child(parent, &key),
                        None => numbering.number_owned(&mut firsts, key.1 / 2, &key),
                    };
                    let next = expected.len() as u32;
                    assert_eq!(number, *expected.entry(key).or_insert(next), "seed {seed}");
                    parent = Some(number);
                }
            }
        }
    }
}
