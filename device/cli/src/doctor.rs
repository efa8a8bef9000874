//! `doctor`: finds out what this device allows by trying, as no setting tells under SELinux.

use std::path::Path;

use dp_args::message::printable;
use dp_args::{Clock, CpuList};
use dp_events::android::{is_android, property, root_remedy};
use dp_events::probe::Registry;
use dp_events::system::{identity, is_root, online_cpus, page_size, read_line};
use dp_events::trace_buffer::{MARKERS, TraceBuffer};
use dp_events::tracefs::Tracefs;
use dp_events::{Processor, Result, Spec, fail, highest_precision, try_open};
use dp_perfdata::Attr;
use dp_perfdata::attr::{CPU_CLOCK, CPU_CYCLES, flag, kind};
use dp_recorder::kernel_text_start;

use crate::output::print;

fn sampling(name: &str, kind: u32, config: u64, task: Option<i32>) -> Result<Spec> {
    let mut spec = Spec::new(name, Attr { sample_period: 1_000_000, ..Attr::new(kind, config) });
    spec.modifiers.best_precision = kind == kind::HARDWARE;
    spec.attr.set_precision(if spec.modifiers.best_precision { highest_precision() } else { 0 });
    try_open(&mut spec, task, &online_cpus()).map(|()| spec)
}

fn verdict<T>(trial: Result<T>) -> String {
    trial.map_or_else(|error| format!("no: {error}"), |_| "yes".to_owned())
}

fn require(is_met: bool, otherwise: &str) -> Result<()> {
    if !is_met {
        fail!(Other, "{otherwise}");
    }
    Ok(())
}

/// Such as `CPUs 0-3 (Cortex-A55) and 4 (Cortex-X3)`.
fn clusters() -> String {
    let processor = Processor::here();
    let mut clusters = Vec::new();
    for cpus in processor.clusters(&online_cpus()) {
        let name = processor.core_name(cpus[0]).map(|name| format!(" ({name})")).unwrap_or_default();
        clusters.push(format!("{}{name}", CpuList(cpus)));
    }
    format!("CPUs {}", clusters.join(" and "))
}

fn selinux() -> String {
    let mode = match read_line("/sys/fs/selinux/enforce").as_deref() {
        Some("0") => "permissive",
        // Android lets few domains read that file.
        _ if Path::new("/sys/fs/selinux/enforce").exists() => "enforcing",
        _ => return "off".to_owned(),
    };
    let domain = read_line("/proc/self/attr/current").unwrap_or_default();
    format!("{mode}, as {}", domain.trim_end_matches('\0'))
}

fn in_trace_buffer((system, name): (&str, &str)) -> Result<()> {
    dp_events::traced((system, name))?;
    TraceBuffer::check(&(system.to_owned(), name.to_owned()), Clock::default())
}

/// Root has a tracepoint's fields from a perf event, and shell from the trace buffer.
fn with_fields(system: &str, name: &str) -> Result<()> {
    require(!Tracefs::find()?.matching(system, name).is_empty(), "this kernel lacks their tracepoint")?;
    if is_root() { Ok(()) } else { in_trace_buffer((system, name)) }
}

pub fn run() -> Result<()> {
    let system = identity();
    let remedy = root_remedy();
    let clock = |task| sampling("cpu-clock", kind::SOFTWARE, CPU_CLOCK, task);
    let cycles = sampling("cycles", kind::HARDWARE, CPU_CYCLES, Some(0));
    let probes = |is_user| verdict(Tracefs::find().and_then(|tracefs| Registry(tracefs).open(is_user)));
    let pmus = Processor::here().pmu_names();
    let in_kernel = |spec: Spec| require(!spec.attr.has(flag::EXCLUDE_KERNEL), &format!("refused; {remedy}"));
    let precise = |spec: Spec| require(spec.attr.precision() > 0, "samples skid; read annotate's `blamed` column");
    let unknown = if is_android() { "unknown" } else { "not Android" };
    let rows = [
        ("ABI", property("ro.product.cpu.abi").unwrap_or_else(|| system.machine.clone())),
        ("kernel", format!("{} {}, {} KiB pages", system.release, system.machine, page_size() / 1024)),
        ("build type", property("ro.build.type").unwrap_or_else(|| unknown.into())),
        ("root", verdict(require(is_root(), remedy))),
        ("SELinux", selinux()),
        ("PMUs", if pmus.is_empty() { "none".into() } else { pmus.join(", ") }),
        ("clusters", clusters()),
        ("own workloads", verdict(clock(Some(0)))),
        ("system services", verdict(clock(Some(1)))),
        ("whole CPUs", verdict(clock(None))),
        ("kernel samples", verdict(clock(Some(0)).and_then(in_kernel))),
        ("hardware events", verdict(cycles.clone())),
        ("precise sampling", verdict(cycles.or_else(|_| fail!(Other, "it needs hardware events")).and_then(precise))),
        (
            "tracefs",
            Tracefs::find().map_or_else(|error| format!("no: {error}"), |it| format!("yes, {}", it.root.display())),
        ),
        ("trace sections", verdict(in_trace_buffer(MARKERS))),
        ("wakers", verdict(with_fields("sched", "sched_waking"))),
        ("binder calls", verdict(with_fields("binder", "binder_command"))),
        ("kprobes", probes(false)),
        ("uprobes", probes(true)),
        ("kernel symbols", verdict(kernel_text_start())),
    ];
    print(&rows.iter().map(|(name, value)| format!("{name:<18}{}\n", printable(value))).collect::<String>())
}
