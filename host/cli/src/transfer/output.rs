//! A host file that appears whole or not at all.

use std::fs::File;
use std::io::{self, Seek};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::load::check_files_are_whole;
use crate::usage::forbid;

/// A file that is being written. It has no name until it is committed, so it goes with the program,
/// however that ends.
pub struct Output {
    unnamed: File,
    path: PathBuf,
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."))
}

/// Linux can give a name to the file itself, on most file systems. Elsewhere the name goes to a copy.
fn give_name(mut unnamed: &File, path: &Path) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    {
        use nix::fcntl::{AT_FDCWD, AtFlags};
        let descriptor = format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(unnamed));
        if nix::unistd::linkat(AT_FDCWD, descriptor.as_str(), AT_FDCWD, path, AtFlags::AT_SYMLINK_FOLLOW).is_ok() {
            return Ok(());
        }
    }
    unnamed.rewind()?;
    let copied = io::copy(&mut unnamed, &mut File::create_new(path)?);
    copied.map(drop).inspect_err(|_| _ = std::fs::remove_file(path))
}

impl Output {
    /// Fails now, before any work is done, if the file could not be written.
    pub fn create(path: &Path) -> Result<Self> {
        let cannot = || format!("cannot write {}", path.display());
        ensure!(!path.exists() || path.is_file(), "{}: it is not a plain file", cannot());
        let path = match path.canonicalize() {
            Ok(target) if path.is_symlink() => target,
            _ => path.to_owned(),
        };
        let folder = folder_of(&path);
        ensure!(folder.is_dir(), "{}: there is no folder {}", cannot(), folder.display());
        Ok(Self { unnamed: tempfile::tempfile_in(folder).with_context(cannot)?, path })
    }

    /// For a file that is made from `recordings`, and must not replace one of them.
    pub fn apart_from(path: &Path, recordings: &[&Path]) -> Result<Self> {
        let target = path.canonicalize().ok();
        let is_input = recordings.iter().any(|recording| target.is_some() && recording.canonicalize().ok() == target);
        forbid(is_input, "-o names the recording itself; choose another file")?;
        Self::create(path)
    }

    pub fn file(&mut self) -> &mut File {
        &mut self.unnamed
    }

    /// With `keeps_old`, a file that is there already gets `.old` added to its name.
    pub fn commit(self, keeps_old: bool) -> Result<PathBuf> {
        check_files_are_whole()?;
        let cannot = || format!("cannot write {}", self.path.display());
        let name_it = |path: &Path| give_name(&self.unnamed, path);
        let staged = tempfile::Builder::new().prefix(".droidperf").make_in(folder_of(&self.path), name_it);
        let staged = staged.with_context(cannot)?;
        if keeps_old && self.path.metadata().is_ok_and(|metadata| metadata.len() != 0) {
            let mut old = self.path.clone().into_os_string();
            old.push(".old");
            std::fs::rename(&self.path, old).with_context(cannot)?;
        }
        staged.persist(&self.path).with_context(cannot)?;
        Ok(self.path)
    }
}
