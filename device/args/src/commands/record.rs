//! The flags of `record`.

use argh::{ArgsInfo, FromArgs};

use super::refusals;
use super::rules::{MEASURING, refuse};
use super::sampling::{SAMPLING, sampling_command};
use super::selection::Selection;
use crate::atrace::Atrace;
use crate::flags::Spelling;
use crate::parse::{Exit, parse};
use crate::recording_values::{Clock, SwitchOutput, ZstdLevel};
use crate::values::{ByteSize, CallGraph, CpuList, Frequency, Recorder, RingSize, Seconds};

sampling_command! {
    /// Sample a workload, running tasks or whole CPUs into perf.data.
    #[argh(
        example = "droidperf record /data/local/tmp/fib 35",
        example = "droidperf record -g --service surfaceflinger --duration 10",
        example = "droidperf record --why --service cameraserver --duration 10",
        example = "droidperf record -e sched:sched_switch -aR sleep 1"
    )]
    Record {
        /// the file to write (default: perf.data); an existing one is kept as FILE.old
        #[argh(option, short = 'o', arg_name = "file")]
        pub output: Option<String>,
        /// record the workload this many times, into the folder that -o names, for diff
        #[argh(option, short = 'r', arg_name = "runs")]
        pub repeat: Option<u32>,
        /// with -r: add to the runs that the folder has
        #[argh(switch)]
        pub append: bool,
        /// this is one of the host's runs, so store the machine's state
        #[argh(switch, hidden_help)]
        pub one_run: bool,
        /// record all that `droidperf why` can use: waits, binder calls, sections, files, and who had each CPU
        #[argh(switch)]
        pub why: bool,
        /// turn on these categories of atrace, or none, and record the target's trace sections
        #[argh(option, arg_name = "categories")]
        pub atrace: Option<Atrace>,
        /// also record the binder calls to and from the target
        #[argh(switch)]
        pub binder: bool,
        /// time each call of this function; without LIB, one of the kernel's
        #[argh(option, arg_name = "[lib:]func")]
        pub latency: Vec<String>,
        /// a symbol that the host has found with --symfs
        #[argh(option, hidden_help)]
        pub latency_symbol: Vec<String>,
        /// stop just after a --latency call, or else a section, that took longer, such as 50ms
        #[argh(option, arg_name = "duration")]
        pub stop_above: Option<Seconds>,
        /// with --stop-above: only for calls and sections of this name, which may hold wildcards
        #[argh(option, long = "in", arg_name = "name")]
        pub stop_in: Vec<String>,
        /// store each sample's data address and, with --wall, the files that are waited for
        #[argh(switch, short = 'd')]
        pub data: bool,
        /// store raw stacks, and leave the unwinding to the host
        #[argh(switch)]
        pub no_unwind: bool,
        /// do not complete a stack that is deeper than its copy from the thread's memory
        #[argh(switch)]
        pub no_callchain_joiner: bool,
        /// store each sample's raw data; tracepoints and probes have it by default
        #[argh(switch, short = 'R')]
        pub raw_samples: bool,
        /// stop when the samples reach this size, such as 100M
        #[argh(option, arg_name = "size")]
        pub size_limit: Option<ByteSize>,
        /// start sampling after this many milliseconds
        #[argh(option, short = 'D', default = "0", arg_name = "ms")]
        pub delay: u32,
        /// the clock of the samples' times: monotonic (default), monotonic_raw, boottime or realtime
        #[argh(option, short = 'k', arg_name = "clock")]
        pub clockid: Option<Clock>,
        /// leave out the samples of droidperf itself
        #[argh(switch)]
        pub exclude_perf: bool,
        /// keep only this much of the latest time; write it at the end, and to FILE.N on SIGUSR2
        #[argh(option, arg_name = "duration")]
        pub last: Option<Seconds>,
        /// like --last, but keep what fits in --size-limit or -m (default: 16M)
        #[argh(switch)]
        pub overwrite: bool,
        /// move the output to FILE.N and go on: on SIGUSR2, and at each SIZE or TIME if one is given
        #[argh(option, arg_name = "when")]
        pub switch_output: Option<SwitchOutput>,
        /// compress the samples with zstd, as --wall and --why do anyway; -z0 does not
        #[argh(option, short = 'z', arg_name = "level")]
        pub compression_level: Option<ZstdLevel>,
        /// read these events with each sample, to report them like sampled ones
        #[argh(option, arg_name = "events")]
        pub add_counter: Vec<String>,
        /// sample only user space, as :u does
        #[argh(switch)]
        pub all_user: bool,
        /// sample only the kernel, as :k does
        #[argh(switch)]
        pub all_kernel: bool,
        /// store each sample's time, CPU and period, as is done anyway
        #[argh(switch, short = 'T')]
        pub timestamp: bool,
        /// print only warnings and errors
        #[argh(switch, short = 'q')]
        pub quiet: bool,
        /// droidperf, or simpleperf to drive the system's own, which may record a profileable release app
        #[argh(option)]
        pub recorder: Option<Recorder>,
    }
}

