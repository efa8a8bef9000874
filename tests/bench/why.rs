//! A flood of trace markers, and how the time of `why` grows.

use crate::measure::{DEVICE, HOST, ROOT, json, median_costs, shell, verdict};

const MARKERS_PER_SECOND: u64 = 50_000;
const SECONDS: u64 = 4;
const FILE: &str = "why.data";

/// What `relay` is given. A request takes two switches for each thread of its chain.
#[derive(Clone, Copy)]
struct Relay {
    chains: u64,
    length: u64,
    requests: u64,
}

/// Returns the workload's own nanoseconds. tracefs is mounted for this command alone, where the machine has none.
fn record(flags: &str, arguments: &str) -> f64 {
    let mount = "mountpoint -q /sys/kernel/tracing || mount -t tracefs nodev /sys/kernel/tracing";
    let line = format!("{mount}; {DEVICE} record {flags} -o {FILE} ./relay {arguments}");
    shell(&format!("rm -f {FILE}; unshare -m sh -c '{line}'")).trim().parse().unwrap()
}

fn markers() {
    let sections = MARKERS_PER_SECOND * SECONDS / 2;
    let nanoseconds = record("--wall --atrace none", &format!("1 0 {sections} {}", MARKERS_PER_SECOND / 2));
    let rate = 2e9 * sections as f64 / nanoseconds;
    let counted = json(&format!("latency -i {FILE}"))["calls"][0]["count"].as_u64().unwrap();
    let is_met = counted == sections && rate > 0.98 * MARKERS_PER_SECOND as f64;
    println!("{rate:.0} markers a second: {counted} of {sections} sections are counted ({}).\n", verdict(is_met));
}

fn explain(name: &str, Relay { chains, length, requests }: Relay) {
    record("--why", &format!("{chains} {length} {requests}"));
    let report = json(&format!("report --sort comm -i {FILE}"));
    let events = report["events"].as_array().unwrap();
    let switches = &events.iter().find(|event| event["name"] == "context-switches").unwrap()["samples"];
    let costs = median_costs(&[format!("{HOST} why -i {FILE}"), format!("{HOST} report -i {FILE}")], 3);
    let (why, ratio) = (costs[0], costs[0].seconds / costs[1].seconds);
    print!("| {name} | {switches} | {} | {:.2} s, {:.0} MiB ", report["quality"]["lost"], why.seconds, why.memory);
    println!("| {:.2} s | {ratio:.1} (at most 2: {}) |", costs[1].seconds, verdict(ratio <= 2.0));
}

pub fn run() {
    shell(&format!("gcc -O2 -g -pthread {ROOT}/tests/programs/relay.c -o relay"));
    markers();
    println!("| Threads | Switches | Lost | `why` | `report` | Ratio |");
    println!("|---|---|---|---|---|---|");
    explain("A chain of 10", Relay { chains: 1, length: 10, requests: 50_000 });
    explain("A chain of 100", Relay { chains: 1, length: 100, requests: 500 });
    explain("A chain of 1,000", Relay { chains: 1, length: 1000, requests: 500 });
    explain("50 chains of 10", Relay { chains: 50, length: 10, requests: 5_000 });
    explain("500 chains of 10", Relay { chains: 500, length: 10, requests: 5_000 });
    shell(&format!("rm -f {FILE}"));
}
