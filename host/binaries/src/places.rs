//! The folders and the archive in which files are looked for.

use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, OnceLock};

use dp_symbols::{BuildId, Bytes, Elf};
use rustc_hash::FxHashMap;

/// How many files of one folder are considered.
const MAX_FOLDER_SIZE: usize = 200_000;
/// In a `.build-id` tree, gdb keeps files and perf folders.
const BUILD_ID_ENDINGS: [&str; 5] = ["", ".debug", "/elf", "/debug", "/vdso"];

/// `path` below `root`, whatever `..` or drive letters it holds.
pub(super) fn below(root: &Path, path: &str) -> PathBuf {
    root.join(Path::new(path).components().filter(|part| matches!(part, Component::Normal(_))).collect::<PathBuf>())
}

/// A path from a recording or a binary, to be tried as it stands. Windows would take one that starts with two separators
/// or with `\??` for another machine's, and log in there.
pub fn on_this_machine(stated: &str) -> Option<&Path> {
    let rest = stated.strip_prefix(['/', '\\']).unwrap_or_default();
    (!(cfg!(windows) && rest.starts_with(['/', '\\', '?']))).then(|| Path::new(stated))
}

pub(super) fn in_build_id_tree(root: &Path, id: BuildId, ending: &str) -> PathBuf {
    let hex = id.to_string();
    root.join(format!(".build-id/{}/{}{ending}", &hex[..2], &hex[2..]))
}

fn files_in_build_id_tree(root: &Path, id: BuildId) -> impl Iterator<Item = PathBuf> {
    BUILD_ID_ENDINGS.iter().map(move |ending| in_build_id_tree(root, id, ending)).filter(|path| path.is_file())
}

/// A folder that the user named. It is listed when first searched.
#[derive(Debug, Default)]
pub(super) struct Folder {
    pub root: PathBuf,
    by_name: OnceLock<FxHashMap<String, Vec<PathBuf>>>,
    by_build_id: OnceLock<FxHashMap<BuildId, Vec<PathBuf>>>,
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

    fn by_build_id(&self) -> &FxHashMap<BuildId, Vec<PathBuf>> {
        self.by_build_id.get_or_init(|| {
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

    /// The files called `name`, at any depth.
    pub fn named(&self, name: &str) -> &[PathBuf] {
        self.by_name().get(name).map_or(&[], Vec::as_slice)
    }

    /// Those called `stem`, or that with any suffix after a dot.
    pub fn with_stem(&self, stem: &str) -> impl Iterator<Item = &PathBuf> {
        let has_stem =
            move |name: &str| name.strip_prefix(stem).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
        self.by_name().iter().filter(move |(name, _)| has_stem(name)).flat_map(|(_, paths)| paths)
    }

    /// The first call opens every file in the folder.
    pub fn with_build_id(&self, id: BuildId) -> impl Iterator<Item = PathBuf> {
        let anywhere = self.by_build_id().get(&id).into_iter().flatten().cloned();
        anywhere.chain(files_in_build_id_tree(&self.root, id))
    }
}

/// Everywhere that a binary or its debug information may lie, but for the cache and its own path.
#[derive(Debug, Default)]
pub(super) struct Places {
    pub folders: Vec<Folder>,
    /// Trees with a `.build-id` folder that the user did not name.
    pub system_trees: Vec<PathBuf>,
    /// The members of an archive, by name.
    pub packed: FxHashMap<String, Bytes>,
}

impl Places {
    /// The `symfs` folders, then the places that need no flag.
    pub fn new(symfs: &[PathBuf], packed: &[(String, Bytes)]) -> Self {
        let product = std::env::var_os("ANDROID_PRODUCT_OUT").map(|out| Path::new(&out).join("symbols"));
        let usual = product.into_iter().chain(["binary_cache".into()]).filter(|root| root.is_dir());
        let perf_tree = dirs::home_dir().map(|home| home.join(".debug"));
        let system_trees = perf_tree.into_iter().chain(["/usr/lib/debug".into()]);
        Self {
            folders: symfs.iter().cloned().chain(usual).map(|root| Folder { root, ..Folder::default() }).collect(),
            system_trees: system_trees.filter(|root| root.join(".build-id").is_dir()).collect(),
            packed: packed.iter().cloned().collect(),
        }
    }

    pub fn packed_file(&self, name: &str) -> Option<Arc<Elf>> {
        Elf::parse(self.packed.get(name)?.clone()).ok().map(Arc::new)
    }

    /// The files called `name` in the user's folders.
    pub fn named(&self, name: &str) -> impl Iterator<Item = &PathBuf> {
        self.folders.iter().flat_map(move |folder| folder.named(name))
    }

    pub fn in_system_trees(&self, id: BuildId) -> impl Iterator<Item = PathBuf> {
        self.system_trees.iter().flat_map(move |root| files_in_build_id_tree(root, id))
    }

    pub fn with_build_id(&self, id: BuildId) -> impl Iterator<Item = PathBuf> {
        self.in_system_trees(id).chain(self.folders.iter().flat_map(move |folder| folder.with_build_id(id)))
    }
}
