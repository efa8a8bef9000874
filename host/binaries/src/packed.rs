//! What an archive holds beside its recording, and under which names.

use std::sync::Arc;

use dp_symbols::{Binary, BuildId, Bytes, Elf, fingerprint, perf_map};
use rustc_hash::FxHashMap;

/// Stands for a binary in the names of an archive. No text from a recording is in it.
pub(super) fn stem(binary: &Binary, identity: Option<BuildId>) -> String {
    if let Some(identity) = identity {
        return identity.to_string();
    }
    let path = binary.kind.perf_map_owner().map_or_else(|| binary.path.clone(), perf_map::file_name);
    format!("path-{:016x}", fingerprint(path.as_bytes()))
}

/// The member that holds a binary's names from kallsyms or a JIT, in the form of a perf map.
pub(super) fn names_member(binary: &Binary) -> String {
    stem(binary, None) + ".map"
}

/// The members of an archive, by name.
#[derive(Debug, Default)]
pub(super) struct Packed(FxHashMap<String, Bytes>);

impl Packed {
    pub fn new(members: &[(String, Bytes)]) -> Self {
        Self(members.iter().cloned().collect())
    }

    pub fn file(&self, name: &str) -> Option<Arc<Elf>> {
        Elf::parse(self.0.get(name)?.clone()).ok().map(Arc::new)
    }

    pub fn names_of(&self, binary: &Binary) -> Option<&[u8]> {
        self.0.get(&names_member(binary)).map(|bytes| &**bytes)
    }
}