impl Record {
    pub(super) const SPELLING: Spelling = Spelling {
        includes: &[&MEASURING, &SAMPLING],
        aliases: &[
            ("--max-size", "--size-limit"),
            ("--symdir", "--symfs"),
            ("--sample-cpu", "--timestamp"),
            ("--period", "--timestamp"),
            ("-P", "--timestamp"),
        ],
        optional_values: &[
            ("--compression-level", |next| next.parse::<u32>().is_ok()),
            ("--switch-output", |next| next.parse::<SwitchOutput>().is_ok()),
        ],
        refused: refusals::RECORD,
        rare: "--append --in --data --no-unwind --raw-samples --clockid --exclude-perf --overwrite --switch-output \
               --add-counter --symfs --all-user --all-kernel --timestamp --recorder",
        ..Spelling::PLAIN
    };

    pub(super) fn read(words: &[String]) -> Result<(Self, Selection), Exit> {
        let mut flags: Self = parse("record", words, Self::SPELLING)?;
        if flags.why {
            flags.wall = true;
            flags.data = true;
            flags.atrace = flags.atrace.or(Atrace::USUAL.parse().ok());
        }
        flags.check()?;
        let selection = flags.selection(words)?;
        let has_end = !selection.workload.is_empty() || selection.duration.is_some();
        refuse([(flags.repeat.is_some() && !has_end, "-r needs a workload or --duration")])?;
        Ok((flags, selection))
    }

    pub fn output(&self) -> &str {
        self.output.as_deref().unwrap_or("perf.data")
    }

    pub fn is_compressed(&self) -> bool {
        self.compression_level.map_or(self.wall, |level| level.0 > 0)
    }

    /// Whether only the latest records are kept.
    pub fn is_flight_recorder(&self) -> bool {
        self.last.is_some() || self.overwrite
    }

    pub fn makes_snapshots(&self) -> bool {
        self.is_flight_recorder() || self.switch_output.is_some()
    }

    fn check(&self) -> Result<(), Exit> {
        self.check_rate()?;
        refuse([
            (
                self.no_unwind && !matches!(self.method(), Some(CallGraph::Dwarf { .. })),
                "--no-unwind needs -g or --call-graph dwarf",
            ),
            (
                self.no_callchain_joiner && !matches!(self.method(), Some(CallGraph::Dwarf { .. })),
                "--no-callchain-joiner needs -g or --call-graph dwarf",
            ),
            (
                self.stop_above.is_some() && self.latency.is_empty() && self.atrace.is_none(),
                "--stop-above needs --latency or --atrace",
            ),
            (
                !self.stop_in.is_empty() && self.stop_above.is_none(),
                "here --in needs --stop-above; to select by name afterwards, use `report --in`",
            ),
            (
                self.wall && (self.all_user || self.all_kernel),
                "--wall accounts for all time; leave out --all-user and --all-kernel",
            ),
            (self.repeat == Some(0), "-r must be at least 1"),
            (
                self.repeat.is_some() && self.output.is_none(),
                "-r repeats the workload, and needs -o with a folder for the runs",
            ),
            (
                self.repeat.is_some() && self.makes_snapshots(),
                "-r compares whole runs; leave out --last, --overwrite and --switch-output",
            ),
            (self.append && self.repeat.is_none(), "--append needs -r"),
            (self.all_user && self.all_kernel, "choose one of --all-user and --all-kernel"),
            (matches!(self.output(), "-" | ""), "-o needs the name of a file; record cannot write to a pipe"),
        ])
    }
}
