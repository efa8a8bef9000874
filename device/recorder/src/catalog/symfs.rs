//! `record --symfs`: names from an unstripped copy of a binary.

use std::path::Path;

use dp_symbols::{Bytes, Elf, file_name};

/// A file with the identity of `elf` and a full symbol table, at its `path` or under its name in a folder.
pub fn unstripped(elf: &Elf, path: &str, folders: &[String]) -> Option<Elf> {
    for folder in folders {
        for candidate in [format!("{folder}/{path}"), format!("{folder}/{}", file_name(path))] {
            if let Ok(Ok(copy)) = Bytes::open(Path::new(&candidate)).map(Elf::parse)
                && copy.section(".symtab").is_some()
                && copy.identity().is_some_and(|identity| Some(identity) == elf.identity())
            {
                return Some(copy);
            }
        }
    }
    None
}
