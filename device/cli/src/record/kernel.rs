//! The running kernel's addresses, names and code, which a later boot could not give.

use std::cell::OnceCell;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::FileExt;

use dp_events::android::root_remedy;
use dp_events::system::{is_root, with_kernel_addresses};
use dp_events::{Error, Kind, Result};
use dp_perfdata::features::{self, CodeImage, FileKind, FileSymbols, Sections, meta};
use dp_perfdata::record::{Mmap, PROT_EXEC};
use dp_symbols::elf::build_id_in_notes;
use dp_symbols::kallsyms::{self, Line};
use dp_symbols::{Binary, BinaryKind, ElfAddress, KERNEL, RuntimeAddress, SymbolTable};
use object::LittleEndian;
use object::elf::{FileHeader32, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader};
use rustc_hash::FxHashSet;

use super::catalog::symbols_at;

const KALLSYMS: &str = "/proc/kallsyms";

fn hidden() -> Error {
    let remedy = if is_root() { "set kernel.kptr_restrict to 1" } else { root_remedy() };
    Error::new(Kind::Denied, format!("the kernel hides its symbols' addresses; {remedy}"))
}

/// The address of `_stext`, which is among the first symbols.
pub fn text_start() -> Result<RuntimeAddress> {
    let find = || {
        let mut lines = BufReader::new(File::open(KALLSYMS).ok()?).split(b'\n').map_while(|line| line.ok());
        let line = lines.find(|line| line.ends_with(b" _stext"))?;
        Line::parse(&line).map(|line| line.address).filter(|address| address.0 != 0)
    };
    with_kernel_addresses(find).ok_or_else(hidden)
}

pub fn maps() -> Vec<Mmap<'static>> {
    let map = |path: String, start: u64, length, offset| Mmap {
        pid: -1,
        start,
        length,
        offset,
        prot: PROT_EXEC,
        path: path.into(),
        ..Mmap::default()
    };
    let Ok(RuntimeAddress(start)) = text_start() else { return vec![map(KERNEL.into(), 0, u64::MAX, 0)] };
    let module = |line: &str| {
        let [name, size, _, _, _, address, ..] = line.split(' ').collect::<Vec<_>>()[..] else { return None };
        let start = u64::from_str_radix(address.strip_prefix("0x")?, 16).ok().filter(|&start| start != 0)?;
        Some(map(format!("[{name}]"), start, size.parse().ok()?, 0))
    };
    let modules = with_kernel_addresses(|| std::fs::read_to_string("/proc/modules")).unwrap_or_default();
    let mut modules: Vec<_> = modules.lines().filter_map(module).collect();
    // From Linux 6.4 a module's size includes data that lies elsewhere, so its map may reach into the
    // next one. In address order, the next one takes its part back.
    modules.sort_by_key(|module| module.start);
    [map(format!("{KERNEL}_stext"), start, u64::MAX - start, start)].into_iter().chain(modules).collect()
}

/// /proc/kcore, and the (address, offset, size) of its segments.
struct Core(File, Vec<[u64; 3]>);

impl Core {
    fn open() -> Option<Self> {
        fn segments<H: FileHeader<Endian = LittleEndian>>(head: &[u8]) -> Option<Vec<[u64; 3]>> {
            let describe = |it: &H::ProgramHeader| {
                [it.p_vaddr(LittleEndian).into(), it.p_offset(LittleEndian).into(), it.p_filesz(LittleEndian).into()]
            };
            Some(H::parse(head).ok()?.program_headers(LittleEndian, head).ok()?.iter().map(describe).collect())
        }
        let (file, mut head) = (File::open("/proc/kcore").ok()?, vec![0; 8192]);
        file.read_exact_at(&mut head, 0).ok()?;
        let segments = segments::<FileHeader64<_>>(&head).or_else(|| segments::<FileHeader32<_>>(&head))?;
        Some(Self(file, segments))
    }

