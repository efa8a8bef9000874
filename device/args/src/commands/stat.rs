//! The flags of `stat`.

use std::time::Duration;

use argh::{ArgsInfo, FromArgs};

use super::rules::{MEASURING, refuse};
use super::selection::{Selection, has_blank, measuring_command, split_commas};
use crate::atrace::Atrace;
use crate::flags::Spelling;
use crate::parse::{Exit, parse};
use crate::values::{CpuList, Seconds};

measuring_command! {
    /// Count events in a workload, in running tasks or on whole CPUs.
    #[argh(
        example = "droidperf stat /data/local/tmp/fib 35",
        example = "droidperf stat -M cache,branch /data/local/tmp/fib 35",
        example = "droidperf stat -e 'kmem:*' -a sleep 20",
        example = "droidperf stat --latency libc.so:fsync -p installd --duration 10",
        example = "droidperf stat --service surfaceflinger -I 1000"
    )]
    Stat {
        /// add cache events; -dd adds instruction cache and TLBs, -ddd prefetches
        #[argh(switch, short = 'd')]
        pub detailed: u8,
        /// ratios that explain, comma-separated: ipc, cache, branch, tlb, topdown
        #[argh(option, short = 'M', arg_name = "groups")]
        metrics: Vec<String>,
        /// in place of counts, time each call of this function; without LIB, one of the kernel's
        #[argh(option, arg_name = "[lib:]func")]
        pub latency: Vec<String>,
        /// a symbol that the host has found with --symfs
        #[argh(option, hidden_help)]
        pub latency_symbol: Vec<String>,
        /// look for the functions of --latency in the unstripped binaries of this folder
        #[argh(option, arg_name = "dir")]
        pub symfs: Vec<String>,
        /// in place of counts, turn on these categories of atrace, or none, and time the target's trace sections
        #[argh(option, arg_name = "categories")]
        pub atrace: Option<Atrace>,
        /// stop just after a --latency call, or else a section, that took longer, such as 50ms
        #[argh(option, arg_name = "duration")]
        pub stop_above: Option<Seconds>,
        /// with --stop-above: only for calls and sections of this name, which may hold wildcards
        #[argh(option, long = "in", arg_name = "name")]
        pub stop_in: Vec<String>,
        /// the same as -M topdown
        #[argh(switch)]
        topdown: bool,
        /// count nothing, and only measure the time
        #[argh(switch, short = 'n')]
        pub null: bool,
        /// count in user space only
        #[argh(switch)]
        pub all_user: bool,
        /// count in the kernel only
        #[argh(switch)]
        pub all_kernel: bool,
        /// one row for each CPU
        #[argh(switch, short = 'A')]
        pub no_aggr: bool,
        /// one row for each thread
        #[argh(switch)]
        pub per_thread: bool,
        /// one row for each core
        #[argh(switch)]
        pub per_core: bool,
        /// one row for each cluster of CPUs, and a total
        #[argh(switch)]
        pub per_cluster: bool,
        /// print the counts of each interval of this many milliseconds
        #[argh(option, short = 'I', arg_name = "ms")]
        pub interval_print: Option<u32>,
        /// stop after this many intervals
        #[argh(option, arg_name = "n")]
        pub interval_count: Option<u32>,
        /// stop after this many milliseconds
        #[argh(option, arg_name = "ms")]
        timeout: Option<u32>,
        /// run this shell line before each run
        #[argh(option, arg_name = "line")]
        pub pre: Option<String>,
        /// run this shell line after each run
        #[argh(option, arg_name = "line")]
        pub post: Option<String>,
        /// run the workload this many times, and print the mean and its spread
        #[argh(option, short = 'r', default = "1", arg_name = "n")]
        pub repeat: u32,
        /// start counting after this many milliseconds
        #[argh(option, short = 'D', default = "0", arg_name = "ms")]
        pub delay: u32,
        /// print perf's CSV columns, with this separator
        #[argh(option, short = 'x', arg_name = "separator")]
        field_separator: Option<String>,
        /// the same as -x,
        #[argh(switch)]
        csv: bool,
        /// print one JSON object a line, with perf's keys
        #[argh(switch, short = 'j')]
        pub json: bool,
        /// write the counts to this file instead of stderr
        #[argh(option, short = 'o', arg_name = "file")]
        pub output: Option<String>,
        /// add to the file of -o, instead of replacing it
        #[argh(switch)]
        pub append: bool,
        /// show multiplexed counts as they are, without scaling them up
        #[argh(switch)]
        pub no_scale: bool,
        /// group the digits of counts with commas, as is the default
        #[argh(switch, short = 'B')]
        big_num: bool,
        /// print counts without commas
        #[argh(switch)]
        no_big_num: bool,
    }
}

