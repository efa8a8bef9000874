//! Runs commands and measures them.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use serde_json::Value;

pub const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
pub const HOST: &str = "../release/droidperf";
pub const DEVICE: &str = "../device/x86_64/droidperf";
pub const MIB: f64 = 1024.0 * 1024.0;

pub fn enter_folder() {
    let folder = Path::new(ROOT).join("target/bench");
    std::fs::create_dir_all(&folder).unwrap();
    std::env::set_current_dir(folder).unwrap();
}

/// The path of another peer, from its variable.
pub fn peer(variable: &str) -> Option<String> {
    std::env::var(variable).ok().filter(|path| !path.is_empty())
}

/// `line` is words without quoting. No tool sees what the user's own runs have cached.
pub fn command(line: &str) -> Command {
    let mut words = line.split_whitespace();
    let mut command = Command::new(words.next().unwrap());
    let home = std::env::current_dir().unwrap();
    command.args(words).env("HOME", &home).env("DROIDPERF_CACHE", home.join("cache")).env("DEBUGINFOD_URLS", "");
    command.env("ROOT", ROOT).env_remove("LD_LIBRARY_PATH").stdin(Stdio::null());
    command
}

/// The output of a shell line that must succeed.
pub fn shell(line: &str) -> String {
    let output = command("bash -c").arg(line).output().unwrap();
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

pub fn json(arguments: &str) -> Value {
    serde_json::from_str(&shell(&format!("{HOST} {arguments} --json"))).unwrap()
}

pub fn samples_in(file: &str) -> u64 {
    json(&format!("report --sort comm -i {file}"))["events"][0]["samples"].as_u64().unwrap()
}

pub fn mebibytes_of(file: &str) -> f64 {
    std::fs::metadata(file).unwrap().len() as f64 / MIB
}

#[derive(Clone, Copy, Debug)]
pub struct Cost {
    pub seconds: f64,
    pub cpu_seconds: f64,
    /// The peak of resident memory in MiB, mapped files included.
    pub memory: f64,
    /// How often any of its threads went to sleep.
    pub wakeups: f64,
}

fn children_cpu_seconds() -> f64 {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN).unwrap();
    (usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6
}

pub fn seconds(line: &str) -> f64 {
    let started = Instant::now();
    let status = command(line).stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap();
    assert!(status.success(), "{line}: {status}");
    started.elapsed().as_secs_f64()
}

pub fn cost(line: &str) -> Cost {
    let before = children_cpu_seconds();
    let seconds = seconds(&format!("time -f %M,%w -o peak {line}"));
    let figures = std::fs::read_to_string("peak").unwrap();
    let (kibibytes, wakeups) = figures.trim().split_once(',').unwrap();
    let kibibytes: f64 = kibibytes.parse().unwrap();
    Cost {
        seconds,
        cpu_seconds: children_cpu_seconds() - before,
        memory: kibibytes / 1024.0,
        wakeups: wakeups.parse().unwrap(),
    }
}

/// The peak of memory that no file backs, in MiB, read every two milliseconds.
pub fn heap(line: &str) -> f64 {
    let mut child = command(line).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let mut peak = 0.0;
    while child.try_wait().unwrap().is_none() {
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let now =
            status.lines().find_map(|line| line.strip_prefix("RssAnon:")?.trim_end_matches("kB").trim().parse().ok());
        peak = f64::max(peak, now.unwrap_or(0.0) / 1024.0);
        std::thread::sleep(Duration::from_millis(2));
    }
    assert!(child.wait().unwrap().success(), "{line}");
    peak
}

pub fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Takes the lines in turn, so that a slow minute hits all alike. The first round only warms the page cache.
pub fn in_turn<T>(lines: &[String], rounds: usize, run: impl Fn(&str) -> T) -> Vec<Vec<T>> {
    let mut results: Vec<_> = lines.iter().map(|_| Vec::new()).collect();
    for round in 0..=rounds {
        for (line, results) in lines.iter().zip(&mut results) {
            results.extend(Some(run(line)).filter(|_| round > 0));
        }
    }
    results
}

pub fn median_costs(lines: &[String], rounds: usize) -> Vec<Cost> {
    let of = |costs: Vec<Cost>| Cost {
        wakeups: median(costs.iter().map(|cost| cost.wakeups)),
        seconds: median(costs.iter().map(|it| it.seconds)),
        cpu_seconds: median(costs.iter().map(|it| it.cpu_seconds)),
        memory: median(costs.iter().map(|it| it.memory)),
    };
    in_turn(lines, rounds, cost).into_iter().map(of).collect()
}

pub fn verdict(is_met: bool) -> &'static str {
    if is_met { "met" } else { "MISSED" }
}