    fn read(&self, address: u64, size: u64) -> Option<Vec<u8>> {
        let [start, offset, _] = self.1.iter().find(|[start, _, length]| address.wrapping_sub(*start) < *length)?;
        let mut bytes = vec![0; size as usize];
        self.0.read_exact_at(&mut bytes, offset + (address - start)).ok().map(|()| bytes)
    }
}

fn table_of(text: &[u8]) -> Result<SymbolTable> {
    kallsyms::lines(text).next().map(|_| kallsyms::table(kallsyms::lines(text))).ok_or_else(hidden)
}

fn table_for(addresses: &[ElfAddress]) -> Result<SymbolTable> {
    let mut addresses = addresses.to_vec();
    addresses.sort_unstable();
    let read = || File::open(KALLSYMS).map(|file| kallsyms::excerpt(BufReader::new(file), &addresses));
    table_of(&with_kernel_addresses(read).unwrap_or_default())
}

#[derive(Debug, Default)]
pub struct Kernel {
    has_named: bool,
    symbols: OnceCell<Result<SymbolTable>>,
    /// Addresses that were sampled, and not merely callers, since the last description.
    sampled: FxHashSet<RuntimeAddress>,
    copied: FxHashSet<u64>,
    described: FxHashSet<String>,
}

impl Kernel {
    /// For a recording from another boot, whose addresses mean nothing now.
    pub fn unknown(reason: &str) -> Self {
        Self { symbols: Err(Error::new(Kind::Other, reason)).into(), ..Self::default() }
    }

    pub fn symbols(&self) -> std::result::Result<&SymbolTable, &Error> {
        let read = || table_of(&with_kernel_addresses(|| std::fs::read(KALLSYMS)).unwrap_or_default());
        self.symbols.get_or_init(read).as_ref()
    }

    pub fn note_sampled(&mut self, address: RuntimeAddress) {
        self.sampled.insert(address);
    }

    pub fn describe_binary(&mut self, binary: &Binary, sections: &mut Sections) {
        let notes = match binary.kind {
            BinaryKind::Module => {
                format!("/sys/module/{}/notes/.note.gnu.build-id", binary.path.trim_matches(['[', ']']))
            }
            _ => "/sys/kernel/notes".to_owned(),
        };
        let is_this_boot = self.symbols.get().is_none_or(|it| !it.as_ref().is_err_and(|it| it.kind == Kind::Other));
        if is_this_boot
            && self.described.insert(binary.path.clone())
            && let Some(id) = std::fs::read(notes).ok().and_then(|notes| build_id_in_notes(&notes))
        {
            features::encode_build_id(&binary.path, id.bytes(), true, sections.entry(features::BUILD_ID).or_default());
        }
    }

    /// Stores the names at `addresses`, and the code of the functions that were sampled.
    pub fn describe_functions(&mut self, addresses: &[ElfAddress], sections: &mut Sections) {
        let sampled = std::mem::take(&mut self.sampled);
        // `record` asks once, and needs no more than an excerpt. `top` goes on asking.
        let is_first = !std::mem::replace(&mut self.has_named, true) && self.symbols.get().is_none();
        let excerpt = is_first.then(|| table_for(addresses));
        let table = match excerpt.as_ref().map_or_else(|| self.symbols(), |table| table.as_ref()) {
            Ok(table) => table,
            Err(error) => {
                let problem = features::encode_meta([(meta::KERNEL_PROBLEM, error.message.as_str())]);
                return sections.entry(features::META_INFO).or_default().extend(problem);
            }
        };
        let symbols = symbols_at(table, addresses.iter().copied());
        let file = FileSymbols { path: KERNEL.into(), kind: FileKind::Kernel, symbols, ..FileSymbols::default() };
        file.encode(sections.entry(features::FILE2).or_default());
        let running = symbols_at(table, sampled.iter().map(|address| address.as_stated()));
        let Some(core) = Core::open() else { return };
        for function in running.into_iter().filter(|function| self.copied.insert(function.address)) {
            if let Some(bytes) = core.read(function.address, function.size) {
                let image = CodeImage { name: function.name, address: function.address, bytes };
                image.encode(sections.entry(features::IMAGES).or_default());
            }
        }
    }
}
