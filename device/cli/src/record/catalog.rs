//! What a recording must carry to be read anywhere: the build id and the hit symbols of each binary.

use std::cell::OnceCell;
use std::sync::Arc;
use std::time::SystemTime;

use dp_perfdata::features::{self, BinaryNote, CodeImage, FileKind, FileSymbols, Sections, StoredSymbol};
use dp_perfdata::record::{Mmap, context};
use dp_perfdata::{Record, Sample};
use dp_symbols::{
    Binary, BinaryId, BinaryKind, Bytes, Elf, ElfAddress, FileOffset, Location, Machine, Position, RuntimeAddress,
    Symbol, SymbolTable, apk, perf_map,
};
use dp_unwind::{End, Modules, Tables};
use rustc_hash::{FxHashMap, FxHashSet};

use super::kernel::Kernel;
use super::mapped;

#[derive(Debug)]
struct Opened {
    elf: Arc<Elf>,
    start_in_apk: FileOffset,
    tables: OnceCell<Tables>,
}

#[derive(Debug, Default)]
struct Entry {
    /// Opened at the first hit: by the end, the file may be gone.
    file: OnceCell<Result<Opened, String>>,
    /// Positions first hit since the last [`Catalog::take_news`].
    fresh: Vec<Position>,
    is_described: bool,
}

#[derive(Debug)]
pub struct Catalog {
    pub machine: Machine,
    pub kernel: Kernel,
    start: SystemTime,
    /// By [`BinaryId`].
    entries: Vec<Entry>,
    hits: FxHashSet<Location>,
    /// Recent (pid, address) pairs of call chains that are in `hits`. Callers repeat from sample to sample.
    recent: Vec<(i32, RuntimeAddress)>,
    archives: FxHashMap<(String, u64), Vec<apk::Library>>,
}

pub fn stored_symbol(symbol: Symbol<'_>) -> StoredSymbol {
    StoredSymbol { address: symbol.address.0, size: symbol.size, name: symbol.name.into_owned() }
}

/// The symbols that hold `addresses`, each once, in order.
pub fn symbols_at(table: &SymbolTable, addresses: impl Iterator<Item = ElfAddress>) -> Vec<StoredSymbol> {
    let mut symbols: Vec<_> = addresses.filter_map(|address| table.lookup(address)).collect();
    symbols.sort_unstable_by_key(|symbol| symbol.address);
    symbols.dedup_by_key(|symbol| symbol.address);
    symbols.into_iter().map(stored_symbol).collect()
}

fn in_memory(position: &Position) -> Option<ElfAddress> {
    if let Position::InMemory(address) = position { Some(address.as_stated()) } else { None }
}

/// The perf map of a process, from where Linux, ART or an app would write it.
fn jit_symbols(pid: i32) -> Option<(String, SymbolTable)> {
    let paths = ["/tmp", "/data/local/tmp", "."].map(|folder| format!("{folder}/{}", perf_map::file_name(pid)));
    let text = paths.iter().find_map(|path| Bytes::open(path.as_ref()).ok())?;
    Some((perf_map::file_name(pid), perf_map::table(&text)))
}

impl Catalog {
    pub fn new(start: SystemTime) -> Self {
        let (machine, kernel, hits, archives) = Default::default();
        Self { machine, kernel, start, entries: vec![Entry::default()], hits, recent: Vec::new(), archives }
    }

    pub fn apply(&mut self, record: &Record<'_>) {
        self.machine.apply(record);
        self.recent.clear();
        self.entries.resize_with(self.machine.binaries.list().len(), Entry::default);
    }

    pub fn narrow_to_library(&mut self, map: &mut Mmap<'_>) {
        if apk::is_archive(&map.path) {
            let read = || Bytes::open(map.path.as_ref().as_ref()).map(|it| apk::libraries(&it)).unwrap_or_default();
            let libraries = self.archives.entry((map.path.to_string(), map.inode)).or_insert_with(read);
            apk::narrow(map, libraries);
        }
    }

