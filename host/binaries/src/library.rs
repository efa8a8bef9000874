//! Every binary of a recording.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use dp_perfdata::Header;
use dp_symbols::{Arch, Binaries, Binary, BinaryId, BinaryKind, BuildId, Bytes, PackedLocation};
use dp_unwind::{End, Modules, Tables};
use rustc_hash::FxHashMap;

use super::files::Files;
use super::kernel::Anchor;
use super::markers::Markers;
use super::module::{Module, Origins};
use super::packed;
use super::search::Search;
use super::stored::Index;

/// Tells files apart, so that one which many processes map is looked for once.
#[derive(Debug, PartialEq, Eq, Hash)]
struct FileKey {
    path: String,
    identity: Option<BuildId>,
    /// Only where there is no identity.
    inode: u64,
}

#[derive(Debug)]
struct Slot {
    binary: Binary,
    /// Most are never opened.
    module: OnceLock<Box<Module>>,
}

impl Slot {
    fn new(binary: &Binary) -> Self {
        Self { binary: binary.clone(), module: OnceLock::new() }
    }
}

/// Every binary of a recording. Each is looked for and opened when it is first needed.
#[derive(Debug, Default)]
pub struct Library {
    pub header: Header,
    pub search: Search,
    pub markers: Markers,
    index: Index,
    anchor: Anchor,
    /// By [`BinaryId`].
    slots: Vec<Slot>,
    files: Mutex<FxHashMap<FileKey, Arc<OnceLock<Arc<Files>>>>>,
}

impl Library {
    pub fn new(header: Header, search: Search) -> Self {
        Self { index: Index::of(&header), header, search, ..Self::default() }
    }

    /// The recorded kernel's architecture.
    pub fn arch(&self) -> Option<Arch> {
        Arch::from_name(&self.header.arch)
    }

    /// Takes over the binaries that have been mapped since the last call.
    pub fn catch_up(&mut self, binaries: &Binaries) {
        let known = self.slots.len();
        self.slots.extend(binaries.list()[known..].iter().map(Slot::new));
        let kernel = &binaries[BinaryId::KERNEL];
        if self.anchor.address != kernel.start || known == 0 {
            self.slots[BinaryId::KERNEL.index()] = Slot::new(kernel);
            self.anchor = Anchor { name: binaries.kernel_anchor.clone(), address: kernel.start };
        }
    }

    /// Call this after locating addresses: one in no mapping may have added a binary.
    #[inline(always)]
    pub fn keep_up(&mut self, binaries: &Binaries) {
        if self.slots.len() != binaries.list().len() {
            self.catch_up(binaries);
        }
    }

    /// Frees the names and files of the other binaries. They are opened again if they are needed.
    pub fn close_all_but(&mut self, used: impl Iterator<Item = BinaryId>) {
        let mut is_used = vec![false; self.slots.len()];
        used.for_each(|binary| is_used[binary.index()] = true);
        for (slot, is_used) in self.slots.iter_mut().zip(is_used) {
            if !is_used {
                slot.module = OnceLock::new();
            }
        }
        let files = self.files.get_mut().unwrap_or_else(PoisonError::into_inner);
        files.retain(|_, found| found.get().is_some_and(|files| Arc::strong_count(files) > 1));
    }

    /// Looks at everything afresh, for when the header has grown or files have been pulled.
    pub fn reload(&mut self) {
        self.index = Index::of(&self.header);
        self.slots.iter_mut().for_each(|slot| slot.module = OnceLock::new());
        let files = self.files.get_mut().unwrap_or_else(PoisonError::into_inner);
        files.retain(|key, found| key.path.starts_with('[') || found.get().is_some_and(|it| it.code.is_some()));
    }

    /// Whether the stored symbols of the file at `path` count from the start of its mapping, whatever part of
    /// the file that maps. Older simpleperf files have them so.
    pub fn counts_from_mapping(&self, path: &str) -> bool {
        self.index.counts_from_mapping(path, &self.header)
    }

    pub fn binary(&self, id: BinaryId) -> &Binary {
        &self.slots[id.index()].binary
    }

    #[inline]
    pub fn binary_count(&self) -> usize {
        self.slots.len()
    }

    pub fn ids(&self) -> impl Iterator<Item = BinaryId> + use<> {
        (0..self.slots.len() as u32).map(BinaryId)
    }

    pub fn module(&self, id: BinaryId) -> &Module {
        let Slot { binary, module } = &self.slots[id.index()];
        module.get_or_init(|| {
            let stored = self.index.stored(binary, &self.header);
            let files = if stored.is_dex() { Arc::default() } else { self.files_of(binary, stored.identity) };
            let origins = Origins { header: &self.header, search: &self.search, anchor: &self.anchor };
            Module::new(binary, &stored, files, origins).into()
        })
    }

    /// Starts to read, on another thread, the symbols of the binaries that many of `locations` are in.
    pub fn prepare_names(&self, locations: &[PackedLocation]) {
        const LOCATIONS_BETWEEN_LOOKS: usize = 251;
        for location in locations.iter().step_by(LOCATIONS_BETWEEN_LOOKS) {
            let slot = &self.slots[location.binary().index()];
            if slot.binary.kind != BinaryKind::File || slot.module.get().is_some() {
                continue;
            }
            let module = self.module(location.binary());
            if module.stored_names.is_empty() {
                let files = module.files.clone();
                rayon::spawn(move || {
                    if let Some(richest) = files.all().next_back() {
                        richest.symbols();
                    }
                    files.give_back_pages();
                });
            }
        }
    }

    /// The modules that something has needed, each file once.
    pub fn opened(&self) -> Vec<&Module> {
        let mut modules: Vec<_> = self.slots.iter().filter_map(|slot| slot.module.get()).map(Box::as_ref).collect();
        modules.sort_by_key(|module| (&module.name, module.identity));
        modules.dedup_by_key(|module| (&module.name, module.identity));
        modules
    }

    fn files_of(&self, binary: &Binary, identity: Option<BuildId>) -> Arc<Files> {
        let path = if matches!(binary.kind, BinaryKind::Vdso { .. }) { binary.image_name() } else { &binary.path };
        let images = self.index.whole_files(path, &self.header);
        let key = FileKey { path: path.to_owned(), identity, inode: if identity.is_some() { 0 } else { binary.inode } };
        let found = self.files.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default().clone();
        found.get_or_init(|| self.search.find(binary, identity, &images).into()).clone()
    }

    /// All that was read from outside the recording, by its name in an archive.
    pub fn pack(&self) -> BTreeMap<String, Bytes> {
        let mut members = BTreeMap::new();
        for Slot { binary, module } in &self.slots {
            let Some(module) = module.get() else { continue };
            module.files.pack(&packed::stem(binary, module.identity), &mut members);
            if let Some(names) = module.listed_names() {
                members.insert(packed::names_member(binary), Bytes::new(names));
            }
        }
        members
    }
}

impl Modules for Library {
    fn tables(&self, binary: BinaryId) -> Result<&Tables, End> {
        self.module(binary).tables()
    }
}
