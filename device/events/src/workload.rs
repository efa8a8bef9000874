//! A command that is forked at once, and runs only when its events are in place.
#![allow(unsafe_code)]

use std::ffi::CString;
use std::fs::File;
use std::io::{PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsRawFd;
use std::time::Duration;

use nix::errno::Errno;
use nix::libc;
use nix::sys::prctl;
use nix::sys::resource::{Resource, UsageWho, getrusage, setrlimit};
use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::time::TimeValLike;
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{ForkResult, Pid, dup2_stdin, fork, setpgid};

use crate::system::original_file_limit;
use crate::{Error, Kind, Result};

/// How a workload ended, and the CPU time that it took.
#[derive(Clone, Copy, Debug, Default)]
pub struct Outcome {
    /// As a shell gives it: 128 and the signal's number for a death by signal.
    pub status: u8,
    pub user: Duration,
    pub system: Duration,
}

/// The process of a workload. It is killed if it still runs when this is dropped.
#[derive(Debug)]
pub(crate) struct Workload {
    pub pid: Pid,
    pub outcome: Option<Outcome>,
    program: String,
    has_own_group: bool,
    go: PipeWriter,
    failure: PipeReader,
}

fn children_times() -> [Duration; 2] {
    let times = getrusage(UsageWho::RUSAGE_CHILDREN).map(|usage| [usage.user_time(), usage.system_time()]);
    times.map(|times| times.map(|time| Duration::from_micros(time.num_microseconds() as u64))).unwrap_or_default()
}

impl Workload {
    /// A `detached` workload has no input, and a process group of its own that signals go to.
    pub fn fork(words: &[String], detached: bool) -> Result<Self> {
        let cannot = |error: std::io::Error| Error::cannot("start the workload", error);
        let arguments =
            words.iter().map(|word| CString::new(word.as_str())).collect::<std::result::Result<Vec<_>, _>>();
        let arguments = arguments.map_err(|error| cannot(error.into()))?;
        let pointers: Vec<_> = arguments.iter().map(|word| word.as_ptr()).chain([std::ptr::null()]).collect();
        let (mut wait, go) = std::io::pipe().map_err(cannot)?;
        let (failure, mut report) = std::io::pipe().map_err(cannot)?;
        let nothing = if detached { File::open("/dev/null").ok() } else { None };
        let limit = original_file_limit();
        // SAFETY: until it execs or exits, the child only makes system calls, on data prepared above.
        if let ForkResult::Parent { child } = unsafe { fork() }.map_err(|errno| cannot(errno.into()))? {
            let program = words.first().cloned().unwrap_or_default();
            return Ok(Self { pid: child, outcome: None, program, has_own_group: detached, go, failure });
        }
        let _ = nix::unistd::close(go.as_raw_fd());
        let _ = nothing.map(|nothing| dup2_stdin(&nothing).and_then(|()| setpgid(Pid::from_raw(0), Pid::from_raw(0))));
        let _ = limit.map(|(soft, hard)| setrlimit(Resource::RLIMIT_NOFILE, soft, hard));
        let _ = prctl::set_pdeathsig(Signal::SIGTERM);
        if wait.read_exact(&mut [0]).is_ok() {
            let _ = SigSet::empty().thread_set_mask();
            // SAFETY: `pointers` ends with a null, and its strings live in `arguments`. Rust ignores
            // SIGPIPE, which a workload must not inherit. An adbd that a script has started in the background
            // ignores SIGINT, and a detached workload only gets the one that the user means for it.
            unsafe {
                if detached {
                    libc::signal(libc::SIGINT, libc::SIG_DFL);
                }
                libc::signal(libc::SIGPIPE, libc::SIG_DFL);
                libc::execvp(pointers[0], pointers.as_ptr());
            }
            let _ = report.write_all(&Errno::last_raw().to_le_bytes());
        }
        // SAFETY: leaves without running the parent's destructors.
        unsafe { libc::_exit(127) }
    }

    pub fn start(&mut self) -> Result<()> {
        let mut errno = [0; 4];
        let _ = self.go.write_all(&[1]);
        if self.failure.read_exact(&mut errno).is_err() {
            return Ok(());
        }
        let errno = Errno::from_raw(i32::from_le_bytes(errno));
        let hint =
            if errno == Errno::ENOENT { "; give the path that it has on the machine being measured" } else { "" };
        Err(Error::new(Kind::Other, format!("cannot run '{}': {}{hint}", self.program, errno.desc())))
    }

    pub fn signal(&self, signal: Signal) {
        let _ = kill(if self.has_own_group { Pid::from_raw(-self.pid.as_raw()) } else { self.pid }, signal);
    }

    pub fn has_exited(&mut self) -> bool {
        if self.outcome.is_none() {
            let before = children_times();
            let status = match waitpid(self.pid, Some(WaitPidFlag::WNOHANG)) {
                Ok(WaitStatus::Exited(_, code)) => code as u8,
                Ok(WaitStatus::Signaled(_, signal, _)) => 128 + signal as u8,
                Ok(_) => return false,
                Err(_) => 1,
            };
            let [user, system] = children_times();
            self.outcome = Some(Outcome {
                status,
                user: user.saturating_sub(before[0]),
                system: system.saturating_sub(before[1]),
            });
        }
        true
    }
}

impl Drop for Workload {
    fn drop(&mut self) {
        if !self.has_exited() {
            self.signal(Signal::SIGKILL);
            let _ = kill(self.pid, Signal::SIGKILL);
            let _ = waitpid(self.pid, None);
        }
    }
}
