//! Keeps the program alive when a file that it has mapped is cut short. Reading past the new end raises SIGBUS, and
//! no check ahead of each read could prevent that: the file may be cut between the two.
#![allow(unsafe_code)]

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The files that are mapped now.
struct Mapped {
    files: Vec<(Range<usize>, PathBuf)>,
    /// The first that has lost a page which was then read.
    cut_short: Option<PathBuf>,
}

static MAPPED: Mutex<Mapped> = Mutex::new(Mapped { files: Vec::new(), cut_short: None });

/// No mapped byte is read while this is held, so the signal's handler may take it too.
fn mapped() -> MutexGuard<'static, Mapped> {
    MAPPED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A mapped file that was cut short while it was read. What it had lost was read as zeros.
pub fn file_cut_short() -> Option<PathBuf> {
    mapped().cut_short.clone()
}

pub(crate) fn watch(mapping: &[u8], path: &Path) {
    #[cfg(unix)]
    handler::install();
    let start = mapping.as_ptr().addr();
    mapped().files.push((start..start + mapping.len(), path.to_owned()));
}

pub(crate) fn forget(mapping: &[u8]) {
    let files = &mut mapped().files;
    if let Some(index) = files.iter().rposition(|(range, _)| range.start == mapping.as_ptr().addr()) {
        files.swap_remove(index);
    }
}

/// Windows lets nobody cut a mapped file.
#[cfg(unix)]
mod handler {
    use std::ffi::{c_int, c_void};
    use std::sync::Once;

    use crate::truncation::mapped;

    /// Maps zeros from the lost page to the end of its file's mapping.
    fn mend(address: *mut c_void) -> bool {
        let mapped = &mut *mapped();
        let Some((range, path)) = mapped.files.iter_mut().find(|(range, _)| range.contains(&address.addr())) else {
            return false;
        };
        // Moved, since a handler must not allocate.
        mapped.cut_short.get_or_insert_with(|| std::mem::take(path));
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
        // SAFETY: the pages that are replaced lie in one of our read-only mappings, and can no longer be read.
        unsafe {
            let page = address.map_addr(|address| address & !(libc::sysconf(libc::_SC_PAGESIZE) as usize - 1));
            libc::mmap(page, range.end - page.addr(), libc::PROT_READ, flags, -1, 0) != libc::MAP_FAILED
        }
    }

    extern "C" fn on_fault(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
        // SAFETY: the kernel passes a valid `info`, and a handler may make these calls.
        unsafe {
            if (*info).si_code != libc::BUS_ADRERR || !mend((*info).si_addr()) {
                libc::signal(signal, libc::SIG_DFL);
                libc::raise(signal);
            }
        }
    }

    pub(super) fn install() {
        static INSTALLED: Once = Once::new();
        // SAFETY: `sigaction` is plain integers, and the handler has the signature that SA_SIGINFO asks for.
        INSTALLED.call_once(|| unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = on_fault as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO;
            libc::sigaction(libc::SIGBUS, &raw const action, std::ptr::null_mut());
        });
    }
}

#[cfg(unix)]
#[cfg(test)]
mod tests {
    use super::*;
    use crate::Bytes;

    #[test]
    fn what_a_file_has_lost_reads_as_zeros_and_the_file_is_named() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, vec![7; 1 << 20]).unwrap();
        let bytes = Bytes::open(file.path()).unwrap();
        file.as_file().set_len(1 << 16).unwrap();
        assert_eq!(bytes.iter().filter(|&&byte| byte == 7).count(), 1 << 16);
        assert_eq!(file_cut_short().as_deref(), Some(file.path()));
    }
}
