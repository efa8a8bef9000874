//! Stores the running kernel's build ids, names and code, which a later boot could not give.

use std::cell::OnceCell;

use dp_events::system::kernel_arch;
use dp_events::{Error, Kind, Result};
use dp_perfdata::features::{self, CodeImage, FileKind, FileSymbols, Sections, StoredSymbol, meta};
use dp_symbols::elf::build_id_in_notes;
use dp_symbols::{Binary, BinaryKind, ElfAddress, KERNEL, RuntimeAddress, SymbolTable};
use rustc_hash::FxHashSet;

use super::kcore::Core;
use super::symbols::symbols_at;
use super::{call_targets, kallsyms};

const ROOM_FOR_WHOLE_TABLE: u64 = 64 << 20;

/// What has been stored about the kernel so far, and what is still to be.
#[derive(Debug, Default)]
pub struct Kernel {
    is_of_another_boot: bool,
    has_stored_names: bool,
    symbols: OnceCell<Result<SymbolTable>>,
    /// Addresses that were sampled, and not merely callers, since the last description.
    sampled: FxHashSet<ElfAddress>,
    /// The functions whose code is stored.
    copied: FxHashSet<ElfAddress>,
    /// The kernel and the modules whose build id is stored.
    identified: Vec<String>,
}

impl Kernel {
    pub fn of_another_boot(reason: &str) -> Self {
        Self { is_of_another_boot: true, symbols: Err(Error::new(Kind::Other, reason)).into(), ..Self::default() }
    }

    pub fn symbols(&self) -> std::result::Result<&SymbolTable, &Error> {
        self.symbols.get_or_init(kallsyms::whole_table).as_ref()
    }

    pub fn note_sampled(&mut self, address: RuntimeAddress) {
        self.sampled.insert(address.as_stated());
    }

    pub fn forget_descriptions(&mut self) {
        self.identified.clear();
        self.sampled.extend(self.copied.drain());
    }

    /// Stores the build id of the kernel or of a module, once.
    pub fn describe_binary(&mut self, binary: &Binary, sections: &mut Sections) {
        if self.is_of_another_boot || self.identified.contains(&binary.path) {
            return;
        }
        self.identified.push(binary.path.clone());
        let notes = match binary.kind {
            BinaryKind::Module => {
                format!("/sys/module/{}/notes/.note.gnu.build-id", binary.path.trim_matches(['[', ']']))
            }
            _ => "/sys/kernel/notes".to_owned(),
        };
        if let Some(id) = std::fs::read(notes).ok().and_then(|notes| build_id_in_notes(&notes)) {
            features::encode_build_id(&binary.path, id.bytes(), true, sections.entry(features::BUILD_ID).or_default());
        }
    }

    /// Stores the names at `addresses`, and the code of the functions that were sampled.
    pub fn describe_functions(&mut self, addresses: &[ElfAddress], sections: &mut Sections) {
        let sampled: Vec<_> = self.sampled.drain().collect();
        let core = if sampled.is_empty() { None } else { Core::open() };
        let mut copied = std::mem::take(&mut self.copied);
        match self.names_at(&[addresses, &sampled].concat(), core.is_some()) {
            Ok(names) => {
                let mut candidates = Vec::new();
                for image in core.iter().flat_map(|core| copy_code(core, names.table(), &sampled, &mut copied)) {
                    candidates
                        .extend(kernel_arch().into_iter().flat_map(|arch| call_targets::candidates(&image, arch)));
                    image.encode(sections.entry(features::IMAGES).or_default());
                }
                let mut symbols = symbols_at(names.table(), addresses);
                symbols.extend(names.callees_among(&candidates));
                symbols.sort_by_key(|symbol| symbol.address);
                symbols.dedup();
                let file = FileSymbols { path: KERNEL.into(), kind: FileKind::Kernel, symbols, ..Default::default() };
                file.encode(sections.entry(features::FILE2).or_default());
            }
            Err(reason) => {
                let problem = features::encode_meta([(meta::KERNEL_PROBLEM, reason.as_str())]);
                sections.entry(features::META_INFO).or_default().extend(problem);
            }
        }
        self.copied = copied;
        self.has_stored_names = true;
    }

    fn names_at(&self, addresses: &[ElfAddress], wants_callees: bool) -> std::result::Result<Names<'_>, String> {
        // `record` asks once, and needs no more than an excerpt. `top` goes on asking.
        // What copied code calls is only known once the table has given the code's extent.
        let names_callees = wants_callees && dp_events::free_memory() > ROOM_FOR_WHOLE_TABLE;
        if self.symbols.get().is_some() || self.has_stored_names || names_callees {
            self.symbols().map(Names::Whole).map_err(|error| error.message.clone())
        } else {
            kallsyms::table_for(addresses).map(Names::Excerpt).map_err(|error| error.message)
        }
    }
}

/// A table of the kernel's functions, by how it was got.
enum Names<'a> {
    Excerpt(SymbolTable),
    Whole(&'a SymbolTable),
}

impl Names<'_> {
    fn table(&self) -> &SymbolTable {
        match self {
            Self::Excerpt(table) => table,
            Self::Whole(table) => table,
        }
    }

    fn callees_among(&self, candidates: &[ElfAddress]) -> Vec<StoredSymbol> {
        match self {
            Self::Excerpt(_) => Vec::new(),
            Self::Whole(table) => call_targets::functions_among(candidates, table),
        }
    }
}

/// The code of the functions that hold `sampled`, but for those in `copied`.
fn copy_code(
    core: &Core,
    table: &SymbolTable,
    sampled: &[ElfAddress],
    copied: &mut FxHashSet<ElfAddress>,
) -> Vec<CodeImage> {
    let mut images = Vec::new();
    for function in symbols_at(table, sampled) {
        if copied.insert(ElfAddress(function.address))
            && let Some(bytes) = core.read(function.address, function.size)
        {
            images.push(CodeImage { name: function.name, address: function.address, bytes, ..CodeImage::default() });
        }
    }
    images
}
