//! Keeps the recorder alive when a file that it has mapped is cut short. Reading past the new end would kill it.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicUsize, Ordering};

use nix::libc;
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};

use crate::system::page_size;

static PAGE_SIZE: AtomicUsize = AtomicUsize::new(1);

/// While this lives, a page that a mapped file has lost reads as zeros. No check ahead of each read could do
/// that: the file may be cut between the two.
#[derive(Debug)]
pub struct TruncationGuard {
    earlier: Option<SigAction>,
}

extern "C" fn map_zeros(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    let size = PAGE_SIZE.load(Ordering::Relaxed);
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
    // SAFETY: the kernel passes a valid `info`, and a handler may make these calls. The page that is replaced can
    // no longer be read, and files are only ever mapped for reading.
    unsafe {
        let page = (*info).si_addr().map_addr(|address| address & !(size - 1));
        let is_lost_page = (*info).si_code == libc::BUS_ADRERR;
        if !is_lost_page || libc::mmap(page, size, libc::PROT_READ, flags, -1, 0) == libc::MAP_FAILED {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
}

impl TruncationGuard {
    pub fn install() -> Self {
        PAGE_SIZE.store(page_size(), Ordering::Relaxed);
        let action = SigAction::new(SigHandler::SigAction(map_zeros), SaFlags::empty(), SigSet::empty());
        // SAFETY: the handler makes only system calls.
        Self { earlier: unsafe { sigaction(Signal::SIGBUS, &action) }.ok() }
    }
}

impl Drop for TruncationGuard {
    fn drop(&mut self) {
        if let Some(earlier) = &self.earlier {
            // SAFETY: this was the action before.
            let _ = unsafe { sigaction(Signal::SIGBUS, earlier) };
        }
    }
}
