//! `record` from the host: when it returns, the recording and its libraries are here.

use std::path::Path;

use anyhow::Result;
use dp_adb::{Device, Disconnected, staged_file};
use dp_args::protocol::RECORDING_SUFFIX;
use dp_args::shell::shell_argument;
use dp_args::{Command, Record};
use dp_profile::Recording;

use crate::target::{run_here, run_on};
use crate::transfer::{Claim, Origin, Output, Snapshots, cache_libraries};

/// `words` starts with the command's name. `connect` finds the device, or none for `--local`.
pub fn run(
    command: &Command,
    flags: &Record,
    words: &[String],
    is_local: bool,
    connect: impl FnOnce() -> Result<Origin>,
) -> Result<u8> {
    if flags.quiet {
        dp_args::message::keep_quiet();
    }
    let path = Path::new(flags.output());
    let _claim = Claim::take(path)?;
    let staged = if is_local { None } else { Some(Output::create(path)?) };
    let origin = Origin { shows_progress: !flags.quiet, ..connect()? };
    let (Some(device), Some(staged)) = (&origin.device, staged) else { return record_here(flags, words, &origin) };
    let remote = staged_file(RECORDING_SUFFIX);
    let words = command.rewrite(&words[1..], &["--output", "--symfs"], &["--output", &remote]);
    record_on(device, &origin, flags, &words, &remote, staged)
}

fn record_here(flags: &Record, words: &[String], origin: &Origin) -> Result<u8> {
    let path = Path::new(flags.output());
    let modified = || path.metadata().and_then(|metadata| metadata.modified()).ok();
    let before = modified();
    let status = run_here(words)?;
    if modified() != before && path.is_file() {
        cache_libraries(origin, &Recording::open(path)?.header, &flags.symfs)?;
    }
    Ok(status)
}

/// The device's copy goes only once the host has everything.
fn record_on(
    device: &Device,
    origin: &Origin,
    flags: &Record,
    words: &[String],
    remote: &str,
    staged: Output,
) -> Result<u8> {
    let rescue = |error: anyhow::Error| {
        let app = origin.app.as_ref().map(|app| format!(" --app {}", shell_argument(app))).unwrap_or_default();
        let serial = shell_argument(&device.serial);
        let pull = format!("droidperf -s {serial} pull {remote} -o {}{app}", shell_argument(flags.output()));
        anyhow::anyhow!("{error:#}. The recording stays on the device; get it with: {pull}")
    };
    let ended = if flags.makes_snapshots() {
        let snapshots = Snapshots { device, origin, remote, local: flags.output(), symfs: &flags.symfs };
        snapshots.pull_during(|| run_on(device, words))
    } else {
        run_on(device, words)
    };
    let status = ended.map_err(|error| if error.is::<Disconnected>() { rescue(error) } else { error })?;
    if device.has_content(remote).map_err(rescue)? {
        let recording = origin.pull_recording(remote, staged).map_err(rescue)?;
        cache_libraries(origin, &recording.header, &flags.symfs).map_err(rescue)?;
    }
    device.remove(remote).map(|()| status)
}
