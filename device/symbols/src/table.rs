//! Functions by address.

use std::borrow::Cow;
use std::cmp::Reverse;

use crate::stated_name::StatedName;
use crate::{Bytes, ElfAddress};

/// Functions rarely nest; this is how many earlier ones a lookup tries for one that encloses.
const MAX_NESTING: usize = 8;
/// The binding of a name that any other for its address is preferred to.
pub(crate) const LAST_RESORT: u8 = 3;

/// A function's name and extent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symbol<'a> {
    pub address: ElfAddress,
    pub size: u64,
    pub name: Cow<'a, str>,
    pub is_thumb: bool,
}

/// The answer for one address, which spares asking for those just after it.
#[derive(Clone, Debug)]
pub struct Found<'a> {
    pub symbol: Option<Symbol<'a>>,
    /// The first address that may have another answer.
    pub until: ElfAddress,
}

impl Found<'_> {
    /// If there is no symbol, the answer of the next table.
    pub fn or_else(self, next: impl FnOnce() -> Self) -> Self {
        if self.symbol.is_some() {
            return self;
        }
        let next = next();
        Self { until: next.until.min(self.until), ..next }
    }
}

/// Where an entry's name is. It starts at the entry's `name_start`.
#[derive(Clone, Copy, Debug)]
enum NamePlace {
    Copied,
    /// In the string table with this index.
    Stated(u8),
}

#[derive(Clone, Copy, Debug)]
struct Entry {
    address: ElfAddress,
    size: u32,
    name_place: NamePlace,
    name_start: u32,
    /// Only of a copied name.
    name_length: u32,
    binding: u8,
    is_thumb: bool,
}

/// The names of a table's entries. Those of a file stay in it until they are asked for: they lie scattered, so
/// reading all would cost more than the rest of the table.
#[derive(Clone, Debug, Default)]
struct Names {
    copied: Vec<u8>,
    string_tables: Vec<Bytes>,
}

impl Names {
    fn of(&self, entry: &Entry) -> StatedName<'_> {
        match entry.name_place {
            NamePlace::Copied => {
                let text = &self.copied[entry.name_start as usize..][..entry.name_length as usize];
                StatedName { text, has_old_version: false }
            }
            NamePlace::Stated(index) => StatedName::read(&self.string_tables[usize::from(index)], entry.name_start),
        }
    }

    /// Among aliases, the lowest wins. This is perf's order, so that both tools show the same name.
    fn rank(&self, entry: &Entry) -> impl Ord + use<> {
        let name = self.of(entry);
        let binding = if name.has_old_version { LAST_RESORT } else { entry.binding };
        let underscores = name.text.iter().take(15).take_while(|&&byte| byte == b'_').count();
        (entry.size == 0, binding, underscores, Reverse(name.text.len()))
    }
}

/// Collects symbols in any order, and sorts them into a table.
#[derive(Debug, Default)]
pub struct TableBuilder {
    table: SymbolTable,
}

impl TableBuilder {
    /// `binding` is 0 for a global symbol, 1 for a local and 2 for a weak one.
    pub fn add(&mut self, address: ElfAddress, size: u64, name: &[u8], binding: u8, is_thumb: bool) {
        let SymbolTable { entries, names } = &mut self.table;
        let Ok(end) = u32::try_from(names.copied.len() + name.len()) else { return };
        let name_start = names.copied.len() as u32;
        entries.push(Entry {
            address,
            size: size.try_into().unwrap_or(u32::MAX),
            name_place: NamePlace::Copied,
            name_start,
            name_length: end - name_start,
            binding,
            is_thumb,
        });
        names.copied.extend_from_slice(name);
    }

    /// Call this ahead of [`TableBuilder::add_stated`] for the symbols of one of a file's few lists.
    pub(crate) fn use_strings(&mut self, strings: Bytes) {
        self.table.names.string_tables.push(strings);
    }

    /// Adds a symbol whose name starts at `name_start` in the latest string table.
    pub(crate) fn add_stated(&mut self, address: ElfAddress, size: u64, name_start: u32, binding: u8, is_thumb: bool) {
        let SymbolTable { entries, names } = &mut self.table;
        entries.push(Entry {
            address,
            size: size.try_into().unwrap_or(u32::MAX),
            name_place: NamePlace::Stated(names.string_tables.len() as u8 - 1),
            name_start,
            name_length: 0,
            binding,
            is_thumb,
        });
    }

