//! The commands that run on the machine being measured. The host links them too, for `--local`.
#![cfg(target_os = "linux")]

mod context;
mod doctor;
mod future_tasks;
mod job;
mod leftovers;
mod list;
mod output;
mod output_file;
mod privilege;
mod probe;
mod record;
mod simpleperf;
mod stat;
mod top;

use context::Context;
pub use dp_recorder::mark_as_local;
use job::parse;
use output::conclude;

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
        Some(job) if context.is_supervised => {
            dp_events::end_on_input(job.command().is_some());
            job.run(words, context)
        }
        Some(job) => privilege::run(&job, words, None),
    }))
}
