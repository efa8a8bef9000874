//! Keeps a binary's bytes as they were when it ran.
//!
//! A mapping of a file follows every write to it, and a truncation makes it fault. So a file that a
//! developer may rebuild is copied. The rest are too many and too large for that, and are only watched.

use std::fs::{File, Metadata};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};

use dp_symbols::{Bytes, Elf, FileOffset};

use super::versions::{WallTime, metadata};

/// Installers and `adb push` put a new file in place of an old one here, which leaves a mapping intact.
const INSTALLED: [&str; 10] = [
    "/system",
    "/vendor/",
    "/product/",
    "/apex/",
    "/data/app/",
    "/data/dalvik-cache/",
    "/data/misc/",
    "/lib",
    "/usr/lib",
    "/usr/bin/",
];

/// A mapped file that could still be written to.
#[derive(Debug)]
pub struct Watched {
    path: String,
    original: Metadata,
}

impl Watched {
    pub fn was_overwritten(&self) -> bool {
        let Some(now) = metadata(&self.path) else { return false };
        let is_same_file = now.ino() == self.original.ino();
        let is_written = WallTime::of_last_write(&now) != WallTime::of_last_write(&self.original);
        is_same_file && (is_written || now.len() != self.original.len())
    }
}

/// The parts of a file that the recorder may read: all but the debug information, which is often most
/// of it. Without a build id, the whole file is hashed.
pub fn needed_parts(elf: &Elf) -> Vec<Range<usize>> {
    let size = elf.bytes().len();
    let mut parts = Vec::new();
    let mut start = 0;
    for section in &elf.sections {
        let is_unneeded = section.name.starts_with(".debug_") && section.name != ".debug_frame";
        let Some(FileOffset(offset)) = section.offset else { continue };
        let end = offset.saturating_add(section.size);
        if is_unneeded && elf.build_id.is_some() && offset >= start as u64 && end <= size as u64 {
            parts.push(start..offset as usize);
            start = end as usize;
        }
    }
    parts.push(start..size);
    parts
}

/// Decides which files are copied, and stops when the copies have used up their share of memory.
#[derive(Debug)]
pub struct Keeper {
    room: std::cell::Cell<u64>,
}

impl Keeper {
    pub fn new() -> Self {
        Self { room: (dp_events::free_memory() / 8).min(256 << 20).into() }
    }

    /// `elf` is mapped from `start` in the file at `path`, which the target knows as `name`.
    pub fn keep(&self, elf: Elf, name: &str, path: &str, start: FileOffset) -> (Elf, Option<Watched>) {
        let is_installed = INSTALLED.iter().any(|folder| name.starts_with(folder));
        if !is_installed && let Some(copy) = self.copy(&elf, path, start) {
            return (copy, None);
        }
        (elf, metadata(path).map(|original| Watched { path: path.to_owned(), original }))
    }

    fn copy(&self, elf: &Elf, path: &str, start: FileOffset) -> Option<Elf> {
        let file = File::open(dp_symbols::apk::file_on_disk(path)).ok()?;
        let parts = needed_parts(elf);
        let size: usize = parts.iter().map(Range::len).sum();
        self.room.set(self.room.get().checked_sub(size as u64)?);
        // The pages in the gaps are never touched, so they take no memory.
        let mut bytes = vec![0; elf.bytes().len()];
        for part in parts {
            file.read_exact_at(&mut bytes[part.clone()], start.0 + part.start as u64).ok()?;
        }
        Elf::parse(Bytes::new(bytes)).ok()
    }
}
