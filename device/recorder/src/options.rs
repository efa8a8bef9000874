//! The flags of `record` and `top`, in the one form that the pipeline reads.

use std::time::Duration;

use dp_args::{CallGraph, Clock, Frequency, Record, RingSize, Top};

use crate::timings::Timings;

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
    /// A timed call that takes longer ends the recording.
    pub stop_above: Option<Duration>,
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
            forgets: flags.is_flight_recorder(),
            insists_on_payloads: flags.raw_samples,
            ring: flags.mmap_pages,
            clock: flags.clockid.unwrap_or_default(),
            delay: Duration::from_millis(flags.delay.into()),
            excludes_self: flags.exclude_perf,
            latency: flags.latency.clone(),
            latency_symbols: flags.latency_symbol.clone(),
            stop_above: flags.stop_above.map(|limit| limit.0),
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
