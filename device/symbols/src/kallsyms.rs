//! The kernel's symbols, in the text of /proc/kallsyms or System.map.

use std::io::Read;

use crate::{ElfAddress, RuntimeAddress, SymbolTable, TableBuilder};

/// kallsyms has no sizes. A function reaches to the next symbol, but no real one is longer than this.
pub const MAX_FUNCTION_SIZE: u64 = 256 << 10;
const READ_AT_A_TIME: u64 = 16 << 10;

/// One symbol of the kernel or of a module.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Line<'a> {
    pub address: RuntimeAddress,
    pub kind: u8,
    pub name: &'a [u8],
    pub in_module: bool,
}

impl<'a> Line<'a> {
    pub fn parse(line: &'a [u8]) -> Option<Self> {
        let mut words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
        let address = RuntimeAddress(parse_hex(words.next()?)?);
        Some(Self { address, kind: *words.next()?.first()?, name: words.next()?, in_module: words.next().is_some() })
    }

    pub fn is_function(&self) -> bool {
        matches!(self.kind, b't' | b'T' | b'w' | b'W') && !is_section_mark(self.name)
    }
}

/// Whether a symbol only says where the kernel's code starts or ends.
pub fn is_section_mark(name: &[u8]) -> bool {
    matches!(name, b"_etext" | b"_einittext" | b"_stext" | b"_text")
}

/// With link-time optimisation, kallsyms has `f.llvm.123` or `f$HASH` where the kernel's other files have `f`.
pub fn without_hash(name: &[u8]) -> &[u8] {
    let end = name.iter().enumerate().position(|(at, &byte)| byte == b'$' || name[at..].starts_with(b".llvm."));
    &name[..end.filter(|&end| end > 0).unwrap_or(name.len())]
}

pub(crate) fn parse_hex(word: &[u8]) -> Option<u64> {
    let word = if let [0xef, 0xbb, 0xbf, rest @ ..] = word { rest } else { word };
    let digits = if let [b'0', b'x' | b'X', rest @ ..] = word { rest } else { word };
    // A table, because a branch on each digit of a hundred thousand addresses is mostly mispredicted.
    const VALUES: [u8; 256] = {
        let mut values = [u8::MAX; 256];
        let mut byte = 0u8;
        while byte < 128 {
            if let Some(value) = (byte as char).to_digit(16) {
                values[byte as usize] = value as u8;
            }
            byte += 1;
        }
        values
    };
    let mut value = 0;
    let mut all_bits = 0;
    for &digit in digits {
        let digit = VALUES[usize::from(digit)];
        value = value << 4 | u64::from(digit);
        all_bits |= digit;
    }
    (all_bits < 16 && (1..=16).contains(&digits.len())).then_some(value)
}

/// Lines with an address. Where the kernel hides addresses, they are all 0 and none is returned.
pub fn lines(text: &[u8]) -> impl Iterator<Item = Line<'_>> {
    text.split(|&byte| byte == b'\n').filter_map(Line::parse).filter(|line| line.address.0 != 0)
}

pub fn address_of(text: &[u8], name: &str) -> Option<RuntimeAddress> {
    lines(text).find(|line| line.name == name.as_bytes()).map(|line| line.address)
}

pub fn table<'a>(lines: impl Iterator<Item = Line<'a>>) -> SymbolTable {
    let mut builder = TableBuilder::default();
    // ARM's mapping symbols are no boundaries.
    for line in lines.filter(|line| !line.name.starts_with(b"$")) {
        // Other symbols are added without a name, only to end the function before them.
        let name = if line.is_function() { without_hash(line.name) } else { b"" };
        let binding = [b'T', b't'].iter().position(|&kind| kind == line.kind).unwrap_or(2) as u8;
        builder.add(line.address.as_stated(), 0, name, binding, false);
    }
    builder.finish(|address| ElfAddress(address.0.saturating_add(MAX_FUNCTION_SIZE)))
}

/// The lines at both ends of the range between two wanted addresses.
#[derive(Clone, Default)]
struct Gap {
    lowest: (u64, Vec<u8>),
    /// With its aliases.
    highest: (u64, Vec<u8>),
}

impl Gap {
    #[inline]
    fn is_new_lowest(&self, address: u64) -> bool {
        self.lowest.1.is_empty() || address < self.lowest.0
    }

    fn offer(&mut self, address: u64, line: &[u8]) {
        if self.is_new_lowest(address) {
            self.lowest = (address, line.to_vec());
        }
        if address > self.highest.0 {
            self.highest.0 = address;
            self.highest.1.clear();
        }
        if address == self.highest.0 {
            self.highest.1.extend_from_slice(line);
        }
    }
}

/// Picks the lines that decide the names at some addresses.
struct Excerpt<'a> {
    /// Sorted.
    wanted: &'a [ElfAddress],
    /// One below each wanted address, and one above them all.
    gaps: Vec<Gap>,
    /// That of the latest line.
    gap: usize,
    starts_in_image: bool,
    is_complete: bool,
}

