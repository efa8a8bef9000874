//! The files behind the mapped binaries, each opened once, when it is first needed.

use std::cell::OnceCell;
use std::sync::Arc;

use dp_perfdata::record::Mmap;
use dp_symbols::{Binaries, Binary, BinaryId, BinaryKind, Bytes, Elf, FileOffset, apk};
use dp_unwind::Tables;
use rustc_hash::FxHashMap;

use super::disguised;
use super::embedding::Source;
use super::mapped::{self, Found};
use super::steady::{self, Keeper, Watched};
use super::versions::{Versions, WallTime};

/// A binary's file.
#[derive(Debug)]
pub struct Opened {
    pub elf: Arc<Elf>,
    /// Where it starts in its APK, or 0 if it is a file of its own.
    pub start_in_apk: FileOffset,
    /// The vdso has none.
    pub source: Option<Source>,
    tables: OnceCell<Tables>,
    /// Present where `elf` is mapped from a file, and is no copy.
    watched: Option<Watched>,
}

impl Opened {
    pub fn tables(&self) -> &Tables {
        self.tables.get_or_init(|| Tables::new(self.elf.layout.clone(), [self.elf.clone()]))
    }
}

/// A file, or why it cannot be had.
pub type Attempt = Result<Opened, String>;

#[derive(Debug, Default)]
struct Entry {
    file: OnceCell<Attempt>,
    is_described: bool,
}

/// The files of all binaries that have one.
#[derive(Debug)]
pub struct Files {
    recording_start: WallTime,
    versions: Versions,
    keeper: Keeper,
    /// By [`BinaryId`].
    entries: Vec<Entry>,
    /// The libraries in each APK, by its path and inode.
    archives: FxHashMap<(String, u64), Vec<apk::Library>>,
}

impl Files {
    pub fn new(recording_start: WallTime) -> Self {
        Self {
            recording_start,
            versions: Versions::default(),
            keeper: Keeper::new(),
            entries: Vec::new(),
            archives: FxHashMap::default(),
        }
    }

    /// Call this when `binaries` may have grown.
    pub fn make_room(&mut self, binaries: &Binaries) {
        self.entries.resize_with(binaries.list().len(), Entry::default);
    }

    /// `None` for a binary that has no file, such as the kernel or anonymous memory.
    pub fn open(&self, id: BinaryId, binaries: &Binaries) -> Option<&Attempt> {
        let binary = &binaries[id];
        if !matches!(binary.kind, BinaryKind::File | BinaryKind::Vdso { .. }) {
            return None;
        }
        Some(self.entries.get(id.index())?.file.get_or_init(|| self.attempt(binary)))
    }

    fn attempt(&self, binary: &Binary) -> Attempt {
        let Found { elf, start_in_apk, path } = mapped::open(binary, self.versions.of(binary), self.recording_start)?;
        let (elf, watched) = match &path {
            Some(path) => self.keeper.keep(elf, &binary.path, path, start_in_apk),
            None => (elf, None),
        };
        let is_copied_in_part = watched.is_none() && steady::needed_parts(&elf).len() > 1;
        let source = path.and_then(|path| Source::new(&path, is_copied_in_part));
        Ok(Opened { elf: elf.into(), start_in_apk, source, tables: OnceCell::new(), watched })
    }

    /// Call this before reading names: they would be another file's, or no longer there.
    pub fn forget_overwritten(&mut self) {
        for entry in &mut self.entries {
            if let Some(Ok(Opened { watched: Some(watched), .. })) = entry.file.get()
                && watched.was_overwritten()
            {
                entry.file = OnceCell::from(Err(mapped::REPLACED.to_owned()));
            }
        }
    }

    pub fn if_opened(&self, id: BinaryId) -> Option<&Attempt> {
        self.entries.get(id.index())?.file.get()
    }

    pub fn forget_descriptions(&mut self) {
        self.entries.iter_mut().for_each(|entry| entry.is_described = false);
    }

    /// True once for each file, at the first call after it was opened.
    pub fn mark_described(&mut self, id: BinaryId) -> bool {
        match self.entries.get_mut(id.index()) {
            Some(entry) if entry.file.get().is_some() => !std::mem::replace(&mut entry.is_described, true),
            _ => false,
        }
    }

    /// Makes a map say which bytes it mapped: which library of an APK, and which version of a file.
    pub fn refine(&mut self, map: &mut Mmap<'_>, mapped_at: WallTime) {
        if apk::is_archive(&map.path) {
            let read =
                || Bytes::open(&apk::file_on_disk(&map.path)).map(|bytes| apk::libraries(&bytes)).unwrap_or_default();
            let libraries = self.archives.entry((map.path.to_string(), map.inode)).or_insert_with(read);
            apk::narrow(map, libraries);
        }
        disguised::unmask(map);
        self.versions.identify(map, mapped_at);
    }
}
