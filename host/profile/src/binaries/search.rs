//! Where a binary's files are looked for, and why each candidate is taken or refused.

use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, OnceLock};

use dp_symbols::{Binary, BinaryKind, BuildId, Bytes, Elf, apk, file_name};
use rustc_hash::FxHashMap;

use super::packing::Packed;
use super::{Cache, DebugInfo};

/// How many files of one folder are considered.
const MAX_FOLDER_SIZE: usize = 200_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Used,
    /// Taken on its name, because the recording has no build id to check it against.
    Unverified,
    /// The right binary, but it adds nothing to those before it.
    Redundant,
    Missing,
    Refused(String),
}

#[derive(Clone, Debug)]
pub struct Attempt {
    pub path: PathBuf,
    pub outcome: Outcome,
    /// In a folder that the user named, where a refusal deserves a warning.
    pub was_offered: bool,
}

#[derive(Debug, Default)]
pub struct Files {
    pub code: Option<Arc<Elf>>,
    /// The richest file: one with debug information, else one with a full symbol table.
    pub debug: Option<Arc<Elf>>,
    pub attempts: Vec<Attempt>,
    debug_info: OnceLock<Result<Option<DebugInfo>, &'static str>>,
}

impl Files {
    /// The file with the code first.
    pub fn all(&self) -> impl Iterator<Item = &Arc<Elf>> {
        let is_same = self.code.as_ref().zip(self.debug.as_ref()).is_some_and(|(a, b)| Arc::ptr_eq(a, b));
        self.code.iter().chain(self.debug.iter().filter(move |_| !is_same))
    }

    pub fn debug_info(&self) -> Option<&DebugInfo> {
        self.debug_info.get_or_init(|| self.debug.as_ref().map_or(Ok(None), DebugInfo::load)).as_ref().ok()?.as_ref()
    }

    /// Why parts of the files could not be used.
    pub fn problems(&self) -> impl Iterator<Item = &'static str> {
        let in_debug_info = self.debug_info.get().and_then(|loaded| loaded.as_ref().err().copied());
        let is_stripped = |elf: &&Arc<Elf>| elf.richness() == 0;
        self.all().filter(is_stripped).filter_map(|elf| elf.debugdata().err()).chain(in_debug_info)
    }

    fn is_complete(&self) -> bool {
        self.code.is_some() && self.debug.as_deref().is_some_and(|elf| elf.richness() >= 2)
    }

    fn take(&mut self, elf: Arc<Elf>) -> bool {
        let adds_code = self.code.is_none() && elf.has_code();
        let adds_names = elf.richness() > self.debug.as_deref().map_or(0, Elf::richness);
        if adds_code {
            self.code = Some(elf.clone());
        }
        if adds_names {
            self.debug = Some(elf);
        }
        adds_code || adds_names
    }
}

#[derive(Debug)]
struct Folder {
    root: PathBuf,
    by_name: OnceLock<FxHashMap<String, Vec<PathBuf>>>,
    by_identity: OnceLock<FxHashMap<BuildId, Vec<PathBuf>>>,
}

impl Folder {
    fn by_name(&self) -> &FxHashMap<String, Vec<PathBuf>> {
        self.by_name.get_or_init(|| {
            let mut index = FxHashMap::<_, Vec<_>>::default();
            let mut walk = walkdir::WalkDir::new(&self.root).sort_by_file_name().into_iter();
            for entry in walk.by_ref().take(MAX_FOLDER_SIZE).flatten().filter(|entry| !entry.file_type().is_dir()) {
                index.entry(entry.file_name().to_string_lossy().into_owned()).or_default().push(entry.into_path());
            }
            if walk.next().is_some() {
                let root = self.root.display();
                dp_args::note!(
                    "warning: only the first {MAX_FOLDER_SIZE} files in {root} are searched; name a folder below it"
                );
            }
            index
        })
    }

    fn by_identity(&self) -> &FxHashMap<BuildId, Vec<PathBuf>> {
        self.by_identity.get_or_init(|| {
            let mut index = FxHashMap::<_, Vec<_>>::default();
            for path in self.by_name().values().flatten() {
                if let Some(id) = Bytes::open(path).ok().and_then(|bytes| Elf::parse(bytes).ok()?.build_id) {
                    index.entry(id).or_default().push(path.clone());
                }
            }
            index.values_mut().for_each(|paths| paths.sort());
            index
        })
    }
}

