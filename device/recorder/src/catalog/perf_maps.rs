//! The names that a JIT compiler writes to `perf-PID.map`.

use std::path::Path;

use dp_perfdata::features::{self, FileKind, FileSymbols, Sections};
use dp_symbols::{Bytes, Position, SymbolTable, perf_map};
use rustc_hash::FxHashMap;

use super::symbols::{in_memory, symbols_at};

/// Where Linux, ART or an app would write it.
const FOLDERS: [&str; 3] = ["/tmp", "/data/local/tmp", "."];

fn read(pid: i32) -> Option<SymbolTable> {
    let name = perf_map::file_name(pid);
    let text = FOLDERS.iter().find_map(|folder| Bytes::open(&Path::new(folder).join(&name)).ok())?;
    Some(perf_map::table(&text))
}

/// The maps that have been read, by pid. They grow, so keep this only for a moment.
#[derive(Debug, Default)]
pub struct PerfMaps(FxHashMap<i32, Option<SymbolTable>>);

impl PerfMaps {
    pub(super) fn of(&mut self, pid: i32) -> Option<&SymbolTable> {
        self.0.entry(pid).or_insert_with(|| read(pid)).as_ref()
    }
}

/// Stores the names that a process's map has for `positions`.
pub fn describe(pid: i32, positions: &[Position], sections: &mut Sections) {
    let Some(table) = read(pid) else { return };
    let addresses: Vec<_> = positions.iter().filter_map(in_memory).collect();
    let file = FileSymbols {
        path: perf_map::file_name(pid),
        kind: FileKind::SymbolMap,
        symbols: symbols_at(&table, &addresses),
        ..FileSymbols::default()
    };
    file.encode(sections.entry(features::FILE2).or_default());
}
