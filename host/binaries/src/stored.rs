//! What a recording itself says about one binary.

use dp_perfdata::Header;
use dp_perfdata::features::{BinaryNote, FileKind, FileSymbols};
use dp_symbols::{
    Binary, BinaryKind, BuildId, ElfAddress, FileOffset, KERNEL, Layout, Segment, SymbolTable, TableBuilder, perf_map,
};
use rustc_hash::FxHashMap;

/// The parts of a recording's header that describe one binary.
#[derive(Debug, Default)]
pub(super) struct Stored<'a> {
    pub note: Option<&'a BinaryNote>,
    pub identity: Option<BuildId>,
    /// A live stream sends a binary's symbols in instalments.
    pub symbols: Vec<&'a FileSymbols>,
}

/// Where a header's entries for one path are.
#[derive(Debug, Default)]
struct Positions {
    notes: Vec<usize>,
    lists: Vec<usize>,
    whole_files: Vec<usize>,
}

/// Finds the entries of a header by path.
#[derive(Debug, Default)]
pub(super) struct Index {
    by_path: FxHashMap<String, Positions>,
    kernel_lists: Vec<usize>,
}

/// Of the notes for a binary's path, the one for the very file that it mapped.
fn note_for<'a>(binary: &Binary, notes: &[&'a BinaryNote]) -> Option<&'a BinaryNote> {
    if let Some(id) = binary.build_id {
        return notes.iter().copied().find(|note| BuildId::new(&note.identity) == Some(id));
    }
    if let Some(note) = notes.iter().find(|note| note.inode == binary.inode) {
        return Some(note);
    }
    let first = notes.first()?;
    let is_inode_unknown = first.inode == 0 || binary.inode == 0;
    let is_the_only_file = notes.iter().all(|note| note.identity == first.identity);
    (is_inode_unknown && is_the_only_file).then_some(first)
}

impl Index {
    pub fn of(header: &Header) -> Self {
        let mut index = Self::default();
        for (position, note) in header.binaries.iter().enumerate() {
            index.by_path.entry(note.path.clone()).or_default().notes.push(position);
        }
        for (position, list) in header.files.iter().enumerate() {
            index.by_path.entry(list.path.clone()).or_default().lists.push(position);
            if list.kind == FileKind::Kernel {
                index.kernel_lists.push(position);
            }
        }
        for (position, image) in header.images.iter().enumerate().filter(|(_, image)| image.address == 0) {
            index.by_path.entry(image.name.clone()).or_default().whole_files.push(position);
        }
        index
    }

    /// The files with this path that the recording holds, because the host could not have fetched them.
    pub fn whole_files<'a>(&self, path: &str, header: &'a Header) -> Vec<&'a [u8]> {
        let positions = self.by_path.get(path).into_iter().flat_map(|it| &it.whole_files);
        positions.filter_map(|&position| Some(&*header.images.get(position)?.bytes)).collect()
    }

    fn lists<'a>(&self, path: &str, header: &'a Header) -> Vec<&'a FileSymbols> {
        let positions = self.by_path.get(path).into_iter().flat_map(|it| &it.lists);
        positions.filter_map(|&position| header.files.get(position)).collect()
    }

    fn notes<'a>(&self, path: &str, header: &'a Header) -> Vec<&'a BinaryNote> {
        let positions = self.by_path.get(path).into_iter().flat_map(|it| &it.notes);
        positions.filter_map(|&position| header.binaries.get(position)).collect()
    }

    pub fn counts_from_mapping(&self, path: &str, header: &Header) -> bool {
        let lists = self.lists(path, header);
        lists.first().is_some_and(|it| it.kind == FileKind::Elf && it.min_offset.is_none() && !it.symbols.is_empty())
    }

    pub fn stored<'a>(&self, binary: &Binary, header: &'a Header) -> Stored<'a> {
        let is_vdso = matches!(binary.kind, BinaryKind::Vdso { .. });
        let noted_path = if is_vdso { binary.image_name() } else { &binary.path };
        let notes = self.notes(noted_path, header);
        if !notes.is_empty() {
            return Stored::noted(binary, &notes, self.lists(noted_path, header));
        }
        let lists = |path: &str| self.lists(path, header);
        let symbols = match binary.kind {
            BinaryKind::Kernel => self.kernel_lists.iter().filter_map(|&position| header.files.get(position)).collect(),
            BinaryKind::Module => [lists(&binary.path), lists(KERNEL)].concat(),
            BinaryKind::Anonymous { pid } | BinaryKind::Unmapped { pid } => lists(&perf_map::file_name(pid)),
            // simpleperf appends the method's range to the path of each map, but not always of the symbols.
            BinaryKind::Jit => {
                let (without_range, _) = binary.path.rsplit_once(':').unwrap_or_default();
                [lists(&binary.path), lists(without_range)].concat()
            }
            BinaryKind::File | BinaryKind::Vdso { .. } => lists(&binary.path),
        };
        let by_path = || [&binary.path, binary.live_path()].iter().find_map(|path| header.build_ids.get(*path));
        Stored { note: None, identity: binary.build_id.or_else(|| BuildId::new(by_path()?)), symbols }
    }
}

