//! Runs a blocking call on a thread of its own, so that a silent device is a time-out and not a hang.

use std::io::{self, Write};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::time::Duration;

use anyhow::{Result, anyhow};

const DEFAULT_PATIENCE: Duration = Duration::from_secs(20);

/// How long a device may say nothing.
pub(crate) fn patience() -> Duration {
    let seconds = std::env::var("DROIDPERF_TIMEOUT").ok().and_then(|text| text.trim().parse().ok());
    seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).unwrap_or(DEFAULT_PATIENCE)
}

/// How long the device has said nothing. It is counted in short waits and not by the clock, which also
/// runs while this process is stopped by Ctrl-Z.
#[derive(Debug, Default)]
pub(crate) struct Silence(pub Duration);

impl Silence {
    const STEP: Duration = Duration::from_millis(50);

    /// Waits one step.
    pub fn listen<T>(&mut self, events: &Receiver<Event<T>>) -> Result<Event<T>, RecvTimeoutError> {
        let event = events.recv_timeout(Self::STEP);
        self.0 = if event.is_ok() { Duration::ZERO } else { self.0 + Self::STEP };
        event
    }
}

pub(crate) fn no_answer() -> anyhow::Error {
    let seconds = patience().as_secs_f64();
    anyhow!(
        "no answer from adb or the device for {seconds} s; check the cable, or set DROIDPERF_TIMEOUT to wait longer"
    )
}

/// What a call on its own thread reports.
pub(crate) enum Event<T> {
    Output(Vec<u8>),
    Errors(Vec<u8>),
    /// Something was sent to the device.
    Progress,
    Done(Result<T>),
}

/// The call's way to report. Once nobody listens, writing fails, and adb_client drops the connection.
pub(crate) struct Pipe<T> {
    sender: SyncSender<Event<T>>,
    wrap: fn(Vec<u8>) -> Event<T>,
}

impl<T> Pipe<T> {
    pub fn carrying(&self, wrap: fn(Vec<u8>) -> Event<T>) -> Self {
        Self { sender: self.sender.clone(), wrap }
    }
}

impl<T> Write for Pipe<T> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.sender
            .send((self.wrap)(bytes.to_vec()))
            .map(|()| bytes.len())
            .map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(crate) fn start<T: Send + 'static>(
    call: impl FnOnce(&mut Pipe<T>) -> Result<T> + Send + 'static,
) -> Receiver<Event<T>> {
    let (sender, receiver) = sync_channel(64);
    std::thread::spawn(move || {
        let mut pipe = Pipe { sender, wrap: Event::Output };
        let result = call(&mut pipe);
        let _ = pipe.sender.send(Event::Done(result));
    });
    receiver
}

/// Runs `call`, and copies what it writes to `out`.
pub(crate) fn watch<T: Send + 'static>(
    out: &mut dyn Write,
    call: impl FnOnce(&mut Pipe<T>) -> Result<T> + Send + 'static,
) -> Result<T> {
    let events = start(call);
    let mut silence = Silence::default();
    loop {
        match silence.listen(&events) {
            Ok(Event::Output(bytes) | Event::Errors(bytes)) => out.write_all(&bytes)?,
            Ok(Event::Progress) => {}
            Ok(Event::Done(result)) => return result,
            Err(RecvTimeoutError::Timeout) if silence.0 < patience() => {}
            Err(RecvTimeoutError::Timeout) => return Err(no_answer()),
            Err(RecvTimeoutError::Disconnected) => return Err(anyhow!("adb gave an answer that could not be read")),
        }
    }
}
