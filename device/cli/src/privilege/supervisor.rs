//! Stays beside a job that runs as someone else: passes signals on, and shows the host that it lives.

use std::io::Write;
use std::os::fd::AsFd;
use std::process::{ChildStdin, Command, Stdio};
use std::time::Duration;

use dp_args::protocol::Message;
use dp_events::{Error, Result, Signals, Wake, exit_status, spawn_with_signals};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

const HEARTBEAT: Duration = Duration::from_secs(1);

/// Runs one job. Shell may not signal root or an app, so each signal is a byte on the job's standard input.
pub struct Supervisor {
    signals: Option<Signals>,
}

/// Returns whether the host is still there.
pub fn tell(session: &str, message: Message) -> bool {
    std::io::stderr().write_all(message.encode(session).as_bytes()).is_ok()
}

/// A root manager's `su` is only a client of the daemon that runs the job, which outlives it. So the
/// job is told to stop, and has ended when nothing can read its input any more.
fn stop_orphan(mut input: ChildStdin) {
    if input.write_all(&[Signal::SIGHUP as u8]).is_ok() {
        let _ = poll(&mut [PollFd::new(input.as_fd(), PollFlags::empty())], PollTimeout::NONE);
    }
}

impl Supervisor {
    pub fn start(session: Option<&str>) -> Result<Self> {
        let Some(session) = session.map(str::to_owned) else { return Ok(Self { signals: None }) };
        let signals = Signals::catch(false)?;
        std::thread::spawn(move || {
            while tell(&session, Message::Alive(std::process::id())) {
                std::thread::sleep(HEARTBEAT);
            }
            let _ = kill(Pid::this(), Signal::SIGHUP);
        });
        Ok(Self { signals: Some(signals) })
    }

    pub fn run(self, mut command: Command) -> Result<u8> {
        let mut signals = self.signals.map_or_else(|| Signals::catch(false), Ok)?;
        let program = command.get_program().to_string_lossy().into_owned();
        let cannot = |error| Error::cannot(&format!("run {program}"), error);
        let mut child = spawn_with_signals(command.stdin(Stdio::piped())).map_err(cannot)?;
        let mut input = child.stdin.take();
        loop {
            if let Some(status) = child.try_wait().map_err(cannot)? {
                if let (None, Some(input)) = (status.code(), input) {
                    stop_orphan(input);
                }
                return Ok(exit_status(status));
            }
            let signal = match signals.wait(&[], HEARTBEAT) {
                Wake::Stop(signal, _) => signal,
                Wake::Snapshot => Signal::SIGUSR2,
                Wake::Child | Wake::Other => continue,
            };
            if let Some(input) = &mut input {
                let _ = input.write(&[signal as u8]);
            }
        }
    }
}
