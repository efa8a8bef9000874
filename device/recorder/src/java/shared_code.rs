//! Names the methods behind the `[DEDUPED]` symbols that were hit, while their dex files are at hand.

use std::sync::Arc;

use dp_art::{DEDUPED, sharers, without_own_code};
use dp_symbols::{Elf, Position};

use super::dex_files::Container;

/// A line of [`SHARED_CODE`](dp_perfdata::features::meta::SHARED_CODE) for each such symbol at `positions` whose
/// methods the `sources` tell.
pub fn describe(path: &str, compiled: &Elf, positions: &[Position], sources: &[Arc<Container>]) -> Vec<String> {
    let mut shared = Vec::new();
    for symbol in positions.iter().filter_map(|&it| compiled.symbols().lookup(compiled.layout.locate(it)?)) {
        if symbol.name.contains(DEDUPED) && !shared.contains(&symbol.name) {
            shared.push(symbol.name);
        }
    }
    if shared.is_empty() {
        return Vec::new();
    }
    let Some(methods) = sources.iter().map(|source| source.methods()).collect::<Option<Vec<_>>>() else {
        return Vec::new();
    };
    let symbols: Vec<_> = compiled.symbols().iter().map(|symbol| symbol.name.into_owned()).collect();
    let candidates = without_own_code(methods.concat(), &symbols);
    let line = |symbol: &str| Some(format!("{path}\t{symbol}\t{}", sharers(symbol, &candidates)?.join(" | ")));
    shared.iter().filter_map(|symbol| line(symbol)).collect()
}
