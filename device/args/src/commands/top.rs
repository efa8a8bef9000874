//! The flags of `top`.

use argh::{ArgsInfo, FromArgs};

use super::refusals;
use super::rules::{SPELLING, check_rate, refuse};
use super::selection::{Selection, measuring_command};
use crate::flags::Spelling;
use crate::parse::{Exit, parse};
use crate::values::{CallGraph, CpuList, Frequency, RingSize, Seconds};

measuring_command! {
    /// Show the hottest kernel and user functions, live. With no target, of the whole system.
    #[argh(example = "droidperf top", example = "droidperf top --service surfaceflinger -b -n 3")]
    Top {
        /// samples a second, or max (default: 4000)
        #[argh(option, short = 'F')]
        pub freq: Option<Frequency>,
        /// sample once in this many events
        #[argh(option, short = 'c')]
        pub count: Option<u64>,
        /// seconds between refreshes (default: 2)
        #[argh(option, short = 'd', arg_name = "seconds")]
        pub delay: Option<Seconds>,
        /// print one table after another, without clearing the screen
        #[argh(switch, short = 'b')]
        pub batch: bool,
        /// stop after this many tables
        #[argh(option, short = 'n', arg_name = "n")]
        pub iterations: Option<u32>,
        /// show this many functions
        #[argh(option, short = 'E', arg_name = "n")]
        pub entries: Option<usize>,
        /// forget old samples at each refresh, instead of letting them decay
        #[argh(switch, short = 'z')]
        pub zero: bool,
        /// what tells rows apart: comm, pid, tid, cpu, dso, symbol, state (default: dso,symbol)
        #[argh(option, short = 's', arg_name = "keys")]
        pub sort: Option<String>,
        /// also count each function with all that it calls: the same as --call-graph dwarf
        #[argh(switch, short = 'g')]
        pub callers: bool,
        /// fp, dwarf or dwarf,SIZE
        #[argh(option, arg_name = "method")]
        pub call_graph: Option<CallGraph>,
        /// count all of each thread's time, running or waiting (default keys: comm,state,symbol)
        #[argh(switch)]
        pub wall: bool,
        /// leave out the samples in the kernel
        #[argh(switch, short = 'K')]
        pub hide_kernel_symbols: bool,
        /// leave out the samples in user space
        #[argh(switch, short = 'U')]
        pub hide_user_symbols: bool,
        /// the ring buffer of each CPU: pages, or a size such as 4M
        #[argh(option, short = 'm', arg_name = "pages")]
        pub mmap_pages: Option<RingSize>,
        /// on the host, print the plain table instead of opening the browser
        #[argh(switch)]
        pub stdio: bool,
        /// on the host, also look for binaries in this folder
        #[argh(option, arg_name = "dir")]
        pub symfs: Vec<String>,
        /// send the samples to the host
        #[argh(switch, hidden_help)]
        pub stream: bool,
    }
}

impl Top {
    pub(super) const SPELLING: Spelling = Spelling {
        released: "--event --filter --pid --tid --service --app --all-cpus --cpu --no-inherit --duration \
                   --freq --count --delay --batch --iterations --entries --zero --stdio --symfs",
        aliases: &[
            ("-f", "--freq"),
            ("--hide_kernel_symbols", "--hide-kernel-symbols"),
            ("--hide_user_symbols", "--hide-user-symbols"),
            ("--trace-offcpu", "--wall"),
            ("--off-cpu", "--wall"),
            ("--children", "--callers"),
        ],
        refused: refusals::TOP,
        rare: "--call-graph --mmap-pages",
        ..SPELLING
    };

    pub fn method(&self) -> Option<CallGraph> {
        self.call_graph.or(self.callers.then_some(CallGraph::DEFAULT))
    }

    pub fn sort_keys(&self) -> &str {
        self.sort.as_deref().unwrap_or(if self.wall { "comm,state,symbol" } else { "dso,symbol" })
    }

    pub(super) fn read(words: &[String]) -> Result<(Self, Selection), Exit> {
        let flags: Self = parse("top", words, Self::SPELLING)?;
        refuse([
            (flags.iterations == Some(0), "-n must be at least 1"),
            (
                flags.wall && (flags.hide_kernel_symbols || flags.hide_user_symbols),
                "--wall accounts for all time; leave out -K and -U",
            ),
            (flags.hide_kernel_symbols && flags.hide_user_symbols, "-K and -U together leave nothing to show"),
        ])?;
        check_rate(flags.freq, flags.count)?;
        let selection = flags.selection(words)?;
        Ok((flags, selection))
    }
}
