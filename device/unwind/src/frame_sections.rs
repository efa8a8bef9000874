//! Finds a row of call frame information in one file: in .eh_frame, in .debug_frame, or in that of .gnu_debugdata.

use std::io::Read;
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

/// The row that is looked for.
pub(crate) struct Query<'a> {
    pub arch: Arch,
    pub address: ElfAddress,
    pub context: &'a mut Context,
}

impl Query<'_> {
    /// Without this, gimli refuses the opcode that marks a signed return address.
    fn vendor(&self) -> Vendor {
        if self.arch == Arch::Arm64 { Vendor::AArch64 } else { Vendor::Default }
    }

    fn in_entry<'a, S: UnwindSection<Slice<'a>>>(
        &mut self,
        section: &S,
        bases: &BaseAddresses,
        offset: usize,
    ) -> Option<Row> {
        let entry = section.fde_from_offset(bases, offset.into(), S::cie_from_offset).ok()?;
        Row::find(section, bases, &entry, self.context, self.address.0)
    }

    fn by_index<'a, S: UnwindSection<Slice<'a>>>(
        &mut self,
        section: &S,
        bases: &BaseAddresses,
        index: &Index,
    ) -> Option<Row> {
        let index = index.get_or_init(|| build_index(section, bases));
        let &(_, offset) = index[..index.partition_point(|&(start, _)| start <= self.address.0)].last()?;
        self.in_entry(section, bases, offset)
    }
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

fn unpack(section: Compressed<'_>) -> Option<Vec<u8>> {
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
        section.set_vendor(query.vendor());
        query.by_index(&section, &BaseAddresses::default(), &self.index)
    }
}

impl FrameSections {
    pub fn new(file: Arc<Elf>) -> Self {
        Self { file, eh_frame: Index::new(), debug_frame: Default::default(), in_debugdata: Default::default() }
    }

    pub fn row(&self, query: &mut Query<'_>) -> Option<Row> {
        self.row_in_eh_frame(query)
            .or_else(|| self.debug_frame.row(&self.file, query))
            .or_else(|| self.in_debugdata.row(self.file.debugdata().ok()??, query))
    }

    fn row_in_eh_frame(&self, query: &mut Query<'_>) -> Option<Row> {
        let mut bases = BaseAddresses::default();
        let mut header = None;
        if let Some((address, bytes)) = self.file.eh_frame_header() {
            bases = bases.set_eh_frame_hdr(address.0);
            header = EhFrameHdr::new(bytes, LittleEndian).parse(&bases, query.arch.word_size()).ok();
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
        section.set_address_size(query.arch.word_size());
        section.set_vendor(query.vendor());
        let Some(table) = header.as_ref().and_then(|header| header.table()) else {
            return query.by_index(&section, &bases, &self.eh_frame);
        };
        let offset = table.lookup(query.address.0, &bases).ok()?.direct().ok()?.checked_sub(start)?;
        query.in_entry(&section, &bases, usize::try_from(offset).ok()?)
    }
}
