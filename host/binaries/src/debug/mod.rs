//! Source lines and inlined calls, from DWARF.
//!
//! This reads with gimli and not with addr2line, which takes the ranges of code that the linker discarded for
//! real ones, mixes up folded functions, hides the files' checksums, and parses every unit before it answers.

mod companions;
mod file;
mod functions;
mod info;
mod lines;
mod ranges;
mod unpack;

pub(super) use companions::Companions;
pub use info::{DebugInfo, SourcePlace};
pub use lines::SourceFile;
