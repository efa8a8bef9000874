//! Remembers what was worked out for recent samples. Most come from the same few places again and again.

use std::hash::{BuildHasher, Hash, Hasher};

use dp_perfdata::Sample;
use rustc_hash::FxBuildHasher;

/// All is forgotten at either of the last two limits. Together they fit the CPU's cache.
const SLOTS: usize = 1 << 15;
const MOST_ENTRIES: usize = 1 << 13;
const MOST_CHAIN_BYTES: usize = 1 << 20;

/// With its call chain, all that decides a sample's origin for as long as no task or mapping changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Source {
    ip: u64,
    task: u64,
    /// The event, the CPU and the record's flags.
    circumstances: u64,
}

impl Source {
    #[inline]
    pub fn new(event: u16, cpu: Option<u16>, sample: &Sample<'_>) -> Self {
        let cpu = cpu.map_or(0, |cpu| u64::from(cpu) + 1);
        Self {
            ip: sample.ip,
            task: u64::from(sample.pid as u32) << 32 | u64::from(sample.tid as u32),
            circumstances: cpu << 32 | u64::from(event) << 16 | u64::from(sample.misc),
        }
    }
}

#[derive(Debug)]
struct Entry<T> {
    source: Source,
    chain_start: u32,
    chain_length: u32,
    value: T,
}

/// Where a value that was not found is to go.
#[derive(Clone, Copy, Debug)]
pub(super) struct Vacancy(usize);

/// A value for each of the recent pairs of a source and a call chain. It may forget any of them.
#[derive(Debug)]
pub(super) struct Recent<T> {
    /// Indices into `entries`. One that is left from before [`Recent::forget`] leads to another key, or to none.
    slots: Vec<u16>,
    entries: Vec<Entry<T>>,
    chains: Vec<u8>,
}

impl<T> Default for Recent<T> {
    fn default() -> Self {
        Self { slots: vec![0; SLOTS], entries: Vec::new(), chains: Vec::new() }
    }
}

impl<T: Copy> Recent<T> {
    pub fn forget(&mut self) {
        self.entries.clear();
        self.chains.clear();
    }

    #[inline(always)]
    pub fn find(&self, source: Source, chain: &[u8]) -> Result<T, Vacancy> {
        let mut hasher = FxBuildHasher.build_hasher();
        (source.ip, source.task ^ source.circumstances).hash(&mut hasher);
        if !chain.is_empty() {
            hasher.write(chain);
        }
        let slot = hasher.finish() as usize % SLOTS;
        match self.entries.get(usize::from(self.slots[slot])) {
            Some(entry) if entry.source == source && self.has_chain(entry, chain) => Ok(entry.value),
            _ => Err(Vacancy(slot)),
        }
    }

    #[inline(always)]
    fn has_chain(&self, entry: &Entry<T>, chain: &[u8]) -> bool {
        entry.chain_length as usize == chain.len()
            && (chain.is_empty() || self.chains[entry.chain_start as usize..].starts_with(chain))
    }

    #[inline(always)]
    pub fn add(&mut self, vacancy: Vacancy, source: Source, chain: &[u8], value: T) {
        if self.entries.len() == MOST_ENTRIES || self.chains.len() >= MOST_CHAIN_BYTES {
            self.forget();
        }
        self.slots[vacancy.0] = self.entries.len() as u16;
        self.entries.push(Entry {
            source,
            chain_start: self.chains.len() as u32,
            chain_length: chain.len() as u32,
            value,
        });
        if !chain.is_empty() {
            self.chains.extend_from_slice(chain);
        }
    }
}

#[cfg(test)]
mod tests {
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
            let sample =
                Sample { ip: random.u64(..50), tid: random.i32(-1..2), misc: random.u16(1..3), ..Sample::default() };
            let source = Source::new(random.u16(..2), random.bool().then(|| random.u16(..2)), &sample);
            let (byte, length) = (random.u8(..3), random.usize(..3));
            let chain = vec![byte; length];
            let value = (era, source, chain.first().copied(), length);
            match recent.find(source, &chain) {
                Ok(known) => {
                    assert_eq!(known, value);
                    found += 1;
                }
                Err(vacancy) => recent.add(vacancy, source, &chain, value),
            }
        }
        assert!(found > 40_000, "{found}");
    }
}
