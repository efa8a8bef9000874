//! One binary: what the recording stores about it, joined with the files that were found.

use std::sync::{Arc, OnceLock};

use dp_perfdata::Dialect;
use dp_perfdata::features::{FileKind, meta};
use dp_symbols::{
    Arch, Binary, BinaryKind, BuildId, Bytes, Elf, ElfAddress, FileOffset, Layout, Position, Segment, Symbol,
    SymbolTable, TableBuilder, perf_map,
};
use dp_unwind::{End, Tables};

use super::stored::Stored;
use super::{Files, Library, Outcome, kernel};

const UNMAPPED: &str =
    "no known mapping holds these addresses, as during an exec; if records were lost, record with a larger -m";

#[derive(Debug)]
pub struct Module {
    /// The `dso` of reports.
    pub name: String,
    pub kind: BinaryKind,
    pub identity: Option<BuildId>,
    pub files: Arc<Files>,
    /// Java methods: a dex file, or ART's JIT code.
    pub is_java: bool,
    layout: Option<Layout>,
    /// For the kernel and its modules: runtime address less ELF address. `None` without their file.
    slide: Option<u64>,
    /// Tried before the files' own symbols, which then need not be read.
    tables_at_hand: Vec<SymbolTable>,
    /// Why the recorder could not read it.
    problem: String,
    had_symtab: Option<bool>,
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

fn stored_table(binary: &Binary, stored: &Stored<'_>, slide: u64) -> SymbolTable {
    let mut builder = TableBuilder::default();
    for file in &stored.symbols {
        let to_runtime = match file.kind {
            FileKind::Module => {
                binary.start.0.wrapping_add(file.min_offset.unwrap_or(0)).wrapping_sub(file.min_address)
            }
            _ => 0,
        };
        for symbol in &file.symbols {
            let address = ElfAddress(symbol.address.wrapping_add(to_runtime).wrapping_sub(slide));
            builder.add(address, symbol.size, symbol.name.as_bytes(), 0, false);
        }
    }
    builder.finish(|address| address)
}

/// A perf map in /tmp is only trusted where Linux perf would have left it there.
fn perf_map_table(pid: i32, library: &Library) -> Option<SymbolTable> {
    let path = format!("/tmp/{}", perf_map::file_name(pid));
    let host = || std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
    let is_local = || library.header.dialect == Dialect::Perf && host().trim() == library.header.hostname;
    let text = library.search.find_by_path(&path).or_else(|| Bytes::open(path.as_ref()).ok().filter(|_| is_local()))?;
    Some(perf_map::table(&text))
}

impl Module {
    pub(super) fn open(binary: &Binary, library: &Library) -> Self {
        let stored = Stored::of(binary, &library.header);
        let files = if stored.is_dex() { Arc::default() } else { library.files_of(binary, stored.identity) };
        let own_layout = || match &files.code {
            Some(code) => Some(code.layout.clone()),
            None => layout_from_mapping(binary, files.debug.as_ref()?),
        };
        let richest = files.all().last().filter(|_| binary.in_kernel());
        let slide = richest.and_then(|elf| kernel::slide(binary, elf, &stored, library));
        let packed = library.search.packed.names_of(binary).filter(|_| library.search.kallsyms.is_none());
        let whole_table = match binary.kind {
            _ if packed.is_some() => packed.map(|text| perf_map::table_less(text, slide.unwrap_or(0))),
            BinaryKind::Kernel | BinaryKind::Module => {
                kernel::kallsyms_table(binary, &stored, library, slide.unwrap_or(0))
            }
            BinaryKind::Anonymous { pid } => perf_map_table(pid, library),
            _ => None,
        };
        let kernel_problem = library.header.meta.get(meta::KERNEL_PROBLEM).filter(|_| binary.in_kernel());
        Self {
            name: match binary.kind {
                BinaryKind::Jit if binary.path.contains("_jit_zygote_cache") => "[JIT zygote cache]".into(),
                BinaryKind::Jit => "[JIT app cache]".into(),
                _ => binary.path.clone(),
            },
            kind: binary.kind,
            identity: stored.identity,
            is_java: stored.is_dex() || binary.kind == BinaryKind::Jit,
            layout: stored.layout(binary).or_else(own_layout),
            slide,
            tables_at_hand: [stored_table(binary, &stored, slide.unwrap_or(0))]
                .into_iter()
                .chain(whole_table)
                .collect(),
            problem: stored.note.map(|note| &note.problem).or(kernel_problem).cloned().unwrap_or_default(),
            had_symtab: stored.note.map(|note| note.has_symtab),
            unwind_tables: OnceLock::new(),
            files,
        }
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
    fn usable_files(&self) -> impl Iterator<Item = &Arc<Elf>> {
        self.files.all().filter(|_| !self.in_kernel() || self.slide.is_some())
    }

    /// The names that came from kallsyms or a perf map, as a perf map.
    pub(super) fn listed_names(&self) -> Option<String> {
        let line =
            |it: Symbol<'_>| format!("{:x} {:x} {}\n", it.address.plus(self.slide.unwrap_or(0)).0, it.size, it.name);
        // Of several names for one address, a table prefers the first and a perf map the last.
        let lines: Vec<_> = self.tables_at_hand.get(1)?.iter().map(line).collect();
        Some(lines.into_iter().rev().collect())
    }

    /// Most complete last.
    pub fn symbol_tables(&self) -> impl Iterator<Item = &SymbolTable> {
        self.tables_at_hand.iter().chain(self.usable_files().map(|elf| elf.symbols()))
    }

    pub fn symbol_at(&self, address: ElfAddress) -> Option<Symbol<'_>> {
        // The richest file goes first, so that a name does not depend on whether its function is exported.
        let in_files =
            || self.usable_files().collect::<Vec<_>>().into_iter().rev().find_map(|elf| elf.symbols().lookup(address));
        self.tables_at_hand.iter().find_map(|table| table.lookup(address)).or_else(in_files)
    }

