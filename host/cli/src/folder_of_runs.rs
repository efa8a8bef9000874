//! The folder that `record -r` fills, and `diff` takes as one side.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

fn number_of(run: &Path) -> Option<u32> {
    run.file_stem()?.to_str()?.parse().ok()
}

/// Its `.data` files, in the order of their numbers.
pub fn recordings(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?;
    let mut paths = Vec::from_iter(entries.flatten().map(|entry| entry.path()));
    paths.retain(|path| path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("data")));
    paths.sort_by_key(|path| (number_of(path), path.clone()));
    Ok(paths)
}

/// Makes the folder if need be. Returns the numbers of its runs, in order.
pub fn open(folder: &Path) -> Result<Vec<u32>> {
    fs::create_dir_all(folder).with_context(|| format!("cannot make the folder {}", folder.display()))?;
    Ok(recordings(folder)?.iter().filter_map(|run| number_of(run)).collect())
}

fn run_in(folder: &Path, number: u32) -> PathBuf {
    folder.join(format!("{number}.data"))
}

/// Keeps a run of an earlier series as `NUMBER.data.old`, so that it is not taken for one of this.
pub fn set_aside(folder: &Path, number: u32) -> Result<()> {
    let run = run_in(folder, number);
    fs::rename(&run, run.with_extension("data.old")).with_context(|| format!("cannot rename {}", run.display()))
}

/// Where a run is recorded. It counts, and displaces an earlier series, only once it has ended well.
pub fn unfinished(folder: &Path, number: u32) -> PathBuf {
    folder.join(format!("{number}.new"))
}

pub fn admit(folder: &Path, number: u32) -> Result<()> {
    let run = unfinished(folder, number);
    fs::rename(&run, run_in(folder, number)).with_context(|| format!("cannot rename {}", run.display()))
}
