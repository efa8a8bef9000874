//! Where a process's dex files come from: a .vdex, .jar or .apk on disk, or only its memory.

use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};

use dp_art::{Candidate, DEX_HEADER_SIZE, Dex, Entry, Memory, dex_extent};
use dp_perfdata::features::{FileKind, FileSymbols, StoredBytecode, StoredSymbol};
use dp_perfdata::record::Mmap;
use dp_symbols::{Bytes, Mapping, apk, file_name};
use rustc_hash::FxHashMap;

use super::locking::locked;

const MAX_COPY_SIZE: u64 = 128 << 20;
/// A dex file in memory is copied at once up to this size, and else when a sample first hits it.
const SMALL_COPY_SIZE: u64 = 1 << 20;

/// A file, or a copy of memory, that holds one or more dex files.
#[derive(Debug)]
pub struct Container {
    pub path: String,
    bytes: OnceLock<Option<Bytes>>,
    header_offsets: Mutex<Vec<u64>>,
}

/// One dex file, as one process has it.
#[derive(Clone, Debug)]
pub struct LoadedDex {
    pub addresses: Range<u64>,
    pub listed_at: u64,
    pub container: Arc<Container>,
    /// Where the first address lies in the container.
    pub offset: u64,
}

#[derive(Clone)]
struct HitMethod {
    symbol: StoredSymbol,
    code: Option<StoredBytecode>,
    /// How many more have the same bytecode. Its lines could then be those of any.
    others: u32,
}

/// The containers of all processes.
#[derive(Debug, Default)]
pub struct Containers {
    /// By path and inode. Most are the same in every process.
    on_disk: FxHashMap<(String, u64), Arc<Container>>,
    /// The first of each path that held a dex file, on disk or unpacked from an archive.
    all: Vec<Arc<Container>>,
}

/// `app/oat/arm64/base.odex` is made from `app/base.apk`, whose dex files may also be in `app/oat/arm64/base.vdex`.
fn is_compiled_from(compiled: &str, container: &str) -> bool {
    let without_extension = |path: &str| path.rsplit_once('.').map_or(path, |(stem, _)| stem).to_owned();
    let source = without_extension(container.split(apk::SEPARATOR).next().unwrap_or(container));
    let compiled = without_extension(compiled);
    let beside_folder = compiled.rsplit_once("/oat/").map(|(folder, rest)| format!("{folder}/{}", file_name(rest)));
    compiled == source || beside_folder.is_some_and(|path| path == source)
}

impl Containers {
    /// `maps` are all of the process's mappings.
    pub fn load(&mut self, pid: i32, entry: &Entry, maps: &[Mmap<'_>], memory: &dyn Memory) -> Option<LoadedDex> {
        let header = memory.bytes(entry.start, DEX_HEADER_SIZE as u64, u64::MAX)?;
        let addresses = dex_extent(&header, entry.start)?;
        let map = maps.iter().find(|map| addresses.start.wrapping_sub(map.start) < map.length)?;
        let header_distance = entry.start - addresses.start;
        let offset_in_file = map.offset + (addresses.start - map.start);
        let (container, offset) = match self.on_disk(map, offset_in_file + header_distance, &header) {
            Some(container) => (container, offset_in_file),
            None => (Container::new(name_in_memory(pid, map, &addresses), OnceLock::new()), 0),
        };
        if container.path.contains('/') && self.all.iter().all(|known| known.path != container.path) {
            self.all.push(container.clone());
        }
        let mut header_offsets = locked(&container.header_offsets);
        if !header_offsets.contains(&(offset + header_distance)) {
            header_offsets.push(offset + header_distance);
        }
        drop(header_offsets);
        let dex = LoadedDex { addresses, listed_at: entry.listed_at, container, offset };
        if dex.size() <= SMALL_COPY_SIZE {
            dex.copy_if_in_memory(memory);
        }
        Some(dex)
    }

    /// Those from which dex2oat may have made the file at `path`. It names its output after its input.
    pub fn compiled_into(&self, path: &str) -> Vec<Arc<Container>> {
        let is_source = |container: &&Arc<Container>| is_compiled_from(path, &container.path);
        self.all.iter().filter(is_source).cloned().collect()
    }

    /// The mapped file, if it has this very header, which holds a hash of the dex file.
    fn on_disk(&mut self, map: &Mmap<'_>, header_offset: u64, header: &[u8]) -> Option<Arc<Container>> {
        let key = (map.path.to_string(), map.inode);
        let container = match self.on_disk.get(&key) {
            Some(known) => known.clone(),
            None => Container::new(key.0.clone(), Some(Bytes::open(Path::new(&key.0)).ok()?).into()),
        };
        self.on_disk.insert(key, container.clone());
        let on_disk = container.content()?.slice(header_offset, header.len() as u64)?;
        (*on_disk == *header).then_some(container)
    }
}

/// simpleperf's names for a dex file that is in no file of its own.
fn name_in_memory(pid: i32, map: &Mmap<'_>, addresses: &Range<u64>) -> String {
    if let Some((before, archive)) = map.path.split_once(" extracted in memory from ")
        && let Some((_, member)) = before.split_once("dalvik-")
    {
        let archive = archive.split(['!', ']']).next().unwrap_or(archive).trim_end_matches(" (deleted)");
        return format!("{archive}{}{member}", apk::SEPARATOR);
    }
    format!("dexfile_in_memory_pid_{pid}_addr_{:#x}-{:#x}", addresses.start, addresses.end)
}

impl LoadedDex {
    pub fn size(&self) -> u64 {
        self.addresses.end - self.addresses.start
    }

