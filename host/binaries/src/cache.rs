//! The binaries pulled from devices. A file is named by its identity alone, so no text from a
//! recording is ever part of a path here.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use dp_perfdata::features::BinaryNote;
use dp_symbols::{BuildId, Bytes, Elf};
use tempfile::NamedTempFile;

/// The folder of pulled binaries.
#[derive(Clone, Debug)]
pub struct Cache {
    folder: PathBuf,
}

impl Cache {
    pub fn locate() -> Result<Self> {
        let chosen = std::env::var_os("DROIDPERF_CACHE").filter(|path| !path.is_empty()).map(PathBuf::from);
        let root = chosen.or_else(|| Some(dirs::cache_dir()?.join("droidperf")));
        Ok(Self { folder: root.context("there is no cache folder; set DROIDPERF_CACHE")?.join("binaries") })
    }

    pub fn path_of(&self, identity: BuildId) -> PathBuf {
        self.folder.join(identity.to_string())
    }

    /// Stripping keeps the identity, so a poorer copy does not stand in for the file that `note` describes.
    pub fn holds(&self, identity: BuildId, note: &BinaryNote) -> bool {
        let elf = Bytes::open(&self.path_of(identity)).ok().and_then(|bytes| Elf::parse(bytes).ok());
        elf.is_some_and(|elf| {
            let has_names = [".symtab", ".gnu_debugdata"].iter().any(|name| elf.section(name).is_some());
            let is_as_rich = (has_names || !note.has_symtab) && elf.richness() >= note.richness;
            elf.identity() == Some(identity) && is_as_rich && (note.edition == 0 || elf.edition() == note.edition)
        })
    }

    /// Stores what `fill` writes, if it is the binary with this identity. The file appears whole or not at all.
    pub fn store(&self, identity: BuildId, fill: impl FnOnce(&mut std::fs::File) -> Result<()>) -> Result<()> {
        let unwritable = || format!("cannot write to the cache {}; set DROIDPERF_CACHE", self.folder.display());
        std::fs::create_dir_all(&self.folder).with_context(unwritable)?;
        let mut file = NamedTempFile::new_in(&self.folder).with_context(unwritable)?;
        fill(file.as_file_mut())?;
        let found = Elf::parse(Bytes::map(file.as_file(), file.path())?).map_err(anyhow::Error::msg)?.identity();
        ensure!(found == Some(identity), "the file has changed since it was recorded");
        file.persist(self.path_of(identity)).map(drop).with_context(unwritable)
    }
}
