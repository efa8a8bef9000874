//! The flags of `record`.

use argh::{ArgsInfo, FromArgs};

use super::rules::{SPELLING, check_rate, refuse};
use super::selection::{Selection, measuring_command};
use crate::flags::Spelling;
use crate::parse::{Exit, parse};
use crate::recording_values::Clock;
use crate::values::{ByteSize, CallGraph, CpuList, Frequency, Recorder, RingSize, Seconds};

measuring_command! {
    /// Sample a workload, running tasks or whole CPUs into perf.data.
    #[argh(
        example = "droidperf record /data/local/tmp/fib 35",
        example = "droidperf record -g --service surfaceflinger --duration 10",
        example = "droidperf record -e sched:sched_switch -aR sleep 1"
    )]
    Record {
        /// samples a second, or max (default: 4000)
        #[argh(option, short = 'F')]
        pub freq: Option<Frequency>,
        /// sample once in this many events
        #[argh(option, short = 'c')]
        pub count: Option<u64>,
        /// the ring buffer of each CPU: pages, or a size such as 4M
        #[argh(option, short = 'm', arg_name = "pages")]
        pub mmap_pages: Option<RingSize>,
        /// the file to write (default: perf.data); an existing one is kept as FILE.old
        #[argh(option, short = 'o', arg_name = "file")]
        pub output: Option<String>,
        /// record call graphs: the same as --call-graph dwarf
        #[argh(switch, short = 'g')]
        pub callers: bool,
        /// fp, dwarf or dwarf,SIZE (default size: 16384 bytes of stack)
        #[argh(option, arg_name = "method")]
        pub call_graph: Option<CallGraph>,
        /// time each call of this function; without LIB, one of the kernel's
        #[argh(option, arg_name = "[lib:]func")]
        pub latency: Vec<String>,
        /// stop just after a --latency call that took longer, such as 50ms
        #[argh(option, arg_name = "duration")]
        pub stop_above: Option<Seconds>,
        /// store raw stacks, and leave the unwinding to the host
        #[argh(switch)]
        pub no_unwind: bool,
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
        /// droidperf, or simpleperf to drive the system's own, which can name Java frames
        #[argh(option)]
        pub recorder: Option<Recorder>,
    }
}

impl Record {
    pub(super) const SPELLING: Spelling = Spelling {
        released: "--event --filter --pid --tid --service --app --all-cpus --cpu --no-inherit --duration \
                   --freq --count --mmap-pages --output --callers --call-graph --no-unwind --raw-samples \
                   --size-limit --recorder",
        ..SPELLING
    };

    pub(super) fn read(words: &[String]) -> Result<(Self, Selection), Exit> {
        let flags: Self = parse("record", words, Self::SPELLING)?;
        flags.check()?;
        let selection = flags.selection(words)?;
        Ok((flags, selection))
    }

    pub fn method(&self) -> Option<CallGraph> {
        self.call_graph.or(self.callers.then_some(CallGraph::DEFAULT))
    }

    pub fn output(&self) -> &str {
        self.output.as_deref().unwrap_or("perf.data")
    }

    fn check(&self) -> Result<(), Exit> {
        check_rate(self.freq, self.count)?;
        refuse([
            (
                self.no_unwind && !matches!(self.method(), Some(CallGraph::Dwarf { .. })),
                "--no-unwind needs -g or --call-graph dwarf",
            ),
            (self.stop_above.is_some() && self.latency.is_empty(), "--stop-above needs --latency"),
            (matches!(self.output(), "-" | ""), "-o needs the name of a file; record cannot write to a pipe"),
        ])
    }
}
