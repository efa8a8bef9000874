//! The text of source files.

use std::path::{Path, PathBuf};

use dp_symbols::Bytes;
use rustc_hash::FxHashMap;

const MAX_FILE_SIZE: usize = 64 << 20;

#[derive(Debug, Default)]
pub struct Sources {
    folders: Vec<PathBuf>,
    /// (the prefix at build time, its place now)
    prefixes: Vec<(String, String)>,
    files: FxHashMap<String, Option<(PathBuf, Vec<String>)>>,
}

impl Sources {
    pub fn new(folders: Vec<PathBuf>, prefixes: Vec<(String, String)>) -> Self {
        Self { folders, prefixes, files: FxHashMap::default() }
    }

    /// Mapped prefixes, then the longest tail of the path in each folder, then the path itself.
    fn read(&self, path: &str) -> Option<(PathBuf, Vec<String>)> {
        let mapped = self
            .prefixes
            .iter()
            .filter_map(|(old, new)| Some(Path::new(new).join(Path::new(path).strip_prefix(old).ok()?)));
        let tails = [path].into_iter().chain(path.match_indices('/').map(|(at, _)| &path[at + 1..]));
        let tails = tails.filter(|tail| !tail.starts_with('/'));
        let in_folders = tails.flat_map(|tail| self.folders.iter().map(move |folder| folder.join(tail)));
        let mut candidates = mapped.chain(in_folders).chain([path.into()]);
        let open = |path: PathBuf| Bytes::open(&path).ok().filter(|it| it.len() <= MAX_FILE_SIZE).map(|it| (path, it));
        let (path, bytes) = candidates.find_map(open)?;
        let text = String::from_utf8_lossy(&bytes);
        Some((path, text.trim_start_matches('\u{feff}').lines().map(|line| line.replace('\t', "    ")).collect()))
    }

    pub fn files_read(&self) -> std::collections::BTreeSet<&Path> {
        self.files.values().flatten().map(|(path, _)| path.as_path()).collect()
    }

    pub fn line(&mut self, path: &str, number: u32) -> Option<&str> {
        if !self.files.contains_key(path) {
            self.files.insert(path.to_owned(), self.read(path));
        }
        self.files[path].as_ref()?.1.get((number as usize).checked_sub(1)?).map(String::as_str)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn moved_sources_are_found_and_read_however_they_were_saved() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("a.c"), b"\xef\xbb\xbfone\r\n\r\nthr\xe9e\r\n").unwrap();
        let by_prefix = Sources::new(Vec::new(), vec![("/old/src".into(), folder.path().display().to_string())]);
        for mut sources in [Sources::new(vec![folder.path().into()], Vec::new()), by_prefix] {
            assert_eq!(sources.line("/old/src/a.c", 1), Some("one"));
            assert_eq!(sources.line("/old/src/a.c", 3), Some("thr\u{fffd}e"));
            assert_eq!(sources.line("/old/src/a.c", 4), None);
        }
    }
}
