//! Numbers distinct keys in the order of their first appearance, many keys at a time.
//!
//! A profile's tables outgrow the CPU's caches, and a hash map then waits for memory once or twice
//! for every key. Here the memory that a whole batch will need is touched first, in loops with no
//! branch, so that those waits overlap.

use std::hash::{BuildHasher, Hash};
use std::hint::black_box;

use rustc_hash::FxBuildHasher;

/// Few enough that what was touched is still in the nearest cache when it is used.
const KEYS_AT_A_TIME: usize = 128;

#[derive(Clone, Copy, Debug, Default)]
struct Slot {
    hash: u32,
    /// The key's number plus one; 0 in a free slot.
    successor: u32,
}

#[derive(Debug)]
pub(crate) struct Numbering<K> {
    keys: Vec<K>,
    /// Open addressing. The length is a power of two, and at least a third is free. Empty while at rest.
    slots: Vec<Slot>,
}

impl<K> Default for Numbering<K> {
    fn default() -> Self {
        Self { keys: Vec::new(), slots: Vec::new() }
    }
}

impl<K: Copy + Eq + Hash> Numbering<K> {
    /// By number.
    #[inline]
    pub fn keys(&self) -> &[K] {
        &self.keys
    }

    /// Replaces `numbers` with those of `keys`.
    pub fn number(&mut self, keys: &[K], numbers: &mut Vec<u32>) {
        numbers.clear();
        for keys in keys.chunks(KEYS_AT_A_TIME) {
            self.make_room(keys.len());
            let first = numbers.len();
            numbers.extend(keys.iter().map(|key| mix(FxBuildHasher.hash_one(key))));
            let hashes = &mut numbers[first..];
            self.touch(hashes);
            keys.iter().zip(hashes).for_each(|(key, hash)| *hash = self.find_or_add(key, *hash));
        }
    }

    #[inline]
    pub fn number_one(&mut self, key: &K) -> u32 {
        self.make_room(1);
        self.find_or_add(key, mix(FxBuildHasher.hash_one(key)))
    }

    #[inline]
    fn make_room(&mut self, new_keys: usize) {
        if 3 * (self.keys.len() + new_keys) > 2 * self.slots.len() {
            self.grow(self.keys.len() + new_keys);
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

    #[inline]
    fn find_or_add(&mut self, key: &K, hash: u32) -> u32 {
        let mask = self.slots.len() - 1;
        let mut at = hash as usize;
        loop {
            let slot = &mut self.slots[at & mask];
            if slot.successor == 0 {
                self.keys.push(*key);
                *slot = Slot { hash, successor: self.keys.len() as u32 };
                return slot.successor - 1;
            } else if slot.hash == hash && self.keys[slot.successor as usize - 1] == *key {
                return slot.successor - 1;
            }
            at += 1;
        }
    }

    fn grow(&mut self, room: usize) {
        // The old slots go first, so that they and the new never take memory together.
        self.rest();
        let mut slots = vec![Slot::default(); (3 * room).div_ceil(2).next_power_of_two()];
        let mask = slots.len() - 1;
        for (key, successor) in self.keys.iter().zip(1..) {
            let hash = mix(FxBuildHasher.hash_one(key));
            let mut at = hash as usize & mask;
            while slots[at].successor != 0 {
                at = (at + 1) & mask;
            }
            slots[at] = Slot { hash, successor };
        }
        self.slots = slots;
    }

    /// Frees the memory that only adding keys needs. Adding another takes it again.
    pub fn rest(&mut self) {
        self.slots = Vec::new();
    }
}

/// Fx leaves neighbouring keys in a pattern, which would make runs of full slots.
#[inline]
fn mix(hash: u64) -> u32 {
    (hash.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32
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
                if random.bool() {
                    numbering.rest();
                }
                assert_eq!(numbers.len(), keys.len());
                for (key, number) in keys.iter().zip(&numbers) {
                    let next = expected.len() as u32;
                    assert_eq!(number, expected.entry(*key).or_insert(next), "seed {seed}");
                    assert_eq!(numbering.keys()[*number as usize], *key);
                }
            }
        }
    }
}
