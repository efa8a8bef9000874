//! The flags of `stat`.

use argh::{ArgsInfo, FromArgs};

use super::rules::{SPELLING, refuse};
use super::selection::{Selection, measuring_command};
use crate::flags::Spelling;
use crate::parse::{Exit, parse};
use crate::values::{CpuList, Seconds};

measuring_command! {
    /// Count events in a workload, in running tasks or on whole CPUs.
    #[argh(
        example = "droidperf stat /data/local/tmp/fib 35",
        example = "droidperf stat -e 'kmem:*' -a sleep 20",
        example = "droidperf stat --service surfaceflinger -I 1000"
    )]
    Stat {
        /// one row for each CPU
        #[argh(switch, short = 'A')]
        pub no_aggr: bool,
        /// one row for each thread
        #[argh(switch)]
        pub per_thread: bool,
        /// one row for each cluster of CPUs, and a total
        #[argh(switch)]
        pub per_cluster: bool,
        /// print the counts of each interval of this many milliseconds
        #[argh(option, short = 'I', arg_name = "ms")]
        pub interval_print: Option<u32>,
        /// run the workload this many times, and print the mean and its spread
        #[argh(option, short = 'r', default = "1", arg_name = "n")]
        pub repeat: u32,
        /// start counting after this many milliseconds
        #[argh(option, short = 'D', default = "0", arg_name = "ms")]
        pub delay: u32,
        /// print perf's CSV columns, with this separator
        #[argh(option, short = 'x', arg_name = "separator")]
        pub field_separator: Option<String>,
        /// print one JSON object a line, with perf's keys
        #[argh(switch, short = 'j')]
        pub json: bool,
        /// write the counts to this file instead of stderr
        #[argh(option, short = 'o', arg_name = "file")]
        pub output: Option<String>,
    }
}

impl Stat {
    pub(super) const SPELLING: Spelling = Spelling {
        released: "--event --filter --pid --tid --service --app --all-cpus --cpu --no-inherit --duration \
                   --no-aggr --per-thread --per-cluster --interval-print --repeat --delay --field-separator --json \
                   --output",
        ..SPELLING
    };

    pub(super) fn read(words: &[String]) -> Result<(Self, Selection), Exit> {
        let flags: Self = parse("stat", words, Self::SPELLING)?;
        let selection = flags.selection(words)?;
        flags.check(&selection)?;
        Ok((flags, selection))
    }

    fn check(&self, selection: &Selection) -> Result<(), Exit> {
        let modes = [self.no_aggr, self.per_thread, self.per_cluster];
        refuse([
            (
                modes.into_iter().filter(|&is_set| is_set).count() > 1,
                "choose one of -A, --per-thread and --per-cluster",
            ),
            (
                self.per_thread && !selection.names_tasks(),
                "--per-thread needs running tasks: -p, -t, --service or --app",
            ),
            (self.json && self.field_separator.is_some(), "choose one of -x and --json"),
            (self.field_separator.as_deref() == Some(""), "-x needs a separator"),
            (self.repeat == 0 || self.interval_print == Some(0), "-r and -I must be at least 1"),
            (self.repeat > 1 && self.interval_print.is_some(), "choose one of -r and -I"),
            (
                self.repeat > 1 && selection.workload.is_empty() && selection.duration.is_none(),
                "-r needs a workload or --duration",
            ),
        ])
    }
}
