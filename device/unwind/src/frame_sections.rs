//! Finds a row of call frame information in one file: in .eh_frame, in .debug_frame, or in that of .gnu_debugdata.

use std::io::Read;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use dp_symbols::elf::{Compressed, Method};
use dp_symbols::{Arch, Elf, ElfAddress};
use gimli::{BaseAddresses, CieOrFde, DebugFrame, EhFrame, EhFrameHdr, LittleEndian, UnwindSection, Vendor};

use crate::cfi::{Context, Row, Slice};

/// Chromium's .debug_frame, among the largest, has some 30 MiB.
const MAX_UNPACKED_SIZE: u64 = 128 << 20;

/// (start address, offset of the entry), sorted: a search table for a section that has none.
type Index = OnceLock<Vec<(u64, usize)>>;

/// One ELF file, with what has been worked out about its sections so far.
#[derive(Debug)]
pub(crate) struct FrameSections {
    pub file: Arc<Elf>,
    eh_frame: Index,
    debug_frame: DebugFrameSection,
    in_debugdata: DebugFrameSection,
}

#[derive(Debug, Default)]
struct DebugFrameSection {
    /// Only for a compressed section.
    unpacked: OnceLock<Option<Vec<u8>>>,
    index: Index,
}

/// What .eh_frame says of a whole function, or of its cold part.
#[derive(Clone, Debug)]
pub struct FrameDescription {
    pub code: Range<ElfAddress>,
    /// Its table of exception handlers, if it has any.
    pub handlers: Option<ElfAddress>,
}

/// The entry of .eh_frame that may cover some address.
struct InEhFrame<'a> {
    section: EhFrame<Slice<'a>>,
    bases: BaseAddresses,
    offset: usize,
}

/// The row that is looked for.
pub(crate) struct Query<'a> {
    pub arch: Arch,
    pub address: ElfAddress,
    pub context: &'a mut Context,
}

/// Without this, gimli refuses the opcode that marks a signed return address.
fn vendor(arch: Arch) -> Vendor {
    if arch == Arch::Arm64 { Vendor::AArch64 } else { Vendor::Default }
}

impl Query<'_> {
    fn in_entry<'a, S: UnwindSection<Slice<'a>>>(
        &mut self,
        section: &S,
        bases: &BaseAddresses,
        offset: usize,
    ) -> Option<Row> {
        let entry = section.fde_from_offset(bases, offset.into(), S::cie_from_offset).ok()?;
        Row::find(section, bases, &entry, self.context, self.address.0)
    }
}

fn search<'a, S: UnwindSection<Slice<'a>>>(
    section: &S,
    bases: &BaseAddresses,
    index: &Index,
    address: ElfAddress,
) -> Option<usize> {
    let index = index.get_or_init(|| build_index(section, bases));
    index[..index.partition_point(|&(start, _)| start <= address.0)].last().map(|&(_, offset)| offset)
}

fn build_index<'a, S: UnwindSection<Slice<'a>>>(section: &S, bases: &BaseAddresses) -> Vec<(u64, usize)> {
    let mut entries = section.entries(bases);
    let mut index = Vec::new();
    while let Ok(Some(entry)) = entries.next() {
        if let CieOrFde::Fde(partial) = entry
            && let Ok(entry) = partial.parse(S::cie_from_offset)
            // The linker leaves entries of discarded functions at address 0.
            && entry.initial_address() != 0
        {
            index.push((entry.initial_address(), entry.offset()));
        }
    }
    index.sort_unstable();
    index
}

/// The content of a compressed section, or as much as the limit allows.
pub fn unpack(section: Compressed<'_>) -> Option<Vec<u8>> {
    let limit = section.size.min(MAX_UNPACKED_SIZE);
    match section.method {
        Method::Zlib => miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(section.stream, limit as usize).ok(),
        Method::Zstd => {
            let mut packed = section.stream;
            let mut unpacked = Vec::new();
            // lld compresses a section in pieces, each a frame of its own.
            while !packed.is_empty() {
                let frame = ruzstd::decoding::StreamingDecoder::new(&mut packed).ok()?;
                let room = limit - unpacked.len() as u64;
                frame.take(room).read_to_end(&mut unpacked).ok()?;
                if unpacked.len() as u64 == limit {
                    break;
                }
            }
            Some(unpacked)
        }
    }
}

impl DebugFrameSection {
    fn row(&self, file: &Elf, query: &mut Query<'_>) -> Option<Row> {
        let header = file.section(".debug_frame")?;
        let bytes = if header.is_compressed {
            self.unpacked.get_or_init(|| unpack(file.compressed(header)?)).as_deref()?
        } else {
            file.section_bytes(header)?
        };
        let mut section = DebugFrame::new(bytes, LittleEndian);
        section.set_address_size(query.arch.word_size());
        section.set_vendor(vendor(query.arch));
        let bases = BaseAddresses::default();
        query.in_entry(&section, &bases, search(&section, &bases, &self.index, query.address)?)
    }
}

impl FrameSections {
    pub fn new(file: Arc<Elf>) -> Self {
        Self { file, eh_frame: Index::new(), debug_frame: Default::default(), in_debugdata: Default::default() }
    }

    pub fn row(&self, query: &mut Query<'_>) -> Option<Row> {
        self.find_in_eh_frame(query.arch, query.address)
            .and_then(|found| query.in_entry(&found.section, &found.bases, found.offset))
            .or_else(|| self.debug_frame.row(&self.file, query))
            .or_else(|| self.in_debugdata.row(self.file.debugdata().ok()??, query))
    }

    pub fn description(&self, arch: Arch, address: ElfAddress) -> Option<FrameDescription> {
        let InEhFrame { section, bases, offset } = self.find_in_eh_frame(arch, address)?;
        let entry = section.fde_from_offset(&bases, offset.into(), EhFrame::cie_from_offset).ok()?;
        let start = ElfAddress(entry.initial_address());
        let handlers = entry.lsda().and_then(|pointer| pointer.direct().ok()).map(ElfAddress);
        entry.contains(address.0).then(|| FrameDescription { code: start..start.plus(entry.len()), handlers })
    }

    fn find_in_eh_frame(&self, arch: Arch, address: ElfAddress) -> Option<InEhFrame<'_>> {
        let mut bases = BaseAddresses::default();
        let mut header = None;
        if let Some((address, bytes)) = self.file.eh_frame_header() {
            bases = bases.set_eh_frame_hdr(address.0);
            header = EhFrameHdr::new(bytes, LittleEndian).parse(&bases, arch.word_size()).ok();
        }
        let (start, bytes) = match self.file.section(".eh_frame") {
            Some(section) => (section.address.0, self.file.section_bytes(section)?),
            None => {
                let start = header.as_ref()?.eh_frame_ptr().direct().ok()?;
                (start, self.file.loaded_bytes(ElfAddress(start))?)
            }
        };
        let bases = bases.set_eh_frame(start);
        let mut section = EhFrame::new(bytes, LittleEndian);
        section.set_address_size(arch.word_size());
        section.set_vendor(vendor(arch));
        let offset = match header.as_ref().and_then(|header| header.table()) {
            Some(table) => table.lookup(address.0, &bases).ok()?.direct().ok()?.checked_sub(start)?.try_into().ok()?,
            None => search(&section, &bases, &self.eh_frame, address)?,
        };
        Some(InEhFrame { section, bases, offset })
    }
}
