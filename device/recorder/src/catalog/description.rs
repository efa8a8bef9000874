//! A file's entries in the features: its note, its build id, its hit symbols, and its code if no path leads to that.

use std::sync::Arc;

use dp_perfdata::features::{self, BinaryNote, CodeImage, FileKind, FileSymbols, Sections};
use dp_symbols::{Binary, BinaryKind, Bytes, Elf, Position};
use rustc_hash::FxHashMap;

use super::files::{Attempt, Opened};
use super::symbols::symbols_at;
use super::symfs::unstripped;

const MAX_STORED: u64 = 128 << 20;

/// The files that are about to be described.
pub struct Descriptions {
    list: Vec<Description>,
    /// The positions in `list` of each path's files.
    by_path: FxHashMap<String, Vec<usize>>,
    /// How many more bytes of whole files may be stored.
    room: u64,
}

impl Descriptions {
    pub fn new() -> Self {
        Self { list: Vec::new(), by_path: FxHashMap::default(), room: MAX_STORED.min(dp_events::free_memory() / 8) }
    }

    /// `is_first` says that this binary has not been described before.
    pub fn add(&mut self, binary: &Binary, file: &Attempt, positions: Vec<Position>, is_first: bool) {
        let elf = file.as_ref().ok().map(|file| file.elf.clone());
        let mut new = Description { note: note_on(binary, file), elf, positions, code: None };
        // simpleperf keeps one symbol list a path, so two mappings of one file share theirs.
        let namesakes = self.by_path.entry(new.note.path.clone()).or_default();
        for &index in namesakes.iter() {
            self.list[index].set_apart_from(&new);
        }
        if let Some(&index) = namesakes.iter().find(|&&index| self.list[index].is_same_file(&new)) {
            return self.list[index].absorb(new);
        }
        if is_first && let Ok(Opened { elf, source, start_in_apk, .. }) = file {
            new.code = match source {
                _ if matches!(binary.kind, BinaryKind::Vdso { .. }) => Some(elf.bytes().clone()),
                Some(source) => source.bytes_to_embed(binary, elf, start_in_apk.0, &mut self.room),
                None => None,
            };
        }
        namesakes.push(self.list.len());
        self.list.push(new);
    }

    pub fn encode(self, symfs: &[String], sections: &mut Sections) {
        for description in self.list {
            description.encode(symfs, sections);
        }
    }
}

fn note_on(binary: &Binary, file: &Attempt) -> BinaryNote {
    let path = if matches!(binary.kind, BinaryKind::Vdso { .. }) { binary.image_name() } else { &binary.path };
    let mut note = BinaryNote { path: path.to_owned(), inode: binary.inode, ..BinaryNote::default() };
    match file {
        Ok(Opened { elf, start_in_apk, source, .. }) => {
            note.modified = source.as_ref().map_or(0, |source| source.last_write().0);
            note.identity = elf.identity().map(|id| id.bytes().to_vec()).unwrap_or_default();
            note.segments = elf.layout.0.iter().map(|it| [it.offset.0, it.address.0, it.size]).collect();
            if start_in_apk.0 != 0 {
                note.extent = [start_in_apk.0, elf.bytes().len() as u64];
            }
            note.has_symtab = elf.has_symtab();
            note.richness = elf.richness();
            note.edition = elf.edition();
        }
        Err(problem) => {
            note.identity = binary.build_id.map(|id| id.bytes().to_vec()).unwrap_or_default();
            note.problem = problem.clone();
        }
    }
    note
}

struct Description {
    note: BinaryNote,
    elf: Option<Arc<Elf>>,
    positions: Vec<Position>,
    /// The whole file, if the host could not fetch it.
    code: Option<Bytes>,
}

impl Description {
    fn is_same_file(&self, other: &Self) -> bool {
        let own = &self.note;
        let theirs = &other.note;
        let may_share_inode = own.inode == theirs.inode || own.inode == 0 || theirs.inode == 0;
        own.path == theirs.path && own.identity == theirs.identity && own.problem == theirs.problem && may_share_inode
    }

    /// Without a build id, the identity is a hash of the code. An earlier build with the same code may
    /// still have other names, and the host must not take the two for one.
    fn set_apart_from(&mut self, later: &Self) {
        if self.note.identity == later.note.identity
            && self.note.edition != later.note.edition
            && self.note.edition != 0
        {
            self.note.identity = [*b"edition.", self.note.edition.to_be_bytes()].concat();
            self.code = None;
        }
    }

    fn absorb(&mut self, mut other: Self) {
        self.note.inode = self.note.inode.max(other.note.inode);
        self.positions.append(&mut other.positions);
    }

    fn encode(self, symfs: &[String], sections: &mut Sections) {
        self.note.encode(sections.entry(features::BINARIES).or_default());
        self.hit_symbols(symfs).encode(sections.entry(features::FILE2).or_default());
        let Some(elf) = &self.elf else { return };
        if let Some(id) = elf.build_id {
            let section = sections.entry(features::BUILD_ID).or_default();
            features::encode_build_id(&self.note.path, id.bytes(), false, section);
        }
        if let Some(code) = self.code {
            let image = CodeImage { name: self.note.path, address: 0, bytes: code.to_vec(), ..CodeImage::default() };
            image.encode(sections.entry(features::IMAGES).or_default());
        }
    }

    fn hit_symbols(&self, symfs: &[String]) -> FileSymbols {
        let [min_offset, min_address, _] = self.note.segments.first().copied().unwrap_or_default();
        let symbols = match &self.elf {
            // Reading the symbol table is the costly part.
            Some(elf) if !self.positions.is_empty() => {
                let addresses: Vec<_> = self.positions.iter().filter_map(|&it| elf.layout.locate(it)).collect();
                let unstripped = unstripped(elf, &self.note.path, symfs);
                symbols_at(unstripped.as_ref().unwrap_or(elf).symbols(), &addresses)
            }
            _ => Vec::new(),
        };
        FileSymbols {
            path: self.note.path.clone(),
            kind: FileKind::Elf,
            min_address,
            min_offset: Some(min_offset),
            symbols,
            identity: Some(self.note.identity.clone()),
            bytecode: Vec::new(),
        }
    }
}