impl Excerpt<'_> {
    /// Returns the length of the whole lines in `text`.
    fn add_lines(&mut self, text: &[u8]) -> usize {
        let mut start = 0;
        // A line is not copied if the next one takes its place, as that does in nearly all of a sorted list.
        let mut held: Option<(u64, &[u8])> = None;
        for end in memchr::memchr_iter(b'\n', text) {
            let line = &text[start..=end];
            start = end + 1;
            // The address has 16 or 8 digits, and the name follows its type.
            let digits = if line.get(8) == Some(&b' ') { 8 } else { 16 };
            let is_mapping_symbol = line.get(digits + 3) == Some(&b'$');
            let Some(address) = line.get(..digits).and_then(parse_hex) else { continue };
            if is_mapping_symbol {
                continue;
            }
            let gap = self.gap_of(address);
            if let Some((held_address, held_line)) = held.replace((address, line)) {
                let is_replaced = gap == self.gap && address > held_address;
                if !is_replaced || self.gaps[gap].is_new_lowest(held_address) {
                    self.gaps[self.gap].offer(held_address, held_line);
                }
            }
            self.gap = gap;
            // The image's symbols come first, in order; those of modules may lie anywhere.
            if !line.ends_with(b"]\n") {
                self.starts_in_image |= gap == 0 && matches!(line.get(digits + 1), Some(b't' | b'T'));
                self.is_complete = gap == self.wanted.len() && self.starts_in_image;
            }
            if self.is_complete {
                break;
            }
        }
        if let Some((address, line)) = held {
            self.gaps[self.gap].offer(address, line);
        }
        start
    }

    #[inline]
    fn gap_of(&self, address: u64) -> usize {
        let is_above = self.wanted.get(self.gap).is_some_and(|it| it.0 < address);
        let is_below = self.gap > 0 && address <= self.wanted[self.gap - 1].0;
        if is_above || is_below { self.wanted.partition_point(|it| it.0 < address) } else { self.gap }
    }
}

/// Those lines of /proc/kallsyms that decide the names at `wanted`, which is sorted. The kernel is
/// slow to print the file, so no more is read than is needed.
pub fn excerpt(mut kallsyms: impl Read, wanted: &[ElfAddress]) -> Vec<u8> {
    let gaps = vec![Gap::default(); wanted.len() + 1];
    let mut excerpt = Excerpt { wanted, gaps, gap: 0, starts_in_image: false, is_complete: false };
    let mut text = Vec::new();
    while !excerpt.is_complete {
        if !matches!(kallsyms.by_ref().take(READ_AT_A_TIME).read_to_end(&mut text), Ok(1..)) {
            text.push(b'\n');
            excerpt.add_lines(&text);
            break;
        }
        let whole_lines = excerpt.add_lines(&text);
        text.drain(..whole_lines);
    }
    excerpt.gaps.into_iter().flat_map(|gap| [gap.lowest.1, gap.highest.1]).flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_excerpt_gives_the_names_of_the_whole() {
        for seed in 0..500 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (digits, mut text, mut address) = (if random.bool() { 8 } else { 16 }, String::new(), 1000);
            for index in 0..60 {
                let (is_in_module, kind) = (index >= 40, random.choice(['T', 't', 'W', 'd']).unwrap());
                let module = if is_in_module { "\t[module]" } else { "" };
                address =
                    if is_in_module { random.u64(1..100) + 2000 * random.u64(..2) } else { address + random.u64(..9) };
                let mark = if random.u8(..10) == 0 { "$" } else { "" };
                // Long enough that lines straddle the reads.
                let name = "name".repeat(random.usize(1..300));
                text += &format!("{address:0digits$x} {kind} {mark}{name}{index}{module}\n");
            }
            let near =
                |random: &mut fastrand::Rng| random.choice([0, 1000, 1000, 1050, 2000]).unwrap() + random.u64(..150);
            let mut wanted: Vec<_> = (0..random.usize(..5)).map(|_| ElfAddress(near(&mut random))).collect();
            wanted.sort();
            let (whole, part) = (table(lines(text.as_bytes())), table(lines(&excerpt(text.as_bytes(), &wanted))));
            assert!(wanted.iter().all(|&address| whole.lookup(address) == part.lookup(address)), "seed {seed}");
        }
    }

    #[test]
    fn saved_text_reads_as_the_kernel_wrote_it() {
        let text =
            b"\xef\xbb\xbfFFFF0000 T first\r\n\r\n\xff\xfe junk\r\nffff0010 t second\t[mod]\r\nffff0020 T _etext\r\n";
        let table = table(lines(text));
        let name = |address| table.lookup(ElfAddress(address)).map(|symbol| symbol.name.into_owned());
        assert_eq!(
            [name(0xffff000f), name(0xffff0010), name(0xffff0020)],
            [Some("first".into()), Some("second".into()), None]
        );
    }

    #[test]
    fn a_function_has_one_name_whatever_link_time_optimisation_adds() {
        let table = table(lines(b"1000 t pipe_read.llvm.4217\n2000 t ep_poll$8f3a12c0\n3000 t read.part.0\n"));
        assert!(table.iter().map(|symbol| symbol.name).eq(["pipe_read", "ep_poll", "read.part.0"]));
    }

    #[test]
    fn hidden_addresses_name_nothing() {
        assert!(table(lines(b"0000000000000000 T schedule\n")).is_empty());
    }
}
