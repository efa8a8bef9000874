//! A stream names the function of each address that is new, so it sends a large function's name again and again,
//! and each time the note on its file.

use std::collections::{HashMap, HashSet};

use dp_perfdata::features::{BinaryNote, FileKind, FileSymbols};

/// Keeps the first note on each file, in its place.
pub fn drop_repeats(notes: &mut Vec<BinaryNote>) {
    let mut seen = HashSet::new();
    notes.retain(|note| seen.insert((note.path.clone(), note.inode, note.identity.clone())));
}

/// Makes one list of all those of one file, with each function once.
pub fn merge(lists: &mut Vec<FileSymbols>) {
    let mut places = HashMap::new();
    for mut list in std::mem::take(lists) {
        // Any other list is known only by its place among the rest.
        let is_told_apart = list.identity.is_some() || list.kind == FileKind::Kernel;
        let file = (list.path.clone(), list.identity.clone(), list.min_address);
        let place = if is_told_apart { *places.entry(file).or_insert(lists.len()) } else { lists.len() };
        match lists.get_mut(place) {
            Some(first) => {
                first.symbols.append(&mut list.symbols);
                first.symbols.sort_by_key(|symbol| symbol.address);
                first.symbols.dedup();
            }
            None => lists.push(list),
        }
    }
}

#[cfg(test)]
mod tests {
    use dp_perfdata::features::StoredSymbol;

    use super::*;

    fn list(identity: u8, addresses: &[u64]) -> FileSymbols {
        let symbols = addresses.iter().map(|&address| StoredSymbol { address, size: 1, name: "f".into() }).collect();
        FileSymbols { kind: FileKind::Elf, identity: Some(vec![identity]), symbols, ..FileSymbols::default() }
    }

    #[test]
    fn a_file_is_noted_once_and_another_build_of_it_again() {
        let note = |identity| BinaryNote { path: "/lib.so".into(), identity: vec![identity], ..BinaryNote::default() };
        let mut notes = [2, 1, 2, 1, 3].map(note).to_vec();
        drop_repeats(&mut notes);
        assert_eq!(notes, [2, 1, 3].map(note));
    }

    #[test]
    fn two_builds_at_one_path_keep_their_own_names() {
        let mut lists = vec![list(1, &[10, 30]), list(2, &[10]), list(1, &[20, 30])];
        merge(&mut lists);
        assert_eq!(lists, [list(1, &[10, 20, 30]), list(2, &[10])]);
    }
}
