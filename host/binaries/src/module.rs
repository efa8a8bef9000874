//! One binary: what the recording stores about it, joined with the files that were found.

use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use dp_perfdata::Header;
use dp_perfdata::features::CodeImage;
use dp_perfdata::features::meta;
use dp_symbols::{
    Arch, Binary, BinaryKind, BuildId, Bytes, Elf, ElfAddress, FileOffset, Found, Layout, PROBE_TRAMPOLINE, Position,
    Segment, Symbol, SymbolTable, is_jit_cache, perf_map,
};
use dp_unwind::{End, Tables};

use super::bytecode::{Bytecode, Bytecodes};
use super::debug::{DebugInfo, SourcePlace};
use super::files::Files;
use super::kernel::{self, Anchor, KallsymsReader};
use super::listed::ListedNames;
use super::packed::names_member;
use super::search::Search;
use super::stored::Stored;

/// Where a module's names can come from, beside its own files.
#[derive(Clone, Copy)]
pub(super) struct Origins<'a> {
    pub header: &'a Header,
    pub search: &'a Search,
    pub anchor: &'a Anchor,
}

/// The machine code of one function.
#[derive(Clone, Copy, Debug)]
pub struct FunctionCode<'a> {
    pub bytes: &'a [u8],
    pub arch: Arch,
    /// The recording says so. A file says it in its symbols instead.
    pub is_thumb: bool,
    /// From a kernel module's file, in which calls still await relocation.
    pub is_unlinked: bool,
}

/// One binary of a recording, with its names, code and debug information.
#[derive(Debug)]
pub struct Module {
    /// The `dso` of reports.
    pub name: String,
    pub kind: BinaryKind,
    pub identity: Option<BuildId>,
    pub files: Arc<Files>,
    /// Java methods: a dex file, or ART's JIT code.
    pub is_java: bool,
    /// As it was mapped.
    path: String,
    layout: Option<Layout>,
    /// For the kernel and its modules: runtime address less ELF address. `None` without their file.
    pub(super) slide: Option<u64>,
    /// The names in the recording. They are tried first, so that the files' own need not be read.
    pub(super) stored_names: SymbolTable,
    bytecodes: Bytecodes,
    /// The names from kallsyms or a perf map.
    listed_names: Option<ListedNames>,
    /// Why the recorder could not read it.
    pub(super) problem: String,
    /// Whether the file that the recorder saw had a full symbol table.
    pub(super) had_symtab: Option<bool>,
    /// When that file was last written, in nanoseconds since 1970, or 0.
    modified: u64,
    unwind_tables: OnceLock<Tables>,
}

/// A debug file keeps the addresses of its segments but not their offsets. The mapping has those,
/// rounded to a page size that its length gives away.
fn layout_from_mapping(binary: &Binary, debug: &Elf) -> Option<Layout> {
    let [segment] = debug.layout.0[..] else { return None };
    [4u64 << 10, 16 << 10, 64 << 10].into_iter().find_map(|page| {
        let into_page = segment.address.0 % page;
        let fits = into_page.checked_add(segment.size)?.checked_next_multiple_of(page)? == binary.length;
        let offset = FileOffset(binary.offset.0.checked_add(into_page)?);
        fits.then(|| Layout(vec![Segment { offset, ..segment }]))
    })
}

fn layout_from_files(binary: &Binary, files: &Files) -> Option<Layout> {
    match &files.code {
        Some(code) => Some(code.layout.clone()),
        None => layout_from_mapping(binary, files.debug.as_ref()?),
    }
}

/// A perf map in /tmp is only trusted where Linux perf would have left it there.
fn perf_map_table(pid: i32, origins: Origins<'_>) -> Option<SymbolTable> {
    let path = format!("/tmp/{}", perf_map::file_name(pid));
    if let Some(text) = origins.search.find_by_path(&path) {
        return Some(perf_map::table(&text));
    }
    let text = Bytes::open(path.as_ref()).ok()?;
    let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
    let is_local = origins.header.conventions().leaves_names_behind && host.trim() == origins.header.hostname;
    is_local.then(|| perf_map::table(&text))
}

