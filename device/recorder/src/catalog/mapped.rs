//! Opens the very file that a process has mapped, which need not be the one now at that path.

use std::fs::File;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::time::{SystemTime, UNIX_EPOCH};

use dp_events::procfs;
use dp_symbols::{Binary, BinaryKind, Bytes, Elf, FileOffset, apk};

/// The file, and where it starts in its APK if it lies in one. Else why it cannot be had.
pub fn open(binary: &Binary, recording_start: SystemTime) -> Result<(Elf, FileOffset), String> {
    let range = format!("{:x}-{:x}", binary.start.0, binary.start.0.wrapping_add(binary.length));
    if let BinaryKind::Vdso { is_32_bit } = binary.kind {
        let bytes = vdso(binary, is_32_bit).ok_or("no process let its vdso be read")?;
        return Ok((Elf::parse(Bytes::new(bytes))?, FileOffset(0)));
    }
    let at = |path: &str| {
        let (bytes, offset) = apk::open(path).map_err(|error| error.to_string())?;
        let elf = Elf::parse(bytes)?;
        let is_same = match binary.build_id {
            Some(id) => elf.build_id == Some(id),
            None => is_same_file(path.split(apk::SEPARATOR).next().unwrap_or(path), binary, recording_start),
        };
        if is_same { Ok((elf, offset)) } else { Err("the file was replaced after it was mapped".to_owned()) }
    };
    at(binary.live_path()).or_else(|error| {
        let elsewhere = [format!("map_files/{range}"), format!("root{}", binary.live_path()), "exe".to_owned()];
        let is_checkable = binary.build_id.is_some() || binary.inode != 0;
        let found = elsewhere.iter().filter(|_| is_checkable).map(|path| format!("/proc/{}/{path}", binary.pid));
        let mut found = found.filter(|path| binary.build_id.is_some() || inode_of(path) == Some(binary.inode));
        found.find_map(|path| at(&path).ok()).ok_or(error)
    })
}

fn inode_of(path: &str) -> Option<u64> {
    std::fs::metadata(path).ok().map(|file| file.ino())
}

/// On overlayfs the inodes of one file can differ. It is then the same if it is older than the recording.
fn is_same_file(path: &str, binary: &Binary, recording_start: SystemTime) -> bool {
    let start = recording_start.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs() as i64;
    let is_linked = binary.path == binary.live_path();
    std::fs::metadata(path).is_ok_and(|file| file.ino() == binary.inode || is_linked && file.ctime() < start)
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
