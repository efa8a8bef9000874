//! Numbers distinct keys in the order of their first appearance.
//!
//! A profile's tables outgrow the CPU's caches, and a hash map then waits for memory once or twice for every
//! key. So most keys are found with no hash, as the first child of a parent or the first key of an owner. Where
//! many keys come at once, the memory that they will need is touched first, so that the waits overlap.

use std::hash::{BuildHasher, Hash};
use std::hint::black_box;

use rustc_hash::FxBuildHasher;

/// Few enough that what was touched is still in the nearest cache when it is used.
const KEYS_AT_A_TIME: usize = 128;
const FEWEST_SLOTS: usize = 16;

#[derive(Clone, Copy, Debug, Default)]
struct Slot {
    hash: u32,
    /// The key's number plus one; 0 in a free slot.
    successor: u32,
}

/// By owner: the number of its first key, plus one. An owner is any small number that a key has.
#[derive(Debug, Default)]
pub(crate) struct Firsts(Vec<u32>);

/// Distinct keys, each with a number. A key must always be asked for through the same method.
#[derive(Debug)]
pub(crate) struct Numbering<K> {
    keys: Vec<K>,
    /// Open addressing. The length is a power of two, and at least a third is free.
    slots: Vec<Slot>,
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
        for keys in keys.chunks(KEYS_AT_A_TIME) {
            self.make_room(keys.len());
            let first = numbers.len();
            numbers.extend(keys.iter().map(hash_of));
            let hashes = &mut numbers[first..];
            self.touch(hashes);
            keys.iter().zip(hashes).for_each(|(key, hash)| *hash = self.find_or_add(key, *hash));
        }
    }

    #[inline]
    pub fn number_one(&mut self, key: &K) -> u32 {
        self.make_room(1);
        self.find_or_add(key, hash_of(key))
    }

    /// The number of a key that was found by its hash before.
    #[inline]
    pub fn find(&self, key: &K) -> Option<u32> {
        let mask = self.slots.len().checked_sub(1)?;
        let hash = hash_of(key);
        let mut at = hash as usize;
        loop {
            let slot = self.slots[at & mask];
            let number = slot.successor.checked_sub(1)?;
            if slot.hash == hash && self.keys[number as usize] == *key {
                return Some(number);
            }
            at += 1;
        }
    }

    /// For a node of a tree, whose parent is the key with the number `parent`. A branch is mostly added from end
    /// to end, so a node's first child is mostly the next key.
    #[inline]
    pub fn number_child(&mut self, parent: u32, key: &K) -> u32 {
        match self.keys.get(parent as usize + 1) {
            None => self.add_unhashed(key),
            Some(next) if next == key => parent + 1,
            Some(_) => self.number_one(key),
        }
    }

    /// For keys that each have an owner, of which most have only one key.
    #[inline]
    pub fn number_owned(&mut self, firsts: &mut Firsts, owner: usize, key: &K) -> u32 {
        if firsts.0.len() <= owner {
            firsts.0.resize((owner + 1).next_multiple_of(1024), 0);
        }
        match firsts.0[owner].checked_sub(1) {
            Some(first) if self.keys[first as usize] == *key => first,
            Some(_) => self.number_one(key),
            None => {
                let number = self.add_unhashed(key);
                firsts.0[owner] = number + 1;
                number
            }
        }
    }

    /// Call this ahead of [`Numbering::number_owned`] for many owners. `touch_more` gets the likely numbers.
    #[inline]
    pub fn touch_owned(&self, firsts: &Firsts, owners: impl Iterator<Item = usize>, touch_more: impl Fn(usize)) {
        let Some(last) = self.keys.len().checked_sub(1) else { return };
        for owner in owners {
            let first = firsts.0.get(owner).map_or(last, |&successor| successor.wrapping_sub(1) as usize).min(last);
            black_box(self.keys[first]);
            touch_more(first);
        }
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
    fn make_room(&mut self, new_keys: usize) {
        if 3 * (self.hashed + new_keys) > 2 * self.slots.len() {
            self.grow(self.hashed + new_keys);
        }
    }

    fn touch(&self, hashes: &[u32]) {
        let Some(last) = self.keys.len().checked_sub(1) else { return };
        let slot = |hash: &u32| self.slots[*hash as usize & (self.slots.len() - 1)];
        hashes.iter().for_each(|hash| _ = black_box(slot(hash)));
        hashes
            .iter()
            .for_each(|hash| _ = black_box(self.keys[last.min(slot(hash).successor.wrapping_sub(1) as usize)]));
    }

    #[inline(always)]
    fn find_or_add(&mut self, key: &K, hash: u32) -> u32 {
        let mask = self.slots.len() - 1;
        let mut at = hash as usize;
        loop {
            let slot = &mut self.slots[at & mask];
            if slot.successor == 0 {
                self.keys.push(*key);
                self.hashed += 1;
                *slot = Slot { hash, successor: self.keys.len() as u32 };
                return slot.successor - 1;
            } else if slot.hash == hash && self.keys[slot.successor as usize - 1] == *key {
                return slot.successor - 1;
            }
            at += 1;
        }
    }

    #[cold]
    fn grow(&mut self, room: usize) {
        assert!(self.hashed == 0 || !self.slots.is_empty(), "a key was added to a finished numbering");
        let mut slots = vec![Slot::default(); (3 * room).div_ceil(2).next_power_of_two().max(FEWEST_SLOTS)];
        let mask = slots.len() - 1;
        for slot in self.slots.iter().filter(|slot| slot.successor != 0) {
            let mut at = slot.hash as usize & mask;
            while slots[at].successor != 0 {
                at = (at + 1) & mask;
            }
            slots[at] = *slot;
        }
        self.slots = slots;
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