    pub fn debug_info(&self) -> Option<&super::DebugInfo> {
        self.usable_files().next().filter(|elf| !elf.is_relocatable).and_then(|_| self.files.debug_info())
    }

    pub(super) fn tables(&self) -> Result<&Tables, End> {
        let is_jit = matches!(self.kind, BinaryKind::Jit | BinaryKind::Anonymous { .. });
        let layout = self.layout.as_ref().filter(|_| self.files.all().next().is_some());
        let layout = layout.ok_or(if is_jit { End::NoRule } else { End::NoBinary })?;
        Ok(self.unwind_tables.get_or_init(|| Tables::new(layout.clone(), self.files.all().cloned())))
    }

    /// The bytes of a function, its architecture, and whether its calls still await relocation.
    pub fn code<'a>(&'a self, symbol: &Symbol<'_>, library: &'a Library) -> Option<(&'a [u8], Arch, bool)> {
        let from_file = || {
            let elf = self.usable_files().next().filter(|elf| elf.has_code())?;
            let bytes = match elf.is_relocatable {
                true => elf.symbols().lookup(symbol.address).and(kernel::module_code(elf, symbol.address)),
                false => elf.loaded_bytes(symbol.address),
            };
            Some((bytes?, elf.arch?, elf.is_relocatable))
        };
        // The kernel patches its code as it boots, so the copy from memory is what ran.
        let runtime = symbol.address.0.wrapping_add(self.slide.unwrap_or(0));
        let image = library.header.images.iter().find(|image| self.in_kernel() && image.address == runtime);
        let from_memory = image.zip(library.arch()).map(|(image, arch)| (&*image.bytes, arch, false));
        let (bytes, arch, is_unlinked) = from_memory.or_else(from_file)?;
        Some((&bytes[..bytes.len().min(symbol.size.try_into().ok()?)], arch, is_unlinked))
    }

    fn remedy(&self, wanted: &str) -> String {
        match self.identity.filter(|id| !id.bytes().starts_with(b"no-id")) {
            Some(id) => format!("pass --symfs with {wanted}, build id {id}"),
            None => format!("pass --symfs with {wanted}"),
        }
    }

    /// Why there is no file, and the remedy.
    pub fn why_missing(&self) -> String {
        let was_refused =
            self.files.attempts.iter().any(|it| it.was_offered && matches!(it.outcome, Outcome::Refused(_)));
        match self.kind {
            BinaryKind::Kernel if self.files.all().next().is_some() && self.slide.is_none() => {
                "the recording does not say where the kernel was loaded, so vmlinux cannot be used; record as root"
                    .into()
            }
            BinaryKind::Kernel => {
                "the recording holds no kernel code; pass --vmlinux, or record as root on a kernel with /proc/kcore"
                    .into()
            }
            BinaryKind::Anonymous { .. } if self.name == "[unknown]" => UNMAPPED.into(),
            BinaryKind::Jit | BinaryKind::Anonymous { .. } => {
                "the code was generated at run time, and is in no file".into()
            }
            _ if self.is_java => "it is Java bytecode".into(),
            _ if was_refused => format!("the file found is not the one that ran; {}", self.remedy("the right one")),
            _ if self.files.debug.is_some() => {
                format!("only its debug file was found; {}", self.remedy("the file itself"))
            }
            _ if !self.problem.is_empty() => format!("{}; {}", self.problem, self.remedy("a copy")),
            _ => format!("the file was not found; {}", self.remedy("a copy")),
        }
    }

    /// Why some addresses have no name, and the remedy.
    pub fn why_unnamed(&self) -> String {
        let has_symtab = self.files.all().map(|elf| elf.has_symtab()).chain(self.had_symtab).reduce(|a, b| a || b);
        match self.kind {
            _ if self.in_kernel() && !self.problem.is_empty() => self.problem.clone(),
            _ if self.in_kernel() && self.symbol_tables().all(SymbolTable::is_empty) => {
                "the recording has no kernel symbols; pass --vmlinux or --kallsyms".into()
            }
            _ if self.in_kernel() => {
                "no kernel symbol covers these addresses, as with BPF programs and trampolines".into()
            }
            BinaryKind::Anonymous { .. } if self.name == "[unknown]" => UNMAPPED.into(),
            BinaryKind::Anonymous { pid } => format!(
                "code generated at run time; have its JIT write {}, or for Java record with --recorder simpleperf",
                perf_map::file_name(pid)
            ),
            BinaryKind::Vdso { .. } if has_symtab.is_some() => "the vdso names only its entry points".into(),
            _ if self.is_java => "the recorder stored no Java method for these addresses".into(),
            _ if !self.problem.is_empty() && self.files.all().next().is_none() => self.why_missing(),
            _ if has_symtab == Some(true) => "its symbols do not cover these addresses".into(),
            _ if has_symtab == Some(false) || !self.tables_at_hand[0].is_empty() => {
                format!("stripped; {}", self.remedy("an unstripped copy"))
            }
            _ => self.why_missing(),
        }
    }
}
