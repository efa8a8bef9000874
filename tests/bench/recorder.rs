//! What the shipped x86_64 device binary costs while it records.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::measure::{
    DEVICE, ROOT, command, cost, in_turn, json, mebibytes_of, median, peer, samples_in, shell, verdict,
};

/// A busy program of tests/bench/workload.
pub struct Target(Child, Arc<AtomicU64>);

impl Target {
    /// The Python, which prints a line for each piece of work.
    pub fn start() -> Self {
        Self::of("python")
    }

    fn of(name: &str) -> Self {
        let script = format!("{ROOT}/tests/bench/workload");
        let mut child = command("bash").args([&script, name]).stdout(Stdio::piped()).spawn().unwrap();
        let (lines, done) = (BufReader::new(child.stdout.take().unwrap()).lines(), Arc::<AtomicU64>::default());
        let counter = done.clone();
        std::thread::spawn(move || lines.for_each(|_| _ = counter.fetch_add(1, Relaxed)));
        Self(child, done)
    }

    pub fn pid(&self) -> u32 {
        self.0.id()
    }

    /// In pieces.
    pub fn work_done(&self) -> u64 {
        self.1.load(Relaxed)
    }
}

impl Drop for Target {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

fn compare(program: &str, method: &str) {
    let target = Target::of(program);
    let flags = format!("record -e cpu-clock --call-graph {method} -p {}", target.pid());
    let mut tools = vec![("droidperf", DEVICE.to_owned(), "-F"), ("perf", "perf".into(), "-F")];
    tools.extend(peer("SIMPLEPERF").map(|path| ("simpleperf", path, "-f")));
    let line =
        |(name, path, rate): &(&str, String, &str)| format!("{path} {flags} {rate} 4000 -o {name}.data sleep 20");
    let lines: Vec<_> = tools.iter().map(line).collect();
    let runs = in_turn(&lines, 1, |line| {
        if let Some(output) = line.split(' ').find(|word| word.ends_with(".data")) {
            shell(&format!("rm -f {output} {output}.old"));
        }
        cost(line)
    });
    let cpu = |tool: usize| median(runs[tool].iter().map(|cost| cost.cpu_seconds));
    let memory = |tool: usize| median(runs[tool].iter().map(|cost| cost.memory));
    for (tool, (name, ..)) in tools.iter().enumerate() {
        let file = format!("{name}.data");
        let lost = &json(&format!("report --sort comm -i {file}"))["quality"]["lost"];
        let wakeups = median(runs[tool].iter().map(|cost| cost.wakeups / cost.seconds));
        let figures = format!("{:.3} s | {:.0} MiB | {:.1} MiB", cpu(tool), memory(tool), mebibytes_of(&file));
        println!("| {program}, {method} | {name} | {figures} | {} | {lost} | {wakeups:.0} |", samples_in(&file));
    }
    let (share, shrink) = (cpu(0) / cpu(1), mebibytes_of("perf.data") / mebibytes_of("droidperf.data"));
    let (ours, theirs) = (samples_in("droidperf.data"), samples_in("perf.data"));
    assert!(ours.abs_diff(theirs) * 10 < theirs, "the recorders took {ours} and {theirs} samples");
    let is_whole = json("report --sort comm -i droidperf.data")["quality"]["lost"] == 0;
    let is_met = is_whole && (method == "fp" || share <= 0.2 && memory(0) <= 48.0 && shrink >= 30.0);
    println!("| {program}, {method} | ratio | {share:.2} | | 1/{shrink:.0} | | | {} |", verdict(is_met));
}

pub fn run() {
    println!(
        "| Target, `--call-graph` | Recorder | Its CPU | Its memory | File | Samples | Lost | Wake-ups a second |"
    );
    println!("|---|---|---|---|---|---|---|---|");
    compare("python", "dwarf");
    compare("sqlite", "dwarf");
    compare("python", "fp");
}
