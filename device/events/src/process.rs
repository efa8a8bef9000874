//! What passes from a process to its children, and the terminal that it may have.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::libc;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{SigHandler, SigSet, Signal, raise, signal};

/// Starts a child without the signals blocked that [`crate::Signals`] catches.
pub fn spawn_with_signals(command: &mut Command) -> io::Result<Child> {
    // SAFETY: the closure makes one system call, which is safe between fork and exec.
    unsafe { command.pre_exec(|| Ok(SigSet::empty().thread_set_mask()?)) }.spawn()
}

/// As a shell gives it: 128 and the signal's number for a death by signal.
pub fn exit_status(status: ExitStatus) -> u8 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8
}

/// Gives a signal its default action, unless it `stays_ignored`. Returns whether it was ignored.
pub(crate) fn reset_signal(which: Signal, stays_ignored: bool) -> bool {
    // SAFETY: neither action runs any code of ours.
    let set = |action| unsafe { signal(which, action) };
    let was_ignored = matches!(set(SigHandler::SigIgn), Ok(SigHandler::SigIgn));
    if !(was_ignored && stays_ignored) {
        let _ = set(SigHandler::SigDfl);
    }
    was_ignored
}

/// While this is on, any input ends the process with SIGTERM. A supervisor passes its signals on as input, which
/// nothing reads while events are set up.
pub fn end_on_input(is_on: bool) {
    const F_SETSIG: libc::c_int = 10;
    // SAFETY: these commands take plain integers.
    unsafe {
        let flags = libc::fcntl(0, libc::F_GETFL) & !libc::O_ASYNC;
        if is_on {
            libc::fcntl(0, libc::F_SETOWN, libc::getpid());
            libc::fcntl(0, F_SETSIG, libc::SIGTERM);
        }
        libc::fcntl(0, libc::F_SETFL, if is_on { flags | libc::O_ASYNC } else { flags });
    }
    let input = io::stdin();
    if is_on && poll(&mut [PollFd::new(input.as_fd(), PollFlags::POLLIN)], PollTimeout::ZERO) == Ok(1) {
        let _ = raise(Signal::SIGTERM);
    }
}

/// Returns the descriptor that a child will find the file at.
pub fn pass_to_children(file: &impl AsFd) -> io::Result<i32> {
    fcntl(file, FcntlArg::F_SETFD(FdFlag::empty()))?;
    Ok(file.as_fd().as_raw_fd())
}

pub fn inherited_file(descriptor: i32) -> io::Result<File> {
    // SAFETY: it is not -1, and is borrowed only for a `dup`, which fails cleanly if it is not open.
    unsafe { BorrowedFd::borrow_raw(descriptor.max(0)) }.try_clone_to_owned().map(File::from)
}

/// (columns, rows). A terminal that does not know, as under an old adb, is taken as 80 by 24.
pub fn terminal_size(terminal: &File) -> Option<(usize, usize)> {
    let mut size = libc::winsize { ws_row: 0, ws_col: 0, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: TIOCGWINSZ writes one `winsize`.
    let is_terminal = unsafe { libc::ioctl(terminal.as_raw_fd(), libc::TIOCGWINSZ, &raw mut size) } == 0;
    is_terminal.then_some(if size.ws_row == 0 { (80, 24) } else { (size.ws_col.into(), size.ws_row.into()) })
}
