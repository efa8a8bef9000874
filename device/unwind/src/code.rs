//! The code of the sampled process, by runtime address.

use dp_symbols::{AddressSpace, Arch, BinaryId, ElfAddress, RuntimeAddress};

use crate::end::End;
use crate::instructions::{self, Call, Prologue};
use crate::signal;
use crate::tables::Tables;

/// Where the unwinder gets a binary's tables.
pub trait Modules {
    /// Else why a stack that reaches the binary ends there. Only after [`End::NoRule`] is the frame pointer tried.
    fn tables(&self, binary: BinaryId) -> Result<&Tables, End>;
}

/// What lies before a word that may be a return address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CallSite {
    /// No call, so it is no return address.
    None,
    /// Code that is not at hand.
    Unseen,
    /// A call through a register or the PLT.
    Indirect,
    To(RuntimeAddress),
}

/// The addresses of one function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Extent {
    pub start: RuntimeAddress,
    pub size: u64,
}

impl Extent {
    pub fn holds_call_before(&self, return_address: u64) -> bool {
        return_address.wrapping_sub(1).wrapping_sub(self.start.0) < self.size
    }
}

/// A process's mappings, with the binaries behind them.
#[derive(Clone, Copy)]
pub(crate) struct Code<'a> {
    pub arch: Arch,
    pub space: &'a AddressSpace,
    pub modules: &'a dyn Modules,
    /// The bits of a return address that hold its signature, where the recording says.
    pub pac_mask: Option<u64>,
}

impl<'a> Code<'a> {
    /// A return address without its signature or Thumb bit.
    #[inline]
    pub fn plain(&self, pc: u64) -> RuntimeAddress {
        RuntimeAddress(match (self.arch, self.pac_mask) {
            (Arch::Arm, _) => pc & !1,
            (Arch::Arm64, Some(mask)) => pc & !mask,
            (Arch::Arm64, None) => self.without_signature(pc),
            _ => pc,
        })
    }

    /// With no mask on record, the address space's width is found by trying those that kernels use.
    fn without_signature(&self, pc: u64) -> u64 {
        let mut candidates = [52, 48, 47, 42, 39, 36].into_iter().map(|bits| pc & ((1 << bits) - 1));
        candidates.find(|&candidate| self.space.mapping_at(RuntimeAddress(candidate)).is_some()).unwrap_or(pc)
    }

    pub fn binary_at(&self, address: RuntimeAddress) -> Option<BinaryId> {
        self.space.mapping_at(address).map(|mapping| mapping.binary)
    }

    fn resolve(&self, address: RuntimeAddress) -> Option<(&'a Tables, ElfAddress)> {
        let location = self.space.locate(address)?;
        let tables = self.modules.tables(location.binary).ok()?;
        Some((tables, tables.layout.locate(location.position)?))
    }

    pub fn function_at(&self, address: RuntimeAddress) -> Option<Extent> {
        let (tables, in_file) = self.resolve(address)?;
        let symbol = tables.symbol_at(in_file)?;
        Some(Extent { start: RuntimeAddress(address.0.wrapping_sub(in_file.0 - symbol.address.0)), size: symbol.size })
    }

    /// What the function at `start` has done to the stack by `pc`.
    pub fn prologue(&self, start: RuntimeAddress, pc: RuntimeAddress) -> Prologue {
        match self.resolve(start).and_then(|(tables, in_file)| tables.code(in_file)) {
            Some(code) => instructions::prologue(self.arch, code, pc.0.wrapping_sub(start.0)),
            None => Prologue::Unknown,
        }
    }

    /// The code that leads up to `end`: up to `length` bytes, and none from before its function's symbol.
    pub fn leading_to(&self, end: RuntimeAddress, length: u64) -> Option<&'a [u8]> {
        let function = self.function_at(RuntimeAddress(end.0.checked_sub(1)?));
        let length = function.map_or(length, |function| length.min(end.0.wrapping_sub(function.start.0)));
        let (tables, in_file) = self.resolve(RuntimeAddress(end.0.checked_sub(length)?))?;
        tables.code(in_file)?.get(..length as usize)
    }

    pub fn call_before(&self, return_address: u64) -> CallSite {
        let end = self.plain(return_address);
        let last_byte = RuntimeAddress(end.0.wrapping_sub(1));
        if self.binary_at(last_byte).is_none() {
            return CallSite::None;
        }
        let Some((tables, in_file)) = self.resolve(last_byte) else { return CallSite::Unseen };
        let Some(code) = tables.code_before(in_file.plus(1)) else { return CallSite::Unseen };
        match instructions::call_at_end(self.arch, code, return_address) {
            Some(Call::Direct(distance)) if !tables.is_in_plt(in_file.plus(1).plus(distance as u64)) => {
                CallSite::To(RuntimeAddress(end.0.wrapping_add_signed(distance)))
            }
            Some(_) => CallSite::Indirect,
            None => CallSite::None,
        }
    }

    /// Whether a function can return there: after a call, or into a trampoline.
    pub fn can_return_to(&self, return_address: u64) -> bool {
        let address = self.plain(return_address);
        let code = || self.resolve(address).and_then(|(tables, in_file)| tables.code(in_file));
        self.call_before(return_address) != CallSite::None
            || self.is_probe_trampoline(address)
            || code().is_some_and(|code| signal::saved_registers(self.arch, code).is_some())
    }

    pub fn is_probe_trampoline(&self, address: RuntimeAddress) -> bool {
        self.binary_at(address).is_some_and(|binary| matches!(self.modules.tables(binary), Err(End::Probe)))
    }

    /// Whether a process or thread starts in the function that holds this instruction.
    pub fn is_entry_code(&self, address: RuntimeAddress) -> bool {
        self.resolve(address).is_some_and(|(tables, in_file)| tables.is_entry_code(in_file, in_file.plus(1)))
    }
}