#[derive(Debug, Default)]
pub struct Search {
    folders: Vec<Folder>,
    /// Trees with a `.build-id` folder that the user did not name.
    build_id_trees: Vec<PathBuf>,
    pub(super) packed: Packed,
    pub cache: Option<Cache>,
    pub vmlinux: Option<PathBuf>,
    /// The text of a kallsyms file that the user gave.
    pub kallsyms: Option<Bytes>,
}

/// `path` below `root`, whatever `..` or drive letters it holds.
fn below(root: &Path, path: &str) -> PathBuf {
    root.join(Path::new(path).components().filter(|part| matches!(part, Component::Normal(_))).collect::<PathBuf>())
}

/// gdb keeps files here, and perf folders.
fn in_build_id_tree(root: &Path, id: BuildId, endings: &[&str]) -> Vec<PathBuf> {
    let hex = id.to_string();
    endings.iter().map(|ending| root.join(format!(".build-id/{}/{}{ending}", &hex[..2], &hex[2..]))).collect()
}

const BUILD_ID_ENDINGS: [&str; 5] = ["", ".debug", "/elf", "/debug", "/vdso"];

impl Search {
    /// The `symfs` folders, then the places that need no flag.
    pub fn new(symfs: &[PathBuf], packed: &[(String, Bytes)]) -> Self {
        let product = std::env::var_os("ANDROID_PRODUCT_OUT").map(|out| Path::new(&out).join("symbols"));
        let usual = product.into_iter().chain(["binary_cache".into()]).filter(|root| root.is_dir());
        let folder = |root| Folder { root, by_name: OnceLock::new(), by_identity: OnceLock::new() };
        let perf_tree = dirs::home_dir().map(|home| home.join(".debug"));
        Self {
            folders: symfs.iter().cloned().chain(usual).map(folder).collect(),
            build_id_trees: perf_tree.into_iter().chain(["/usr/lib/debug".into()]).collect(),
            packed: Packed::new(packed),
            cache: Cache::locate().ok(),
            ..Self::default()
        }
    }

    /// A file that has no identity, such as an APK or a perf map, from the user's folders.
    pub(crate) fn find_by_path(&self, path: &str) -> Option<Bytes> {
        self.folders.iter().find_map(|folder| {
            let mirrored = Bytes::open(&below(&folder.root, path)).ok();
            mirrored.or_else(|| Bytes::open(folder.by_name().get(file_name(path))?.first()?).ok())
        })
    }

    /// The copy of kallsyms that perf keeps for a kernel.
    pub(super) fn find_kallsyms(&self, kernel: BuildId) -> Option<Bytes> {
        let roots = self.folders.iter().map(|folder| &folder.root).chain(&self.build_id_trees);
        roots.flat_map(|root| in_build_id_tree(root, kernel, &["/kallsyms"])).find_map(|path| Bytes::open(&path).ok())
    }

    /// `image` is a copy that the recording itself holds.
    pub(super) fn find(&self, binary: &Binary, identity: Option<BuildId>, image: Option<&[u8]>) -> Files {
        let mut hunt = Hunt { identity, files: Files::default() };
        if let Some(elf) = image.and_then(|image| Elf::parse(Bytes::new(image.to_vec())).ok()) {
            hunt.judge("(in the recording)".into(), elf.into(), false);
        }
        for elf in self.packed.files_of(binary, identity) {
            hunt.judge("(in the archive)".into(), elf, false);
        }
        let path = binary.live_path();
        let name = match binary.kind {
            BinaryKind::Kernel => {
                hunt.try_all(self.vmlinux.clone(), true);
                "vmlinux".to_owned()
            }
            BinaryKind::Module if path.starts_with('[') => format!("{}.ko", path.trim_matches(['[', ']'])),
            BinaryKind::Jit | BinaryKind::Anonymous { .. } => return hunt.files,
            _ => file_name(path).to_owned(),
        };
        for folder in &self.folders {
            hunt.try_all(path.starts_with('/').then(|| below(&folder.root, path)), true);
            // A bare name is too little to go on where several files have it.
            let named = folder.by_name().get(&name).filter(|paths| identity.is_some() || paths.len() == 1);
            hunt.try_all(named.into_iter().flatten().cloned(), true);
            if let Some(id) = identity.filter(|_| !hunt.files.is_complete()) {
                hunt.try_all(folder.by_identity().get(&id).into_iter().flatten().cloned(), true);
                let trees = in_build_id_tree(&folder.root, id, &BUILD_ID_ENDINGS);
                hunt.try_all(trees.into_iter().filter(|path| path.is_file()), true);
            }
        }
        if let Some(id) = identity {
            hunt.try_all(self.cache.as_ref().map(|cache| cache.path_of(id)), false);
            let trees = self.build_id_trees.iter().flat_map(|root| in_build_id_tree(root, id, &BUILD_ID_ENDINGS));
            hunt.try_all(trees.filter(|path| path.is_file()), false);
        }
        if path.starts_with('/') {
            hunt.try_own_path(path.as_ref(), binary.inode);
        }
        self.follow_debug_link(&mut hunt, path, &name);
        hunt.files
    }

