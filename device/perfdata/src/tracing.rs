//! Tracepoint formats: tracefs's `format` files, and the blob that carries them in a recording.

use std::borrow::Cow;

use crate::{Cursor, Put};

const MAGIC: &[u8] = b"\x17\x08\x44tracing";

/// How a field keeps its data in the payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    Scalar,
    Array,
    /// The field holds the offset and length of its data, from the start of the payload.
    Dynamic,
    /// The same, with the offset counted from the end of the field.
    Relative,
}

/// One value in a tracepoint's payload.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    pub name: String,
    pub c_type: String,
    pub offset: usize,
    pub size: usize,
    pub is_signed: bool,
    pub storage: Storage,
}

/// The layout of one tracepoint's payload.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Format {
    pub system: String,
    pub name: String,
    pub id: u64,
    pub fields: Vec<Field>,
    /// The C format string and its arguments.
    pub print: String,
}

/// Keeps the low `size` bytes, which are 1 to 8, and extends them to 64 bits.
#[inline]
pub fn narrow(number: u64, size: usize, is_signed: bool) -> u64 {
    let unused = 64 - 8 * size as u32;
    if is_signed { ((number << unused) as i64 >> unused) as u64 } else { number << unused >> unused }
}

/// The little-endian integer that fills `bytes`, if there is one of that size.
#[inline]
pub fn integer(bytes: &[u8], is_signed: bool) -> Option<u64> {
    if !matches!(bytes.len(), 1 | 2 | 4 | 8) {
        return None;
    }
    let value = bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte));
    Some(narrow(value, bytes.len(), is_signed))
}

impl Field {
    /// Reads `field:char comm[16]; offset:8; size:16; signed:0;`, less its first word.
    fn parse(line: &str) -> Option<Self> {
        let mut parts = line.split(';').map(str::trim);
        let declaration = parts.next()?;
        let number = |key: &str| parts.clone().find_map(|part| part.strip_prefix(key)?.trim().parse::<usize>().ok());
        let (bare, storage) = match declaration.rsplit_once('[') {
            _ if declaration.starts_with("__data_loc") => (declaration, Storage::Dynamic),
            _ if declaration.starts_with("__rel_loc") => (declaration, Storage::Relative),
            Some((bare, _)) if declaration.ends_with(']') => (bare, Storage::Array),
            _ => (declaration, Storage::Scalar),
        };
        let name = bare.rsplit([' ', '*']).next()?;
        Some(Self {
            name: name.to_owned(),
            c_type: bare.strip_suffix(name)?.trim().to_owned(),
            offset: number("offset:")?,
            size: number("size:")?,
            is_signed: number("signed:") == Some(1),
            storage,
        })
    }

    /// The field's data within a sample's payload.
    #[inline]
    pub fn bytes<'a>(&self, payload: &'a [u8]) -> Option<&'a [u8]> {
        let from_start = payload.get(self.offset..)?;
        let base = match self.storage {
            // Old kernels declare a marker's text as `char buf`.
            Storage::Scalar | Storage::Array if self.size == 0 => return Some(from_start),
            Storage::Scalar | Storage::Array => return from_start.get(..self.size),
            Storage::Dynamic => payload,
            Storage::Relative => from_start.get(4..)?,
        };
        let mut c = Cursor(from_start);
        let offset = c.u16()?;
        let length = c.u16()?;
        base.get(offset.into()..)?.get(..length.into())
    }

    pub fn is_number(&self) -> bool {
        self.storage == Storage::Scalar && matches!(self.size, 1 | 2 | 4 | 8)
    }

    /// The value of a numeric field. A signed one is extended to 64 bits.
    #[inline]
    pub fn number(&self, payload: &[u8]) -> Option<u64> {
        if self.storage != Storage::Scalar {
            return None;
        }
        integer(self.bytes(payload)?, self.is_signed)
    }

    /// The value of a string field.
    pub fn text<'a>(&self, payload: &'a [u8]) -> Option<Cow<'a, str>> {
        if self.is_number() || !self.c_type.contains("char") {
            return None;
        }
        Some(Cursor(self.bytes(payload)?).text())
    }

    /// The value of any field, as a listing shows it.
    pub fn display(&self, payload: &[u8]) -> Option<String> {
        let is_address = self.c_type.contains('*') || self.c_type == "unsigned long";
        Some(match self.number(payload) {
            Some(number) if is_address => format!("{number:#x}"),
            Some(number) if self.is_signed => (number as i64).to_string(),
            Some(number) => number.to_string(),
            None => match self.text(payload) {
                Some(text) => text.into_owned(),
                None => format!("ARRAY{:02x?}", self.bytes(payload)?),
            },
        })
    }
}

