//! Text for a terminal, which goes through the user's pager once it is longer than the screen.

use std::io::{self, Write};
use std::process::{Child, Command, Stdio};

/// Where the text is going.
enum Sink {
    /// It may yet fit the screen.
    Held {
        text: Vec<u8>,
        lines_left: usize,
    },
    Pager(Child),
    Stdout,
}

/// The standard output, perhaps by way of a pager. Dropping it waits until the user has left the pager.
pub struct Paged {
    sink: Sink,
    /// Called when the pager has started.
    on_start: fn(),
}

/// `None` if the user wants none, or it is not installed.
fn start_pager() -> Option<Child> {
    let line = std::env::var("PAGER").unwrap_or_else(|_| "less".into());
    let mut words = line.split_whitespace();
    let mut command = Command::new(words.next()?);
    if std::env::var_os("LESS").is_none() {
        // As for git: keep the colours, and leave the text on the screen.
        command.env("LESS", "FRX");
    }
    command.args(words).stdin(Stdio::piped()).spawn().ok()
}

impl Paged {
    /// With no `height`, nothing is paged.
    pub fn new(height: Option<usize>, on_start: fn()) -> Self {
        let sink = height.map_or(Sink::Stdout, |lines_left| Sink::Held { text: Vec::new(), lines_left });
        Self { sink, on_start }
    }

    fn release(&mut self, sink: Sink) -> io::Result<()> {
        if matches!(sink, Sink::Pager(_)) {
            (self.on_start)();
        }
        match std::mem::replace(&mut self.sink, sink) {
            Sink::Held { text, .. } => self.write_all(&text),
            _ => Ok(()),
        }
    }
}

impl Write for Paged {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.sink {
            Sink::Held { text, lines_left } => {
                text.extend_from_slice(bytes);
                *lines_left = lines_left.saturating_sub(bytes.iter().filter(|&&byte| byte == b'\n').count());
                if *lines_left == 0 {
                    self.release(start_pager().map_or(Sink::Stdout, Sink::Pager))?;
                }
                Ok(bytes.len())
            }
            Sink::Pager(pager) => pager.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?.write(bytes),
            Sink::Stdout => io::stdout().write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        if matches!(self.sink, Sink::Held { .. }) {
            self.release(Sink::Stdout)?;
        }
        io::stdout().flush()
    }
}

impl Drop for Paged {
    fn drop(&mut self) {
        let _ = self.flush();
        if let Sink::Pager(pager) = &mut self.sink {
            let _ = pager.wait();
        }
    }
}
