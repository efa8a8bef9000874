//! Address ranges that may overlap, and which of them describe code that exists.

use std::ops::Range;

use dp_symbols::Elf;

/// The addresses of a binary's code.
#[derive(Debug)]
pub(super) struct CodeRanges(Vec<Range<u64>>);

impl CodeRanges {
    pub fn of(elf: &Elf) -> Self {
        let code = elf.sections.iter().filter(|section| section.is_code);
        Self(code.map(|section| section.address.0..section.address.0.saturating_add(section.size)).collect())
    }

    /// A linker leaves the description of a function that it discards, moved to about address 0. If the
    /// function was long, its range then reaches over real code. Only its start gives it away.
    pub fn is_real(&self, range: &Range<u64>) -> bool {
        range.start != 0 && !range.is_empty() && self.0.iter().any(|code| code.contains(&range.start))
    }
}

#[derive(Debug)]
struct Entry<T> {
    range: Range<u64>,
    /// The furthest end of this range and those before it.
    reach: u64,
    value: T,
}

/// Values by address range.
#[derive(Debug)]
pub(super) struct RangeMap<T>(Vec<Entry<T>>);

impl<T> Default for RangeMap<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> RangeMap<T> {
    pub fn new(mut pairs: Vec<(Range<u64>, T)>) -> Self {
        pairs.sort_by_key(|(range, _)| range.start);
        let mut reach = 0;
        let mut entries = Vec::with_capacity(pairs.len());
        for (range, value) in pairs {
            reach = range.end.max(reach);
            entries.push(Entry { range, reach, value });
        }
        Self(entries)
    }

    /// The values whose range holds `address`: the latest start first, and among equals the last given.
    pub fn at(&self, address: u64) -> impl Iterator<Item = &T> {
        let started = &self.0[..self.0.partition_point(|entry| entry.range.start <= address)];
        let within_reach = started.iter().rev().take_while(move |entry| entry.reach > address);
        within_reach.filter(move |entry| entry.range.end > address).map(|entry| &entry.value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_range_is_found_behind_short_ones() {
        let map = RangeMap::new(vec![(10..100, "long"), (20..30, "inner"), (40..50, "other"), (200..201, "far")]);
        let at = |address| map.at(address).copied().collect::<Vec<_>>();
        assert_eq!(at(25), ["inner", "long"]);
        assert_eq!(at(60), ["long"]);
        assert!(at(100).is_empty() && at(9).is_empty());
    }
}
