//! The unwind tables of one binary, and which of them answers for an address.

use std::sync::Arc;

use dp_symbols::{Arch, Elf, ElfAddress, Layout, Symbol};

use crate::cfi::{Context, Row};
use crate::end::End;
use crate::frame_sections::{FrameDescription, FrameSections, Query};
use crate::{exidx, signal};

/// How to get from an instruction to its caller.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) enum Rule {
    Cfi(Row),
    Exidx(exidx::Program),
    /// The interrupted registers lie this far above the stack pointer.
    Signal(u64),
    /// A PLT stub, which leaves the stack as the call made it.
    Stub,
    /// Code that no table covers.
    Bare,
    Stop(End),
}

/// The unwind information of one binary.
#[derive(Debug)]
pub struct Tables {
    pub layout: Layout,
    /// The file that was mapped, then any debug file.
    files: Vec<FrameSections>,
}

impl Tables {
    pub fn new(layout: Layout, files: impl IntoIterator<Item = Arc<Elf>>) -> Self {
        Self { layout, files: files.into_iter().map(FrameSections::new).collect() }
    }

    fn files(&self) -> impl Iterator<Item = &Elf> {
        self.files.iter().map(|sections| &*sections.file)
    }

    pub fn frame_description(&self, arch: Arch, address: ElfAddress) -> Option<FrameDescription> {
        self.files.iter().find_map(|sections| sections.description(arch, address))
    }

    /// From `address` to the end of its segment.
    pub(crate) fn code(&self, address: ElfAddress) -> Option<&[u8]> {
        self.files().find_map(|file| file.loaded_bytes(address))
    }

    /// Enough bytes for any call instruction, where there are that many.
    pub(crate) fn code_before(&self, end: ElfAddress) -> Option<&[u8]> {
        [8, 4].into_iter().find_map(|length| self.code(ElfAddress(end.0.checked_sub(length)?))?.get(..length as usize))
    }

    pub(crate) fn symbol_at(&self, address: ElfAddress) -> Option<Symbol<'_>> {
        self.files().find_map(|file| file.symbols().lookup(address))
    }

    pub(crate) fn is_in_plt(&self, address: ElfAddress) -> bool {
        let mut sections = self.files().flat_map(|file| &file.sections);
        sections.any(|section| address.within(section.address, section.size).is_some() && section.name.contains("plt"))
    }

    /// `address` is the instruction whose rule is wanted, and `resume` is where the frame goes on.
    pub(crate) fn rule(&self, arch: Arch, address: ElfAddress, resume: ElfAddress, context: &mut Context) -> Rule {
        if let Some(offset) = self.code(resume).and_then(|code| signal::saved_registers(arch, code)) {
            return Rule::Signal(offset);
        }
        // CFI is right at every instruction, and EXIDX only in a function's body, so it comes last.
        let mut query = Query { arch, address, context };
        let mut of_this_arch = self.files.iter().filter(|sections| sections.file.arch == Some(arch));
        if let Some(row) = of_this_arch.find_map(|sections| sections.row(&mut query)) {
            Rule::Cfi(row)
        } else if self.is_in_plt(address) {
            Rule::Stub
        } else if self.is_entry_code(address, resume) {
            Rule::Stop(End::Root)
        } else if arch == Arch::Arm
            && let Some(program) = self.files().find_map(|file| exidx::Program::find(file, address))
        {
            Rule::Exidx(program)
        } else if self.files().any(|file| file.exported_address("oatdata").is_some()) {
            Rule::Stop(End::UnknownJava)
        } else {
            Rule::Bare
        }
    }

    /// Start-up code is written in assembly, and often has no table to say that nothing calls it.
    pub(crate) fn is_entry_code(&self, address: ElfAddress, resume: ElfAddress) -> bool {
        const NAMES: [&str; 6] =
            ["_start", "__dl__start", "__start_thread", "_dl_start_user", "runtime.goexit", "runtime.goexit.abi0"];
        const ENTRY_CODE_SIZE: u64 = 64;
        // What follows the call of a thread's function in glibc's clone on ARM: `mov r7, #1; svc 0`.
        const EXIT_CALLS: [&[u8]; 3] =
            [b"\x4f\xf0\x01\x07\x00\xdf", b"\x01\x27\x00\xdf", b"\x01\x70\xa0\xe3\x00\x00\x00\xef"];
        if self.code(resume).is_some_and(|code| EXIT_CALLS.iter().any(|call| code.starts_with(call))) {
            return true;
        }
        match self.symbol_at(address) {
            Some(symbol) => NAMES.contains(&&*symbol.name),
            None => self.files().filter_map(|file| file.entry).any(|it| address.within(it, ENTRY_CODE_SIZE).is_some()),
        }
    }
}
