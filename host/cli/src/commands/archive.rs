use std::path::PathBuf;

use anyhow::Result;
use dp_analysis::Criteria;
use dp_args::ByteSize;
use dp_args::Spelling;
use dp_args::note;
use dp_profile::input::archive;
use dp_profile::{Detail, Recording};

use crate::command::{Command, Setting};
use crate::flags::{PLACES, command};
use crate::transfer::Output;

command! {
    /// Pack a recording and its binaries into one file, which every command opens with -i.
    #[argh(example = "droidperf archive -o slow-start.tar.zst", example = "droidperf annotate -i slow-start.tar.zst")]
    Archive: input places {
        /// the file to write (default: the input's name and .tar.zst)
        #[argh(option, short = 'o', arg_name = "file")]
        pub output: Option<PathBuf>,
        /// the same as -i
        #[argh(positional)]
        pub recording: Option<PathBuf>,
    }
}

impl Command for Archive {
    const NAME: &str = "archive";
    const SUMMARY: &str = "pack a recording and its binaries into one file";
    const SPELLING: Spelling = Spelling { includes: &[&PLACES], ..Spelling::PLAIN };

    fn run(&self, _: &Setting<'_>) -> Result<()> {
        let input = self.recording.as_ref().unwrap_or(&self.input);
        let name = if input.as_os_str() == "-" { "perf.data".into() } else { input.to_string_lossy() };
        let beside = || PathBuf::from(format!("{name}.tar.zst"));
        let recording = Recording::open(input)?;
        let mut output = Output::create(&self.output.clone().unwrap_or_else(beside))?;
        // Looking for inlined calls finds the split debug information.
        let profile = self.places().read_recording(&recording, Detail::with_stacks(), &Criteria::default())?;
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
}
