//! Shared, immutable bytes: a mapped file, a buffer, or part of either.

use std::fs::File;
use std::io;
use std::ops::{Deref, Range};
use std::path::Path;
use std::sync::Arc;

use crate::truncation;

enum Owner {
    Buffer(Vec<u8>),
    Mapping(memmap2::Mmap),
}

impl Drop for Owner {
    fn drop(&mut self) {
        if let Self::Mapping(mapping) = self {
            truncation::forget(mapping);
        }
    }
}

/// Bytes that are cheap to clone and to slice.
#[derive(Clone)]
pub struct Bytes {
    owner: Arc<Owner>,
    range: Range<usize>,
}

impl Bytes {
    pub fn new(buffer: impl Into<Vec<u8>>) -> Self {
        let buffer = buffer.into();
        Self { range: 0..buffer.len(), owner: Arc::new(Owner::Buffer(buffer)) }
    }

    /// Maps a regular file. Anything else is refused unopened: a path from a recording may name a
    /// FIFO or a device.
    pub fn open(path: &Path) -> io::Result<Self> {
        if !path.metadata()?.is_file() {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "not a regular file"));
        }
        Self::map(&File::open(path)?, path)
    }

    /// If the file is cut short meanwhile, [`file_cut_short`](crate::file_cut_short) gives `path`.
    #[allow(unsafe_code)]
    pub fn map(file: &File, path: &Path) -> io::Result<Self> {
        // SAFETY: the mapping is read-only and every access to it is bounds-checked. If another
        // program rewrites the file meanwhile we read wrong bytes, as perf does.
        Ok(Self::of_mapping(unsafe { memmap2::Mmap::map(file) }?, path))
    }

    /// Maps a file as a loader does, so that the kernel's probes in it reach this mapping too.
    #[allow(unsafe_code)]
    pub fn map_privately(path: &Path) -> io::Result<Self> {
        // SAFETY: as in `map`.
        Ok(Self::of_mapping(unsafe { memmap2::MmapOptions::new().map_copy_read_only(&File::open(path)?) }?, path))
    }

    fn of_mapping(mapping: memmap2::Mmap, path: &Path) -> Self {
        truncation::watch(&mapping, path);
        Self { range: 0..mapping.len(), owner: Arc::new(Owner::Mapping(mapping)) }
    }

    /// Lets the system take a mapped file's pages in `part` out of this process. Reading them brings them back.
    #[allow(unsafe_code)]
    #[cfg_attr(not(unix), allow(unused_variables))]
    pub fn give_back(&self, part: Range<usize>) {
        #[cfg(unix)]
        if let Owner::Mapping(mapping) = &*self.owner
            && let Some(pages) = self.get(part.clone())
        {
            let advice = memmap2::UncheckedAdvice::DontNeed;
            // SAFETY: the mapping is read-only and of a file, so the pages come back with the same bytes.
            let _ = unsafe { mapping.unchecked_advise_range(advice, self.range.start + part.start, pages.len()) };
        }
    }

    pub fn slice(&self, offset: u64, size: u64) -> Option<Self> {
        let start = self.range.start.checked_add(offset.try_into().ok()?)?;
        let end = start.checked_add(size.try_into().ok()?).filter(|&end| end <= self.range.end)?;
        Some(Self { owner: self.owner.clone(), range: start..end })
    }
}

impl Deref for Bytes {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match &*self.owner {
            Owner::Buffer(buffer) => &buffer[self.range.clone()],
            Owner::Mapping(mapping) => &mapping[self.range.clone()],
        }
    }
}

impl std::fmt::Debug for Bytes {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} bytes", self.len())
    }
}