fn listed_names(binary: &Binary, stored: &Stored<'_>, slide: u64, origins: Origins<'_>) -> Option<ListedNames> {
    let Origins { header, search, anchor } = origins;
    if search.kallsyms.is_none()
        && let Some(text) = search.places.packed.get(&names_member(binary))
    {
        Some(ListedNames::from_table(perf_map::table_less(text, slide)))
    } else if binary.in_kernel() {
        KallsymsReader { binary, anchor, slide }.find(stored, header, search).map(ListedNames::from_kallsyms)
    } else {
        perf_map_table(binary.kind.perf_map_owner()?, origins).map(ListedNames::from_table)
    }
}

impl Module {
    pub(super) fn new(binary: &Binary, stored: &Stored<'_>, files: Arc<Files>, origins: Origins<'_>) -> Self {
        let mut slide = None;
        let mut problem = stored.note.map(|note| &note.problem);
        if binary.in_kernel() {
            let richest = files.all().next_back();
            slide = richest.and_then(|elf| kernel::slide(binary, elf, stored, origins.anchor));
            problem = origins.header.meta.get(meta::KERNEL_PROBLEM);
        }
        Self {
            name: binary.shown_name().to_owned(),
            kind: binary.kind,
            identity: stored.identity,
            is_java: stored.is_dex() || binary.kind == BinaryKind::Jit,
            path: binary.path.clone(),
            layout: stored.layout(binary).or_else(|| layout_from_files(binary, &files)),
            slide,
            stored_names: stored.table(binary, slide.unwrap_or(0)),
            bytecodes: Bytecodes::new(&stored.symbols),
            listed_names: listed_names(binary, stored, slide.unwrap_or(0), origins),
            problem: problem.cloned().unwrap_or_default(),
            had_symtab: stored.note.map(|note| note.has_symtab),
            modified: stored.note.map_or(0, |note| note.modified),
            unwind_tables: OnceLock::new(),
            files,
        }
    }

    /// Whether an address means the same instruction in both. All JIT-compiled methods share a name, and an
    /// address may hold one after another.
    pub fn has_same_code(&self, other: &Self) -> bool {
        let is_same_compilation = self.kind != BinaryKind::Jit || self.path == other.path;
        self.name == other.name && self.identity == other.identity && is_same_compilation
    }

    pub fn in_kernel(&self) -> bool {
        matches!(self.kind, BinaryKind::Kernel | BinaryKind::Module)
    }

    pub fn address_of(&self, position: Position) -> Option<ElfAddress> {
        match position {
            Position::InFile(offset) => self.layout.as_ref()?.address_of(offset),
            Position::InMemory(address) => Some(ElfAddress(address.0.wrapping_sub(self.slide.unwrap_or(0)))),
        }
    }

    /// The files whose addresses are known to be this module's.
    fn usable_files(&self) -> impl DoubleEndedIterator<Item = &Arc<Elf>> {
        let is_placed = !self.in_kernel() || self.slide.is_some();
        is_placed.then(|| self.files.all()).into_iter().flatten()
    }

    /// The names that came from kallsyms or a perf map, as a perf map.
    pub(super) fn listed_names(&self) -> Option<String> {
        let line =
            |it: Symbol<'_>| format!("{:x} {:x} {}\n", it.address.plus(self.slide.unwrap_or(0)).0, it.size, it.name);
        // Of several names for one address, a table prefers the first and a perf map the last.
        let lines: Vec<_> = self.listed_names.as_ref()?.whole().iter().map(line).collect();
        Some(lines.into_iter().rev().collect())
    }

    /// Most complete last.
    pub fn symbol_tables(&self) -> impl Iterator<Item = &SymbolTable> {
        let listed = self.listed_names.iter().map(ListedNames::whole);
        [&self.stored_names].into_iter().chain(listed).chain(self.usable_files().map(|elf| elf.symbols()))
    }

    /// Says which addresses are about to be looked up, so that less has to be read.
    pub fn expect(&self, positions: impl Iterator<Item = Position>) {
        if let Some(names) = &self.listed_names {
            names.expect(positions.filter_map(|position| self.address_of(position)));
        }
    }

