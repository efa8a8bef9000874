//! ELF files. `file` reads the headers, and `symbols` and `plt` add the names.

mod compressed;
mod debugdata;
mod file;
mod plt;
mod symbols;

pub use compressed::{Compressed, Method};
pub use file::{Elf, Section, build_id_in_notes};
pub use symbols::{Function, Mode};
