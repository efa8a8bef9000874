//! Fills the cache with the binaries that a recording describes.

use std::io::Write;
use std::path::PathBuf;

use std::collections::HashSet;

use anyhow::{Result, bail};
use dp_args::note;
use dp_binaries::{Cache, Search};
use dp_perfdata::Header;
use dp_perfdata::features::BinaryNote;
use dp_symbols::{BuildId, Bytes, Elf};

use super::origin::Origin;
use crate::terminal;

/// A binary that a recording describes, and that the cache should have.
pub struct Wanted {
    note: BinaryNote,
    identity: BuildId,
}

impl Wanted {
    pub fn in_header(header: &Header) -> Vec<Self> {
        let unnoted = if header.conventions().notes_binaries { None } else { Some(&header.build_ids) };
        let others = unnoted.into_iter().flatten();
        let others =
            others.map(|(path, id)| BinaryNote { path: path.clone(), identity: id.clone(), ..BinaryNote::default() });
        let notes = header.binaries.iter().cloned().chain(others).filter(|note| note.path.starts_with('/'));
        let whole_files = header.images.iter().filter(|image| image.address == 0);
        let in_recording: HashSet<_> =
            whole_files.filter_map(|image| Elf::parse(Bytes::new(image.bytes.clone())).ok()?.identity()).collect();
        let wanted = notes.filter_map(|note| Some(Self { identity: BuildId::new(&note.identity)?, note }));
        wanted.filter(|wanted| !in_recording.contains(&wanted.identity)).collect()
    }

    /// Returns whether it had to be copied.
    pub fn fetch(&self, origin: &Origin, cache: &Cache) -> Result<bool> {
        if cache.holds(self.identity, &self.note) {
            return Ok(false);
        }
        cache.store(self.identity, |file| origin.copy(&self.note.path, file)).map(|()| true)
    }
}

/// Puts the binaries of `record --symfs` in the cache, where every later command finds them.
fn cache_unstripped(header: &Header, symfs: &[String]) -> Result<()> {
    let folders: Vec<_> = symfs.iter().map(PathBuf::from).collect();
    let search = Search::new(&folders, &[]);
    let cache = Cache::locate()?;
    let mut found = 0;
    for wanted in Wanted::in_header(header) {
        if let Some(elf) = search.find_unstripped(&wanted.note.path, wanted.identity) {
            cache.store(wanted.identity, |file| Ok(file.write_all(elf.bytes())?))?;
            found += 1;
        }
    }
    if found == 0 {
        note!("warning: --symfs has no unstripped copy of a binary that was hit; give debug-only files to `report`");
    }
    Ok(())
}

/// A library that cannot be had costs only its annotation, so that is a warning.
pub fn cache_libraries(origin: &Origin, header: &Header, symfs: &[String]) -> Result<()> {
    if !symfs.is_empty() {
        cache_unstripped(header, symfs)?;
    }
    let cache = Cache::locate()?;
    let stops = terminal::stops();
    let mut pulled = 0;
    let mut cached = 0;
    for wanted in Wanted::in_header(header) {
        match wanted.fetch(origin, &cache) {
            Ok(true) => pulled += 1,
            Ok(false) => cached += 1,
            Err(_) if terminal::stops() != stops => bail!("interrupted while pulling {}", wanted.note.path),
            Err(error) => {
                // One time-out is enough to learn that the device has gone.
                origin.device.iter().try_for_each(|device| device.size_of("/").map(drop))?;
                note!("warning: cannot pull {}: {error:#}; to annotate it, pass --symfs", wanted.note.path);
            }
        }
    }
    if origin.device.is_some() {
        note!("Libraries: {pulled} pulled, {cached} already in the cache");
    }
    Ok(())
}
