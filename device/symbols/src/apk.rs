//! Libraries that are stored uncompressed in an APK, and mapped straight from it.

use crate::{Bytes, FileOffset};

/// Separates the APK from the library in a path, as in `base.apk!/lib/arm64-v8a/libx.so`.
pub const SEPARATOR: &str = "!/";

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

/// Maps a file, or the library that a path with [`SEPARATOR`] names. Also returns where the bytes
/// start in the file.
pub fn open(path: &str) -> std::io::Result<(Bytes, FileOffset)> {
    let Some((archive, name)) = path.split_once(SEPARATOR).filter(|(archive, _)| is_archive(archive)) else {
        return Ok((Bytes::open(path.as_ref())?, FileOffset(0)));
    };
    let library = libraries(&Bytes::open(archive.as_ref())?).into_iter().find(|library| library.name == name);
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
