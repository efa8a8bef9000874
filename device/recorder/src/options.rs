//! The flags of `record` and `top`, in the one form that the pipeline reads.

use std::time::Duration;

use dp_args::{Atrace, CallGraph, Clock, Frequency, Record, RingSize, Seconds, Top};
use dp_symbols::pattern::glob_matches;

use crate::timings::Timings;

/// Which operation ends the recording.
#[derive(Clone, Debug)]
pub struct Stop {
    /// One that takes more nanoseconds.
    pub above: u64,
    /// With wildcards. Empty allows all.
    names: Vec<String>,
    has_functions: bool,
}

impl Default for Stop {
    fn default() -> Self {
        Self::new(None, &[], &[])
    }
}

impl Stop {
    pub fn new(above: Option<Seconds>, names: &[String], functions: &[String]) -> Self {
        let above = above.map_or(u64::MAX, |limit| limit.0.as_nanos() as u64);
        Self {
            above,
            names: names.iter().map(|name| name.trim().to_owned()).collect(),
            has_functions: !functions.is_empty(),
        }
    }

    pub(crate) fn takes(&self, name: &str) -> bool {
        let is_named = || self.names.iter().any(|pattern| pattern == name || glob_matches(pattern, name));
        self.above != u64::MAX && (self.names.is_empty() || is_named())
    }

    /// Beside timed functions, sections count only if they are asked for by name.
    pub(crate) fn takes_sections(&self) -> bool {
        self.above != u64::MAX && !(self.has_functions && self.names.is_empty())
    }
}

/// How the user asked for samples to be taken.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub frequency: Option<Frequency>,
    pub period: Option<u64>,
    pub call_graph: Option<CallGraph>,
    /// Stack copies are stored, for the host to unwind.
    pub keeps_stacks: bool,
    /// The user has chosen no size for them, so they may grow.
    pub adapts_stack_copies: bool,
    /// A stack that is deeper than its copy is not completed from the thread's memory.
    pub leaves_stacks_cut: bool,
    /// Tracepoints and probes come with their fields, where that is allowed.
    pub keeps_payloads: bool,
    /// Every event comes with its raw data, or the recording fails.
    pub insists_on_payloads: bool,
    /// Each thread's time off the CPU is recorded too.
    pub wall: bool,
    pub binder: bool,
    /// The target's trace sections are recorded too.
    pub atrace: Option<Atrace>,
    /// So is all else that explains a slow operation, as far as it can be.
    pub why: bool,
    /// It is one of several runs, which will be compared.
    pub is_one_run: bool,
    /// Data addresses are stored, with the mappings that they lie in.
    pub names_data: bool,
    /// Only the last of the recording is kept.
    pub forgets: bool,
    pub ring: Option<RingSize>,
    pub clock: Clock,
    /// Sampling starts only after this long.
    pub delay: Duration,
    /// Samples of droidperf itself are left out.
    pub excludes_self: bool,
    pub size_limit: Option<u64>,
    /// Events that are read with each sample, as `-e` lists.
    pub counters: Vec<String>,
    /// The user's events leave out the kernel, or user space.
    pub excludes_kernel: bool,
    pub excludes_user: bool,
    /// Folders with unstripped copies of the target's binaries.
    pub symfs: Vec<String>,
    /// The functions whose calls are timed, as `[LIB:]FUNC`.
    pub latency: Vec<String>,
    /// What the host has found of those functions with `--symfs`.
    pub latency_symbols: Vec<String>,
    pub stop: Stop,
    /// For `stat`: nothing is sampled or stored, and the timed calls are summed up here.
    pub timings: Option<Timings>,
}

impl From<&Record> for Options {
    fn from(flags: &Record) -> Self {
        Self {
            frequency: flags.freq,
            period: flags.count,
            call_graph: flags.method(),
            keeps_stacks: flags.no_unwind,
            adapts_stack_copies: flags.call_graph.is_none(),
            leaves_stacks_cut: flags.no_callchain_joiner,
            keeps_payloads: true,
            wall: flags.wall,
            binder: flags.binder,
            atrace: flags.atrace,
            why: flags.why,
            is_one_run: flags.one_run,
            names_data: flags.data,
            forgets: flags.is_flight_recorder(),
            insists_on_payloads: flags.raw_samples,
            ring: flags.mmap_pages,
            clock: flags.clockid.unwrap_or_default(),
            delay: Duration::from_millis(flags.delay.into()),
            excludes_self: flags.exclude_perf,
            latency: flags.latency.clone(),
            latency_symbols: flags.latency_symbol.clone(),
            stop: Stop::new(flags.stop_above, &flags.stop_in, &flags.latency),
            timings: None,
            // For the flight recorder, it limits what is kept.
            size_limit: if flags.is_flight_recorder() { None } else { flags.size_limit.map(|size| size.0) },
            counters: flags.add_counter.clone(),
            excludes_kernel: flags.all_user,
            excludes_user: flags.all_kernel,
            symfs: flags.symfs.clone(),
        }
    }
}

impl From<&Top> for Options {
    fn from(flags: &Top) -> Self {
        Self {
            frequency: flags.freq,
            period: flags.count,
            call_graph: flags.method(),
            wall: flags.wall,
            ring: flags.mmap_pages,
            excludes_kernel: flags.hide_kernel_symbols,
            excludes_user: flags.hide_user_symbols,
            ..Self::default()
        }
    }
}
