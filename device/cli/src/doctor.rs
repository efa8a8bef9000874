//! `doctor`: finds out what this device allows by trying, as no setting tells under SELinux.

use std::fmt::Write;

use dp_args::CpuList;
use dp_args::message::printable;
use dp_events::android::{is_android, property, root_remedy};
use dp_events::pmu::{self, SYSFS};
use dp_events::probe::Registry;
use dp_events::system::{identity, is_root, online_cpus, page_size};
use dp_events::tracefs::Tracefs;
use dp_events::{Result, Spec, fail, highest_precision, try_open};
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

pub fn run() -> Result<()> {
    let (system, cpus, remedy) = (identity(), online_cpus(), root_remedy());
    let clock = |task| sampling("cpu-clock", kind::SOFTWARE, CPU_CLOCK, task);
    let cycles = sampling("cycles", kind::HARDWARE, CPU_CYCLES, Some(0));
    let probes = |is_user| verdict(Tracefs::find().and_then(|tracefs| Registry(tracefs).open(is_user)));
    let pmus: Vec<_> = pmu::all(SYSFS.as_ref()).into_iter().filter(|pmu| pmu.is_core()).map(|pmu| pmu.name).collect();
    let clusters: Vec<_> = pmu::clusters(SYSFS.as_ref(), &cpus).into_iter().map(|it| CpuList(it).to_string()).collect();
    let in_kernel = |spec: Spec| require(!spec.attr.has(flag::EXCLUDE_KERNEL), &format!("refused; {remedy}"));
    let precise = |spec: Spec| require(spec.attr.precision() > 0, "samples skid; read annotate's `blamed` column");
    let unknown = if is_android() { "unknown" } else { "not Android" };
    let rows = [
        ("ABI", property("ro.product.cpu.abi").unwrap_or_else(|| system.machine.clone())),
        ("kernel", format!("{} {}, {} KiB pages", system.release, system.machine, page_size() / 1024)),
        ("build type", property("ro.build.type").unwrap_or_else(|| unknown.into())),
        ("root", verdict(require(is_root(), remedy))),
        ("PMUs", if pmus.is_empty() { "none".into() } else { pmus.join(", ") }),
        ("clusters", format!("CPUs {}", clusters.join(" and "))),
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
        ("kprobes", probes(false)),
        ("uprobes", probes(true)),
        ("kernel symbols", verdict(kernel_text_start())),
    ];
    let mut out = String::new();
    rows.iter().for_each(|(name, value)| _ = writeln!(out, "{name:<18}{}", printable(value)));
    print(&out)
}