impl<'a> Stored<'a> {
    /// droidperf stores a note and a list of symbols for each file that has had a path.
    fn noted(binary: &Binary, notes: &[&'a BinaryNote], lists: Vec<&'a FileSymbols>) -> Self {
        let Some(note) = note_for(binary, notes) else { return Self { identity: binary.build_id, ..Self::default() } };
        let mut symbols = Vec::new();
        for (position, list) in lists.into_iter().enumerate() {
            // The first release's lists have no key, and follow the order of the notes.
            let owner = list.identity.as_ref().or(notes.get(position).map(|note| &note.identity));
            if owner == Some(&note.identity) {
                symbols.push(list);
            }
        }
        Self { note: Some(note), identity: BuildId::new(&note.identity).or(binary.build_id), symbols }
    }

    pub fn is_dex(&self) -> bool {
        self.symbols.first().is_some_and(|file| file.kind == FileKind::Dex)
    }

    /// From file offsets to the addresses of the stored symbols, as the recorder saw the file.
    pub fn layout(&self, binary: &Binary) -> Option<Layout> {
        let segment = |[offset, address, size]: [u64; 3]| Segment {
            offset: FileOffset(offset),
            address: ElfAddress(address),
            size,
        };
        if let Some(note) = self.note {
            return (!note.segments.is_empty()).then(|| Layout(note.segments.iter().copied().map(segment).collect()));
        }
        let list = self.symbols.first()?;
        let address_of_offset_0 = match list.kind {
            FileKind::Dex => 0,
            // simpleperf lists files that it could not read too, with nothing but their path.
            FileKind::Elf if list.symbols.is_empty() => return None,
            FileKind::Elf => list.min_address.wrapping_sub(list.min_offset.unwrap_or(binary.offset.0)),
            _ => binary.start.0.wrapping_sub(binary.offset.0),
        };
        Some(Layout(vec![segment([0, address_of_offset_0, u64::MAX])]))
    }

    /// The stored symbols. Those of the kernel and its modules are moved down by `slide`.
    pub fn table(&self, binary: &Binary, slide: u64) -> SymbolTable {
        let mut builder = TableBuilder::default();
        for list in &self.symbols {
            let to_runtime = match list.kind {
                FileKind::Module => {
                    binary.start.0.wrapping_add(list.min_offset.unwrap_or(0)).wrapping_sub(list.min_address)
                }
                _ => 0,
            };
            for symbol in &list.symbols {
                let address = ElfAddress(symbol.address.wrapping_add(to_runtime).wrapping_sub(slide));
                builder.add(address, symbol.size, symbol.name.as_bytes(), 0, false);
            }
        }
        builder.finish(|address| address)
    }
}
