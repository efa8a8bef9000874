//! The unwind tables of one binary, and which of them answers for an address.

use std::sync::{Arc, OnceLock};

use dp_symbols::{Arch, Elf, ElfAddress, Layout};
use gimli::{BaseAddresses, CieOrFde, DebugFrame, EhFrame, EhFrameHdr, LittleEndian, UnwindSection, Vendor};

use crate::cfi::{Context, Row, Slice};
use crate::{exidx, signal};

#[derive(Debug)]
pub(crate) enum Rule {
    Cfi(Row),
    Exidx(exidx::Program),
    /// The interrupted registers lie this far above the stack pointer.
    Signal(u64),
    /// A PLT stub, which leaves the stack as the call made it.
    Stub,
    /// The process's or a thread's entry code, where nothing says that it has no caller.
    Root,
    None,
}

/// (start address, offset of the entry), sorted: a search table for a section that has none.
type Index = OnceLock<Vec<(u64, usize)>>;

#[derive(Debug)]
pub struct Tables {
    pub layout: Layout,
    /// The file that was mapped, then any debug file.
    files: Vec<(Arc<Elf>, [Index; 3])>,
}

fn search<'a, S: UnwindSection<Slice<'a>>>(
    section: &S,
    bases: &BaseAddresses,
    index: &Index,
    context: &mut Context,
    address: u64,
) -> Option<Row> {
    let index = index.get_or_init(|| {
        let (mut entries, mut index) = (section.entries(bases), Vec::new());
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
    });
    let (_, offset) = index[..index.partition_point(|&(start, _)| start <= address)].last()?;
    let entry = section.fde_from_offset(bases, (*offset).into(), S::cie_from_offset).ok()?;
    Row::find(section, bases, &entry, context, address)
}

/// Without this, gimli refuses the opcode that marks a signed return address.
fn vendor(arch: Arch) -> Vendor {
    if arch == Arch::Arm64 { Vendor::AArch64 } else { Vendor::Default }
}

fn from_eh_frame(file: &Elf, arch: Arch, index: &Index, context: &mut Context, address: u64) -> Option<Row> {
    let mut bases = BaseAddresses::default();
    let header = file.eh_frame_header().and_then(|(at, bytes)| {
        bases = BaseAddresses::default().set_eh_frame_hdr(at.0);
        EhFrameHdr::new(bytes, LittleEndian).parse(&bases, arch.word_size()).ok()
    });
    let (start, bytes) = match file.section(".eh_frame") {
        Some(section) => (section.address.0, file.section_bytes(section)?),
        None => header
            .as_ref()?
            .eh_frame_ptr()
            .direct()
            .ok()
            .and_then(|at| Some((at, file.loaded_bytes(ElfAddress(at))?)))?,
    };
    let (bases, mut section) = (bases.set_eh_frame(start), EhFrame::new(bytes, LittleEndian));
    section.set_address_size(arch.word_size());
    section.set_vendor(vendor(arch));
    let Some(table) = header.as_ref().and_then(|header| header.table()) else {
        return search(&section, &bases, index, context, address);
    };
    let offset = table.lookup(address, &bases).ok()?.direct().ok()?.checked_sub(start)?;
    let entry = section.fde_from_offset(&bases, usize::try_from(offset).ok()?.into(), EhFrame::cie_from_offset).ok()?;
    Row::find(&section, &bases, &entry, context, address)
}

fn from_debug_frame(file: &Elf, arch: Arch, index: &Index, context: &mut Context, address: u64) -> Option<Row> {
    let bytes = file.section_bytes(file.section(".debug_frame").filter(|section| !section.is_compressed)?)?;
    let mut section = DebugFrame::new(bytes, LittleEndian);
    section.set_address_size(arch.word_size());
    section.set_vendor(vendor(arch));
    search(&section, &BaseAddresses::default(), index, context, address)
}

impl Tables {
    pub fn new(layout: Layout, files: impl IntoIterator<Item = Arc<Elf>>) -> Self {
        Self { layout, files: files.into_iter().map(|file| (file, Default::default())).collect() }
    }

    pub(crate) fn code(&self, address: ElfAddress) -> Option<&[u8]> {
        self.files.iter().find_map(|(file, _)| file.loaded_bytes(address))
    }

    /// `address` is the instruction whose rule is wanted, and `resume` is where the frame goes on.
    pub(crate) fn rule(&self, arch: Arch, address: ElfAddress, resume: ElfAddress, context: &mut Context) -> Rule {
        if let Some(offset) = self.code(resume).and_then(|code| signal::saved_registers(arch, code)) {
            return Rule::Signal(offset);
        }
        let files = || self.files.iter().filter(|(file, _)| file.arch == Some(arch));
        let in_plt = |file: &Elf| {
            file.sections.iter().any(|it| it.name.contains("plt") && address.within(it.address, it.size).is_some())
        };
        // CFI is right at every instruction, and EXIDX only in a function's body, so it comes last.
        let row = files().find_map(|(file, [eh_frame, debug_frame, inner])| {
            from_eh_frame(file, arch, eh_frame, context, address.0)
                .or_else(|| from_debug_frame(file, arch, debug_frame, context, address.0))
                .or_else(|| from_debug_frame(file.debugdata().ok()??, arch, inner, context, address.0))
        });
        if let Some(row) = row {
            Rule::Cfi(row)
        } else if files().any(|(file, _)| in_plt(file)) {
            Rule::Stub
        } else if files().any(|(file, _)| is_entry_code(file, address, resume)) {
            Rule::Root
        } else {
            files().find_map(|(file, _)| exidx::Program::find(file, address)).map_or(Rule::None, Rule::Exidx)
        }
    }
}

/// Start-up code is written in assembly, and on ARM mostly without tables.
fn is_entry_code(file: &Elf, address: ElfAddress, resume: ElfAddress) -> bool {
    const ENTRY_CODE_SIZE: u64 = 64;
    // What follows the call of a thread's function in glibc's clone: `mov r7, #1; svc 0`.
    const EXIT_CALLS: [&[u8]; 3] =
        [b"\x4f\xf0\x01\x07\x00\xdf", b"\x01\x27\x00\xdf", b"\x01\x70\xa0\xe3\x00\x00\x00\xef"];
    let exits = file.loaded_bytes(resume).is_some_and(|code| EXIT_CALLS.iter().any(|call| code.starts_with(call)));
    match file.symbols().lookup(address) {
        Some(symbol) if matches!(&*symbol.name, "_start" | "__dl__start" | "__start_thread" | "_dl_start_user") => true,
        Some(_) => exits,
        None => exits || file.entry.is_some_and(|entry| address.within(entry, ENTRY_CODE_SIZE).is_some()),
    }
}
