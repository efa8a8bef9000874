//! What an archive holds beside its recording, and under which names.

use std::collections::BTreeMap;
use std::sync::Arc;

use dp_symbols::{Binary, BinaryKind, Bytes, Elf, fingerprint, perf_map};

use super::Library;

/// Stands for a binary that the recording knows by its path alone. No text from a recording is in it.
fn stem(binary: &Binary) -> String {
    let path = match binary.kind {
        BinaryKind::Anonymous { pid } => perf_map::file_name(pid),
        _ => binary.path.clone(),
    };
    format!("path-{:016x}", fingerprint(path.as_bytes()))
}

#[derive(Debug, Default)]
pub(super) struct Packed {
    files: Vec<(String, Arc<Elf>)>,
    others: BTreeMap<String, Bytes>,
}

impl Packed {
    pub fn new(members: &[(String, Bytes)]) -> Self {
        let mut packed = Self::default();
        for (name, bytes) in members {
            match Elf::parse(bytes.clone()) {
                Ok(elf) => packed.files.push((name.clone(), elf.into())),
                Err(_) => _ = packed.others.insert(name.clone(), bytes.clone()),
            }
        }
        packed
    }

    /// The files that were packed for a binary, the one with its code first.
    pub fn files_of(&self, binary: &Binary, identity: Option<dp_symbols::BuildId>) -> Vec<Arc<Elf>> {
        let stem = identity.map_or_else(|| stem(binary), |id| id.to_string());
        let named = |name: String| self.files.iter().find(|(other, _)| *other == name).map(|(_, elf)| elf.clone());
        [stem.clone(), stem + ".debug"].into_iter().filter_map(named).collect()
    }

    /// In the form of a perf map.
    pub fn names_of(&self, binary: &Binary) -> Option<&[u8]> {
        self.others.get(&(stem(binary) + ".map")).map(|bytes| &**bytes)
    }
}

impl Library {
    /// All that was read from outside the recording, by its name in an archive.
    pub fn pack(&self) -> BTreeMap<String, Bytes> {
        let mut members = BTreeMap::new();
        for (binary, module) in self.slots.iter().filter_map(|(binary, module)| Some((binary, module.get()?))) {
            let name = module.identity.map_or_else(|| stem(binary), |id| id.to_string());
            let debug = module.files.debug.as_ref();
            let code = module.files.code.as_ref().filter(|code| debug.is_none_or(|debug| !Arc::ptr_eq(code, debug)));
            members.extend(code.map(|elf| (name.clone(), elf.bytes().clone())));
            members.extend(debug.map(|elf| (name + ".debug", elf.bytes().clone())));
            members.extend(module.listed_names().map(|text| (stem(binary) + ".map", Bytes::new(text))));
        }
        members
    }
}
