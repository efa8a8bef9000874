//! The code of one file: its instructions, and where its functions begin and end.

use std::ops::Range;
use std::sync::Arc;

use dp_perfdata::Cursor;
use dp_symbols::elf::Mode;
use dp_symbols::{Arch, Elf, ElfAddress};
use dp_unwind::Tables;

use super::step::{Flow, Step};
use super::{a32, a64, handlers, x86};

/// What the C and C++ runtimes have of functions that never come back to their caller.
const NEVER_RETURN: &str = "abort exit _exit _Exit quick_exit pthread_exit longjmp _longjmp siglongjmp __longjmp_chk \
    __stack_chk_fail __stack_chk_fail_local __assert __assert2 __assert_fail __android_log_assert err errx \
    __cxa_throw __cxa_rethrow __cxa_end_cleanup _Unwind_Resume _ZSt9terminatev";
/// A function with no way out in this many instructions is taken to have one further on.
const SEARCHED_FOR_RETURN: usize = 200;

/// A program or library, as instructions.
#[derive(Debug)]
pub struct Code {
    pub elf: Arc<Elf>,
    pub arch: Arch,
    /// ARM's mapping symbols, if the file has kept them.
    modes: Vec<(ElfAddress, Mode)>,
    tables: Tables,
}

impl Code {
    pub fn new(elf: Arc<Elf>, arch: Arch) -> Self {
        let modes = if matches!(arch, Arch::Arm | Arch::Arm64) { elf.modes() } else { Vec::new() };
        Self { tables: Tables::new(elf.layout.clone(), [elf.clone()]), elf, arch, modes }
    }

    /// `None` where there is no instruction that the kernel could probe.
    pub(super) fn decode(&self, address: ElfAddress) -> Option<Step> {
        let mode = self.modes[..self.modes.partition_point(|&(from, _)| from <= address)].last();
        if mode.is_some_and(|&(_, mode)| mode != Mode::Code) {
            return None;
        }
        self.elf.layout.offset_of(address)?;
        let code = self.elf.loaded_bytes(address)?;
        match self.arch {
            Arch::X86 | Arch::X86_64 => x86::step(code, address, self.arch == Arch::X86_64),
            _ if !address.0.is_multiple_of(4) => None,
            Arch::Arm64 => Some(a64::step(Cursor(code).u32()?, address)),
            Arch::Arm => Some(a32::step(Cursor(code).u32()?, address)),
            Arch::Ppc64le => None,
        }
    }

    /// By its symbol or, in a stripped file, by its unwind information.
    pub(super) fn function_at(&self, address: ElfAddress) -> Option<Range<ElfAddress>> {
        match self.elf.symbols().lookup(address) {
            Some(symbol) => Some(symbol.address..symbol.address.plus(symbol.size)),
            None => self.tables.frame_description(self.arch, address).map(|description| description.code),
        }
    }

    pub(super) fn is_thumb(&self, address: ElfAddress) -> bool {
        self.arch == Arch::Arm && self.elf.symbols().lookup(address).is_some_and(|symbol| symbol.is_thumb)
    }

    /// The name of the function that the PLT stub at `address` leads to.
    pub(super) fn import_at(&self, address: ElfAddress) -> Option<String> {
        Some(self.elf.symbols().lookup(address)?.name.strip_suffix("@plt")?.to_owned())
    }

    /// Where exceptions enter the function at `address`.
    pub(super) fn landing_pads(&self, address: ElfAddress) -> Vec<ElfAddress> {
        let pads = || {
            let description = self.tables.frame_description(self.arch, address)?;
            handlers::landing_pads(self.elf.loaded_bytes(description.handlers?)?, description.code.start)
        };
        pads().unwrap_or_default()
    }

    /// The global offset table of 32-bit x86, from which its position-independent code counts.
    pub(super) fn implied_base(&self) -> Option<ElfAddress> {
        let table = self.elf.section(".got.plt").or(self.elf.section(".got"));
        table.filter(|_| self.arch == Arch::X86).map(|table| table.address)
    }

    /// Instructions one after another. They are real only as long as no data lies among them.
    pub(super) fn sweep(&self, range: Range<ElfAddress>) -> impl Iterator<Item = (ElfAddress, Step)> {
        let mut next = range.start;
        std::iter::from_fn(move || {
            let address = next;
            let step = self.decode(address).filter(|_| address < range.end)?;
            next = address.plus(step.size.into());
            Some((address, step))
        })
    }

    /// False for a function that is known to end the program or to throw. Anything may follow a call of that.
    pub(super) fn may_return(&self, callee: ElfAddress) -> bool {
        if let Some(symbol) = self.elf.symbols().lookup(callee)
            && NEVER_RETURN.split(' ').any(|name| name == symbol.name.trim_end_matches("@plt"))
        {
            return false;
        }
        let Some(function) = self.function_at(callee).filter(|_| !self.is_thumb(callee)) else { return true };
        let mut end = callee;
        let mut runs_on = true;
        for (address, step) in self.sweep(callee..function.end).take(SEARCHED_FOR_RETURN) {
            match step.flow {
                Flow::Return | Flow::SignedReturn | Flow::Indirect => return true,
                Flow::Jump(target) if !function.contains(&target) => return true,
                flow => runs_on = flow == Flow::Next || step.is_conditional,
            }
            end = address.plus(step.size.into());
        }
        runs_on || end < function.end
    }
}
