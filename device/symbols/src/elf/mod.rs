//! ELF files. `file` reads the headers, `lists` the symbols, and `symbols` and `plt` make names of them.

mod by_name;
mod compressed;
mod debugdata;
mod file;
mod lists;
mod plt;
mod symbols;

pub use by_name::answers_to;
pub use compressed::{Compressed, Method};
pub use file::{Elf, Section, build_id_in_notes};
pub use lists::Listed;
pub use symbols::{Function, Mode};
