//! The code, names and debug information behind a recording's addresses.

mod cache;
mod debug_info;
mod kernel;
mod module;
mod packing;
mod search;
mod stored;

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use dp_perfdata::Header;
use dp_symbols::{Arch, Binaries, Binary, BinaryId, BinaryKind, BuildId};
use dp_unwind::{End, Modules, Tables};
use rustc_hash::FxHashMap;

pub use cache::Cache;
pub use debug_info::{DebugInfo, SourceFrame};
pub use module::Module;
pub use search::{Attempt, Files, Outcome, Search};

type SharedFiles = FxHashMap<(String, Option<BuildId>, u64), Arc<OnceLock<Arc<Files>>>>;

/// Every binary of a recording. Each is looked for and opened when it is first needed.
#[derive(Debug)]
pub struct Library {
    pub header: Header,
    pub search: Search,
    kernel_anchor: String,
    /// By [`BinaryId`].
    slots: Vec<(Binary, OnceLock<Module>)>,
    files: Mutex<SharedFiles>,
}

impl Library {
    pub fn new(header: Header, search: Search) -> Self {
        Self { header, search, kernel_anchor: String::new(), slots: Vec::new(), files: Mutex::default() }
    }

    /// The recorded kernel's architecture.
    pub fn arch(&self) -> Option<Arch> {
        Arch::from_name(&self.header.arch)
    }

    /// Takes over the binaries that have been mapped since the last call.
    #[inline]
    pub(crate) fn catch_up(&mut self, binaries: &Binaries) {
        let (known, kernel) = (self.slots.len(), &binaries[BinaryId::KERNEL]);
        self.slots.extend(binaries.list()[known..].iter().map(|binary| (binary.clone(), OnceLock::new())));
        if self.slots[0].0.start != kernel.start || known == 0 {
            self.slots[0] = (kernel.clone(), OnceLock::new());
            self.kernel_anchor.clone_from(&binaries.kernel_anchor);
        }
    }

    /// Looks at everything afresh, for when the header has grown or files have been pulled.
    pub(crate) fn reload(&mut self) {
        self.slots.iter_mut().for_each(|(_, module)| *module = OnceLock::new());
        let files = self.files.get_mut().unwrap_or_else(PoisonError::into_inner);
        files.retain(|(path, ..), found| path.starts_with('[') || found.get().is_some_and(|it| it.code.is_some()));
    }

    pub fn binary(&self, id: BinaryId) -> &Binary {
        &self.slots[id.index()].0
    }

    pub fn ids(&self) -> impl Iterator<Item = BinaryId> + use<> {
        (0..self.slots.len() as u32).map(BinaryId)
    }

    pub fn module(&self, id: BinaryId) -> &Module {
        let (binary, module) = &self.slots[id.index()];
        module.get_or_init(|| Module::open(binary, self))
    }

    /// The modules that something has needed, each file once.
    pub fn opened(&self) -> Vec<&Module> {
        let mut modules: Vec<_> = self.slots.iter().filter_map(|(_, module)| module.get()).collect();
        modules.sort_by_key(|module| (&module.name, module.identity));
        modules.dedup_by_key(|module| (&module.name, module.identity));
        modules
    }

    fn files_of(&self, binary: &Binary, identity: Option<BuildId>) -> Arc<Files> {
        let is_vdso = matches!(binary.kind, BinaryKind::Vdso { .. });
        let path = if is_vdso { binary.image_name() } else { binary.live_path() };
        let key = (path.to_owned(), identity, if identity.is_some() { 0 } else { binary.inode });
        let slot = self.files.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default().clone();
        let image = self.header.images.iter().find(|image| is_vdso && image.name == path);
        slot.get_or_init(|| self.search.find(binary, identity, image.map(|image| &*image.bytes)).into()).clone()
    }
}

impl Modules for Library {
    fn tables(&self, binary: BinaryId) -> Result<&Tables, End> {
        self.module(binary).tables()
    }
}
