//! Remembers what was worked out for recent samples. Most come from the same few places again and again.

use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::Range;

use dp_perfdata::Sample;
use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

/// All is forgotten at either of these limits. Together they fit the CPU's cache.
const MOST_ENTRIES: usize = 1 << 13;
const MOST_CHAIN_BYTES: usize = 1 << 20;

/// With its address and its call chain, all that decides a sample's origin for as long as no task or mapping changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Source {
    task: u64,
    /// The event, the CPU and the record's flags.
    circumstances: u64,
}

impl Source {
    #[inline]
    pub fn new(event: usize, cpu: Option<u16>, sample: &Sample<'_>) -> Self {
        let cpu = cpu.map_or(0, |cpu| u64::from(cpu) + 1);
        Self {
            task: u64::from(sample.pid as u32) << 32 | u64::from(sample.tid as u32),
            circumstances: cpu << 32 | (event as u64) << 16 | u64::from(sample.misc),
        }
    }
}

#[derive(Debug)]
struct Entry<T> {
    hash: u64,
    source: Source,
    ip: u64,
    /// Its place in [`Recent::chains`].
    chain: Range<usize>,
    value: T,
}

/// A value for each of the recent samples. It may forget any of them.
#[derive(Debug)]
pub(super) struct Recent<T> {
    entries: HashTable<Entry<T>>,
    chains: Vec<u8>,
}

impl<T> Default for Recent<T> {
    fn default() -> Self {
        Self { entries: HashTable::new(), chains: Vec::new() }
    }
}

impl<T: Copy> Recent<T> {
    pub fn forget(&mut self) {
        self.entries.clear();
        self.chains.clear();
    }

    #[inline(always)]
    pub fn get_or_insert_with(&mut self, source: Source, sample: &Sample<'_>, work_out: impl FnOnce() -> T) -> T {
        let (ip, chain) = (sample.ip, sample.callchain.0);
        let mut hasher = FxBuildHasher.build_hasher();
        (source, ip).hash(&mut hasher);
        hasher.write(chain);
        let hash = hasher.finish();
        let is_same = |it: &Entry<T>| it.source == source && it.ip == ip && self.chains[it.chain.clone()] == *chain;
        if let Some(known) = self.entries.find(hash, is_same) {
            return known.value;
        }
        if self.entries.len() == MOST_ENTRIES || self.chains.len() >= MOST_CHAIN_BYTES {
            self.forget();
        }
        let start = self.chains.len();
        self.chains.extend_from_slice(chain);
        let entry = Entry { hash, source, ip, chain: start..self.chains.len(), value: work_out() };
        self.entries.insert_unique(hash, entry, |it| it.hash).get().value
    }
}

#[cfg(test)]
mod tests {
    use dp_perfdata::Words;

    use super::*;

    #[test]
    fn a_value_is_found_only_for_its_own_sample_and_since_the_last_forgetting() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut recent = Recent::default();
        let mut found = 0;
        for turn in 0..200_000 {
            let era = turn / 30_000;
            if turn % 30_000 == 0 {
                recent.forget();
            }
            let chain = vec![random.u8(..3); random.usize(..3)];
            let (ip, tid, misc) = (random.u64(..50), random.i32(-1..2), random.u16(1..3));
            let sample = Sample { ip, tid, misc, callchain: Words(&chain), ..Sample::default() };
            let (event, cpu) = (random.usize(..2), random.bool().then(|| random.u16(..2)));
            let value = (era, ip, tid, misc, event, cpu, chain.first().copied(), chain.len());
            let (known, first_turn) =
                recent.get_or_insert_with(Source::new(event, cpu, &sample), &sample, || (value, turn));
            assert_eq!(known, value);
            found += u32::from(first_turn != turn);
        }
        assert!(found > 40_000, "{found}");
    }
}
