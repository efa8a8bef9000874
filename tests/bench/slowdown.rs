//! How much being sampled slows a program down.
//!
//! This machine's speed moves by far more than that from one second to the next. So two copies of the program share
//! one CPU and all its moods, and only one of them is recorded.

use std::process::Stdio;
use std::thread::sleep;
use std::time::Duration;

use crate::measure::{DEVICE, command, in_turn, median, shell};
use crate::recorder::Target;

const ROUNDS: usize = 5;
const FILE: &str = "slowed.data";

/// How many times as much work the twin does as the target, once `line` is well under way.
fn lead_of_twin(target: &Target, twin: &Target, line: &str) -> f64 {
    let mut recorder = command(line).stderr(Stdio::null()).spawn().unwrap();
    sleep(Duration::from_millis(700));
    let (target_before, twin_before) = (target.work_done(), twin.work_done());
    sleep(Duration::from_secs(3));
    let lead = (twin.work_done() - twin_before) as f64 / (target.work_done() - target_before) as f64;
    assert!(recorder.wait().unwrap().success(), "{line}");
    shell(&format!("rm -f {FILE}"));
    lead
}

pub fn run() {
    let (target, twin) = (Target::start(), Target::start());
    for python in [&target, &twin] {
        shell(&format!("taskset -pc 0 {}", python.pid()));
    }
    let mut names = Vec::new();
    let mut lines = Vec::new();
    for method in ["dwarf", "fp"] {
        for (name, tool) in [("droidperf", DEVICE), ("perf", "perf")] {
            names.push(format!("{method} | {name}"));
            let flags = format!("-e cpu-clock -F 4000 --call-graph {method} -p {} -o {FILE}", target.pid());
            lines.push(format!("{tool} record {flags} sleep 4"));
        }
    }
    lines.push("sleep 4".into());
    let mut leads = in_turn(&lines, ROUNDS, |line| lead_of_twin(&target, &twin, line));
    let usual_lead = median(leads.pop().unwrap().into_iter());
    println!("| `--call-graph` | Recorder | Target slowed by | Least and most of {ROUNDS} |\n|---|---|---|---|");
    for (name, leads) in names.iter().zip(leads) {
        let mut percents: Vec<_> = leads.iter().map(|lead| 100.0 * (lead / usual_lead - 1.0)).collect();
        percents.sort_by(f64::total_cmp);
        println!("| {name} | {:.1}% | {:.1}% to {:.1}% |", percents[ROUNDS / 2], percents[0], percents[ROUNDS - 1]);
    }
}
