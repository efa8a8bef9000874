//! What an archive holds beside its recording, and under which names.

use dp_symbols::{Binary, BuildId, fingerprint, perf_map};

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
