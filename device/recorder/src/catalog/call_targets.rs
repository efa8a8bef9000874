//! The kernel functions that copied code calls, so that a listing can name them.

use dp_perfdata::features::{CodeImage, StoredSymbol};
use dp_symbols::{Arch, ElfAddress, SymbolTable};

use super::symbols::symbols_at;

/// Where the bytes at `at` lead, if they are a direct call or jump.
fn target_at(code: &[u8], at: ElfAddress, arch: Arch) -> Option<ElfAddress> {
    let distance = match (arch, code) {
        (Arch::X86 | Arch::X86_64, [0xe8 | 0xe9, rest @ ..]) => 5 + i64::from(i32::from_le_bytes(*rest.first_chunk()?)),
        (Arch::Arm64, [_, _, _, top, ..]) if top & 0x7c == 0x14 && at.0.is_multiple_of(4) => {
            i64::from(i32::from_le_bytes(*code.first_chunk()?) << 6 >> 4)
        }
        _ => return None,
    };
    Some(at.plus(distance as u64))
}

/// Where the code may call. Nothing is decoded, so some of these come from bytes that only look like a call.
pub fn candidates(function: &CodeImage, arch: Arch) -> impl Iterator<Item = ElfAddress> {
    let start = ElfAddress(function.address);
    (0..function.bytes.len()).filter_map(move |at| target_at(&function.bytes[at..], start.plus(at as u64), arch))
}

/// A false candidate seldom leads to the start of a function, and then does no harm.
pub fn functions_among(candidates: &[ElfAddress], table: &SymbolTable) -> Vec<StoredSymbol> {
    let mut starts = candidates.to_vec();
    starts.retain(|&target| table.lookup(target).is_some_and(|callee| callee.address == target));
    symbols_at(table, &starts)
}
