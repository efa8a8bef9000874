//! The commands that run where the measuring is. Files that they name are the host's.

use std::fs::File;
use std::io::{self, Seek};
use std::path::Path;

use anyhow::{Context, Result};
use dp_adb::{Device, Disconnected, staged_file};
use dp_args::protocol::{COUNTS_SUFFIX, RECORDING_SUFFIX};
use dp_args::shell::shell_quote;
use dp_args::{Command, Stat};
use dp_profile::Recording;

use super::top;
use crate::target::{Choice, run_here, run_on};
use crate::transfer::{Origin, Output, cache_libraries};

/// `words` starts with the command's name.
pub fn run(command: &Command, words: &[String], choice: &Choice) -> Result<u8> {
    let app = command.selection().and_then(|selection| selection.app.clone());
    let connect =
        || Ok(Origin { device: (!choice.is_local).then(|| choice.connect()).transpose()?, app, shows_progress: true });
    let output = match command {
        Command::Top(flags, _) if top::wants_browser(flags)? => {
            return top::run(flags, command.rewrite(&words[1..], "", &["--stream"]), connect);
        }
        Command::Record(flags, _) => Some(flags.output()),
        Command::Stat(flags, _) => flags.output.as_deref(),
        _ => None,
    };
    let staged = output.filter(|_| !choice.is_local).map(|path| Output::create(Path::new(path))).transpose()?;
    let origin = connect()?;
    let (device, staged) = match (&origin.device, staged, command) {
        (None, _, Command::Record(flags, _)) => return record_here(words, Path::new(flags.output()), &origin),
        (None, ..) => return run_here(words),
        (Some(device), None, _) => return run_on(device, words),
        (Some(device), Some(staged), _) => (device, staged),
    };
    let remote = staged_file(if matches!(command, Command::Record(..)) { RECORDING_SUFFIX } else { COUNTS_SUFFIX });
    let words = command.rewrite(&words[1..], "--output", &["--output", &remote]);
    match command {
        Command::Record(flags, _) => record(device, &origin, &words, &remote, staged, flags.output()),
        Command::Stat(Stat { append: true, output: Some(path), .. }, _) => {
            stat(device, &origin, &words, &remote, staged, Some(path))
        }
        _ => stat(device, &origin, &words, &remote, staged, None),
    }
}

fn record_here(words: &[String], path: &Path, origin: &Origin) -> Result<u8> {
    let modified = || path.metadata().and_then(|metadata| metadata.modified()).ok();
    let (before, status) = (modified(), run_here(words)?);
    if modified() != before && path.is_file() {
        cache_libraries(origin, &Recording::open(path)?.header)?;
    }
    Ok(status)
}

/// The device's copy goes only once the host has everything.
fn record(device: &Device, origin: &Origin, words: &[String], remote: &str, staged: Output, name: &str) -> Result<u8> {
    let rescue = |error: anyhow::Error| {
        let app = origin.app.as_ref().map(|app| format!(" --app {}", shell_quote(app))).unwrap_or_default();
        let pull = format!("droidperf -s {} pull {remote} -o {}{app}", shell_quote(&device.serial), shell_quote(name));
        anyhow::anyhow!("{error:#}. The recording stays on the device; get it with: {pull}")
    };
    let status =
        run_on(device, words).map_err(|error| if error.is::<Disconnected>() { rescue(error) } else { error })?;
    if device.has_content(remote).map_err(rescue)? {
        let recording = origin.pull_recording(remote, staged).map_err(rescue)?;
        cache_libraries(origin, &recording.header).map_err(rescue)?;
    }
    device.remove(remote).map(|()| status)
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
