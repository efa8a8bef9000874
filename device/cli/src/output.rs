//! Results on stdout, and a failure on stderr.

use std::io::Write;

use dp_args::note;
use dp_events::{Error, Kind, Result};

/// Prints the error, if there is one, and returns the exit status.
pub fn conclude(result: Result<u8>) -> u8 {
    result.unwrap_or_else(|error| {
        note!("error: {error}");
        if error.kind == Kind::Usage { 2 } else { 1 }
    })
}

/// A reader that has gone, as `head` does, is no failure.
pub fn print(text: &str) -> Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(Error::cannot("write the output", error)),
        _ => Ok(()),
    }
}