    fn file(&self, id: BinaryId) -> Option<&Result<Opened, String>> {
        let binary = &self.machine.binaries[id];
        let open = || {
            let (elf, start_in_apk) = mapped::open(binary, self.start)?;
            Ok(Opened { elf: elf.into(), start_in_apk, tables: OnceCell::new() })
        };
        let has_file = matches!(binary.kind, BinaryKind::File | BinaryKind::Vdso { .. });
        self.entries.get(id.index()).filter(|_| has_file).map(|entry| entry.file.get_or_init(open))
    }

    fn hit(&mut self, location: Location) {
        if self.hits.insert(location) {
            self.file(location.binary);
            self.entries[location.binary.index()].fresh.push(location.position);
        }
    }

    /// Notes every address of a sample, and returns the location of the sampled one.
    pub fn note_hits(&mut self, sample: &Sample<'_>) -> Location {
        const RECENT: usize = 509;
        let (mut in_kernel, mut is_exact) = (sample.in_kernel(), true);
        self.recent.resize(RECENT, Default::default());
        for word in sample.callchain.iter() {
            if word >= context::FIRST {
                (in_kernel, is_exact) = (word == context::KERNEL, true);
                continue;
            }
            let address = RuntimeAddress(word.wrapping_sub(u64::from(!std::mem::take(&mut is_exact))));
            let earlier = std::mem::replace(&mut self.recent[address.0 as usize % RECENT], (sample.pid, address));
            if (earlier.0 != sample.pid || earlier.1.0 != address.0)
                && let Some(location) = self.mapped_location(sample.pid, address, in_kernel)
            {
                self.hit(location);
            }
        }
        let ip = RuntimeAddress(sample.ip);
        if sample.in_kernel() {
            self.kernel.note_sampled(ip);
        }
        let location = self.mapped_location(sample.pid, ip, sample.in_kernel()).inspect(|&it| self.hit(it));
        location.unwrap_or_else(|| self.machine.unmapped(sample.pid, ip))
    }

    fn mapped_location(&self, pid: i32, address: RuntimeAddress, in_kernel: bool) -> Option<Location> {
        if in_kernel { Some(self.machine.locate_in_kernel(address)) } else { self.machine.space(pid)?.locate(address) }
    }

    /// For raw stacks, where any mapped file may turn out to hold a caller.
    pub fn include_every_file(&mut self) {
        (0..self.entries.len()).for_each(|index| _ = self.file(BinaryId(index as u32)));
    }

    /// `jit_tables` keeps the perf maps that were read, by pid, for as long as the caller trusts them.
    pub fn name_of(&self, location: Location, jit_tables: &mut FxHashMap<i32, Option<SymbolTable>>) -> Option<String> {
        let binary = &self.machine.binaries[location.binary];
        let symbol = match binary.kind {
            BinaryKind::Kernel | BinaryKind::Module => {
                self.kernel.symbols().ok()?.lookup(in_memory(&location.position)?)
            }
            BinaryKind::Anonymous { pid } => {
                let table = jit_tables.entry(pid).or_insert_with(|| jit_symbols(pid).map(|(_, table)| table));
                table.as_ref()?.lookup(in_memory(&location.position)?)
            }
            _ => {
                let elf = &self.file(location.binary)?.as_ref().ok()?.elf;
                elf.symbols().lookup(elf.layout.locate(location.position)?)
            }
        };
        Some(symbol?.name.into())
    }

    /// Features for all that was first hit since the last call.
    pub fn take_news(&mut self) -> Sections {
        let (mut sections, mut in_kernel) = (Sections::new(), Vec::new());
        let (mut files, mut jits) = (Vec::<Description>::new(), Vec::new());
        for (entry, binary) in self.entries.iter_mut().zip(self.machine.binaries.list()) {
            let fresh = std::mem::take(&mut entry.fresh);
            match (binary.kind, entry.file.get()) {
                (_, Some(file)) if !fresh.is_empty() || !entry.is_described => {
                    let new = Description::new(binary, file, fresh, !entry.is_described);
                    // simpleperf keeps one symbol list a path, so two mappings of one file share theirs.
                    match files.iter_mut().find(|old| old.is_same_file(&new)) {
                        Some(old) => old.absorb(new),
                        None => files.push(new),
                    }
                    entry.is_described = true;
                }
                (BinaryKind::Kernel | BinaryKind::Module, _) if !fresh.is_empty() => {
                    self.kernel.describe_binary(binary, &mut sections);
                    in_kernel.extend(fresh.iter().filter_map(in_memory));
                }
                (BinaryKind::Anonymous { pid }, _) if !fresh.is_empty() => jits.push((pid, fresh)),
                _ => {}
            }
        }
        files.into_iter().for_each(|file| file.encode(&mut sections));
        for (pid, positions) in jits {
            let Some((path, table)) = jit_symbols(pid) else { continue };
            let symbols = symbols_at(&table, positions.iter().filter_map(in_memory));
            let file = FileSymbols { path, kind: FileKind::SymbolMap, symbols, ..FileSymbols::default() };
            file.encode(sections.entry(features::FILE2).or_default());
        }
        if !in_kernel.is_empty() {
            self.kernel.describe_functions(&in_kernel, &mut sections);
        }
        sections
    }
}

