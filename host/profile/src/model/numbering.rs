//! Numbers distinct keys in the order of their first appearance.
//!
//! A profile's tables outgrow the CPU's caches, and a hash map then waits for memory for every key. So most keys are
//! found with no hash, as the first child of a parent or the first key of an owner.

use std::hash::{BuildHasher, Hash};

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

/// By owner: the number of its first key. An owner is any small number that a key has.
#[derive(Debug, Default)]
pub struct Firsts(Vec<u32>);

const NONE: u32 = u32::MAX;

/// Distinct keys, each with a number. A key must always be asked for through the same method.
#[derive(Debug)]
pub struct Numbering<K> {
    keys: Vec<K>,
    hashed: HashTable<u32>,
}

impl<K> Default for Numbering<K> {
    fn default() -> Self {
        Self { keys: Vec::new(), hashed: HashTable::new() }
    }
}

impl<K: Copy + Eq + Hash> Numbering<K> {
    /// By number.
    #[inline]
    pub fn keys(&self) -> &[K] {
        &self.keys
    }

    #[inline(always)]
    pub fn number(&mut self, key: K) -> u32 {
        self.find(&key).unwrap_or_else(|| self.add(key))
    }

    /// Kept apart, so that a loop of searches is short enough for the CPU to run ahead in.
    #[inline(never)]
    fn add(&mut self, key: K) -> u32 {
        let number = self.keys.len() as u32;
        self.keys.push(key);
        self.hashed
            .insert_unique(FxBuildHasher.hash_one(key), number, |&it| FxBuildHasher.hash_one(self.keys[it as usize]));
        number
    }

    /// The number of a key that was found by its hash before.
    #[inline(always)]
    pub fn find(&self, key: &K) -> Option<u32> {
        self.hashed.find(FxBuildHasher.hash_one(key), |&it| self.keys[it as usize] == *key).copied()
    }

    /// For a node of a tree, whose parent is the key with the number `parent`. A branch is mostly added from end
    /// to end, so a node's first child is mostly the next key.
    #[inline]
    pub fn number_child(&mut self, parent: u32, key: K) -> u32 {
        match self.keys.get(parent as usize + 1) {
            None => self.keys.push(key),
            Some(next) if *next == key => {}
            Some(_) => return self.number(key),
        }
        parent + 1
    }

    /// For keys that each have an owner, of which most have only one key.
    #[inline]
    pub fn number_owned(&mut self, firsts: &mut Firsts, owner: usize, key: K) -> u32 {
        if firsts.0.len() <= owner {
            firsts.0.resize((owner + 1).next_multiple_of(1024), NONE);
        }
        let first = &mut firsts.0[owner];
        if *first == NONE {
            *first = self.keys.len() as u32;
            self.keys.push(key);
        }
        if self.keys[*first as usize] == key { *first } else { self.number(key) }
    }

    /// Frees the memory that only adding keys needs. A key that is asked for again may then get a second number.
    pub fn shrink(&mut self) {
        self.hashed = HashTable::new();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
                        Some(parent) => numbering.number_child(parent, key),
                        None => numbering.number_owned(&mut firsts, key.1 / 2, key),
                    };
                    let next = expected.len() as u32;
                    assert_eq!(number, *expected.entry(key).or_insert(next), "seed {seed}");
                    parent = Some(number);
                }
            }
        }
    }
}
