//! `perf-PID.map`, in which a JIT lists its code: `START SIZE NAME`, with hex numbers.

use std::collections::BTreeMap;

use crate::kallsyms::parse_hex;
use crate::{ElfAddress, SymbolTable, TableBuilder};

pub fn file_name(pid: i32) -> String {
    format!("perf-{pid}.map")
}

fn split_word(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let (word, rest) = text.split_at(text.iter().position(u8::is_ascii_whitespace)?);
    Some((word, rest.trim_ascii_start()))
}

/// The file has no times, so where an address was reused the last line wins.
pub fn table(text: &[u8]) -> SymbolTable {
    table_less(text, 0)
}

/// With `slide` taken from every address.
pub fn table_less(text: &[u8], slide: u64) -> SymbolTable {
    let entries = text.split(|&byte| byte == b'\n').filter_map(|line| {
        let (start, rest) = split_word(line.trim_ascii())?;
        let (size, name) = split_word(rest)?;
        Some((parse_hex(start)?, (parse_hex(size)?, name)))
    });
    let mut builder = TableBuilder::default();
    for (start, (size, name)) in entries.collect::<BTreeMap<_, _>>() {
        builder.add(ElfAddress(start.wrapping_sub(slide)), size, name, 0, false);
    }
    builder.finish(|address| address)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_keep_their_spaces_and_lose_their_line_ends() {
        let table = table(b"\r\n1000 20 old\r\n0x1000  0X20 JS: hot loop \r\nnonsense\r\n2000 10 caf\xe9\n");
        assert_eq!(table.lookup(ElfAddress(0x101f)).unwrap().name, "JS: hot loop");
        assert_eq!(table.lookup(ElfAddress(0x1020)), None);
        assert_eq!(table.lookup(ElfAddress(0x2000)).unwrap().name, "caf\u{fffd}");
    }
}
