//! Signals as something to wait for, beside descriptors and a deadline.

use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};

use crate::process::{end_on_input, reset_signal};
use crate::{Error, Result};

/// What ended a wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wake {
    /// A request to stop, and whether a terminal sent it to our children as well.
    Stop(Signal, bool),
    Child,
    /// SIGUSR2, which asks `record` for a snapshot.
    Snapshot,
    /// The time is up, or a descriptor is ready.
    Other,
}

/// The signals that this process acts on.
#[derive(Debug)]
pub struct Signals {
    signals: SignalFd,
    /// Standard input carries the supervisor's signals, a byte each, and its end is a hang-up.
    watches_input: bool,
}

impl Signals {
    /// Call this before any thread starts, so that all of them block the signals.
    pub fn catch(watches_input: bool) -> Result<Self> {
        if watches_input {
            end_on_input(false);
        }
        let mut caught = SigSet::from_iter([Signal::SIGINT, Signal::SIGTERM, Signal::SIGCHLD, Signal::SIGUSR2]);
        // While SIGCHLD is ignored, children are reaped unseen. An ignored SIGHUP is `nohup`.
        reset_signal(Signal::SIGCHLD, false);
        if !reset_signal(Signal::SIGHUP, true) {
            caught.add(Signal::SIGHUP);
        }
        // With SIGXFSZ blocked, a limit on file size is an error from `write`, like a full disk.
        let blocked = (caught | Signal::SIGXFSZ).thread_block();
        let signals =
            blocked.and_then(|()| SignalFd::with_flags(&caught, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK));
        Ok(Self { signals: signals.map_err(|errno| Error::cannot("catch signals", errno))?, watches_input })
    }

    pub fn wait(&mut self, others: &[BorrowedFd<'_>], timeout: Duration) -> Wake {
        const SENT_BY_KERNEL: i32 = 0x80;
        let input = std::io::stdin();
        let own = [Some(self.signals.as_fd()), self.watches_input.then(|| input.as_fd())];
        let mut fds: Vec<_> =
            own.iter().flatten().chain(others).map(|fd| PollFd::new(*fd, PollFlags::POLLIN)).collect();
        let _ = ppoll(&mut fds, Some(timeout.into()), None);
        if let Some(Ok(Some(info))) = (fds[0].any() == Some(true)).then(|| self.signals.read_signal()) {
            return match Signal::try_from(info.ssi_signo as i32) {
                Ok(Signal::SIGCHLD) | Err(_) => Wake::Child,
                Ok(Signal::SIGUSR2) => Wake::Snapshot,
                Ok(signal) => Wake::Stop(signal, info.ssi_code == SENT_BY_KERNEL),
            };
        }
        if !self.watches_input || fds[1].any() != Some(true) {
            return Wake::Other;
        }
        let mut byte = [0];
        self.watches_input = nix::unistd::read(&input, &mut byte) == Ok(1);
        match Signal::try_from(i32::from(byte[0])) {
            Ok(Signal::SIGUSR2) => Wake::Snapshot,
            signal => Wake::Stop(signal.unwrap_or(Signal::SIGHUP), false),
        }
    }
}