    pub fn symbol_at(&self, address: ElfAddress) -> Option<Symbol<'_>> {
        self.look_up(address).symbol
    }

    /// The symbol at `address`, and how far that answer holds.
    pub fn look_up(&self, address: ElfAddress) -> Found<'_> {
        let mut found = self.stored_names.find(address);
        if let Some(listed) = &self.listed_names {
            found = found.or_else(|| listed.find(address));
        }
        // The richest file goes first, so that a name does not depend on whether its function is exported.
        for elf in self.usable_files().rev() {
            found = found.or_else(|| elf.symbols().find(address));
        }
        found
    }

    pub fn debug_info(&self) -> Option<&DebugInfo> {
        if self.usable_files().next()?.is_relocatable { None } else { self.files.debug_info() }
    }

    /// The source line of the code at `address`. Only the line table of its unit is read for it.
    pub fn line_at(&self, address: ElfAddress) -> Option<SourcePlace<'_>> {
        self.bytecodes.line_at(address).or_else(|| self.debug_info()?.line_at(address))
    }

    /// That of the interpreted method at `start`, if the recording has its lines.
    pub fn bytecode(&self, start: ElfAddress) -> Option<&Bytecode> {
        self.bytecodes.starting_at(start)
    }

    /// The stored names of the functions that were inlined at `address`, innermost first. No line table is read.
    pub fn inlined_at(&self, address: ElfAddress) -> Vec<&str> {
        self.debug_info().map(|info| info.inlined_at(address)).unwrap_or_default()
    }

    /// The latest time at which the binary can have been built: that of the file that ran, or of the user's copy.
    pub fn built_by(&self) -> Option<SystemTime> {
        // Android's images give all their files a date in 2009.
        const FIRST_PLAUSIBLE: Duration = Duration::from_secs(1_420_000_000);
        let of_copy = |path: &Path| path.metadata().ok()?.modified().ok()?.duration_since(SystemTime::UNIX_EPOCH).ok();
        let mut times = vec![Duration::from_nanos(self.modified)];
        // A copy in the cache may be from an earlier, equal build.
        let copies = self.files.matches().filter(|copy| copy.was_offered || self.modified == 0);
        times.extend(copies.filter_map(|copy| of_copy(&copy.path)));
        let oldest = times.into_iter().filter(|&time| time > FIRST_PLAUSIBLE).min()?;
        // adb keeps only whole seconds.
        let rounding = Duration::from_secs((oldest.subsec_nanos() == 0).into());
        SystemTime::UNIX_EPOCH.checked_add(oldest + rounding)
    }

    pub(super) fn tables(&self) -> Result<&Tables, End> {
        match &self.layout {
            Some(layout) if self.files.all().next().is_some() => {
                Ok(self.unwind_tables.get_or_init(|| Tables::new(layout.clone(), self.files.all().cloned())))
            }
            _ if self.name == PROBE_TRAMPOLINE => Err(End::Probe),
            _ if self.kind == BinaryKind::Jit || is_jit_cache(&self.name) => Err(End::UnknownJava),
            _ if self.kind.is_fileless() => Err(End::NoRule),
            _ => Err(End::NoBinary),
        }
    }

    /// The code of the function at `start`. `header` is the recording's.
    pub fn code<'a>(&'a self, start: ElfAddress, size: u64, header: &'a Header) -> Option<FunctionCode<'a>> {
        let mut code = self.code_from_memory(start, header).or_else(|| self.code_from_file(start))?;
        code.bytes = &code.bytes[..code.bytes.len().min(size.try_into().ok()?)];
        Some(code)
    }

    /// The kernel patches its code as it boots, so the recorder's copy is what ran. JIT code has no other.
    fn code_from_memory<'a>(&self, start: ElfAddress, header: &'a Header) -> Option<FunctionCode<'a>> {
        if self.kind == BinaryKind::Jit {
            let image = header.images.iter().find(|image| image.name == self.path && image.address == start.0)?;
            let is_thumb = image.instruction_set == CodeImage::THUMB;
            let arch = if is_thumb { Arch::Arm } else { Arch::from_name(&image.instruction_set)? };
            return Some(FunctionCode { bytes: &image.bytes, arch, is_thumb, is_unlinked: false });
        }
        if !self.in_kernel() {
            return None;
        }
        let runtime = start.0.wrapping_add(self.slide.unwrap_or(0));
        let image = header.images.iter().find(|image| image.address == runtime)?;
        let arch = Arch::from_name(&header.arch)?;
        Some(FunctionCode { bytes: &image.bytes, arch, is_thumb: false, is_unlinked: false })
    }

    fn code_from_file(&self, start: ElfAddress) -> Option<FunctionCode<'_>> {
        let elf = self.usable_files().next().filter(|elf| elf.has_code())?;
        let bytes = if elf.is_relocatable { kernel::module_code(elf, start) } else { elf.loaded_bytes(start) };
        Some(FunctionCode { bytes: bytes?, arch: elf.arch?, is_thumb: false, is_unlinked: elf.is_relocatable })
    }
}
