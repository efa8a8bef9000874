//! Finds the other files that a binary's debug information refers to: `.dwo` and `.dwp` files, which hold what
//! `-gsplit-dwarf` keeps from the linker, and the file that `dwz` makes of what several binaries share.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use dp_perfdata::Cursor;
use dp_symbols::{BuildId, Bytes, Elf};
use gimli::{DwarfPackageSections, DwoId};

use super::file::{Dwarf, DwarfFile, Reader, reader};
use super::unpack;
use crate::places::{Places, on_this_machine};

/// The part of a unit that was split off.
#[derive(Debug)]
pub(super) enum SplitPart {
    OwnFile(Box<DwarfFile>),
    /// In the binary's `.dwp` file, whose sections these are.
    InPackage(Arc<DwarfPackageSections<Bytes>>),
}

impl SplitPart {
    /// `parent` is the binary's own debug information.
    pub fn dwarf<'a>(&'a self, id: DwoId, parent: &Dwarf<'a>) -> Option<Dwarf<'a>> {
        match self {
            Self::OwnFile(file) => {
                let mut dwarf = file.dwarf(None);
                dwarf.make_dwo(parent);
                Some(dwarf)
            }
            Self::InPackage(sections) => sections.borrow(reader, Reader::default()).ok()?.find_cu(id, parent).ok()?,
        }
    }
}

/// A `.dwp` file, which gathers the split parts of a binary.
#[derive(Debug)]
struct Package {
    elf: Arc<Elf>,
    sections: Arc<DwarfPackageSections<Bytes>>,
}

/// The search for one binary's companions, and its results so far.
#[derive(Debug, Default)]
pub(crate) struct Companions {
    places: Arc<Places>,
    /// Where the binary and its debug file are, or were when it ran.
    binary_paths: Vec<PathBuf>,
    /// Stands for the binary in the names of an archive.
    stem: String,
    packages: OnceLock<Vec<Package>>,
    /// By name in an archive.
    used: Mutex<BTreeMap<String, Bytes>>,
    /// Each path that was wanted and not found, and whether another build's file was in its place.
    missing: Mutex<BTreeMap<String, bool>>,
}

/// The path and the id of the shared file, from `.gnu_debugaltlink` or DWARF 5's `.debug_sup`.
fn shared_link(elf: &Elf) -> Option<(String, Option<BuildId>)> {
    if let Some(section) = elf.section(".gnu_debugaltlink") {
        let mut link = Cursor(elf.section_bytes(section)?);
        return Some((link.text().into_owned(), BuildId::new(link.0)));
    }
    let mut link = Cursor(elf.section_bytes(elf.section(".debug_sup")?)?);
    let _version_and_role = link.take(3)?;
    let path = link.text().into_owned();
    let checksum_size = link.u8()?;
    Some((path, BuildId::new(link.take(checksum_size.into())?)))
}

/// Whether a `.dwo` file is the one that was written with the unit `id`.
fn holds_unit(file: &DwarfFile, id: DwoId, parent: &Dwarf<'_>) -> bool {
    let mut dwarf = file.dwarf(None);
    dwarf.make_dwo(parent);
    (0..file.unit_count()).any(|number| file.unit(&dwarf, number).is_some_and(|unit| unit.dwo_id == Some(id)))
}

impl Companions {
    pub fn new(places: Arc<Places>, binary_paths: Vec<PathBuf>, stem: String) -> Self {
        Self { places, binary_paths, stem, ..Self::default() }
    }

    /// The files that may be the one that the binary calls `path`: in an archive, at that path, beside the
    /// binary, and by name in the user's folders.
    fn candidates(&self, member: &str, path: &str) -> impl Iterator<Item = Arc<Elf>> {
        let name = path.rsplit(['/', '\\']).next().unwrap_or(path);
        let folders = self.binary_paths.iter().filter_map(|binary| binary.parent());
        let stated = on_this_machine(path).unwrap_or(name.as_ref());
        let nearby = folders.flat_map(move |folder| [folder.join(stated), folder.join(name)]);
        let paths = [stated.to_owned()].into_iter().chain(nearby).chain(self.places.named(name).cloned());
        self.places.packed_file(member).into_iter().chain(paths.filter_map(|path| open(&path)))
    }

