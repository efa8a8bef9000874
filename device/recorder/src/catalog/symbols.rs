//! Picks the symbols that were hit out of a table.

use dp_perfdata::features::StoredSymbol;
use dp_symbols::{ElfAddress, Position, SymbolTable};

/// The symbols that hold `addresses`, each once, in order.
pub fn symbols_at(table: &SymbolTable, addresses: &[ElfAddress]) -> Vec<StoredSymbol> {
    let mut addresses = addresses.to_vec();
    addresses.sort_unstable();
    let mut symbols: Vec<StoredSymbol> = Vec::new();
    for symbol in addresses.into_iter().filter_map(|address| table.lookup(address)) {
        // A symbol that encloses others comes up again after them.
        if let Err(place) = symbols.binary_search_by_key(&symbol.address.0, |known| known.address) {
            let name = symbol.name.into_owned();
            symbols.insert(place, StoredSymbol { address: symbol.address.0, size: symbol.size, name });
        }
    }
    symbols
}

/// The address of code that has no file, as its symbol table states it.
pub fn in_memory(position: &Position) -> Option<ElfAddress> {
    match position {
        Position::InMemory(address) => Some(address.as_stated()),
        _ => None,
    }
}
