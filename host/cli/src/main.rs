//! The host tool. This file picks the command; each command only wires stages together.

mod abis;
mod command;
mod commands;
mod flags;
mod folder_of_runs;
mod foreign;
mod heap;
mod live;
mod load;
mod pager;
mod snapshot_signal;
mod target;
mod terminal;
mod timed_symbols;
mod transfer;
mod usage;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use command::{Setting, summaries};
use commands::{HOST_COMMANDS, measure};
use dp_args::spelling::suggestion;
use dp_args::{Command, note};
use target::Choice;
use usage::{Early, Status, usage};

fn overview() -> String {
    let commands: String = summaries(HOST_COMMANDS).map(|(name, summary)| format!("  {name:14}{summary}\n")).collect();
    format!(
        "Usage: droidperf [-s SERIAL | --local] [--device-binary FILE] COMMAND ...\n\n\
         perf for Android. `droidperf COMMAND --help` has each command's flags.\n\n\
         Commands:\n{commands}\n\
         Options:\n  \
         -s SERIAL             the device (default: ANDROID_SERIAL, else the only one)\n  \
         --local               measure this Linux machine, with no adb\n  \
         --device-binary FILE  deploy this file instead of the built-in one\n  \
         --version             print the version, and the ABIs that are built in\n\n\
         Examples:\n  \
         droidperf record --why --service surfaceflinger --duration 10\n  \
         droidperf why\n  \
         droidperf report\n  \
         droidperf annotate"
    )
}

fn run(words: &[String]) -> Result<u8> {
    let (choice, words) = Choice::split_off(words)?;
    let Some((name, rest)) = words.split_first() else { return Err(usage(overview())) };
    if let Some(command) = Command::parse(name, rest) {
        return measure::run(&command.map_err(Early)?, words, &choice);
    }
    if let Some(entry) = HOST_COMMANDS.iter().find(|entry| entry.name == name) {
        let outcome = (entry.run)(rest, &Setting { choice: &choice, host_commands: HOST_COMMANDS });
        load::check_files_are_whole()?;
        return outcome.map(|()| 0);
    }
    if let Some(advice) = foreign::advice_for(name) {
        return Err(usage(format!("`{name}` is not supported: {advice}")));
    }
    let done = match (name.as_str(), rest) {
        ("help", [command]) => return run(&[command.clone(), "--help".into()]),
        ("help" | "-h" | "--help", _) => Ok(writeln!(io::stdout(), "{}", overview())?),
        ("version" | "-V" | "--version", _) => Ok(writeln!(io::stdout(), "{}", target::version())?),
        _ => {
            let nearest = suggestion(name, summaries(HOST_COMMANDS).map(|(name, _)| name));
            let hint = if nearest.is_empty() { "; see `droidperf --help`" } else { &nearest };
            Err(usage(format!("`{name}` is not a command{hint}")))
        }
    };
    done.map(|()| 0)
}

fn conclude(error: &anyhow::Error) -> u8 {
    if let Some(&Status(status)) = error.downcast_ref() {
        return status;
    }
    let is_unread = error.downcast_ref::<io::Error>().is_some_and(|it| it.kind() == io::ErrorKind::BrokenPipe);
    match error.downcast_ref() {
        _ if is_unread => 0,
        Some(Early(dp_args::Exit::Help(text))) => u8::from(writeln!(io::stdout(), "{}", text.trim_end()).is_err()),
        Some(Early(dp_args::Exit::Usage(text))) if text.starts_with("Usage:") => {
            let _ = writeln!(io::stderr(), "{text}");
            2
        }
        early => {
            note!("error: {error:#}");
            if early.is_some() { 2 } else { 1 }
        }
    }
}

fn main() -> ExitCode {
    heap::map_large_blocks();
    let words: Result<Vec<_>, _> = std::env::args_os().skip(1).map(|word| word.into_string()).collect();
    let words = words.map_err(|word| usage(format!("the argument {} is not UTF-8", word.display())));
    // Under --local, the device's code starts this program again, with a flag of its own first.
    let is_restart = |word: &String| ["--supervised", "--check", "--out-fd="].iter().any(|it| word.starts_with(it));
    let status = words.and_then(|words| match words.first() {
        Some(first) if is_restart(first) => target::run_here(&words),
        _ => run(&words),
    });
    status.unwrap_or_else(|error| conclude(&error)).into()
}
