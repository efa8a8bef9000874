//! A host file that appears whole or not at all.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

pub struct Output {
    staged: NamedTempFile,
    path: PathBuf,
}

impl Output {
    /// Fails now, before any work is done, if the file could not be written.
    pub fn create(path: &Path) -> Result<Self> {
        let cannot = || format!("cannot write {}", path.display());
        ensure!(!path.exists() || path.is_file(), "{}: it is not a plain file", cannot());
        let path = path.canonicalize().ok().filter(|_| path.is_symlink()).unwrap_or_else(|| path.to_owned());
        let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        ensure!(folder.is_dir(), "{}: there is no folder {}", cannot(), folder.display());
        // Opened like any other file, so that it gets the usual permissions.
        let open = |path: &Path| File::options().read(true).write(true).create_new(true).open(path);
        Ok(Self {
            staged: tempfile::Builder::new().prefix(".droidperf").make_in(folder, open).with_context(cannot)?,
            path,
        })
    }

    pub fn file(&mut self) -> &mut File {
        self.staged.as_file_mut()
    }

    pub fn commit(self, keeps_old: bool) -> Result<PathBuf> {
        let cannot = || format!("cannot write {}", self.path.display());
        if keeps_old && self.path.metadata().is_ok_and(|metadata| metadata.len() != 0) {
            let mut old = self.path.clone().into_os_string();
            old.push(".old");
            std::fs::rename(&self.path, old).with_context(cannot)?;
        }
        self.staged.persist(&self.path).with_context(cannot)?;
        Ok(self.path)
    }
}
