//! Finds the file that the user means by a library's name, which may lie inside an APK.

use std::path::Path;

use dp_symbols::{Bytes, FileOffset, apk, file_name};

use crate::android::LIBRARY_FOLDERS;
use crate::system::{identity, names_in};
use crate::{Result, fail, procfs};

/// `libc` and `libc.so` both stand for `libc.so.6`.
fn is_called(path: &str, name: &str) -> bool {
    let Some(rest) = file_name(path).strip_prefix(name) else { return false };
    rest.is_empty() || rest.starts_with(".so") || name.ends_with(".so") && rest.starts_with('.')
}

fn is_elf(path: &str) -> bool {
    apk::open(path).is_ok_and(|(bytes, _)| bytes.starts_with(b"\x7fELF"))
}

/// The files whose code a process has mapped. The kernel names only the APK of a library that is mapped from one.
pub fn mapped_files(pid: i32) -> Vec<String> {
    let mut paths = Vec::new();
    for map in procfs::code_maps(pid) {
        if !apk::is_archive(&map.path) {
            paths.push(map.path.into_owned());
        } else if let Ok(archive) = Bytes::open(Path::new(&*map.path)) {
            let libraries = apk::libraries(&archive);
            let library = libraries.iter().find(|library| library.offset_of(FileOffset(map.offset)).is_some());
            paths.extend(library.map(|library| format!("{}{}{}", map.path, apk::SEPARATOR, library.name)));
        }
    }
    paths
}

fn installed_file(name: &str) -> Option<String> {
    let multiarch = format!("/lib/{}-linux-gnu", identity().machine);
    let others = [".", &multiarch, "/lib/arm-linux-gnueabihf", "/usr/lib64", "/usr/lib"];
    LIBRARY_FOLDERS.into_iter().chain(others).find_map(|folder| {
        let mut paths = names_in(folder).into_iter().map(|file| format!("{folder}/{file}"));
        paths.find(|path| is_called(path, name) && is_elf(path))
    })
}

/// A name without a slash is looked for in the maps of `pids`, then in the system's folders. With no `pids`, as
/// for `probe -x`, any process may have it mapped.
pub fn find_file(name: &str, pids: &[i32]) -> Result<String> {
    if name.contains('/') {
        let absolute = std::path::absolute(name).unwrap_or_else(|_| name.into());
        return Ok(absolute.to_string_lossy().into_owned());
    }
    let mapped_by = |pid: i32| mapped_files(pid).into_iter().find(|path| is_called(path, name) && is_elf(path));
    if let Some(path) = pids.iter().find_map(|&pid| mapped_by(pid)).or_else(|| installed_file(name)) {
        return find_file(&path, &[]);
    }
    let everyone = if pids.is_empty() { procfs::processes() } else { Vec::new() };
    let mut found = everyone.into_iter().filter_map(mapped_by);
    let Some(first) = found.next() else {
        fail!(
            Other,
            "'{name}' is neither in the target's maps nor in the system's library folders; give its whole path, \
             which inside an APK is like base.apk!/lib/arm64-v8a/libx.so"
        );
    };
    match found.find(|other| *other != first) {
        Some(other) => fail!(Other, "both {first} and {other} are in use; give the whole path of one"),
        None => Ok(first),
    }
}