    fn note_used(&self, member: &str, elf: &Elf) {
        self.used.lock().unwrap_or_else(PoisonError::into_inner).insert(member.to_owned(), elf.bytes().clone());
    }

    fn note_missing(&self, path: &str, is_outdated: bool) {
        self.missing.lock().unwrap_or_else(PoisonError::into_inner).insert(path.to_owned(), is_outdated);
    }

    /// The file that `elf` shares with other binaries, if it has one.
    pub(super) fn shared_file(&self, elf: &Elf) -> Option<DwarfFile> {
        let (path, id) = shared_link(elf)?;
        let member = format!("{}.shared", self.stem);
        let by_id = id.into_iter().flat_map(|id| self.places.with_build_id(id)).filter_map(|path| open(&path));
        let mut saw_another = false;
        for candidate in self.candidates(&member, &path).chain(by_id) {
            let own_id = candidate.build_id.or_else(|| shared_link(&candidate)?.1);
            if own_id == id
                && let Ok(file) = DwarfFile::load(&candidate, false)
            {
                self.note_used(&member, &candidate);
                return Some(file);
            }
            saw_another = true;
        }
        self.note_missing(&path, saw_another);
        None
    }

    fn package_member(&self) -> String {
        format!("{}.dwp", self.stem)
    }

    fn find_packages(&self) -> Vec<Package> {
        let member = self.package_member();
        let paths: Vec<_> = self.binary_paths.iter().map(|path| format!("{}.dwp", path.display())).collect();
        let mut packages = Vec::<Package>::new();
        for elf in paths.iter().flat_map(|path| self.candidates(&member, path)) {
            let is_known = packages.iter().any(|known| **known.elf.bytes() == **elf.bytes());
            if !is_known
                && let Ok(sections) =
                    DwarfPackageSections::load(|id| unpack::section(&elf, id, true).map_err(|_| gimli::Error::Io))
            {
                packages.push(Package { elf, sections: Arc::new(sections) });
            }
        }
        packages
    }

    /// The rest of the unit `id`, which the compiler wrote to `path`.
    pub(super) fn split_part(&self, id: DwoId, path: &str, parent: &Dwarf<'_>) -> Option<SplitPart> {
        for Package { elf, sections } in self.packages.get_or_init(|| self.find_packages()) {
            let part = SplitPart::InPackage(sections.clone());
            if part.dwarf(id, parent).is_some() {
                self.note_used(&self.package_member(), elf);
                return Some(part);
            }
        }
        let member = format!("{:016x}.dwo", id.0);
        let mut saw_another = false;
        for elf in self.candidates(&member, path) {
            if let Ok(file) = DwarfFile::load(&elf, true)
                && holds_unit(&file, id, parent)
            {
                self.note_used(&member, &elf);
                return Some(SplitPart::OwnFile(Box::new(file)));
            }
            saw_another = true;
        }
        self.note_missing(path, saw_another);
        None
    }

    /// The files that were read, by their name in an archive.
    pub fn used(&self) -> BTreeMap<String, Bytes> {
        self.used.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Which files were wanted in vain, and the remedy.
    pub fn problem(&self) -> Option<String> {
        let missing = self.missing.lock().unwrap_or_else(PoisonError::into_inner);
        let (path, &is_outdated) = missing.first_key_value()?;
        let fate = if is_outdated { "is from another build" } else { "was not found" };
        let others = match missing.len() - 1 {
            0 => String::new(),
            count => format!(", like {count} more"),
        };
        Some(format!(
            "its inlined calls are described in {path}, which {fate}{others}; pass --symfs with a folder that holds it"
        ))
    }
}

fn open(path: &Path) -> Option<Arc<Elf>> {
    Elf::parse(Bytes::open(path).ok()?).ok().map(Arc::new)
}