impl Stat {
    pub(super) const SPELLING: Spelling = Spelling {
        includes: &[&MEASURING],
        aliases: &[("--json-output", "--json"), ("--interval", "--interval-print")],
        groups: &[
            ("Rows", "--no-aggr --per-thread --per-core --per-cluster"),
            ("Output", "--field-separator --csv --json --output"),
        ],
        rare: "--topdown --null --all-user --all-kernel --interval-count --timeout --pre --post --append --no-scale \
               --big-num --no-big-num --symfs --in",
        refused: &[
            ("--per-socket --per-die --per-node --per-cache", "a phone is one chip; use --per-cluster"),
            ("--metric-only --td-level", "each metric stands beside its count; use --json and read metric-value"),
            ("-G --cgroup --for-each-cgroup", "name the tasks with --app, --service or -p"),
            (
                "--interval-only-values --interval-clear --summary",
                "-I prints the counts of each interval, one after another",
            ),
            ("--table", "-r gives the mean and its spread; for each run's own, use --append -o FILE in a loop"),
            ("-S --sync", "use --pre sync"),
            ("--log-fd --quiet", "use -o FILE"),
            ("-v --verbose", "--json has each count's running time, and --no-scale the counts as read"),
            ("--sort", "rows are in the order of their ids; use --csv and sort"),
            ("--kprobe", "use -e kprobe:FUNCTION"),
            ("--monitor-new-thread", "--per-thread gives each thread of a workload a row, however short its life"),
            ("--print-hw-counter --use-devfreq-counters", "a count that lacked a counter shows the share that it ran"),
            ("-T --transaction --smi-cost --iostat", "it needs a PMU that only Intel's servers and PCs have"),
            (
                "-b --bpf-prog --bpf-counters --control",
                "droidperf has no BPF counters or control pipe; use -D or --duration",
            ),
        ],
        ..Spelling::PLAIN
    };

    pub(super) fn read(words: &[String]) -> Result<(Self, Selection), Exit> {
        let flags: Self = parse("stat", words, Self::SPELLING)?;
        let mut selection = flags.selection(words)?;
        refuse([(flags.timeout.is_some() && selection.duration.is_some(), "choose one of --timeout and --duration")])?;
        if let Some(milliseconds) = flags.timeout {
            selection.duration = Some(Seconds(Duration::from_millis(milliseconds.into())));
        }
        flags.check(&selection)?;
        Ok((flags, selection))
    }

    /// The names after `-M`.
    pub fn metrics(&self) -> Vec<String> {
        let mut metrics = split_commas(&self.metrics);
        if self.topdown {
            metrics.push("topdown".to_owned());
        }
        metrics
    }

    /// `None` unless the output is CSV.
    pub fn separator(&self) -> Option<String> {
        match &self.field_separator {
            Some(separator) => Some(separator.replace("\\t", "\t")),
            None => self.csv.then(|| ",".to_owned()),
        }
    }

    /// Whether it times calls or sections, in place of counting events.
    pub fn times_operations(&self) -> bool {
        !self.latency.is_empty() || self.atrace.is_some()
    }

    /// Whether the output is for people.
    pub fn is_text(&self) -> bool {
        !self.json && self.separator().is_none()
    }

    pub fn groups_digits(&self) -> bool {
        self.big_num || !self.no_big_num
    }

    fn check(&self, selection: &Selection) -> Result<(), Exit> {
        let modes = [self.no_aggr, self.per_thread, self.per_core, self.per_cluster];
        let is_of_workload = !selection.workload.is_empty()
            && !selection.names_tasks()
            && !selection.all_cpus
            && selection.cpus.is_none();
        let names_events = !selection.events.is_empty() || self.detailed > 0 || !self.metrics().is_empty();
        let shapes_counts = self.null || self.all_user || self.all_kernel || self.no_scale || self.no_big_num;
        let shapes_runs =
            self.interval_print.is_some() || self.repeat != 1 || self.pre.is_some() || self.post.is_some();
        let is_for_counts =
            names_events || shapes_counts || shapes_runs || modes.contains(&true) || self.separator().is_some();
        refuse([
            (
                self.times_operations() && is_for_counts,
                "--latency counts no events, nor does --atrace; they take only targets, --duration, -D, --stop-above, --symfs, --json and -o",
            ),
            (
                self.stop_above.is_some() && self.latency.is_empty() && self.atrace.is_none(),
                "--stop-above needs --latency or --atrace",
            ),
            (
                !self.stop_in.is_empty() && self.stop_above.is_none(),
                "here --in needs --stop-above; to select by name afterwards, use `report --in`",
            ),
            (!self.symfs.is_empty() && self.latency.is_empty(), "--symfs needs --latency"),
            (
                modes.into_iter().filter(|&is_set| is_set).count() > 1,
                "choose one of -A, --per-thread, --per-core and --per-cluster",
            ),
            (
                self.per_thread && is_of_workload && self.interval_print.is_some(),
                "a workload's threads report their counts only as they end; for -I, start it first and use -p",
            ),
            (self.json && self.separator().is_some(), "choose one of -x and --json"),
            (has_blank(&[&self.metrics]), "-M needs the name of a group; `droidperf list metric` shows them"),
            (self.null && names_events, "-n counts nothing; leave out -e, -d and -M"),
            (self.all_user && self.all_kernel, "choose one of --all-user and --all-kernel"),
            (self.append && self.output.is_none(), "--append needs -o FILE"),
            (self.interval_count.is_some() && self.interval_print.is_none(), "--interval-count needs -I"),
            (
                self.interval_count == Some(0) || self.timeout == Some(0),
                "--interval-count and --timeout must be at least 1",
            ),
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
