//! The flags of `top`.

use argh::{ArgsInfo, FromArgs};

use super::refusals;
use super::rules::{MEASURING, refuse};
use super::sampling::{SAMPLING, sampling_command};
use super::selection::Selection;
use crate::flags::Spelling;
use crate::parse::{Exit, parse};
use crate::values::{CallGraph, CpuList, Frequency, RingSize, Seconds};

sampling_command! {
    /// Show the hottest kernel and user functions, live. With no target, of the whole system.
    #[argh(example = "droidperf top", example = "droidperf top --service surfaceflinger -b -n 3")]
    Top {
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
        /// leave out the samples in the kernel
        #[argh(switch, short = 'K')]
        pub hide_kernel_symbols: bool,
        /// leave out the samples in user space
        #[argh(switch, short = 'U')]
        pub hide_user_symbols: bool,
        /// on the host, print the plain table instead of opening the browser
        #[argh(switch)]
        pub stdio: bool,
        /// send the samples to the host
        #[argh(switch, hidden_help)]
        pub stream: bool,
    }
}

impl Top {
    pub(super) const SPELLING: Spelling = Spelling {
        includes: &[&MEASURING, &SAMPLING],
        aliases: &[
            ("--hide_kernel_symbols", "--hide-kernel-symbols"),
            ("--hide_user_symbols", "--hide-user-symbols"),
            ("--children", "--callers"),
        ],
        refused: refusals::TOP,
        rare: "--call-graph",
        ..Spelling::PLAIN
    };

    /// Whether callers get rows too.
    pub fn counts_callers(&self) -> bool {
        self.callers || self.call_graph.is_some()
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
        flags.check_rate()?;
        let selection = flags.selection(words)?;
        Ok((flags, selection))
    }
}
