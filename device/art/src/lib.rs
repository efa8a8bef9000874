//! What a running ART says about its Java code, read from its memory without stopping it.
//!
//! ART keeps two lists for debuggers (`list`): one of small ELF images that describe JIT-compiled methods,
//! and one of dex files. [`JitReader`] turns changes of the first into a [`CodeMap`], which knows what was
//! where at any time. [`Dex`] names interpreted methods. There are no system calls here, and nothing that is
//! read is trusted.

mod code_map;
mod dex;
#[cfg(test)]
mod fake;
mod jit;
mod list;
mod memory;
mod method;
mod sharers;

pub use code_map::CodeMap;
pub use dex::{DEX_HEADER_SIZE, Dex, DexConstant, DexMethod, dex_extent};
pub use jit::{JitReader, ZygoteMethods};
pub use list::{Entry, List};
pub use memory::Memory;
pub use method::Method;
pub use sharers::{Candidate, DEDUPED, method_name, sharers, without_own_code};
