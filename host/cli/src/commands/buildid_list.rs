use std::collections::BTreeSet;
use std::io::Write;

use anyhow::Result;
use dp_analysis::Criteria;
use dp_args::Spelling;
use dp_args::message::printable;
use dp_profile::{Detail, Profile, Recording};
use dp_symbols::{BinaryId, BuildId};

use crate::command::{Command, Setting};
use crate::flags::command;
use crate::load::Places;
use crate::terminal;

command! {
    /// List the build ids of a recording's binaries, as `perf buildid-list` does.
    #[argh(example = "droidperf buildid-list", example = "droidperf buildid-list --with-hits -i boot.data")]
    BuildidList: input {
        /// only the binaries that a sample or its stack fell in
        #[argh(switch, short = 'H')]
        with_hits: bool,
        /// read a recording that another user owns (default)
        #[argh(switch, short = 'f', long = "force")]
        _force: bool,
    }
}

/// The paths of the binaries that a stack passes through.
fn hit_paths(profile: &Profile) -> BTreeSet<&str> {
    let frames = profile.samples.origins().iter().flat_map(|origin| profile.frames(origin.stack));
    let binaries: BTreeSet<BinaryId> = frames.map(|frame| frame.location.binary).collect();
    binaries.into_iter().map(|binary| profile.module(binary).name.as_str()).collect()
}

impl Command for BuildidList {
    const NAME: &str = "buildid-list";
    const SUMMARY: &str = "list the build ids of a recording's binaries";
    const SPELLING: Spelling = Spelling {
        refused: &[
            ("-k --kernel -m --kernel-maps", "the recorded kernel is the line [kernel.kallsyms]"),
            ("-v --verbose", "`droidperf report -v` says where each binary was looked for"),
        ],
        ..Spelling::PLAIN
    };

    fn run(&self, _: &Setting<'_>) -> Result<()> {
        let recording = Recording::open(&self.input)?;
        let mut listed = recording.header.build_ids.clone();
        if self.with_hits {
            let detail = Detail { inlined: false, thread_ids: false, ..Detail::with_stacks() };
            let profile = Places::default().read_recording(&recording, detail, &Criteria::default())?;
            let hit = hit_paths(&profile);
            listed.retain(|path, _| hit.contains(path.as_str()));
        }
        let mut out = terminal::stdout();
        for (path, bytes) in &listed {
            if let Some(id) = BuildId::new(bytes) {
                writeln!(out, "{id} {}", printable(path))?;
            }
        }
        Ok(out.flush()?)
    }
}
