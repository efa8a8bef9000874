//! Names for the kernel and its modules, and how far KASLR had moved them.

use dp_perfdata::Header;
use dp_perfdata::features::FileKind;
use dp_symbols::elf::build_id_in_notes;
use dp_symbols::{Binary, BinaryKind, Bytes, Elf, ElfAddress, RuntimeAddress, kallsyms};

use super::listed::Kallsyms;
use super::search::Search;
use super::stored::Stored;

/// The one kernel symbol whose address a recording gives.
#[derive(Debug, Default)]
pub(super) struct Anchor {
    pub name: String,
    /// 0 where the kernel hid it.
    pub address: RuntimeAddress,
}

impl Anchor {
    /// How far the recorded kernel lay above one that has the anchor at `address`.
    fn distance_from(&self, address: u64) -> Option<u64> {
        (self.address.0 != 0).then(|| self.address.0.wrapping_sub(address))
    }
}

/// `None` unless there is exactly one function called `name`.
fn address_of(elf: &Elf, name: &str) -> Option<ElfAddress> {
    let mut found = Vec::new();
    elf.for_each_function(|function| {
        if function.name == name.as_bytes() {
            found.push(function.address);
        }
    });
    found.dedup();
    if let [address] = found[..] { Some(address) } else { None }
}

fn is_inside(address: u64, module: &Binary) -> bool {
    address.wrapping_sub(module.start.0) < module.length
}

/// What to take from a runtime address to get the address in `elf`.
pub(super) fn slide(binary: &Binary, elf: &Elf, stored: &Stored<'_>, anchor: &Anchor) -> Option<u64> {
    if binary.kind == BinaryKind::Kernel {
        return anchor.distance_from(address_of(elf, &anchor.name)?.0);
    }
    // A module's .text mostly comes first in its memory; a function that both name tells for certain.
    let at_runtime = stored.symbols.iter().filter(|file| file.kind == FileKind::Kernel).flat_map(|file| &file.symbols);
    let by_function = at_runtime.filter(|symbol| is_inside(symbol.address, binary)).find_map(|symbol| {
        let in_file = elf.symbols().iter().find(|it| it.name == symbol.name)?;
        Some(symbol.address.wrapping_sub(in_file.address.0))
    });
    Some(by_function.unwrap_or(binary.start.0))
}

/// Finds a kallsyms text for the kernel or of one module.
pub(super) struct KallsymsReader<'a> {
    pub binary: &'a Binary,
    pub anchor: &'a Anchor,
    /// Taken from the addresses of the recorded boot.
    pub slide: u64,
}

impl KallsymsReader<'_> {
    /// From the first text that there is: the user's, the recording's, perf's copy, or this machine's.
    pub fn find(&self, stored: &Stored<'_>, header: &Header, search: &Search) -> Option<Kallsyms> {
        if let Some(text) = &search.kallsyms {
            return self.place(text.clone(), true);
        } else if !header.kallsyms.is_empty() {
            return self.place(Bytes::new(header.kallsyms.clone()), true);
        } else if !header.conventions().leaves_names_behind || self.binary.kind != BinaryKind::Kernel {
            return None;
        }
        let identity = stored.identity?;
        if let Some(text) = search.find_kallsyms(identity) {
            return self.place(text, false);
        }
        let running = build_id_in_notes(&std::fs::read("/sys/kernel/notes").ok()?)?;
        if running != identity {
            return None;
        }
        self.place(Bytes::new(std::fs::read("/proc/kallsyms").ok()?), false)
    }

    /// A text that may be from another boot is one that the kernel printed.
    fn place(&self, text: Bytes, is_same_boot: bool) -> Option<Kallsyms> {
        let anchor_in_text = kallsyms::address_of(&text, &self.anchor.name);
        let shift = match anchor_in_text.and_then(|address| self.anchor.distance_from(address.0)) {
            Some(shift) => shift,
            None if is_same_boot => 0,
            None => return None,
        };
        let Binary { kind, start, length, .. } = *self.binary;
        Some(Kallsyms {
            text,
            shift: shift.wrapping_sub(self.slide),
            addresses: if kind == BinaryKind::Kernel { 0..u64::MAX } else { start.0..start.0.saturating_add(length) },
            // Modules load wherever there is room, so another boot's addresses for them mean nothing.
            takes_modules: is_same_boot && shift == 0,
            is_verbatim: !is_same_boot,
        })
    }
}

/// The code of a function in a module's file, whose addresses count from the start of .text.
pub(super) fn module_code(elf: &Elf, start: ElfAddress) -> Option<&[u8]> {
    elf.symbols().lookup(start)?;
    elf.section_bytes(elf.section(".text")?)?.get(usize::try_from(start.0).ok()?..)
}
