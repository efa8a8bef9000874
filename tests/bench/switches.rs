//! `record --wall` under a flood of context switches, and the report of a million of them.

use serde_json::Value;

use crate::measure::{DEVICE, HOST, ROOT, in_turn, json, median, median_costs, samples_in, shell, verdict};
use crate::reports::{CHAINS, make_recordings};

const PER_SECOND: u64 = 50_000;
const SECONDS: u64 = 4;
const FILE: &str = "switches.data";

/// What one run of the workload came to.
struct Run {
    seconds: f64,
    lost: u64,
}

fn event<'a>(report: &'a Value, name: &str) -> Option<&'a Value> {
    report["events"].as_array()?.iter().find(|event| event["name"].as_str().is_some_and(|it| it.starts_with(name)))
}

/// perf is given the events that droidperf finds here: the tracepoints need root and tracefs.
fn recorders() -> [(&'static str, String); 2] {
    let ours = format!("{DEVICE} record --wall -o {FILE}");
    shell(&format!("{ours} true"));
    let mut events = "-e cpu-clock/freq=4000/ -e context-switches/period=1/ --switch-events".to_owned();
    if event(&json(&format!("report --sort comm -i {FILE}")), "sched:sched_waking").is_some() {
        events += " -e sched:sched_waking -e sched:sched_switch/call-graph=no/ --filter prev_state==2";
    }
    [("droidperf", ours), ("perf", format!("perf record -q -m 32M --call-graph dwarf,16384 {events} -o {FILE}"))]
}

fn run_once(line: &str) -> Run {
    shell(&format!("rm -f {FILE} {FILE}.old"));
    let seconds = shell(line).trim().parse::<f64>().unwrap() / 1e9;
    let quality = line.contains(FILE).then(|| json(&format!("report --sort comm -i {FILE}"))["quality"].take());
    Run { seconds, lost: quality.map_or(0, |quality| quality["lost"].as_u64().unwrap()) }
}

fn recording() {
    let paced = format!("./switches {} {PER_SECOND}", PER_SECOND * SECONDS / 2);
    let flat_out = "./switches 50000";
    let alone = median(in_turn(&[flat_out.into()], 5, run_once).remove(0).iter().map(|run| run.seconds));
    println!("| {PER_SECOND} switches a second, DWARF stacks | Held | Lost | Stacks cut | Added to each switch |");
    println!("|---|---|---|---|---|");
    for (name, recorder) in recorders() {
        let slowed = in_turn(&[format!("{recorder} {flat_out}")], 3, run_once).remove(0);
        let added = (median(slowed.iter().map(|run| run.seconds)) - alone) / 100_000.0;
        let run = run_once(&format!("{recorder} {paced}"));
        let rate = (PER_SECOND * SECONDS) as f64 / run.seconds;
        let cut = json(&format!("report --sort comm -i {FILE}"))["quality"]["cut_stacks"].as_u64().unwrap();
        let is_met = run.lost == 0 && cut < PER_SECOND / 100 && rate > 0.98 * PER_SECOND as f64;
        let slowdown = format!("{:.1} us ({:.1}x)", added * 1e6, 1.0 + added * 100_000.0 / alone);
        println!("| {name} | {rate:.0} a second: {} | {} | {cut} | {slowdown} |", verdict(is_met), run.lost);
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
    shell(&format!("gcc -O2 -g -pthread {ROOT}/tests/programs/switches.c -o switches"));
    recording();
    reporting();
    shell(&format!("rm -f {FILE} {FILE}.old"));
}
