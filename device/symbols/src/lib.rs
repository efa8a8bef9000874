//! From a runtime address to a binary, and from there to a name. The same code runs on device and host.

mod address;
pub mod apk;
mod arch;
mod binary;
mod build_id;
mod bytes;
mod copies;
mod demangle;
pub mod elf;
mod elf_name;
pub mod kallsyms;
mod machine;
mod packed_location;
pub mod pattern;
pub mod perf_map;
mod space;
mod table;
mod truncation;

pub use address::{ElfAddress, FileOffset, Layout, Position, RuntimeAddress, Segment};
pub use arch::Arch;
pub use binary::{
    Binaries, Binary, BinaryId, BinaryKind, KERNEL, PROBE_TRAMPOLINE, file_name, is_c_library, is_jit_cache,
};
pub use build_id::{BuildId, fingerprint};
pub use bytes::Bytes;
pub use copies::{Variant, original_name};
pub use demangle::{demangle, has_spelling, is_same_name, without_parameters};
pub use elf::Elf;
pub use machine::{MAX_MAPPINGS, Machine, NameId};
pub use packed_location::PackedLocation;
pub use space::{AddressSpace, Location, Mapping};
pub use table::{Found, Symbol, SymbolTable, TableBuilder};
pub use truncation::file_cut_short;
