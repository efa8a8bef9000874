//! Keeps two recordings from being made under one name. The later would displace the earlier in silence.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use dp_symbols::fingerprint;

/// A lock on a file that stands for the output, which itself does not exist until the end.
pub struct Claim {
    _lock: File,
    path: PathBuf,
}

impl Claim {
    /// `None` where no lock can be made, which is no reason not to record.
    pub fn take(output: &Path) -> Result<Option<Self>> {
        if output.exists() && !output.is_file() {
            return Ok(None);
        }
        let whole = std::path::absolute(output)?;
        let folder = whole.parent().and_then(|folder| folder.canonicalize().ok()).unwrap_or_default();
        let name = folder.join(whole.file_name().unwrap_or_default());
        let id = fingerprint(name.as_os_str().as_encoded_bytes());
        let path = std::env::temp_dir().join(format!("droidperf-{id:016x}.lock"));
        // Windows cannot lock a file that is open only for appending.
        let Ok(lock) = File::options().write(true).create(true).truncate(false).open(&path) else { return Ok(None) };
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            bail!("another recording is being written to {}; name a file with -o", output.display());
        }
        Ok(Some(Self { _lock: lock, path }))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.path);
    }
}
