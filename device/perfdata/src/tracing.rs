//! Tracepoint formats: tracefs's `format` files, and the blob that carries them in a recording.

use crate::{Cursor, Put};

const MAGIC: &[u8] = b"\x17\x08\x44tracing";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    Scalar,
    Array,
    /// The field holds the offset and length of its data, from the start of the payload.
    Dynamic,
    /// The same, with the offset counted from the end of the field.
    Relative,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    pub name: String,
    pub c_type: String,
    pub offset: usize,
    pub size: usize,
    pub is_signed: bool,
    pub storage: Storage,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Format {
    pub system: String,
    pub name: String,
    pub id: u64,
    pub fields: Vec<Field>,
    /// The C format string and its arguments.
    pub print: String,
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
    pub fn bytes<'a>(&self, payload: &'a [u8]) -> Option<&'a [u8]> {
        let from_start = payload.get(self.offset..)?;
        let base = match self.storage {
            Storage::Array if self.size == 0 => return Some(from_start),
            Storage::Scalar | Storage::Array => return from_start.get(..self.size),
            Storage::Dynamic => payload,
            Storage::Relative => from_start.get(4..)?,
        };
        let mut c = Cursor(from_start);
        let (offset, length) = (c.u16()?, c.u16()?);
        base.get(offset.into()..)?.get(..length.into())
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
        Some(format).filter(|format| !format.name.is_empty())
    }
}

pub(crate) fn is_blob(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC)
}

/// The formats in a blob, up to the first damage.
pub fn parse(blob: &[u8]) -> Vec<Format> {
    let mut formats = Vec::new();
    let mut read = || {
        let mut c = Cursor(blob.strip_prefix(MAGIC)?);
        let mut read_system = |c: &mut Cursor<'_>, system: &str| {
            for _ in 0..c.u32()? {
                let size = c.u64()?;
                formats.extend(Format::parse(system, &String::from_utf8_lossy(c.take(size)?)));
            }
            Some(())
        };
        c.text();
        c.take(6)?;
        for _header in 0..2 {
            c.text();
            let size = c.u64()?;
            c.take(size)?;
        }
        read_system(&mut c, "ftrace")?;
        for _ in 0..c.u32()? {
            let system = c.text();
            read_system(&mut c, &system)?;
        }
        Some(())
    };
    read();
    formats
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