    fn follow_debug_link(&self, hunt: &mut Hunt, path: &str, name: &str) {
        let link = hunt.files.code.as_ref().and_then(|code| code.debug_link());
        for folder in &self.folders {
            for name in link.iter().cloned().chain([format!("{name}.debug")]) {
                hunt.try_all(folder.by_name().get(&name).into_iter().flatten().cloned(), true);
            }
        }
        if let Some((link, parent)) = link.zip(Path::new(path).parent()) {
            let folders =
                [parent.into(), parent.join(".debug"), below("/usr/lib/debug".as_ref(), &parent.to_string_lossy())];
            hunt.try_all(folders.iter().map(|folder| below(folder, &link)).filter(|path| path.is_file()), false);
        }
    }
}

/// The search for one binary.
struct Hunt {
    identity: Option<BuildId>,
    files: Files,
}

impl Hunt {
    fn try_all(&mut self, paths: impl IntoIterator<Item = PathBuf>, was_offered: bool) {
        for path in paths {
            if self.files.is_complete() || self.files.attempts.iter().any(|attempt| attempt.path == path) {
                continue;
            }
            let outcome = match apk::open(&path.to_string_lossy()).map(|(bytes, _)| Elf::parse(bytes)) {
                Ok(Ok(elf)) => {
                    self.judge(path, elf.into(), was_offered);
                    continue;
                }
                Ok(Err(reason)) => Outcome::Refused(reason.into()),
                Err(_) if !path.exists() => Outcome::Missing,
                Err(error) => Outcome::Refused(error.to_string()),
            };
            self.files.attempts.push(Attempt { path, outcome, was_offered });
        }
    }

    /// With no build id on record, only the inode can show that this machine's file is the one that ran.
    fn try_own_path(&mut self, path: &Path, inode: u64) {
        #[cfg(unix)]
        let is_same = path.metadata().is_ok_and(|it| std::os::unix::fs::MetadataExt::ino(&it) == inode);
        #[cfg(not(unix))]
        let is_same = false;
        if self.identity.is_some() || is_same || !path.exists() {
            return self.try_all([path.to_owned()], false);
        }
        let outcome = Outcome::Refused("the recording has no build id to show that this is the file that ran".into());
        self.files.attempts.push(Attempt { path: path.into(), outcome, was_offered: false });
    }

    /// Whether the file that was taken for its code names this one, by checksum, as its debug file.
    fn is_linked(&self, elf: &Elf) -> bool {
        let link = self.files.code.as_ref().and_then(|code| code.section_bytes(code.section(".gnu_debuglink")?));
        link.is_some_and(|link| {
            let mut checksum = flate2::Crc::new();
            checksum.update(elf.bytes());
            link.ends_with(&checksum.sum().to_le_bytes())
        })
    }

    fn judge(&mut self, path: PathBuf, elf: Arc<Elf>, was_offered: bool) {
        let wanted = self.identity.or_else(|| self.files.all().next()?.identity());
        let outcome = match wanted {
            Some(wanted) if elf.identity() != Some(wanted) && (elf.build_id.is_some() || !self.is_linked(&elf)) => {
                Outcome::Refused(match elf.build_id {
                    Some(found) => format!("its build id is {found}, but the recording has {wanted}"),
                    None => "it has no build id, and its code is not what was recorded".into(),
                })
            }
            _ if !self.files.take(elf) => Outcome::Redundant,
            None if was_offered => Outcome::Unverified,
            _ => Outcome::Used,
        };
        self.files.attempts.push(Attempt { path, outcome, was_offered });
    }
}
