use std::io::{self, IsTerminal, Write};

use anyhow::Result;
use dp_analysis::{Criteria, Selection, Shape};
use dp_args::Spelling;
use dp_perfdata::Sample;
use dp_perfdata::features::meta;
use dp_profile::{Detail, Metric, Origin, Profile, Recording};
use dp_views::script::{self, Fields, ScriptStyle, TimeBase};

use crate::command::{Command, Setting};
use crate::flags::{FILTER, PLACES, STACKS, command};
use crate::load::{select, warn_of_findings};
use crate::terminal;
use crate::usage::usage;

command! {
    /// Print every sample as `perf script` does, with the fields of tracepoints and probes.
    #[argh(example = "droidperf script --reltime", example = "droidperf script -F comm,time,trace")]
    Script: input filter stacks places {
        /// any of comm, pid, tid, cpu, time, period, event, trace, ip, sym, symoff, dso and srcline, or changes
        /// such as +pid
        #[argh(option, short = 'F', default = "Fields::default()")]
        pub fields: Fields,
        /// print no stacks
        #[argh(switch, short = 'G')]
        pub hide_call_graph: bool,
        /// print times to the nanosecond
        #[argh(switch)]
        pub ns: bool,
        /// count times from the first sample
        #[argh(switch)]
        pub reltime: bool,
        /// count each time from the sample before
        #[argh(switch)]
        pub deltatime: bool,
        /// first describe the recording
        #[argh(switch)]
        pub header: bool,
        /// only describe the recording
        #[argh(switch)]
        pub header_only: bool,
        /// keep ART's interpreter frames in stacks
        #[argh(switch)]
        pub show_art_frames: bool,
    }
}

/// Of another recorder's file, this prints what `perf script` does, unless `--state` asks for wall-clock time.
fn is_printed(profile: &Profile, metric: Metric, criteria: &Criteria) -> bool {
    match metric {
        Metric::WallClock => profile.library.header.meta.contains_key(meta::WALL) || !criteria.states.is_empty(),
        Metric::Event(_) => !profile.bookkeeping.contains(&metric),
    }
}

impl Script {
    fn style(&self) -> Result<ScriptStyle> {
        let time_base = match (self.reltime, self.deltatime) {
            (true, true) => return Err(usage("choose one of --reltime and --deltatime")),
            (true, false) => TimeBase::FirstSample,
            (false, true) => TimeBase::PreviousSample,
            (false, false) => TimeBase::Clock,
        };
        let shape = Shape { folds_recursion: false, shows_art_frames: self.show_art_frames, max_stack: self.max_stack };
        Ok(ScriptStyle { fields: self.fields.clone(), shape, time_base, in_nanoseconds: self.ns })
    }
}

impl Command for Script {
    const NAME: &str = "script";
    const SUMMARY: &str = "print every sample";
    const SPELLING: Spelling = Spelling {
        includes: &[&FILTER, &STACKS, &PLACES],
        refused: &[
            (
                "-s --script -g --gen-script -l --list --dlfilter --dlarg --list-dlfilters",
                "no scripts or filters are run; pipe this output, or use `droidperf export --format folded`",
            ),
            (
                "-D --dump-raw-trace --dump-unsorted-raw-trace --show-task-events --show-mmap-events \
                 --show-namespace-events --show-round-events --show-bpf-events --show-cgroup-events",
                "only samples are printed; perf script opens the same file",
            ),
            ("--show-switch-events", "record with --wall, and each wait is a sample of the event wall-clock"),
            ("--show-lost-events", "the verdict of `droidperf report` counts what was lost"),
            ("--itrace --insn-trace --call-trace --call-ret-trace --xed", "instruction traces are not read; use perf"),
            ("-a --all-cpus", "every CPU is shown unless you give -C; leave it out"),
            ("-I --show-info", "use --header"),
            ("-v --verbose --show-kernel-path", "`droidperf report -v` says where each binary was found"),
            ("-L --Latency", "interrupt and preemption flags are not printed; for slow calls use `droidperf latency`"),
            ("--per-event-dump", "each line names its event, so grep can split them"),
            ("--switch-on --switch-off --show-on-off-events", "select with --time or --slower-than"),
            ("--full-source-path", "-F +srcline prints file names; `droidperf annotate --json` has whole paths"),
            ("--stop-bt", "use --max-stack"),
        ],
        ..Spelling::PLAIN
    };

    fn run(&self, _: &Setting<'_>) -> Result<()> {
        let style = self.style()?;
        let criteria = self.criteria()?;
        let recording = Recording::open(&self.input)?;
        let mut printer = terminal::printer();
        if self.header || self.header_only {
            // Only the samples tell how long the recording is.
            printer.header(&self.places().skim(&recording)?)?;
        }
        if self.header_only {
            return Ok(printer.out.flush()?);
        }
        let mut script = script::Script::new(&mut printer.out, style);
        let detail = Detail { stacks: !self.hide_call_graph, inlined: !self.no_inline, ..Detail::flat() };
        let profile = if criteria.moves_stacks() {
            // A client's stacks are known only once its server's are.
            let profile = self.places().read_recording(&recording, detail, &criteria)?;
            script.stretches(&select(&profile, criteria.clone())?)?;
            profile
        } else {
            let print = |profile: &Profile, origin: &Origin, sample: &Sample<'_>| {
                if is_printed(profile, origin.metric, &criteria) {
                    script.sample(profile, origin, sample)
                } else {
                    Ok(())
                }
            };
            self.places().observe(&recording, detail, &criteria, !io::stdout().is_terminal(), print)?
        };
        script.flush()?;
        printer.out.flush()?;
        // The pager ends before the warnings appear.
        drop(printer);
        warn_of_findings(&Selection::new(
            &profile,
            Criteria { time: None, slower_than: None, inside: Vec::new(), ..criteria },
        )?);
        profile.abandon();
        Ok(())
    }
}
