//! Source lines and inlined calls, from DWARF.

use std::io::Read;
use std::sync::{Arc, Mutex, PoisonError};

use dp_perfdata::Cursor;
use dp_symbols::{Elf, ElfAddress};
use gimli::{EndianSlice, LittleEndian};

const MAX_INLINE_DEPTH: usize = 256;
const MAX_SECTION_SIZE: u64 = 2 << 30;
/// Debug information shrinks about fivefold.
const MAX_RATIO: u64 = 64;
const SMALL_SECTION: u64 = 16 << 20;

type Reader = EndianSlice<'static, LittleEndian>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SourceFrame {
    /// Mangled, where the language does that.
    pub function: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
}

pub struct DebugInfo(Mutex<addr2line::Context<Reader>>);

impl std::fmt::Debug for DebugInfo {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("DebugInfo")
    }
}

fn decompress(section: &[u8], is_64_bit: bool) -> Option<Vec<u8>> {
    const ZLIB: u32 = 1;
    let mut c = Cursor(section);
    let method = c.u32()?;
    c.take(if is_64_bit { 20 } else { 8 })?;
    let (mut out, limit) = (Vec::new(), MAX_SECTION_SIZE.min(SMALL_SECTION + MAX_RATIO * section.len() as u64));
    let stream: Box<dyn Read> = match method {
        ZLIB => Box::new(flate2::bufread::ZlibDecoder::new(c.0)),
        _ => Box::new(zstd::Decoder::with_buffer(c.0).ok()?),
    };
    stream.take(limit).read_to_end(&mut out).ok().filter(|&size| (size as u64) < limit).map(|_| out)
}

impl DebugInfo {
    pub(super) fn load(elf: &Arc<Elf>) -> Result<Option<Self>, &'static str> {
        if elf.section(".debug_info").is_none() {
            return Ok(None);
        }
        // The parser borrows the sections. A file is loaded once and needed until the end, so it is leaked.
        let elf: &'static Elf = Box::leak(Box::new(elf.clone()));
        let section = |id: gimli::SectionId| {
            let is_unused = matches!(id, gimli::SectionId::DebugLoc | gimli::SectionId::DebugLocLists);
            let Some(section) = elf.section(id.name()).filter(|_| !is_unused) else { return Some(&[][..]) };
            let bytes = elf.section_bytes(section)?;
            if section.is_compressed {
                Some(&*decompress(bytes, elf.bytes().get(4) == Some(&2))?.leak())
            } else {
                Some(bytes)
            }
        };
        const UNUSABLE: &str = "its debug information is damaged, or unpacks to more than the limit for its size";
        let dwarf = gimli::Dwarf::load(|id| section(id).map(|bytes| Reader::new(bytes, LittleEndian)).ok_or(UNUSABLE))?;
        addr2line::Context::from_dwarf(dwarf).map(|context| Some(Self(context.into()))).map_err(|_| UNUSABLE)
    }

    /// Innermost first. The last is the function that the others were inlined into.
    pub fn frames_at(&self, address: ElfAddress) -> Vec<SourceFrame> {
        let context = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let Ok(mut frames) = context.find_frames(address.0).skip_all_loads() else { return Vec::new() };
        let describe = |frame: addr2line::Frame<'_, Reader>| SourceFrame {
            function: frame.function.and_then(|name| Some(name.raw_name().ok()?.into_owned())),
            file: frame.location.as_ref().and_then(|location| location.file).map(str::to_owned),
            line: frame.location.and_then(|location| location.line),
        };
        std::iter::from_fn(|| frames.next().ok().flatten()).take(MAX_INLINE_DEPTH).map(describe).collect()
    }
}
