//! A profile as a file for people or for other tools.
//!
//! To add a format, write a file like `folded.rs` and give it a row in `formats.rs`. `export --format`, its
//! messages and the choice by file name all follow from that table.

mod differential;
mod firefox;
mod flames;
mod folded;
mod formats;
mod name_tree;
mod page;
mod perfetto;
mod pprof;
mod preorder;
mod request;
mod svg;

pub use differential::draw_change;
pub use formats::Format;
pub use request::Request;
