//! Functions by address.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::ops::Range;

use crate::ElfAddress;
use crate::elf_name::ElfName;

/// Functions rarely nest; this is how many earlier ones a lookup tries for one that encloses.
const MAX_NESTING: usize = 8;
/// The binding of a name that any other for its address is preferred to.
pub(crate) const LAST_RESORT: u8 = 3;
const UNREAD: u32 = u32::MAX;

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

#[derive(Clone, Copy, Debug)]
struct Entry {
    address: ElfAddress,
    size: u32,
    name_start: u32,
    /// [`UNREAD`] for a name in an ELF string table.
    name_length: u32,
    binding: u8,
    is_thumb: bool,
}

/// The names of a table's entries. A file's string table is copied whole, and a name in it is read only when it is
/// asked for: they lie scattered, so reading all would cost more than the rest of the table.
#[derive(Clone, Debug, Default)]
struct Names(Vec<u8>);

impl Names {
    /// Returns where the text then lies, if there is room.
    fn add(&mut self, text: &[u8]) -> Option<Range<u32>> {
        let start = self.0.len() as u32;
        let end = start.checked_add(text.len().try_into().ok()?).filter(|&end| end < UNREAD)?;
        self.0.extend_from_slice(text);
        Some(start..end)
    }

    fn of(&self, entry: &Entry) -> ElfName<'_> {
        if entry.name_length == UNREAD {
            return ElfName::read(&self.0, entry.name_start);
        }
        ElfName { text: &self.0[entry.name_start as usize..][..entry.name_length as usize], has_old_version: false }
    }

    /// Among aliases, the lowest wins. This is perf's order, so that both tools show the same name.
    fn rank(&self, entry: &Entry) -> impl Ord + use<> {
        let name = self.of(entry);
        let binding = if name.has_old_version { LAST_RESORT } else { entry.binding };
        let underscores = name.text.iter().take(15).take_while(|&&byte| byte == b'_').count();
        (entry.size == 0, binding, underscores, Reverse(name.text.len()))
    }
}

/// An ELF string table that a [`TableBuilder`] has copied.
#[derive(Debug)]
pub(crate) struct Strings(Range<u32>);

/// A name among such strings.
#[derive(Clone, Copy, Debug)]
pub(crate) struct UnreadName(u32);

impl Strings {
    /// `None` past their end.
    pub fn name_at(&self, offset: u32) -> Option<UnreadName> {
        self.0.start.checked_add(offset).filter(|start| self.0.contains(start)).map(UnreadName)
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
        let Some(Range { start: name_start, end }) = self.table.names.add(name) else { return };
        let size = size.try_into().unwrap_or(u32::MAX);
        self.table.entries.push(Entry { address, size, name_start, name_length: end - name_start, binding, is_thumb });
    }

    /// Copies the table, since its file may be overwritten.
    pub(crate) fn add_strings(&mut self, strings: &[u8]) -> Strings {
        let whole = &strings[..memchr::memrchr(0, strings).map_or(0, |last| last + 1)];
        Strings(self.table.names.add(whole).unwrap_or_default())
    }

    /// As [`TableBuilder::add`], for a name in a string table.
    pub(crate) fn add_unread(&mut self, address: ElfAddress, size: u64, name: UnreadName, binding: u8, is_thumb: bool) {
        let size = size.try_into().unwrap_or(u32::MAX);
        self.table.entries.push(Entry { address, size, name_start: name.0, name_length: UNREAD, binding, is_thumb });
    }

    /// A symbol with no size reaches to the next one, but not past `limit(address)`.
    pub fn finish(self, limit: impl Fn(ElfAddress) -> ElfAddress) -> SymbolTable {
        let SymbolTable { mut entries, names } = self.table;
        entries.sort_by_key(|entry| entry.address);
        for aliases in entries.chunk_by_mut(|a, b| a.address == b.address) {
            aliases.sort_by_cached_key(|entry| names.rank(entry));
        }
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
        entries.retain(|entry| entry.size != 0 && entry.name_length != 0);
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
    fn a_name_in_a_string_table_loses_its_version_and_an_old_or_damaged_one_gives_way() {
        let mut builder = TableBuilder::default();
        let strings = builder.add_strings(b"\0older@V1\0new@@V2\0unended");
        for (address, name_start) in [(0x100, 1), (0x100, 10), (0x200, 1), (0x300, 18), (0x400, 0), (0x400, 10)] {
            if let Some(name) = strings.name_at(name_start) {
                builder.add_unread(ElfAddress(address), 0x10, name, 0, false);
            }
        }
        let table = builder.finish(|address| address);
        let names = [0x100, 0x200, 0x300, 0x400].map(|address| table.lookup(ElfAddress(address)).map(|it| it.name));
        assert_eq!(names, [Some("new".into()), Some("older".into()), None, Some("new".into())]);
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
