//! The commands that run where the measuring is. Files that they name are the host's.

use std::fs::File;
use std::io::{self, Seek};
use std::path::Path;

use anyhow::{Context, Result};
use dp_adb::{Device, staged_file};
use dp_args::protocol::COUNTS_SUFFIX;
use dp_args::{Command, Record, Stat, note};

use super::{record, top};
use crate::target::{Choice, run_here, run_on};
use crate::transfer::{Origin, Output};
use crate::usage::Early;
use crate::{folder_of_runs, timed_symbols};

/// `record -r`. It stops at the first run that fails.
fn repeat(command: &Command, flags: &Record, count: u32, words: &[String], choice: &Choice) -> Result<u8> {
    let folder = Path::new(flags.output());
    let mut earlier = folder_of_runs::open(folder)?;
    let last = if flags.append { earlier.drain(..).max().unwrap_or(0) } else { 0 };
    for number in last.saturating_add(1)..=last.saturating_add(count) {
        let path = folder_of_runs::unfinished(folder, number).display().to_string();
        let words =
            command.rewrite(&words[1..], &["--output", "--repeat", "--append"], &["--output", &path, "--one-run"]);
        let one = Command::parse(&words[0], &words[1..]).context("record is no command")?.map_err(Early)?;
        let status = run(&one, &words, choice)?;
        if status != 0 {
            note!("warning: run {number} ended with status {status}, so it does not count, and no more are made");
            return Ok(status);
        }
        earlier.drain(..).try_for_each(|old| folder_of_runs::set_aside(folder, old))?;
        folder_of_runs::admit(folder, number)?;
    }
    Ok(0)
}

/// `words` starts with the command's name.
pub fn run(command: &Command, words: &[String], choice: &Choice) -> Result<u8> {
    if let Command::Record(flags @ Record { repeat: Some(count), .. }, _) = command {
        return repeat(command, flags, *count, words, choice);
    }
    let symbols = match command {
        Command::Record(flags, _) => timed_symbols::flags(&flags.latency, &flags.symfs)?,
        Command::Stat(flags, _) => timed_symbols::flags(&flags.latency, &flags.symfs)?,
        _ => Vec::new(),
    };
    let words = &[&words[..1], &symbols, &words[1..]].concat();
    let app = command.selection().and_then(|selection| selection.app.clone());
    let connect =
        || Ok(Origin { device: (!choice.is_local).then(|| choice.connect()).transpose()?, app, shows_progress: true });
    match command {
        Command::Top(flags, _) if top::wants_browser(flags)? => {
            top::run(flags, command.rewrite(&words[1..], &[], &["--stream"]), connect)
        }
        Command::Record(flags, _) => record::run(command, flags, words, choice.is_local, connect),
        _ if choice.is_local => run_here(words),
        Command::Stat(Stat { output: Some(path), append, .. }, _) => {
            let staged = Output::create(Path::new(path))?;
            let origin = connect()?;
            let device = origin.device.as_ref().context("there is no device")?;
            let remote = staged_file(COUNTS_SUFFIX);
            let words = command.rewrite(&words[1..], &["--output", "--symfs"], &["--output", &remote]);
            stat(device, &origin, &words, &remote, staged, append.then_some(path))
        }
        _ => run_on(&choice.connect()?, words),
    }
}

fn stat(
    device: &Device,
    origin: &Origin,
    words: &[String],
    remote: &str,
    mut staged: Output,
    appended_to: Option<&str>,
) -> Result<u8> {
    let status = run_on(device, words)?;
    if device.has_content(remote)? {
        origin.copy(remote, staged.file()).with_context(|| format!("cannot pull the counts in {remote}"))?;
        if let Some(path) = appended_to {
            let mut file =
                File::options().append(true).create(true).open(path).with_context(|| format!("cannot write {path}"))?;
            staged.file().rewind()?;
            io::copy(staged.file(), &mut file)?;
        } else {
            staged.commit(false)?;
        }
    }
    device.remove(remote).map(|()| status)
}
