//! Libraries that are stored uncompressed in an APK, and mapped straight from it.

use std::path::{Path, PathBuf};

use crate::{Bytes, FileOffset};

/// Separates the APK from the library in a path, as in `base.apk!/lib/arm64-v8a/libx.so`.
pub const SEPARATOR: &str = "!/";

/// One library in an APK.
#[derive(Clone, Debug)]
pub struct Library {
    pub name: String,
    pub offset: FileOffset,
    pub bytes: Bytes,
}

impl Library {
    /// Where an offset into the APK lies in this library.
    pub fn offset_of(&self, in_apk: FileOffset) -> Option<FileOffset> {
        in_apk.0.checked_sub(self.offset.0).filter(|&inside| inside < self.bytes.len() as u64).map(FileOffset)
    }
}

/// The archive and the library in it.
fn split(path: &str) -> Option<(&str, &str)> {
    path.split_once(SEPARATOR).filter(|(archive, _)| is_archive(archive))
}

/// The file that holds what a map calls `path`: itself, or its APK. Bytes of its name that are not UTF-8 were
/// replaced when the map was read, and are found again by listing the folder.
pub fn file_on_disk(path: &str) -> PathBuf {
    let path = split(path).map_or(path, |(archive, _)| archive);
    if !path.contains(char::REPLACEMENT_CHARACTER) {
        return path.into();
    }
    let mut found = PathBuf::new();
    for part in Path::new(path) {
        let mut names = std::fs::read_dir(&found).into_iter().flatten().flatten().map(|entry| entry.file_name());
        let original = names.find(|name| name.to_string_lossy() == part.to_string_lossy());
        found.push(original.as_deref().unwrap_or(part));
    }
    found
}

/// Maps a file, or the library that a path with [`SEPARATOR`] names. Also returns where the bytes
/// start in the file.
pub fn open(path: &str) -> std::io::Result<(Bytes, FileOffset)> {
    let bytes = Bytes::open(&file_on_disk(path))?;
    let Some((_, name)) = split(path) else { return Ok((bytes, FileOffset(0))) };
    let library = libraries(&bytes).into_iter().find(|library| library.name == name);
    let library = library.ok_or_else(|| std::io::Error::other("the archive stores no such library uncompressed"))?;
    Ok((library.bytes, library.offset))
}

/// Makes a mapping of an APK that holds `libraries` a mapping of the library itself, as simpleperf does.
pub fn narrow(map: &mut dp_perfdata::record::Mmap<'_>, libraries: &[Library]) {
    if let Some((name, offset)) =
        libraries.iter().find_map(|it| Some((&it.name, it.offset_of(FileOffset(map.offset))?)))
    {
        (map.path, map.offset) = (format!("{}{SEPARATOR}{name}", map.path).into(), offset.0);
    }
}

pub fn is_archive(path: &str) -> bool {
    [".apk", ".zip", ".jar"].iter().any(|extension| path.ends_with(extension))
}

/// Empty if `apk` is not a zip file.
pub fn libraries(apk: &Bytes) -> Vec<Library> {
    let Ok(archive) = rawzip::ZipArchive::from_slice(&**apk) else { return Vec::new() };
    let mut entries = archive.entries();
    let headers = std::iter::from_fn(|| entries.next_entry().ok().flatten());
    let as_library = |header: rawzip::ZipFileHeaderRecord<'_>| {
        let (start, end) = archive.get_entry(header.wayfinder()).ok()?.compressed_data_range();
        let bytes = apk.slice(start, end.checked_sub(start)?).filter(|bytes| bytes.starts_with(b"\x7fELF"))?;
        let name = String::from_utf8_lossy(header.file_path().as_ref()).into_owned();
        Some(Library { name, offset: FileOffset(start), bytes })
    };
    // Reading an entry touches its page, so look only at those that can be libraries.
    headers
        .filter(|header| header.file_path().as_ref().windows(3).any(|part| part == b".so"))
        .filter_map(as_library)
        .collect()
}
