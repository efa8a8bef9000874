//! The bytes of a debug section, compressed or not.

use std::io::Read;

use dp_symbols::elf::{Compressed, Method};
use dp_symbols::{Bytes, Elf};
use gimli::SectionId;

const MAX_SECTION_SIZE: u64 = 2 << 30;
/// Debug information shrinks about fivefold.
const MAX_RATIO: u64 = 64;
const SMALL_SECTION: u64 = 16 << 20;

pub(super) const UNUSABLE: &str = "its debug information is damaged, or unpacks to more than the limit for its size";

fn decompress(section: Compressed<'_>) -> Option<Vec<u8>> {
    let limit = MAX_SECTION_SIZE.min(SMALL_SECTION + MAX_RATIO * section.stream.len() as u64);
    if section.size > limit {
        return None;
    }
    let stream: Box<dyn Read> = match section.method {
        Method::Zlib => Box::new(flate2::bufread::ZlibDecoder::new(section.stream)),
        Method::Zstd => Box::new(zstd::Decoder::with_buffer(section.stream).ok()?),
    };
    let mut out = Vec::with_capacity(section.size as usize + 1);
    stream.take(section.size + 1).read_to_end(&mut out).ok()?;
    (out.len() as u64 == section.size).then_some(out)
}

fn is_needed(id: SectionId) -> bool {
    use SectionId::{DebugLoc, DebugLocLists, DebugMacinfo, DebugMacro, DebugNames, DebugTypes};
    !matches!(id, DebugLoc | DebugLocLists | DebugMacinfo | DebugMacro | DebugNames | DebugTypes)
}

/// Empty where the file has no such section, or we have no use for it. `is_split` asks for the `.dwo` form.
pub(super) fn section(elf: &Elf, id: SectionId, is_split: bool) -> Result<Bytes, &'static str> {
    let name = if is_split { id.dwo_name() } else { Some(id.name()) };
    // A package's index has a range in every section, and gimli checks them all.
    let is_needed = is_split || is_needed(id);
    let bytes = match name.and_then(|name| elf.section(name)) {
        Some(section) if is_needed && section.is_compressed => {
            elf.compressed(section).and_then(decompress).map(Bytes::new)
        }
        Some(section) if is_needed => section.offset.and_then(|offset| elf.bytes().slice(offset.0, section.size)),
        _ => Some(Bytes::new([])),
    };
    bytes.ok_or(UNUSABLE)
}
