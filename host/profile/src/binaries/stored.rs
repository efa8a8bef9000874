//! What a recording itself says about one binary.

use dp_perfdata::features::{BinaryNote, FileKind, FileSymbols};
use dp_perfdata::{Dialect, Header};
use dp_symbols::{Binary, BinaryKind, BuildId, ElfAddress, FileOffset, KERNEL, Layout, Segment, perf_map};

#[derive(Debug, Default)]
pub(super) struct Stored<'a> {
    pub note: Option<&'a BinaryNote>,
    pub identity: Option<BuildId>,
    /// A live stream sends a binary's symbols in instalments.
    pub symbols: Vec<&'a FileSymbols>,
}

impl<'a> Stored<'a> {
    pub fn of(binary: &Binary, header: &'a Header) -> Self {
        let named = |path: &str| header.files.iter().filter(|file| file.path == path).collect::<Vec<_>>();
        let by_path = || [&binary.path, binary.live_path()].iter().find_map(|path| header.build_ids.get(*path));
        let identity = binary.build_id.or_else(|| BuildId::new(by_path()?));
        let symbols = match binary.kind {
            BinaryKind::File | BinaryKind::Vdso { .. } if header.dialect == Dialect::Droidperf => {
                return Self::noted(binary, header);
            }
            BinaryKind::Kernel => header.files.iter().filter(|file| file.kind == FileKind::Kernel).collect(),
            BinaryKind::Module => [named(&binary.path), named(KERNEL)].concat(),
            BinaryKind::Anonymous { pid } => named(&perf_map::file_name(pid)),
            // simpleperf appends the method's range to the path of each map, but not always of the symbols.
            BinaryKind::Jit => {
                [named(&binary.path), named(binary.path.rsplit_once(':').unwrap_or_default().0)].concat()
            }
            _ => named(&binary.path),
        };
        Self { note: None, identity, symbols }
    }

    /// droidperf stores a note and a list of symbols for each file, in one order.
    fn noted(binary: &Binary, header: &'a Header) -> Self {
        let path = if binary.kind == BinaryKind::File { &binary.path } else { binary.image_name() };
        let files = header.files.iter().filter(|file| file.kind == FileKind::Elf);
        let described: Vec<_> = header.binaries.iter().zip(files).filter(|(note, _)| note.path == path).collect();
        let notes = || described.iter().map(|&(note, _)| note);
        let note = match binary.build_id {
            Some(id) => notes().find(|note| BuildId::new(&note.identity) == Some(id)),
            None => notes().find(|note| note.inode == binary.inode).or_else(|| {
                let first = notes().next().filter(|first| first.inode == 0 || binary.inode == 0)?;
                notes().all(|note| note.identity == first.identity).then_some(first)
            }),
        };
        let is_same = |other: &BinaryNote| note.is_some_and(|note| note.identity == other.identity);
        let symbols = described.iter().filter(|(other, _)| is_same(other)).map(|&(_, file)| file).collect();
        Self { note, identity: note.and_then(|note| BuildId::new(&note.identity)).or(binary.build_id), symbols }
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
        let (offset, address) = match self.symbols.first()? {
            file if file.kind == FileKind::Dex => (0, 0),
            file if file.kind != FileKind::Elf => (binary.offset.0, binary.start.0),
            // simpleperf lists files that it could not read too, with nothing but their path.
            file if file.symbols.is_empty() => return None,
            file => (file.min_offset.unwrap_or(binary.offset.0), file.min_address),
        };
        Some(Layout(vec![segment([0, address.wrapping_sub(offset), u64::MAX])]))
    }
}