impl Format {
    pub fn parse(system: &str, text: &str) -> Option<Self> {
        let mut format = Self { system: system.to_owned(), ..Self::default() };
        // The print format comes last, and may hold line breaks.
        let (head, print) = text.split_once("print fmt:").unwrap_or((text, ""));
        format.print = print.trim().to_owned();
        for (key, value) in head.lines().filter_map(|line| line.trim().split_once(':')) {
            match key {
                "name" => format.name = value.trim().to_owned(),
                "ID" => format.id = value.trim().parse().ok()?,
                "field" | "field special" => format.fields.extend(Field::parse(value)),
                _ => {}
            }
        }
        (!format.name.is_empty()).then_some(format)
    }

    pub fn field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.name == name)
    }
}

pub(crate) fn is_blob(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC)
}

/// The formats in a blob, up to the first damage.
pub fn parse(blob: &[u8]) -> Vec<Format> {
    let mut formats = Vec::new();
    read_blob(blob, &mut formats);
    formats
}

fn read_blob(blob: &[u8], formats: &mut Vec<Format>) -> Option<()> {
    let mut c = Cursor(blob.strip_prefix(MAGIC)?);
    let _version = c.text();
    let _byte_order_and_sizes = c.take(6)?;
    for _header in ["header_page", "header_event"] {
        c.text();
        read_file(&mut c)?;
    }
    read_system(&mut c, "ftrace", formats)?;
    for _ in 0..c.u32()? {
        let system = c.text();
        read_system(&mut c, &system, formats)?;
    }
    Some(())
}

fn read_system(c: &mut Cursor<'_>, system: &str, formats: &mut Vec<Format>) -> Option<()> {
    for _ in 0..c.u32()? {
        formats.extend(Format::parse(system, &String::from_utf8_lossy(read_file(c)?)));
    }
    Some(())
}

fn read_file<'a>(c: &mut Cursor<'a>) -> Option<&'a [u8]> {
    let size = c.u64()?;
    c.take(size)
}

/// What a blob is made from.
#[derive(Debug, Default)]
pub struct Sources {
    pub long_size: u8,
    pub page_size: u32,
    pub header_page: Vec<u8>,
    pub header_event: Vec<u8>,
    /// (system, the text of a `format` file)
    pub formats: Vec<(String, Vec<u8>)>,
}

/// Version 0.5: what perf's 0.6 adds is fatal to simpleperf.
pub fn encode(sources: &Sources) -> Vec<u8> {
    let put_file = |out: &mut Vec<u8>, bytes: &[u8]| {
        out.put_u64(bytes.len() as u64);
        out.extend_from_slice(bytes);
    };
    let mut out = MAGIC.to_vec();
    out.put_text("0.5", 1);
    out.extend([0, sources.long_size]);
    out.put_u32(sources.page_size);
    for (name, bytes) in [("header_page", &sources.header_page), ("header_event", &sources.header_event)] {
        out.put_text(name, 1);
        put_file(&mut out, bytes);
    }
    out.put_u32(0);
    out.put_u32(sources.formats.len() as u32);
    for (system, text) in &sources.formats {
        out.put_text(system, 1);
        out.put_u32(1);
        put_file(&mut out, text);
    }
    // No kallsyms and no printk formats.
    out.put_u64(0);
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_are_read_by_name_and_type() {
        let text = "name: it\nID: 1\nformat:\n\
             \tfield:char comm[4];\toffset:0;\tsize:4;\tsigned:0;\n\
             \tfield:int delta;\toffset:4;\tsize:4;\tsigned:1;\n\
             \tfield:__data_loc char[] path;\toffset:8;\tsize:4;\tsigned:0;\n\
             \tfield:u64 beyond;\toffset:12;\tsize:8;\tsigned:0;\n";
        let sources = Sources { formats: vec![("test".into(), text.into())], ..Sources::default() };
        let format = parse(&encode(&sources)).remove(0);
        let payload = b"sh\0x\xfe\xff\xff\xff\x0c\0\x03\0/a\0";
        let field = |name| format.field(name).unwrap();
        assert_eq!(field("delta").number(payload), Some(-2i64 as u64));
        assert_eq!(field("delta").display(payload).unwrap(), "-2");
        assert_eq!(field("comm").number(payload), None);
        assert_eq!(field("comm").text(payload).unwrap(), "sh");
        assert_eq!(field("path").display(payload).unwrap(), "/a");
        assert_eq!(field("beyond").number(payload), None);
    }
}
