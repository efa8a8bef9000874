//! Where a binary's files are looked for, and why each candidate is taken or refused.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use dp_symbols::{Binary, BinaryKind, BuildId, Bytes, Elf, apk, file_name};

use super::cache::Cache;
use super::debug::Companions;
use super::files::{Attempt, Files, Outcome};
use super::packed;
use super::places::{Folder, Places, below, in_build_id_tree, on_this_machine};

/// All the places and files that the user's flags and environment offer.
#[derive(Debug, Default)]
pub struct Search {
    pub(super) places: Arc<Places>,
    pub cache: Option<Cache>,
    pub vmlinux: Option<PathBuf>,
    /// The text of a kallsyms file that the user gave.
    pub kallsyms: Option<Bytes>,
}

/// What a binary's file is called in a build tree.
fn usual_name(binary: &Binary) -> String {
    let path = binary.live_path();
    match binary.kind {
        BinaryKind::Kernel => "vmlinux".to_owned(),
        BinaryKind::Module if path.starts_with('[') => format!("{}.ko", path.trim_matches(['[', ']'])),
        _ => file_name(path).to_owned(),
    }
}

impl Search {
    /// `packed` are the members of an archive.
    pub fn new(symfs: &[PathBuf], packed: &[(String, Bytes)]) -> Self {
        let places = Arc::new(Places::new(symfs, packed));
        Self { places, cache: Cache::locate().ok(), ..Self::default() }
    }

    /// A file that has no identity, such as an APK or a perf map, from the user's folders.
    pub fn find_by_path(&self, path: &str) -> Option<Bytes> {
        self.places.folders.iter().find_map(|folder| {
            let mirrored = Bytes::open(&below(&folder.root, path)).ok();
            mirrored.or_else(|| Bytes::open(folder.named(file_name(path)).first()?).ok())
        })
    }

    /// The richest whole binary with this identity in the user's folders. `path` is its path on the device.
    pub fn find_unstripped(&self, path: &str, identity: BuildId) -> Option<Arc<Elf>> {
        let mut hunt = Hunt { identity: Some(identity), files: Files::default() };
        for folder in &self.places.folders {
            hunt.try_all([below(&folder.root, path)], true);
            hunt.try_all(folder.named(file_name(path)).iter().cloned(), true);
            hunt.try_by_build_id(folder);
        }
        hunt.files.debug.filter(|elf| elf.has_code())
    }

    /// The files in the user's folders that have all their symbols, and are called `name` or `name.SUFFIX`.
    pub fn find_namesakes(&self, name: &str) -> Vec<Elf> {
        let paths = self.places.folders.iter().flat_map(|folder| folder.with_stem(name));
        let files = paths.filter_map(|path| Elf::parse(Bytes::open(path).ok()?).ok());
        files.filter(|elf| elf.section(".symtab").is_some()).collect()
    }

    /// The copy of kallsyms that perf keeps for a kernel.
    pub(super) fn find_kallsyms(&self, kernel: BuildId) -> Option<Bytes> {
        let mut roots = self.places.folders.iter().map(|folder| &folder.root).chain(&self.places.system_trees);
        roots.find_map(|root| Bytes::open(&in_build_id_tree(root, kernel, "/kallsyms")).ok())
    }

    /// `images` are the files with its path that the recording itself holds.
    pub(super) fn find(&self, binary: &Binary, identity: Option<BuildId>, images: &[&[u8]]) -> Files {
        let mut hunt = Hunt { identity, files: Files::default() };
        let stem = packed::stem(binary, identity);
        for elf in images.iter().filter_map(|image| Elf::parse(Bytes::new(image.to_vec())).ok()) {
            hunt.judge("(in the recording)".into(), elf.into(), false);
        }
        for member in [stem.clone(), format!("{stem}.debug")] {
            if let Some(elf) = self.places.packed_file(&member) {
                hunt.judge("(in the archive)".into(), elf, false);
            }
        }
        if binary.kind.is_fileless() {
            return hunt.files;
        }
        self.search_disk(&mut hunt, binary);
        let mut paths: Vec<_> = hunt.files.matches().map(|attempt| attempt.path.clone()).collect();
        paths.extend(on_this_machine(binary.live_path()).map(Path::to_owned));
        hunt.files.companions = Arc::new(Companions::new(self.places.clone(), paths, stem));
        hunt.files
    }

    fn search_disk(&self, hunt: &mut Hunt, binary: &Binary) {
        let path = binary.live_path();
        let name = usual_name(binary);
        if binary.kind == BinaryKind::Kernel {
            hunt.try_all(self.vmlinux.clone(), true);
        }
        for folder in &self.places.folders {
            if path.starts_with('/') {
                hunt.try_all([below(&folder.root, path)], true);
            }
            // A bare name is too little to go on where several files have it.
            let namesakes = folder.named(&name);
            if hunt.identity.is_some() || namesakes.len() == 1 {
                hunt.try_all(namesakes.iter().cloned(), true);
            }
            hunt.try_by_build_id(folder);
        }
        self.try_usual_places(hunt);
        if let Some(own_path) = on_this_machine(path).filter(|_| path.starts_with('/')) {
            hunt.try_own_path(own_path, binary.inode);
        }
        // perf stores no build id for a library that was only a caller, but the file that was found has one.
        if hunt.identity.is_none() {
            hunt.identity = hunt.files.all().find_map(|elf| elf.build_id);
            self.places.folders.iter().for_each(|folder| hunt.try_by_build_id(folder));
            self.try_usual_places(hunt);
        }
        self.follow_debug_link(hunt, path, &name);
    }

    fn try_usual_places(&self, hunt: &mut Hunt) {
        if let Some(id) = hunt.identity {
            hunt.try_all(self.cache.as_ref().map(|cache| cache.path_of(id)), false);
            hunt.try_all(self.places.in_system_trees(id), false);
        }
    }

    fn follow_debug_link(&self, hunt: &mut Hunt, path: &str, name: &str) {
        let link = hunt.files.wanted_debug_file();
        for name in link.iter().cloned().chain([format!("{name}.debug")]) {
            hunt.try_all(self.places.named(&name).cloned(), true);
        }
        if let Some(link) = link
            && let Some(parent) = on_this_machine(path).and_then(Path::parent)
        {
            let system_wide = below("/usr/lib/debug".as_ref(), &parent.to_string_lossy());
            let folders = [parent.into(), parent.join(".debug"), system_wide];
            hunt.try_all(folders.iter().map(|folder| below(folder, &link)), false);
        }
    }
}

#[cfg(unix)]
fn inode_of(path: &Path) -> Option<u64> {
    path.metadata().ok().as_ref().map(std::os::unix::fs::MetadataExt::ino)
}

#[cfg(not(unix))]
fn inode_of(_: &Path) -> Option<u64> {
    None
}

/// The search for one binary.
struct Hunt {
    identity: Option<BuildId>,
    files: Files,
}

impl Hunt {
    fn try_all(&mut self, paths: impl IntoIterator<Item = PathBuf>, was_offered: bool) {
        for path in paths {
            if self.files.is_complete() {
                return;
            } else if self.files.attempts.iter().any(|attempt| attempt.path == path) {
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

    fn try_by_build_id(&mut self, folder: &Folder) {
        if let Some(id) = self.identity
            && !self.files.is_complete()
        {
            self.try_all(folder.with_build_id(id), true);
        }
    }

    /// With no build id on record, only the inode can show that this machine's file is the one that ran.
    fn try_own_path(&mut self, path: &Path, inode: u64) {
        if self.identity.is_some() || inode_of(path) == Some(inode) || !path.exists() {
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