    /// Whether a mapping of its container has it at its addresses.
    pub fn is_mapped_by(&self, mapping: &Mapping) -> bool {
        let offset_0 = self.addresses.start.wrapping_sub(self.offset);
        mapping.offset.is_some_and(|offset| mapping.start.0.wrapping_sub(offset.0) == offset_0)
    }

    pub fn copy_if_in_memory(&self, memory: &dyn Memory) {
        let copy = || memory.bytes(self.addresses.start, self.size(), MAX_COPY_SIZE).map(Bytes::new);
        self.container.bytes.get_or_init(copy);
    }
}

impl Container {
    fn new(path: String, bytes: OnceLock<Option<Bytes>>) -> Arc<Self> {
        Arc::new(Self { path, bytes, header_offsets: Mutex::default() })
    }

    fn content(&self) -> Option<&Bytes> {
        self.bytes.get()?.as_ref()
    }

    /// A mapped file that has since been cut short would fault when read.
    fn is_intact(&self, bytes: &Bytes) -> bool {
        std::fs::metadata(&self.path).ok().is_none_or(|file| file.len() >= bytes.len() as u64)
    }

    /// `None` if its bytes are not at hand.
    pub fn methods(&self) -> Option<Vec<Candidate<'_>>> {
        let bytes = self.content().filter(|bytes| self.is_intact(bytes))?;
        let mut methods = Vec::new();
        for dex in locked(&self.header_offsets).iter().filter_map(|&offset| Dex::parse(bytes, offset)) {
            dex.for_each_method_or_native(&mut |method| {
                let bytecode = &bytes[method.bytecode.start as usize..method.bytecode.end as usize];
                methods.extend(dex.name_of(&method).map(|name| Candidate { name, bytecode }));
            });
        }
        Some(methods)
    }

    /// The methods that hold any of `offsets`, which are sorted.
    pub fn methods_at(&self, offsets: &[u64]) -> FileSymbols {
        let mut file = FileSymbols { path: self.path.clone(), kind: FileKind::Dex, ..FileSymbols::default() };
        let Some(bytes) = self.content().filter(|bytes| self.is_intact(bytes)) else { return file };
        // By the first offset that each holds.
        let mut found: Vec<Option<HitMethod>> = vec![None; offsets.len()];
        for dex in locked(&self.header_offsets).iter().filter_map(|&offset| Dex::parse(bytes, offset)) {
            dex.for_each_method(&mut |method| {
                let first = offsets.partition_point(|&offset| offset < method.bytecode.start);
                if !offsets.get(first).is_some_and(|offset| method.bytecode.contains(offset)) {
                    return;
                }
                if let Some(hit) = &mut found[first] {
                    hit.others += 1;
                } else if let Some(name) = dex.name_of(&method) {
                    let size = method.bytecode.end - method.bytecode.start;
                    let symbol = StoredSymbol { address: method.bytecode.start, size, name };
                    found[first] = Some(HitMethod { symbol, code: dex.with_lines(&method), others: 0 });
                }
            });
        }
        for HitMethod { mut symbol, code, others } in found.into_iter().flatten() {
            match others {
                0 => file.bytecode.extend(code),
                _ => symbol.name += &format!(" [or {others} more with the same bytecode]"),
            }
            file.symbols.push(symbol);
        }
        file
    }
}
