//! Names for the kernel and its modules, and how far KASLR had moved them.

use dp_perfdata::Dialect;
use dp_perfdata::features::FileKind;
use dp_symbols::elf::build_id_in_notes;
use dp_symbols::{Binary, BinaryId, BinaryKind, Elf, ElfAddress, RuntimeAddress, SymbolTable, kallsyms};

use super::Library;
use super::stored::Stored;

/// What to take from a runtime address to get the address in `elf`.
pub(super) fn slide(binary: &Binary, elf: &Elf, stored: &Stored<'_>, library: &Library) -> Option<u64> {
    let address_of = |name: &str| {
        let mut found = Vec::new();
        elf.for_each_function(|it| found.extend((it.name == name.as_bytes()).then_some(it.address)));
        found.dedup();
        found.first().copied().filter(|_| found.len() == 1)
    };
    if binary.kind == BinaryKind::Kernel {
        let anchor = address_of(&library.kernel_anchor).filter(|_| binary.start.0 != 0)?;
        return Some(binary.start.0.wrapping_sub(anchor.0));
    }
    // A module's .text mostly comes first in its memory; a function that both name tells for certain.
    let at_runtime = stored.symbols.iter().filter(|file| file.kind == FileKind::Kernel).flat_map(|file| &file.symbols);
    let mut inside = at_runtime.filter(|symbol| symbol.address.wrapping_sub(binary.start.0) < binary.length);
    let by_function = inside.find_map(|symbol| {
        let twin = elf.symbols().iter().find(|it| it.name == symbol.name)?;
        Some(symbol.address.wrapping_sub(twin.address.0))
    });
    Some(by_function.unwrap_or(binary.start.0))
}

/// The whole table of a kallsyms text, at the addresses of the recorded boot less `slide`.
pub(super) fn kallsyms_table(
    binary: &Binary,
    stored: &Stored<'_>,
    library: &Library,
    slide: u64,
) -> Option<SymbolTable> {
    let Library { header, search, .. } = library;
    let recorded = library.binary(BinaryId::KERNEL).start;
    let table = |text: &[u8], is_same_boot: bool| {
        let anchor = kallsyms::address_of(text, &library.kernel_anchor).filter(|_| recorded.0 != 0);
        let shift = anchor.map(|anchor| recorded.0.wrapping_sub(anchor.0)).or(is_same_boot.then_some(0))?;
        // Modules load wherever there is room, so another boot's addresses for them mean nothing.
        let lines = kallsyms::lines(text).filter(|line| !line.in_module || is_same_boot && shift == 0);
        let lines = lines.filter(|line| {
            binary.kind == BinaryKind::Kernel || line.address.0.wrapping_sub(binary.start.0) < binary.length
        });
        let moved = |address: RuntimeAddress| RuntimeAddress(address.0.wrapping_add(shift).wrapping_sub(slide));
        Some(kallsyms::table(lines.map(|line| kallsyms::Line { address: moved(line.address), ..line })))
    };
    if let Some(text) = search.kallsyms.as_deref().or(Some(&*header.kallsyms).filter(|text| !text.is_empty())) {
        return table(text, true);
    }
    let id = stored.identity.filter(|_| header.dialect == Dialect::Perf && binary.kind == BinaryKind::Kernel)?;
    if let Some(text) = search.find_kallsyms(id) {
        return table(&text, false);
    }
    let running = build_id_in_notes(&std::fs::read("/sys/kernel/notes").ok()?)?;
    table(&std::fs::read("/proc/kallsyms").ok().filter(|_| running == id)?, false)
}

/// The code of a function in a module's file, whose addresses count from the start of .text.
pub(super) fn module_code(elf: &Elf, start: ElfAddress) -> Option<&[u8]> {
    elf.section_bytes(elf.section(".text")?)?.get(usize::try_from(start.0).ok()?..)
}
