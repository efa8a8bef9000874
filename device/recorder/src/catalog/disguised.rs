//! Libraries whose maps do not look like those of a file: one in a memfd, and one that Android's linker has read
//! into anonymous memory because it is not aligned for 16 KiB pages.

use std::fs::File;
use std::os::unix::fs::{FileExt, MetadataExt};

use dp_events::procfs;
use dp_perfdata::record::{Mmap, PROT_FILE};
use dp_symbols::{Bytes, Elf, apk};

use super::mapped::descriptor_of;
use super::versions::metadata;

const ELF_MAGIC: &[u8] = b"\x7fELF";
/// The linker may move a library up by this much within its first page, in steps of 4 KiB.
const MAX_SHIFT: u64 = 12 << 10;
/// A file's headers and build id lie in this many bytes, and the linker changes none of them.
const HEAD_SIZE: usize = 1024;

/// Makes such a map one of its file.
pub fn unmask(map: &mut Mmap<'_>) {
    if map.path.starts_with("/memfd:") && map.build_id.is_empty() {
        if memfd_holds_elf(map) {
            map.prot |= PROT_FILE;
        }
    } else if map.path == "//anon" || map.path.starts_with("[anon:") {
        let _ = map_to_copied_file(map);
    }
}

/// A JIT's memfd does not.
fn memfd_holds_elf(map: &Mmap<'_>) -> bool {
    let folder = procfs::folder_of(map.pid);
    let by_range = format!("{folder}/map_files/{:x}-{:x}", map.start, map.start.wrapping_add(map.length));
    let file = File::open(by_range).ok().or_else(|| File::open(descriptor_of(&folder, &map.path)?).ok());
    let mut magic = [0; 4];
    file.is_some_and(|file| file.read_exact_at(&mut magic, 0).is_ok()) && magic == ELF_MAGIC
}

/// Where an ELF file starts in this memory, and its first bytes.
fn head_in_memory(folder: &str, start: u64) -> Option<(u64, Vec<u8>)> {
    let memory = File::open(format!("{folder}/mem")).ok()?;
    let mut head = vec![0; HEAD_SIZE];
    for address in (0..=MAX_SHIFT).step_by(4096).map(|shift| start.wrapping_add(shift)) {
        if memory.read_exact_at(&mut head, address).is_ok() && head.starts_with(ELF_MAGIC) {
            return Some((address, head));
        }
    }
    None
}

/// The files that a process may have had copied. The linker names the memory after the file, but the kernel
/// refuses a name as long as an app's paths are, so the app's own libraries are candidates too.
fn candidates(maps: &[u8]) -> Vec<String> {
    let mut paths = Vec::new();
    let mut archives = Vec::new();
    for line in String::from_utf8_lossy(maps).lines() {
        let Some(name) = line.find('/').map(|slash| &line[slash..]) else { continue };
        if let Some(path) = name.strip_suffix(" (compat loaded)]") {
            paths.push(path.to_owned());
        } else if name.ends_with(".apk") && !archives.iter().any(|known| known == name) {
            archives.push(name.to_owned());
        }
    }
    for archive in archives {
        let stored = Bytes::open(archive.as_ref()).map(|bytes| apk::libraries(&bytes)).unwrap_or_default();
        paths.extend(stored.iter().map(|library| format!("{archive}{}{}", apk::SEPARATOR, library.name)));
        let app_folder = archive.rsplit_once('/').map_or("", |(folder, _)| folder);
        for abi in ["arm64", "x86_64"] {
            let extracted = std::fs::read_dir(format!("{app_folder}/lib/{abi}")).into_iter().flatten().flatten();
            paths.extend(extracted.map(|entry| entry.path().to_string_lossy().into_owned()));
        }
    }
    paths
}

fn map_to_copied_file(map: &mut Mmap<'_>) -> Option<()> {
    let folder = procfs::folder_of(map.pid);
    let (base, head) = head_in_memory(&folder, map.start)?;
    let maps = std::fs::read(format!("{folder}/maps")).ok()?;
    let (path, bytes) = candidates(&maps).into_iter().find_map(|path| {
        let (bytes, _) = apk::open(&path).ok()?;
        // After the first segment come zeros in memory, and anything in the file.
        let compared = head.iter().rposition(|&byte| byte != 0)? + 1;
        bytes.starts_with(&head[..compared]).then_some((path, bytes))
    })?;
    let code = *Elf::parse(bytes).ok()?.layout.0.first()?;
    *map = Mmap {
        start: base.wrapping_add(code.address.0),
        length: code.size,
        offset: code.offset.0,
        inode: metadata(&path)?.ino(),
        path: path.into(),
        ..*map
    };
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// No guest's kernel can name anonymous memory. The name is the one that bionic's linker gives.
    #[test]
    fn the_name_of_the_memory_gives_the_path() {
        let maps = b"7000-b000 r-xp 00000000 00:00 0      [anon:/data/local/tmp/lib x.so (compat loaded)]\n\
                     c000-d000 r-xp 00000000 fd:01 42     /system/lib64/libc.so\n";
        assert_eq!(candidates(maps), ["/data/local/tmp/lib x.so"]);
    }
}
