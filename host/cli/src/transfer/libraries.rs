//! Fills the cache with the binaries that a recording describes.

use anyhow::{Result, bail};
use dp_args::note;
use dp_perfdata::{Dialect, Header};
use dp_profile::binaries::Cache;
use dp_symbols::BuildId;

use super::Origin;
use crate::terminal;

pub struct Wanted {
    path: String,
    identity: BuildId,
    has_symtab: bool,
}

impl Wanted {
    pub fn in_header(header: &Header) -> Vec<Self> {
        let ours = header.binaries.iter().map(|note| (&note.path, &note.identity, note.has_symtab));
        let others = header.build_ids.iter().filter(|_| header.dialect != Dialect::Droidperf);
        let wanted = |(path, identity, has_symtab): (&String, &Vec<u8>, bool)| {
            Some(Self { path: path.clone(), identity: BuildId::new(identity)?, has_symtab })
        };
        let all = ours.chain(others.map(|(path, identity)| (path, identity, false)));
        all.filter(|(path, ..)| path.starts_with('/')).filter_map(wanted).collect()
    }

    /// Returns whether it had to be copied.
    pub fn fetch(&self, origin: &Origin, cache: &Cache) -> Result<bool> {
        if cache.holds(self.identity, self.has_symtab) {
            return Ok(false);
        }
        cache.store(self.identity, |file| origin.copy(&self.path, file)).map(|()| true)
    }
}

/// A library that cannot be had costs only its annotation, so that is a warning.
pub fn cache_libraries(origin: &Origin, header: &Header) -> Result<()> {
    let (cache, stops) = (Cache::locate()?, terminal::stops());
    let (mut pulled, mut cached) = (0, 0);
    for wanted in Wanted::in_header(header) {
        match wanted.fetch(origin, &cache) {
            Ok(true) => pulled += 1,
            Ok(false) => cached += 1,
            Err(_) if terminal::stops() != stops => bail!("interrupted while pulling {}", wanted.path),
            Err(error) => {
                // One time-out is enough to learn that the device has gone.
                origin.device.iter().try_for_each(|device| device.size_of("/").map(drop))?;
                note!("warning: cannot pull {}: {error:#}; to annotate it, pass --symfs", wanted.path);
            }
        }
    }
    if origin.device.is_some() {
        note!("Libraries: {pulled} pulled, {cached} already in the cache");
    }
    Ok(())
}