    /// A symbol with no size reaches to the next one, but not past `limit(address)`.
    pub fn finish(self, limit: impl Fn(ElfAddress) -> ElfAddress) -> SymbolTable {
        let SymbolTable { mut entries, names } = self.table;
        entries.sort_by(|a, b| a.address.cmp(&b.address).then_with(|| names.rank(a).cmp(&names.rank(b))));
        let mut covered_until = ElfAddress(0);
        entries.retain(|entry| {
            let is_inner_label = entry.size == 0 && entry.address < covered_until;
            covered_until = covered_until.max(entry.address.plus(entry.size.into()));
            !is_inner_label
        });
        let mut next = ElfAddress(u64::MAX);
        let mut current = ElfAddress(u64::MAX);
        for entry in entries.iter_mut().rev() {
            if entry.address < current {
                next = current;
                current = entry.address;
            }
            if entry.size == 0 {
                let end = next.min(limit(entry.address));
                entry.size = end.0.saturating_sub(entry.address.0).try_into().unwrap_or(u32::MAX);
            }
        }
        let is_boundary = |entry: &Entry| matches!(entry.name_place, NamePlace::Copied) && entry.name_length == 0;
        entries.retain(|entry| entry.size != 0 && !is_boundary(entry));
        SymbolTable { entries, names }
    }
}

/// The functions of one binary, in address order.
#[derive(Clone, Debug, Default)]
pub struct SymbolTable {
    entries: Vec<Entry>,
    names: Names,
}

impl SymbolTable {
    /// `None` where a damaged file has no name for it.
    fn symbol(&self, entry: &Entry) -> Option<Symbol<'_>> {
        let name = String::from_utf8_lossy(self.names.of(entry).text);
        if name.is_empty() {
            return None;
        }
        Some(Symbol { address: entry.address, size: entry.size.into(), name, is_thumb: entry.is_thumb })
    }

    /// The function that holds `address`. One that merely comes before it does not count.
    pub fn lookup(&self, address: ElfAddress) -> Option<Symbol<'_>> {
        self.find(address).symbol
    }

    pub fn find(&self, address: ElfAddress) -> Found<'_> {
        let (before, after) = self.entries.split_at(self.entries.partition_point(|entry| entry.address <= address));
        let next_start = after.first().map_or(ElfAddress(u64::MAX), |entry| entry.address);
        let symbol = self.holder_among(before, address);
        let until = symbol
            .as_ref()
            .map_or(next_start, |symbol| ElfAddress(symbol.address.0.saturating_add(symbol.size)).min(next_start));
        Found { symbol, until }
    }

    /// `before` are the entries that start no later than `address`.
    fn holder_among(&self, mut before: &[Entry], address: ElfAddress) -> Option<Symbol<'_>> {
        for _ in 0..MAX_NESTING {
            let start = before.last()?.address;
            let first_alias = before.iter().rposition(|entry| entry.address != start).map_or(0, |other| other + 1);
            let (earlier, aliases) = before.split_at(first_alias);
            let mut holders = aliases.iter().filter(|entry| address.within(start, entry.size.into()).is_some());
            if let Some(symbol) = holders.find_map(|entry| self.symbol(entry)) {
                return Some(symbol);
            }
            before = earlier;
        }
        None
    }

    /// Every symbol, aliases included, by address.
    pub fn iter(&self) -> impl Iterator<Item = Symbol<'_>> {
        self.entries.iter().filter_map(|entry| self.symbol(entry))
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name_at(symbols: &[(u64, u64, &str, u8)], address: u64) -> Option<String> {
        let mut builder = TableBuilder::default();
        for &(address, size, name, binding) in symbols {
            builder.add(ElfAddress(address), size, name.as_bytes(), binding, false);
        }
        builder.finish(|_| ElfAddress(0x500)).lookup(ElfAddress(address)).map(|symbol| symbol.name.into_owned())
    }

    #[test]
    fn a_gap_belongs_to_nobody() {
        let symbols = [(0x100, 0x10, "a", 0), (0x200, 0, "unsized", 0)];
        assert_eq!(name_at(&symbols, 0x10f).as_deref(), Some("a"));
        assert_eq!(name_at(&symbols, 0x110), None);
        assert_eq!(name_at(&symbols, 0x4ff).as_deref(), Some("unsized"));
        assert_eq!(name_at(&symbols, 0x500), None);
    }

    #[test]
    fn the_public_alias_wins_and_an_inner_function_does_not_hide_the_outer() {
        let symbols = [(0x100, 0x80, "__libc_malloc", 0), (0x100, 0x80, "malloc", 0), (0x110, 4, "inner", 1)];
        assert_eq!(name_at(&symbols, 0x112).as_deref(), Some("inner"));
        assert_eq!(name_at(&symbols, 0x120).as_deref(), Some("malloc"));
    }

    #[test]
    fn an_answer_holds_as_far_as_it_says() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let tables = [0, 1].map(|table| {
                let mut builder = TableBuilder::default();
                for number in 0..8 {
                    builder.add(
                        ElfAddress(random.u64(..100)),
                        random.u64(..25),
                        &[b'a' + table, b'0' + number],
                        0,
                        false,
                    );
                }
                builder.finish(|_| ElfAddress(110))
            });
            let find = |address| tables[0].find(ElfAddress(address)).or_else(|| tables[1].find(ElfAddress(address)));
            for address in 0..130 {
                let Found { symbol, until } = find(address);
                assert!(until.0 > address, "seed {seed}");
                assert!((address..until.0.min(140)).all(|later| find(later).symbol == symbol), "seed {seed}");
            }
        }
    }
}
