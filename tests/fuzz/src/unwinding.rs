use std::sync::Arc;

use dp_binaries::demangle;
use dp_perfdata::Put;
use dp_symbols::{AddressSpace, BinaryId, Bytes, Elf, FileOffset, Mapping, RuntimeAddress};
use dp_unwind::{End, Modules, Registers, StackCopy, Tables, Unwinder};

const STACK: u64 = 0x7000_0000;
const STACK_WORDS: u64 = 128;
const PLACES_TRIED: u64 = 64;

struct OneModule(Tables);

impl Modules for OneModule {
    fn tables(&self, _: BinaryId) -> Result<&Tables, End> {
        Ok(&self.0)
    }
}

/// An ELF file: its symbols are read, and a stack is unwound from places all over its code.
pub fn binary(input: &[u8]) {
    let Ok(elf) = Elf::parse(Bytes::new(input.to_vec())).map(Arc::new) else { return };
    _ = (elf.identity(), elf.debug_link());
    elf.symbols().iter().for_each(|symbol| _ = demangle(&symbol.name));
    let (Some(arch), Some(code)) = (elf.arch, elf.layout.0.first()) else { return };
    let (start, size) = (code.offset.0 & 0xff_ffff, code.size.clamp(1, 1 << 16));
    let mut space = AddressSpace::default();
    let offset = Some(FileOffset(0));
    space.insert(Mapping { start: RuntimeAddress(0), end: RuntimeAddress(STACK), offset, binary: BinaryId(1) });

    // Return addresses take turns with frame pointers, so that the unwinder gets far.
    let word = |index: u64| if index % 3 == 1 { STACK + 8 * (index + 4) } else { start + index * 52 % size };
    let word_size = usize::from(arch.word_size());
    let bytes: Vec<u8> = (0..STACK_WORDS).flat_map(|at| word(at).to_le_bytes().into_iter().take(word_size)).collect();
    let modules = OneModule(Tables::new(elf.layout.clone(), [elf.clone()]));
    let (mut unwinder, mut frames) = (Unwinder::default(), Vec::new());
    for place in 0..PLACES_TRIED {
        let mut registers = Registers::new(arch, start + size * place / PLACES_TRIED);
        (0..32).for_each(|number| registers.set(number, Some(if number % 16 == 14 { word(place) } else { STACK })));
        unwinder.unwind(&StackCopy { thread: 1, registers, bytes: &bytes, space: &space }, &modules, &mut frames);
    }
}

/// The content of an ARM library, whose first 64 bytes are its .ARM.exidx.
pub fn exidx(input: &[u8]) {
    const HEADERS: u32 = 52 + 2 * 32;
    const LOAD: u32 = 1;
    const ARM_EXIDX: u32 = 0x7000_0001;
    let size = HEADERS + input.len() as u32;
    let mut file = b"\x7fELF\x01\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
    let header = [3 | 40 << 16, 1, 0, 52, 0, 0, 52 | 32 << 16, 2, 0];
    let segments = [[LOAD, 0, 0, 0, size, size, 5, 4], [ARM_EXIDX, HEADERS, HEADERS, HEADERS, 64, 64, 4, 4]];
    header.into_iter().chain(segments.into_iter().flatten()).for_each(|word| file.put_u32(word));
    file.extend_from_slice(input);
    binary(&file);
}

/// A symbol's name.
pub fn name(input: &[u8]) {
    demangle(&String::from_utf8_lossy(input));
}
