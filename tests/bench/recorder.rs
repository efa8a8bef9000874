//! What the shipped x86_64 device binary costs, and what it costs its target.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::measure::{
    DEVICE, ROOT, command, cost, in_turn, json, mebibytes_of, median, median_costs, peer, samples_in, seconds, shell,
    verdict,
};

/// A busy Python, which prints a line for each piece of work.
pub struct Target(Child, Arc<AtomicU64>);

impl Target {
    pub fn start() -> Self {
        let script = format!("{ROOT}/tests/bench/workload");
        let mut child = command("bash").args([&script, "python"]).stdout(Stdio::piped()).spawn().unwrap();
        let (lines, done) = (BufReader::new(child.stdout.take().unwrap()).lines(), Arc::<AtomicU64>::default());
        let counter = done.clone();
        std::thread::spawn(move || lines.for_each(|_| _ = counter.fetch_add(1, Relaxed)));
        Self(child, done)
    }

    pub fn pid(&self) -> u32 {
        self.0.id()
    }

    /// Pieces of work a second while `run` runs.
    fn pace<T>(&self, run: impl FnOnce() -> T) -> (f64, T) {
        let (before, started, result) = (self.1.load(Relaxed), std::time::Instant::now(), run());
        ((self.1.load(Relaxed) - before) as f64 / started.elapsed().as_secs_f64(), result)
    }
}

impl Drop for Target {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

fn compare(target: &Target, method: &str, most_cpu: f64) {
    let flags = format!("record -e cpu-clock --call-graph {method} -p {}", target.pid());
    let mut tools = vec![("droidperf", DEVICE.to_owned(), "-F"), ("perf", "perf".into(), "-F")];
    tools.extend(peer("SIMPLEPERF").map(|path| ("simpleperf", path, "-f")));
    let line = |(name, path, rate): &(&str, String, &str)| format!("{path} {flags} {rate} 4000 -o {name}.data sleep 5");
    let lines: Vec<_> = tools.iter().map(line).chain(["sleep 5".into()]).collect();
    let runs = in_turn(&lines, 5, |line| {
        if let Some(output) = line.split(' ').find(|word| word.ends_with(".data")) {
            shell(&format!("rm -f {output} {output}.old"));
        }
        target.pace(|| cost(line))
    });
    let pace = |tool: usize| median(runs[tool].iter().map(|(pace, _)| *pace));
    let cpu = |tool: usize| median(runs[tool].iter().map(|(_, cost)| cost.cpu_seconds));
    let memory = |tool: usize| median(runs[tool].iter().map(|(_, cost)| cost.memory));
    for (tool, (name, ..)) in tools.iter().enumerate() {
        let (file, slowdown) = (format!("{name}.data"), 100.0 * (pace(tools.len()) / pace(tool) - 1.0));
        let lost = &json(&format!("report --sort comm -i {file}"))["quality"]["lost"];
        let wakeups = median(runs[tool].iter().map(|(_, cost)| cost.wakeups / cost.seconds));
        let figures = format!("{:.3} s | {:.0} MiB | {:.1} MiB", cpu(tool), memory(tool), mebibytes_of(&file));
        println!("| {method} | {name} | {figures} | {} | {lost} | {slowdown:.1}% | {wakeups:.0} |", samples_in(&file));
    }
    let (share, shrink) = (cpu(0) / cpu(1), mebibytes_of("perf.data") / mebibytes_of("droidperf.data"));
    let (ours, theirs) = (samples_in("droidperf.data"), samples_in("perf.data"));
    assert!(ours.abs_diff(theirs) * 10 < theirs, "the recorders took {ours} and {theirs} samples");
    let is_whole = json("report --sort comm -i droidperf.data")["quality"]["lost"] == 0;
    let is_met = share <= most_cpu && is_whole && (method == "fp" || memory(0) <= 48.0 && shrink >= 30.0);
    println!("| {method} | ratio | {share:.2} (at most {most_cpu}) | | 1/{shrink:.0} | | | | {} |", verdict(is_met));
}

pub fn run() {
    println!(
        "| `--call-graph` | Recorder | Its CPU | Its memory | File | Samples | Lost | Target slowed by | Wake-ups a second |"
    );
    println!("|---|---|---|---|---|---|---|---|---|");
    let target = Target::start();
    compare(&target, "dwarf", 0.25);
    compare(&target, "fp", 0.15);
    drop(target);
    let printing = median_costs(&["dd if=/proc/kallsyms of=/dev/null bs=64k".into()], 11)[0].cpu_seconds;
    println!("\nThe kernel takes {printing:.3} s of CPU to print /proc/kallsyms, which each recording has it do once.");

    let tools = [DEVICE.to_owned(), "perf".into()].into_iter().chain(peer("SIMPLEPERF"));
    let lines: Vec<_> = tools.map(|tool| format!("{tool} stat -e task-clock true")).collect();
    let times: Vec<_> = in_turn(&lines, 101, seconds).into_iter().map(|it| 1e3 * median(it.into_iter())).collect();
    let (ratio, other) = (times[1] / times[0], times.get(2).map(|it| format!(", simpleperf {it:.1} ms")));
    print!("\n`stat -e task-clock true`: {:.1} ms, perf {:.1} ms{}", times[0], times[1], other.unwrap_or_default());
    println!(": {ratio:.1}x (target 3x: {}).", verdict(ratio >= 3.0));
}
