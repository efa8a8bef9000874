//! The kernel's symbols, in the text of /proc/kallsyms or System.map.

use crate::{ElfAddress, RuntimeAddress, SymbolTable, TableBuilder};

/// kallsyms has no sizes. A function reaches to the next symbol, but no real one is longer than this.
const MAX_FUNCTION_SIZE: u64 = 256 << 10;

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
        matches!(self.kind, b't' | b'T' | b'w' | b'W')
            && !matches!(self.name, b"_etext" | b"_einittext" | b"_stext" | b"_text")
    }
}

pub(crate) fn parse_hex(word: &[u8]) -> Option<u64> {
    let word = word.strip_prefix(b"\xef\xbb\xbf").unwrap_or(word);
    let digits = word.strip_prefix(b"0x").or(word.strip_prefix(b"0X")).unwrap_or(word);
    if digits.is_empty() || digits.len() > 16 {
        return None;
    }
    digits.iter().try_fold(0, |value, &digit| Some(value << 4 | u64::from(char::from(digit).to_digit(16)?)))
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
        let name = if line.is_function() { line.name } else { b"" };
        let binding = [b'T', b't'].iter().position(|&kind| kind == line.kind).unwrap_or(2) as u8;
        builder.add(line.address.as_stated(), 0, name, binding, false);
    }
    builder.finish(|address| ElfAddress(address.0.saturating_add(MAX_FUNCTION_SIZE)))
}

#[cfg(test)]
mod tests {
    use super::*;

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
    fn hidden_addresses_name_nothing() {
        assert!(table(lines(b"0000000000000000 T schedule\n")).is_empty());
    }
}
