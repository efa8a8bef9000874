//! Runs a command in the background, on a device or here, and hands over its output.

use std::io::{self, Write};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use dp_adb::{Device, Streams};

use crate::terminal;

const MAX_HELD: usize = 1 << 16;

struct Chunks(SyncSender<Vec<u8>>);

impl Write for Chunks {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.send(bytes.to_vec()).map(|()| bytes.len()).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Goes to stderr until it is told to hold back, for while the browser has the screen.
#[derive(Clone, Default)]
struct Messages(Arc<Mutex<Option<Vec<u8>>>>);

impl Messages {
    fn replace(&self, held: Option<Vec<u8>>) -> Option<Vec<u8>> {
        std::mem::replace(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner), held)
    }
}

impl Write for Messages {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner) {
            Some(held) => {
                held.extend(bytes);
                held.drain(..held.len().saturating_sub(MAX_HELD));
                Ok(bytes.len())
            }
            None => io::stderr().write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A command that is running, and its output so far.
pub struct Link {
    chunks: Receiver<Vec<u8>>,
    messages: Messages,
    is_done: Arc<AtomicBool>,
    thread: JoinHandle<Result<u8>>,
}

/// The end of its input tells a supervised command to stop.
fn run_here(words: &[String], mut out: Chunks, mut errors: Messages) -> Result<u8> {
    let mut command = Command::new(std::env::current_exe()?);
    command.arg("--supervised").args(words).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn()?;
    let (mut stdout, mut stderr) = child.stdout.take().zip(child.stderr.take()).context("no pipes")?;
    let messages = std::thread::spawn(move || io::copy(&mut stderr, &mut errors));
    let _ = io::copy(&mut stdout, &mut out);
    drop(stdout);
    let status = child.wait()?.code().map_or(1, |code| code as u8);
    if status != 0 {
        let _ = messages.join();
    }
    Ok(status)
}

impl Link {
    pub fn start(device: Option<Device>, words: Vec<String>) -> Self {
        let (sender, chunks) = mpsc::sync_channel(1024);
        let messages = Messages::default();
        let is_done = Arc::new(AtomicBool::new(false));
        let mut out = Chunks(sender);
        let mut errors = messages.clone();
        let wants_stop = is_done.clone();
        let stops = move || terminal::stops() + usize::from(wants_stop.load(Ordering::Relaxed));
        let thread = std::thread::spawn(move || match device {
            Some(device) => device
                .run(&words, Streams { out: &mut out, errors: &mut errors, stops: &stops, wants_snapshot: &|| false }),
            None => run_here(&words, out, errors),
        });
        Self { chunks, messages, is_done, thread }
    }

    /// Appends what has arrived, and returns whether more may come.
    pub fn receive(&mut self, bytes: &mut Vec<u8>, patience: Duration) -> bool {
        let first = self.chunks.recv_timeout(patience);
        let is_open = first != Err(RecvTimeoutError::Disconnected);
        first.into_iter().chain(self.chunks.try_iter()).for_each(|chunk| bytes.extend(chunk));
        is_open
    }

    pub fn hold_messages(&self) {
        self.messages.replace(Some(Vec::new()));
    }

    /// Stops the command, and returns its exit status.
    pub fn finish(self) -> Result<u8> {
        self.is_done.store(true, Ordering::Relaxed);
        drop(self.chunks);
        let _ = io::stderr().write_all(&self.messages.replace(None).unwrap_or_default());
        self.thread.join().map_err(|_| anyhow!("the connection's thread failed"))?
    }
}
