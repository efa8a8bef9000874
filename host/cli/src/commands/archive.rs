use std::path::PathBuf;

use anyhow::Result;
use dp_args::ByteSize;
use dp_args::note;
use dp_profile::input::archive;
use dp_profile::{Detail, Recording};

use crate::flags::Archive;
use crate::transfer::Output;

pub fn run(flags: &Archive) -> Result<()> {
    let input = flags.recording.as_ref().unwrap_or(&flags.input);
    let beside = || {
        PathBuf::from(format!(
            "{}.tar.zst",
            if input.as_os_str() == "-" { "perf.data".into() } else { input.to_string_lossy() }
        ))
    };
    let recording = Recording::open(input)?;
    let mut output = Output::create(&flags.output.clone().unwrap_or_else(beside))?;
    let profile = flags.places().observe(&recording, Detail { inlined: false, ..Detail::STACKS }, true, None)?;

    for module in profile.library.opened() {
        if module.files.code.is_none() && module.name.starts_with('/') && module.identity.is_some() {
            note!("warning: {} is not packed: {}", module.name, module.why_missing());
        }
    }
    let binaries: Vec<_> = profile.library.pack().into_iter().collect();
    archive::write(output.file(), &recording.file, &binaries)?;
    let size = ByteSize(output.file().metadata()?.len());
    note!("Packed the recording and {} binaries into {} ({size})", binaries.len(), output.commit(false)?.display());
    Ok(())
}
