//! A file that the host will not be able to fetch by its path goes into the recording: one that has been deleted
//! or replaced, or that lies in a memfd or under another root.

use std::fs::{File, Metadata};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use dp_symbols::{Binary, Bytes, Elf, apk};

use super::versions::{WallTime, metadata};

/// The events need the other descriptors.
const MAX_FILES_HELD: usize = 200;
static FILES_HELD: AtomicUsize = AtomicUsize::new(0);

/// Where a binary's bytes were found.
#[derive(Debug)]
pub struct Source {
    found: Metadata,
    /// Only where the recorder's own copy leaves out debug information.
    whole_file: Option<File>,
}

impl Source {
    pub fn new(path: &str, is_copied_in_part: bool) -> Option<Self> {
        let mut whole_file = None;
        if is_copied_in_part {
            if FILES_HELD.fetch_add(1, Relaxed) >= MAX_FILES_HELD {
                return None;
            }
            whole_file = Some(File::open(apk::file_on_disk(path)).ok()?);
        }
        Some(Self { found: metadata(path)?, whole_file })
    }

    pub fn last_write(&self) -> WallTime {
        WallTime::of_last_write(&self.found)
    }

    fn is_still_at(&self, path: &str) -> bool {
        metadata(path)
            .is_some_and(|now| now.ino() == self.found.ino() && WallTime::of_last_write(&now) == self.last_write())
    }

    /// The bytes to store, if the file's path no longer leads to them and they fit in `room`.
    pub fn bytes_to_embed(&self, binary: &Binary, elf: &Elf, start: u64, room: &mut u64) -> Option<Bytes> {
        if self.is_still_at(binary.live_path()) {
            return None;
        }
        *room = room.checked_sub(elf.bytes().len() as u64)?;
        let Some(file) = &self.whole_file else { return Some(elf.bytes().clone()) };
        let mut bytes = vec![0; elf.bytes().len()];
        file.read_exact_at(&mut bytes, start).ok()?;
        let is_unwritten = WallTime::of_last_write(&file.metadata().ok()?) == self.last_write();
        is_unwritten.then(|| Bytes::new(bytes))
    }
}