impl Modules for Catalog {
    fn tables(&self, binary: BinaryId) -> Result<&Tables, End> {
        let file = self.file(binary).ok_or(End::NoRule)?.as_ref().map_err(|_| End::NoRule)?;
        Ok(file.tables.get_or_init(|| Tables::new(file.elf.layout.clone(), [file.elf.clone()])))
    }
}

/// One file's entries in the features.
struct Description {
    note: BinaryNote,
    elf: Option<Arc<Elf>>,
    positions: Vec<Position>,
    image_name: Option<&'static str>,
}

impl Description {
    fn new(binary: &Binary, file: &Result<Opened, String>, positions: Vec<Position>, is_first: bool) -> Self {
        let is_vdso = matches!(binary.kind, BinaryKind::Vdso { .. });
        let path = if is_vdso { binary.image_name() } else { &binary.path }.to_owned();
        let mut note = BinaryNote { path, inode: binary.inode, ..BinaryNote::default() };
        match file {
            Ok(Opened { elf, start_in_apk, .. }) => {
                note.identity = elf.identity().map(|id| id.bytes().to_vec()).unwrap_or_default();
                note.segments = elf.layout.0.iter().map(|it| [it.offset.0, it.address.0, it.size]).collect();
                note.extent = if start_in_apk.0 == 0 { [0; 2] } else { [start_in_apk.0, elf.bytes().len() as u64] };
                (note.has_symtab, note.richness, note.edition) = (elf.has_symtab(), elf.richness(), elf.edition());
            }
            Err(problem) => {
                note.identity = binary.build_id.map(|id| id.bytes().to_vec()).unwrap_or_default();
                note.problem = problem.clone();
            }
        }
        let elf = file.as_ref().ok().map(|file| file.elf.clone());
        Self { note, elf, positions, image_name: (is_vdso && is_first).then(|| binary.image_name()) }
    }

    fn is_same_file(&self, other: &Self) -> bool {
        let (own, theirs) = (&self.note, &other.note);
        (&own.path, &own.identity, &own.problem) == (&theirs.path, &theirs.identity, &theirs.problem)
            && (own.inode == theirs.inode || own.inode == 0 || theirs.inode == 0)
    }

    fn absorb(&mut self, mut other: Self) {
        self.note.inode = self.note.inode.max(other.note.inode);
        self.positions.append(&mut other.positions);
    }

    fn encode(self, sections: &mut Sections) {
        self.note.encode(sections.entry(features::BINARIES).or_default());
        let [min_offset, min_address, _] = self.note.segments.first().copied().unwrap_or_default();
        let (path, kind, min_offset) = (self.note.path, FileKind::Elf, Some(min_offset));
        let mut file = FileSymbols { path, kind, min_address, min_offset, symbols: Vec::new() };
        if let Some(elf) = self.elf {
            if !self.positions.is_empty() {
                file.symbols = symbols_at(elf.symbols(), self.positions.iter().filter_map(|&it| elf.layout.locate(it)));
            }
            if let Some(id) = elf.build_id {
                features::encode_build_id(
                    &file.path,
                    id.bytes(),
                    false,
                    sections.entry(features::BUILD_ID).or_default(),
                );
            }
            if let Some(name) = self.image_name {
                let image = CodeImage { name: name.into(), address: 0, bytes: elf.bytes().to_vec() };
                image.encode(sections.entry(features::IMAGES).or_default());
            }
        }
        file.encode(sections.entry(features::FILE2).or_default());
    }
}
