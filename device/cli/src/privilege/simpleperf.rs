//! Has the system's simpleperf make a recording.

use std::process::Command as Process;

use dp_args::shell::shell_line;
use dp_args::{CallGraph, Command, Frequency, Record, RingSize, Selection};
use dp_events::system::{kernel_setting, page_size};
use dp_events::{Result, Targets, fail};

use super::Route;
use super::supervisor::{Signalling, Supervisor};
use crate::context::keep_old;
use crate::job::Job;

const SIMPLEPERF: &str = "/system/bin/simpleperf";

pub fn is_present() -> bool {
    std::path::Path::new(SIMPLEPERF).exists()
}

fn translate(flags: &Record, selection: &Selection) -> Result<Vec<String>> {
    let targets = Targets::find(&Selection { app: None, threads: Vec::new(), ..selection.clone() })?;
    if targets.is_waiting() {
        fail!(Other, "simpleperf cannot wait for a service; start it first");
    }
    let joined = |items: Vec<String>| (!items.is_empty()).then(|| items.join(","));
    let hertz = flags.freq.map(|frequency| match frequency {
        Frequency::Hertz(hertz) => hertz.to_string(),
        Frequency::Max => kernel_setting("perf_event_max_sample_rate").unwrap_or(100_000).to_string(),
    });
    let pages = flags.mmap_pages.map(|size| match size {
        RingSize::Pages(pages) => pages.next_power_of_two(),
        RingSize::Bytes(bytes) => bytes.div_ceil(page_size() as u64).next_power_of_two(),
    });
    let method = flags.method().map(|method| match method {
        CallGraph::FramePointer => "fp".to_owned(),
        // Its own default copies far more stack, which Java needs.
        CallGraph::DEFAULT => "dwarf".to_owned(),
        CallGraph::Dwarf { stack_bytes } => format!("dwarf,{stack_bytes}"),
    });
    let mut options = vec![
        ("-o", Some(flags.output().to_owned())),
        ("--app", selection.app.clone()),
        ("-p", joined(targets.pids().iter().map(i32::to_string).collect())),
        ("-t", joined(selection.threads.clone())),
        ("--cpu", selection.cpus.as_ref().map(ToString::to_string)),
        ("-f", hertz),
        ("-c", flags.count.map(|count| count.to_string())),
        ("-m", pages.map(|pages| pages.to_string())),
        ("--call-graph", method),
        ("--duration", selection.duration.map(|seconds| seconds.0.as_secs_f64().to_string())),
        ("--size-limit", flags.size_limit.map(|size| size.0.to_string())),
    ];
    for (events, filter) in &selection.events {
        let respell =
            |event: &str| if event.split(':').next() == Some("cycles") { format!("cpu-{event}") } else { event.into() };
        options.extend([("-e", joined(events.split(',').map(respell).collect())), ("--tp-filter", filter.clone())]);
    }
    let is_system_wide = targets.is_system_wide && !selection.names_tasks();
    let switches = [("-a", is_system_wide), ("--no-inherit", !selection.inherit), ("--no-unwind", flags.no_unwind)];
    let mut words = vec![SIMPLEPERF.to_owned(), "record".to_owned()];
    words.extend(options.into_iter().filter_map(|(flag, value)| Some([flag.to_owned(), value?])).flatten());
    words.extend(switches.into_iter().filter(|&(_, is_set)| is_set).map(|(flag, _)| flag.to_owned()));
    words.extend(selection.workload.iter().cloned());
    Ok(words)
}

pub fn run(job: &Job, root: Option<Route>, supervisor: &mut Supervisor) -> Result<u8> {
    let Some(Command::Record(flags, selection)) = job.command() else { fail!(Usage, "simpleperf only records") };
    if !is_present() {
        fail!(Other, "this device has no {SIMPLEPERF}; leave out --recorder simpleperf");
    }
    let words = translate(flags, selection)?;
    keep_old(flags.output())?;
    // Shell cannot signal root, so there a shell turns the end of its input into the signal.
    let script = format!(
        "exec 3<&0; {} & job=$!; (read -r _ <&3; kill -INT $job) >/dev/null 2>&1 & wait $job; status=$?; kill $! 2>/dev/null; \
         chmod 644 {}; exit $status",
        shell_line(&words),
        shell_line(&[flags.output()])
    );
    let line = match root {
        Some(Route::SuUser) => ["su", "0", "sh", "-c", &script].map(str::to_owned).to_vec(),
        Some(_) => ["su", "-c", &script].map(str::to_owned).to_vec(),
        None => words,
    };
    let mut process = Process::new(&line[0]);
    process.args(&line[1..]);
    supervisor.run(process, Signalling::Directly)
}
