//! `record --wall` under a flood of context switches, and the report of a million of them.

use serde_json::Value;

use crate::measure::{
    DEVICE, HOST, MIB, ROOT, in_turn, json, mebibytes_of, median, median_costs, samples_in, shell, verdict,
};
use crate::reports::{CHAINS, make_recordings};

const PER_SECOND: u64 = 50_000;
const FILE: &str = "switches.data";
const PERF: &str = "perf record -q -m 32M --call-graph dwarf,16384 -e cpu-clock/freq=4000/ -e context-switches/period=1/ --switch-events";
/// What `--wall` has beside those, where tracefs is mounted.
const TRACEPOINTS: &str = "-e sched:sched_waking -e sched:sched_switch/call-graph=no/ --filter prev_state==2";

/// What one run of a workload came to.
struct Run {
    seconds: f64,
    /// The share of the samples that the recorder has lost, or has no stack for.
    missing: f64,
    bytes: f64,
}

fn event<'a>(report: &'a Value, name: &str) -> Option<&'a Value> {
    report["events"].as_array()?.iter().find(|event| event["name"].as_str().is_some_and(|it| it.starts_with(name)))
}

/// A shell line that runs `line` with tracefs or without, whatever the machine has.
fn with_tracefs(is_mounted: bool, line: &str) -> String {
    let mount = if is_mounted { "mount -t tracefs nodev /sys/kernel/tracing;" } else { "" };
    format!("unshare -m sh -c 'umount -q /sys/kernel/tracing /sys/kernel/debug; {mount} {line}'")
}

fn missing_share() -> f64 {
    let report = json(&format!("report --children --sort comm -i {FILE}"));
    let [lost, cut] = ["lost", "cut_stacks"].map(|name| report["quality"][name].as_f64().unwrap());
    let recorded = report["events"].as_array().unwrap().iter().filter(|event| event["name"] != "wall-clock");
    (lost + cut) / (lost + recorded.map(|event| event["samples"].as_f64().unwrap()).sum::<f64>())
}

fn run_once(line: &str) -> Run {
    shell(&format!("rm -f {FILE} {FILE}.old"));
    let seconds = shell(line).trim().parse::<f64>().unwrap() / 1e9;
    let [missing, bytes] = if line.contains(FILE) { [missing_share(), mebibytes_of(FILE) * MIB] } else { [0.0; 2] };
    Run { seconds, missing, bytes }
}

/// `workload` runs flat out, and prints its own nanoseconds.
fn compare(name: &str, workload: &str, has_tracefs: bool) {
    let perf = format!("{PERF} {}", if has_tracefs { TRACEPOINTS } else { "" });
    let mut recorders = vec![("perf", perf), ("`--wall`", format!("{DEVICE} record --wall"))];
    recorders.extend(has_tracefs.then(|| ("`--why`", format!("{DEVICE} record --why"))));
    let mut lines = vec![with_tracefs(has_tracefs, workload)];
    lines.extend(recorders.iter().map(|(_, line)| with_tracefs(has_tracefs, &format!("{line} -o {FILE} {workload}"))));
    let runs = in_turn(&lines, 3, run_once);
    // The last recording is droidperf's, which has them all.
    let report = json(&format!("report --sort comm -i {FILE}"));
    let switches = event(&report, "context-switches").unwrap()["samples"].as_f64().unwrap();
    let added = |runs_of_one: &[Run]| {
        (median(runs_of_one.iter().map(|run| run.seconds)) - median(runs[0].iter().map(|run| run.seconds))) / switches
    };
    for ((recorder, _), own) in recorders.iter().zip(&runs[1..]) {
        let (missing, bytes) = (median(own.iter().map(|run| run.missing)), median(own.iter().map(|run| run.bytes)));
        let ratio = added(own) / added(&runs[1]);
        let target = format!("{}, {}", verdict(ratio <= 0.7), verdict(bytes / switches <= 64.0));
        print!("| {name} | {recorder} | {:.1} us | {ratio:.2} | {:.0}% ", added(own) * 1e6, missing * 100.0);
        println!("| {:.0} | {} |", bytes / switches, if *recorder == "perf" { "" } else { &target });
    }
}

fn recording() {
    println!(
        "| Workload | Recorder | Added to each switch | Of perf's | Lost or cut | Bytes a switch | 0.7, 64 bytes |"
    );
    println!("|---|---|---|---|---|---|---|");
    compare("Pipes, with no tracefs", "./switches 100000", false);
    compare("Pipes", "./switches 100000", true);
    // The markers that it leaves in the trace buffer would look like another tracer's to the next `--why`.
    compare("Semaphores", "taskset -c 1 ./relay 1 10 10000 && : >/sys/kernel/tracing/trace", true);
    let run = run_once(&with_tracefs(
        true,
        &format!("{DEVICE} record --wall -o {FILE} ./switches {} {PER_SECOND}", 2 * PER_SECOND),
    ));
    let rate = (4 * PER_SECOND) as f64 / run.seconds;
    println!("\nPaced to {PER_SECOND} switches a second: {rate:.0}, with {:.2}% lost or cut.", run.missing * 100.0);
}

/// Each event takes a descriptor for each thread and CPU, so this goes without the tracepoints.
fn many_threads() {
    for (threads, per_second) in [(2000, 20_000), (200, 20_000)] {
        let record = format!("{DEVICE} record --wall -o {FILE} --duration 10 -p $!");
        let line = format!("./throng {threads} {per_second} 60 & sleep 1; time -f %M -o peak {record}; kill $!");
        shell(&with_tracefs(false, &line));
        let memory = std::fs::read_to_string("peak").unwrap().trim().parse::<f64>().unwrap() / 1024.0;
        let quality = json(&format!("report --children --sort comm -i {FILE}"))["quality"].take();
        let is_met = quality["lost"] == 0 && quality["cut_stacks"] == 0 && memory <= 64.0;
        print!(
            "{threads} threads at {per_second} switches a second: {} lost and {} cut, ",
            quality["lost"], quality["cut_stacks"]
        );
        println!("in {memory:.0} MiB (none, in 64 MiB: {}).", verdict(is_met));
    }
}

fn reporting() {
    make_recordings();
    shell(&format!("{DEVICE} record --wall -o {FILE} ./switches 500000 {PER_SECOND}"));
    let report = json(&format!("report --sort comm -i {FILE}"));
    let switches = event(&report, "context-switches").unwrap()["samples"].as_f64().unwrap();
    let lines = [format!("{HOST} report -i {FILE}"), format!("{HOST} report --children -i {CHAINS}")];
    let costs = median_costs(&lines, 5);
    let wall = costs[0].seconds * 1e6 / switches;
    let children = costs[1].seconds * 1e6 / samples_in(CHAINS) as f64;
    print!("\nThe report of a million switches: {wall:.2} s in {:.0} MiB. ", costs[0].memory);
    print!("`--children` of a million samples: {children:.2} s. ");
    println!("Ratio {:.1} (at most 2: {}).", wall / children, verdict(wall <= 2.0 * children));
}

pub fn run() {
    shell(&format!(
        "for name in switches relay throng; do gcc -O2 -g -pthread {ROOT}/tests/programs/$name.c -o $name; done"
    ));
    recording();
    many_threads();
    reporting();
    shell(&format!("rm -f {FILE} {FILE}.old"));
}
