//! The text of source files, and whether it is still the text that was compiled.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use dp_binaries::{SourceFile, on_this_machine};
use dp_symbols::Bytes;
use md5::{Digest, Md5};
use rustc_hash::FxHashMap;

const MAX_FILE_SIZE: usize = 64 << 20;
const SEPARATORS: [char; 2] = ['/', '\\'];

/// A file that was found for a source path.
#[derive(Debug)]
struct Found {
    path: PathBuf,
    /// `None` if its checksum is not the one that the compiler saw.
    lines: Option<Vec<String>>,
}

/// Finds source files, and keeps those that it has read.
#[derive(Debug, Default)]
pub struct Sources {
    folders: Vec<PathBuf>,
    /// (the prefix at build time, its place now)
    prefixes: Vec<(String, String)>,
    files: FxHashMap<SourceFile, Option<Found>>,
    /// No file is read, for output that is made to be passed on.
    is_withheld: bool,
}

/// The names in a path of either system.
fn components(path: &str) -> Vec<&str> {
    path.split(SEPARATORS).filter(|name| !matches!(*name, "" | ".")).collect()
}

fn is_from_windows(path: &str) -> bool {
    path.contains('\\') || path.get(1..2) == Some(":")
}

/// What follows `prefix` in `path`. Windows does not tell letter cases apart.
fn after_prefix(path: &str, prefix: &str) -> Option<PathBuf> {
    let names = components(path);
    let wanted = components(prefix);
    let (head, tail) = names.split_at_checked(wanted.len())?;
    let is_same = |(a, b): (&&str, &&str)| a == b || is_from_windows(path) && a.eq_ignore_ascii_case(b);
    head.iter().zip(&wanted).all(is_same).then(|| tail.iter().collect())
}

/// A checkout on another system may have changed the line ends, and with them the checksum, but no line.
fn has_checksum(bytes: &[u8], md5: [u8; 16]) -> bool {
    if Md5::digest(bytes) == md5 {
        return true;
    }
    let lines: Vec<_> = bytes.split(|&it| it == b'\n').map(|line| line.strip_suffix(b"\r").unwrap_or(line)).collect();
    [&b"\n"[..], b"\r\n"].into_iter().any(|line_end| Md5::digest(lines.join(line_end)) == md5)
}

fn lines_of(bytes: &[u8]) -> Vec<String> {
    let text = String::from_utf8_lossy(bytes);
    text.trim_start_matches('\u{feff}').lines().map(|line| line.replace('\t', "    ")).collect()
}

impl Sources {
    pub fn new(folders: Vec<PathBuf>, prefixes: Vec<(String, String)>) -> Self {
        Self { folders, prefixes, files: FxHashMap::default(), is_withheld: false }
    }

    pub fn withheld() -> Self {
        Self { is_withheld: true, ..Self::default() }
    }

    pub fn is_withheld(&self) -> bool {
        self.is_withheld
    }

    /// Mapped prefixes, then the longest tail of the path in each folder, then the path itself.
    fn candidates(&self, path: &str) -> Vec<PathBuf> {
        let mut candidates = Vec::new();
        for (old, new) in &self.prefixes {
            candidates.extend(after_prefix(path, old).map(|rest| Path::new(new).join(rest)));
        }
        let names = components(path);
        for first in 0..names.len() {
            let tail: PathBuf = names[first..].iter().collect();
            candidates.extend(self.folders.iter().map(|folder| folder.join(&tail)));
        }
        candidates.extend(on_this_machine(path).map(Path::to_owned));
        candidates
    }

    /// The first candidate that has the right checksum, else the first that exists.
    fn find(&self, file: &SourceFile) -> Option<Found> {
        let mut changed = None;
        for path in self.candidates(&file.path) {
            let Some(bytes) = Bytes::open(&path).ok().filter(|bytes| bytes.len() <= MAX_FILE_SIZE) else { continue };
            if file.md5.is_none_or(|md5| has_checksum(&bytes, md5)) {
                return Some(Found { path, lines: Some(lines_of(&bytes)) });
            }
            changed.get_or_insert(Found { path, lines: None });
        }
        changed
    }

    fn found(&mut self, file: &SourceFile) -> Option<&Found> {
        if self.is_withheld {
            return None;
        } else if !self.files.contains_key(file) {
            self.files.insert(file.clone(), self.find(file));
        }
        self.files[file].as_ref()
    }

    /// The files whose text may have been shown.
    pub fn files_read(&self) -> BTreeSet<&Path> {
        self.files.values().flatten().filter(|found| found.lines.is_some()).map(|found| &*found.path).collect()
    }

    /// `None` also where the file is known to have changed.
    pub fn line(&mut self, file: &SourceFile, number: u32) -> Option<&str> {
        let lines = self.found(file)?.lines.as_ref()?;
        lines.get((number as usize).checked_sub(1)?).map(String::as_str)
    }

    /// A warning, if the file has or may have changed since a build that was done by `built_by`.
    pub fn doubt(&mut self, file: &SourceFile, built_by: Option<SystemTime>) -> Option<String> {
        const REMEDY: &str = "rebuild and record again, or pass --source-dir with the sources of that build";
        let Found { path, lines } = self.found(file)?;
        let shown = path.display();
        if lines.is_none() {
            return Some(format!("{shown} has changed since the build, so its text is left out; {REMEDY}"));
        }
        let is_newer = file.md5.is_none() && path.metadata().ok()?.modified().ok()? > built_by?;
        is_newer.then(|| format!("{shown} is newer than the binary, so its lines may not match the code; {REMEDY}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(path: &str) -> SourceFile {
        SourceFile { path: path.into(), md5: None }
    }

    #[test]
    fn moved_sources_are_found_and_read_however_they_were_saved() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("a.c"), b"\xef\xbb\xbfone\r\n\r\nthr\xe9e\r\n").unwrap();
        for (prefix, path) in [("/old/src", "/old/src/a.c"), ("c:/Old/src/", r"C:\old\.\src\a.c")] {
            let by_prefix = Sources::new(Vec::new(), vec![(prefix.into(), folder.path().display().to_string())]);
            for mut sources in [Sources::new(vec![folder.path().into()], Vec::new()), by_prefix] {
                assert_eq!(sources.line(&file(path), 1), Some("one"));
                assert_eq!(sources.line(&file(path), 3), Some("thr\u{fffd}e"));
                assert_eq!(sources.line(&file(path), 4), None);
            }
        }
        assert_eq!(after_prefix("/old/src2/a.c", "/old/src"), None);
    }

    #[test]
    fn only_the_line_ends_may_differ_from_what_was_compiled() {
        let md5 = Md5::digest(b"a\r\nb\r\n").into();
        assert!(has_checksum(b"a\nb\n", md5));
        assert!(!has_checksum(b"a\n\nb\n", md5));
    }
}
