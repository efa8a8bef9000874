//! Opens the very file that a process has mapped, which need not be the one now at that path.

use std::fs::{File, Metadata};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;

use dp_args::Clock;
use dp_events::{procfs, read_clock};
use dp_symbols::{Binary, BinaryKind, Bytes, Elf, FileOffset, apk};

use super::versions::{Version, WallTime, metadata};

pub const REPLACED: &str = "the file was replaced after it was mapped";

/// A file with the bytes that a process has mapped.
pub struct Found {
    pub elf: Elf,
    /// Where it starts in its APK, or 0 if it is a file of its own.
    pub start_in_apk: FileOffset,
    /// Where it was found. The vdso has no path.
    pub path: Option<String>,
}

/// Says whether a file has the content that was mapped, for a map that has no build id.
type Test<'a> = &'a dyn Fn(&Metadata) -> bool;

/// Fails with the reason why the file cannot be had.
pub fn open(binary: &Binary, version: Version, recording_start: WallTime) -> Result<Found, String> {
    if let BinaryKind::Vdso { is_32_bit } = binary.kind {
        let bytes = vdso(binary, is_32_bit).ok_or("no process let its vdso be read")?;
        return Ok(Found { elf: Elf::parse(Bytes::new(bytes))?, start_in_apk: FileOffset(0), path: None });
    }
    let is_unchanged = |file: &Metadata| {
        let last_change = WallTime::of_last_change(file);
        // On overlayfs the inodes of one file can differ. It is then the same if it is older than the recording.
        let is_old = binary.path == binary.live_path() && last_change < recording_start;
        version.last_change == Some(last_change) && (file.ino() == version.inode || is_old)
    };
    let problem = match open_if(binary.live_path(), binary, &is_unchanged) {
        Ok(found) => return Ok(found),
        Err(problem) => problem,
    };

    // The process may still have it, under another name or none.
    let is_unwritten = |file: &Metadata| {
        let since_mapped = version.mapped_at..=WallTime(read_clock(Clock::Realtime));
        file.ino() == version.inode && !since_mapped.contains(&WallTime::of_last_write(file))
    };
    let is_older_than_map =
        |file: &Metadata| file.ino() == version.inode && WallTime::of_last_change(file) <= version.mapped_at;
    let range = format!("{:x}-{:x}", binary.start.0, binary.start.0.wrapping_add(binary.length));
    let folder = procfs::folder_of(binary.pid);
    let links: [(String, Test<'_>); 3] = [
        (format!("{folder}/map_files/{range}"), &is_unwritten),
        (format!("{folder}/root{}", binary.live_path()), &is_older_than_map),
        (format!("{folder}/exe"), &is_unwritten),
    ];
    for (link, is_same) in links {
        if let Ok(found) = open_if(&link, binary, is_same) {
            return Ok(found);
        }
    }
    // Only root may follow map_files, but a process often keeps a memfd or a deleted file open.
    let by_descriptor = descriptor_of(&folder, &binary.path);
    by_descriptor.and_then(|link| open_if(&link, binary, &is_unwritten).ok()).ok_or(problem)
}

/// The link to a descriptor that the process with this folder in /proc has for the file that it calls `path`.
pub fn descriptor_of(folder: &str, path: &str) -> Option<String> {
    let is_same = |link: &PathBuf| {
        let target = std::fs::read_link(link).unwrap_or_default();
        target.to_string_lossy().trim_end_matches(" (deleted)") == path.trim_end_matches(" (deleted)")
    };
    let mut links = std::fs::read_dir(format!("{folder}/fd")).ok()?.flatten().map(|entry| entry.path());
    Some(links.find(is_same)?.to_string_lossy().into_owned())
}

fn open_if(path: &str, binary: &Binary, is_same: Test<'_>) -> Result<Found, String> {
    let (bytes, start_in_apk) = apk::open(path).map_err(|error| error.to_string())?;
    if binary.build_id.is_none() && !metadata(path).is_some_and(|file| is_same(&file)) {
        return Err(REPLACED.into());
    }
    match Elf::parse(bytes) {
        Ok(elf) if binary.build_id.is_none() || elf.build_id == binary.build_id => {
            Ok(Found { elf, start_in_apk, path: Some(path.to_owned()) })
        }
        Err(problem) if binary.build_id.is_none() => Err(problem.into()),
        _ => Err(REPLACED.into()),
    }
}

/// All processes of one word size share a vdso, so any that lets us look will do.
fn vdso(binary: &Binary, is_32_bit: bool) -> Option<Vec<u8>> {
    let read_from = |pid: i32| {
        let maps = procfs::code_maps(pid);
        let map = maps.iter().find(|map| map.path == "[vdso]" && (map.start < 1 << 32) == is_32_bit)?;
        let mut bytes = vec![0; map.length.min(1 << 20) as usize];
        File::open(format!("/proc/{pid}/mem")).ok()?.read_exact_at(&mut bytes, map.start).ok().map(|()| bytes)
    };
    read_from(std::process::id() as i32)
        .or_else(|| read_from(binary.pid))
        .or_else(|| procfs::processes().into_iter().find_map(read_from))
}
