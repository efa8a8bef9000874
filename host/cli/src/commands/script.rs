use std::io::{self, IsTerminal, Write};

use anyhow::Result;
use dp_perfdata::Sample;
use dp_perfdata::features::meta;
use dp_profile::aggregate::Shape;
use dp_profile::{Detail, Origin, Profile, Recording};
use dp_views::script::{self, Fields};

use crate::command::{Command, Setting};
use crate::flags::command;
use crate::load::warn_of_findings;
use crate::terminal;

command! {
    /// Print every sample as `perf script` does, with the fields of tracepoints and probes.
    #[argh(example = "droidperf script", example = "droidperf script -F comm,time,trace")]
    Script: input filter stacks places {
        /// any of comm, pid, tid, cpu, time, period, event, trace, ip, sym, symoff and dso, or changes such as +pid
        #[argh(option, short = 'F', default = "Fields::default()")]
        pub fields: Fields,
        /// print no stacks
        #[argh(switch, short = 'G')]
        pub hide_call_graph: bool,
        /// keep ART's interpreter frames in stacks
        #[argh(switch)]
        pub show_art_frames: bool,
    }
}

/// Of another recorder's file, this prints what `perf script` does, unless `--state` asks for wall-clock time.
fn is_printed(profile: &Profile, event: usize) -> bool {
    if profile.wall_event == Some(event) {
        return profile.library.header.meta.contains_key(meta::WALL) || !profile.selection().states.is_empty();
    }
    !profile.bookkeeping_events.contains(&event)
}

impl Command for Script {
    const NAME: &str = "script";
    const SUMMARY: &str = "print every sample";

    fn run(&self, _: &Setting<'_>) -> Result<()> {
        let selection = self.selection()?;
        let mut out = terminal::stdout();
        let shape = Shape { folds_recursion: false, shows_art_frames: self.show_art_frames, max_stack: self.max_stack };
        let mut script = script::Script::new(&mut out, self.fields.clone(), shape);
        let mut print = |profile: &mut Profile, origin: &Origin, sample: &Sample<'_>| {
            if is_printed(profile, origin.event.into()) { script.sample(profile, origin, sample) } else { Ok(()) }
        };
        let detail = Detail { stacks: !self.hide_call_graph, inlined: !self.no_inline, ..Detail::FLAT };
        let profile = self.places().observe(
            &Recording::open(&self.input)?,
            detail,
            &selection,
            !io::stdout().is_terminal(),
            &mut print,
        )?;
        out.flush()?;
        warn_of_findings(&profile);
        Ok(())
    }
}
