//! The commands that run on the machine being measured. The host links them too, for `--local`.
#![cfg(target_os = "linux")]

mod doctor;
mod job;
mod list;
mod privilege;
mod probe;
mod record;
mod stat;
mod top;

use std::io::Write;

use dp_args::{Exit, note};
use dp_events::{Error, Kind, Result};
use job::{Context, Job};

/// What `--check` exits with where more privilege may help.
const DENIED: u8 = 77;

/// Runs a command line, without the program's name, and returns the exit status.
pub fn main(words: &[String]) -> u8 {
    if let [first, session, rest @ ..] = words
        && first == "supervise"
    {
        return privilege::serve_host(session, rest);
    }
    let (context, words) = Context::split_off(words);
    conclude(parse(words).and_then(|job| match job {
        None => Ok(0),
        Some(job) if context.is_check => Ok(if job.is_denied() { DENIED } else { 0 }),
        Some(job) if context.is_supervised => job.run(words, context),
        Some(job) => privilege::run(&job, words, None),
    }))
}

/// `None` if the words only asked for help, which has been printed.
fn parse(words: &[String]) -> Result<Option<Job>> {
    match Job::parse(words) {
        Ok(job) => Ok(Some(job)),
        Err(Exit::Help(text)) => print(&format!("{}\n", text.trim_end())).map(|()| None),
        Err(Exit::Usage(message)) => Err(Error::new(Kind::Usage, message)),
    }
}

fn conclude(result: Result<u8>) -> u8 {
    result.unwrap_or_else(|error| {
        note!("error: {error}");
        if error.kind == Kind::Usage { 2 } else { 1 }
    })
}

/// A reader that has gone, as `head` does, is no failure.
fn print(text: &str) -> Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(Error::cannot("write the output", error)),
        _ => Ok(()),
    }
}
