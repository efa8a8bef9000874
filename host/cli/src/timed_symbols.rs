//! Looks up the functions of `--latency` in `--symfs`, for a device whose files are stripped.

use std::path::PathBuf;

use anyhow::Result;
use dp_binaries::Search;
use dp_latency::{TimedSymbol, split_point};
use dp_symbols::file_name;

use crate::load::check_folders;

/// The flags that tell the device of them. It takes only those of the build that it has.
pub fn flags(points: &[String], symfs: &[String]) -> Result<Vec<String>> {
    let folders: Vec<_> = symfs.iter().map(PathBuf::from).collect();
    check_folders(&folders)?;
    let search = Search::new(&folders, &[]);
    let mut flags = Vec::new();
    for point in points {
        let (Some(library), function) = split_point(point) else { continue };
        let mut files = search.find_namesakes(file_name(library));
        files.sort_by_key(|elf| (elf.identity(), std::cmp::Reverse(elf.richness())));
        files.dedup_by_key(|elf| elf.identity());
        for symbol in files.iter().flat_map(|elf| TimedSymbol::all_in(elf, function)) {
            let flag = format!("--latency-symbol={symbol}");
            if !flags.contains(&flag) {
                flags.push(flag);
            }
        }
    }
    Ok(flags)
}
