//! Keeps a process from running while its events are opened.
#![allow(unsafe_code)]

use nix::libc::{self, c_long};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;

fn trace(request: c_long, pid: i32, data: c_long) -> bool {
    // SAFETY: none of the requests that are made here takes a pointer.
    unsafe { libc::syscall(libc::SYS_ptrace, request, pid as c_long, 0 as c_long, data) == 0 }
}

/// A main thread that is stopped until this is dropped, or until droidperf dies. Unlike with SIGSTOP,
/// its parent is not told.
#[derive(Debug)]
pub struct Hold {
    pid: i32,
    /// A signal that it was about to get when it stopped, or 0.
    signal: c_long,
}

impl Hold {
    /// `None` if the process has gone, or has a debugger.
    pub fn new(pid: i32) -> Option<Self> {
        if !trace(libc::PTRACE_SEIZE as c_long, pid, 0) {
            return None;
        }
        trace(libc::PTRACE_INTERRUPT as c_long, pid, 0);
        // It stops on its way back to user space, with its exec complete and its command line in place.
        let signal = match waitpid(Pid::from_raw(pid), Some(WaitPidFlag::__WALL)) {
            Ok(WaitStatus::Stopped(_, signal)) => signal as c_long,
            _ => 0,
        };
        Some(Self { pid, signal })
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        trace(libc::PTRACE_DETACH as c_long, self.pid, self.signal);
    }
}
