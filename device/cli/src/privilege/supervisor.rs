//! Stays beside a job that runs as someone else: passes signals on, and shows the host that it lives.

use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use dp_args::protocol::Message;
use dp_events::{Error, Result, Signals, Wake, spawn_with_signals};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

const HEARTBEAT: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signalling {
    /// Shell may not signal root or an app, so each signal is a byte on the job's standard input.
    ByInput,
    /// simpleperf stops on a signal, or when its standard input closes.
    Directly,
}

pub struct Supervisor {
    signals: Option<Signals>,
}

/// Returns whether the host is still there.
pub fn tell(session: &str, message: Message) -> bool {
    std::io::stderr().write_all(message.encode(session).as_bytes()).is_ok()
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

    pub fn run(&mut self, mut command: Command, signalling: Signalling) -> Result<u8> {
        let mut signals = self.signals.take().map_or_else(|| Signals::catch(false), Ok)?;
        let program = command.get_program().to_string_lossy().into_owned();
        let cannot = |error| Error::cannot(&format!("run {program}"), error);
        let mut child = spawn_with_signals(command.stdin(Stdio::piped())).map_err(cannot)?;
        let mut input = child.stdin.take();
        loop {
            if let Some(status) = child.try_wait().map_err(cannot)? {
                return Ok(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8);
            }
            match (signals.wait(&[], HEARTBEAT), signalling) {
                (Wake::Stop(signal, _), Signalling::ByInput) => _ = input.as_mut().map(|it| it.write(&[signal as u8])),
                (Wake::Stop(..), Signalling::Directly) => {
                    let _ = kill(Pid::from_raw(child.id() as i32), Signal::SIGINT);
                    input = None;
                }
                _ => {}
            }
        }
    }
}
