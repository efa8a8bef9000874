//! Runs the device binary, and carries its output, its status and the user's Ctrl-C.

use std::io::{self, Write};
use std::sync::mpsc::RecvTimeoutError;
use std::time::Duration;

use adb_client::ADBDeviceExt;
use anyhow::{Result, anyhow};
use dp_args::protocol::{DEVICE_BINARY, Filter, Message};
use dp_args::shell::shell_line;

use crate::device::{Device, check_length};
use crate::watchdog::{self, Event, Silence};

/// A workload's child may keep the connection open after the end.
const LINGER: Duration = Duration::from_millis(500);

/// Where a command's output goes, and how it learns that it should stop.
pub struct Streams<'a> {
    pub out: &'a mut dyn Write,
    pub errors: &'a mut dyn Write,
    /// How many times the user has asked to stop so far. Each is passed on as SIGINT.
    pub stops: &'a dyn Fn() -> usize,
    /// Whether the user has asked for a snapshot since the last call. That is passed on as SIGUSR2.
    pub wants_snapshot: &'a dyn Fn() -> bool,
}

/// The command had started when contact was lost. On the device it finishes its file and ends.
#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
pub struct Disconnected(anyhow::Error);

/// Returns whether anyone still reads.
fn deliver(out: &mut dyn Write, bytes: &[u8]) -> io::Result<bool> {
    match out.write_all(bytes).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        other => other.map(|()| true),
    }
}

impl Device {
    /// Returns the exit status.
    pub fn run(&self, words: &[String], streams: Streams<'_>) -> Result<u8> {
        let session = format!("droidperf-{:016x}", fastrand::u64(..));
        let line = format!("exec {DEVICE_BINARY} supervise {session} {}", shell_line(words));
        check_length(&line)?;
        let client = self.client();
        let events = watchdog::start(move |pipe| {
            let mut errors = pipe.carrying(Event::Errors);
            Ok(client.shell_command(&line, Some(pipe), Some(&mut errors))?)
        });
        // `stat` prints its results to stderr. For other commands, a closed stderr is no reason to stop.
        let errors_are_results = words.first().is_some_and(|command| command == "stat");
        let mut filter = Filter::new(&session);
        let mut silence = Silence::default();
        let mut pid = None;
        let mut status = None;
        let mut stops_sent = 0;
        let mut is_unread = false;
        let failure = loop {
            let stops = (streams.stops)() + usize::from(is_unread);
            if let Some(pid) = pid.filter(|_| stops_sent < stops && status.is_none()) {
                stops_sent += 1;
                if let Err(error) = self.shell(&format!("kill -INT {pid}")) {
                    break error;
                }
            }
            if let Some(pid) = pid
                && (streams.wants_snapshot)()
                && let Err(error) = self.shell(&format!("kill -USR2 {pid}"))
            {
                break error;
            }
            match silence.listen(&events) {
                Ok(Event::Output(bytes)) => is_unread |= !deliver(streams.out, &bytes)?,
                Ok(Event::Errors(bytes)) => {
                    let (text, messages) = filter.feed(&bytes);
                    is_unread |= matches!(deliver(streams.errors, &text), Ok(false)) && errors_are_results;
                    for message in messages {
                        match message {
                            Message::Alive(supervisor) => pid = Some(supervisor),
                            Message::Status(code) => status = Some(code as u8),
                        }
                    }
                }
                Err(RecvTimeoutError::Timeout) if silence.0 < status.map_or_else(watchdog::patience, |_| LINGER) => {}
                Err(RecvTimeoutError::Timeout) => break watchdog::no_answer(),
                Ok(Event::Done(Err(error))) if pid.is_none() => break error,
                _ => break anyhow!("the connection to {} was lost", self.serial),
            }
        };
        status.ok_or_else(|| if pid.is_some() { Disconnected(failure).into() } else { failure })
    }

    /// Runs one of the device binary's errands, with whatever privilege it needs, and copies its output to `out`.
    pub fn errand(&self, words: &[&str], out: &mut dyn Write) -> Result<()> {
        let (words, mut errors) = (words.iter().map(|&word| word.to_owned()).collect::<Vec<_>>(), Vec::new());
        match self.run(&words, Streams { out, errors: &mut errors, stops: &|| 0, wants_snapshot: &|| false })? {
            0 => Ok(()),
            _ => Err(anyhow!("{}", String::from_utf8_lossy(&errors).trim().trim_start_matches("error: "))),
        }
    }
}
