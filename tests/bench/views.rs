//! A new range of time in the browser and the memory of `top`.

use std::time::{Duration, Instant};

use crate::measure::{DEVICE, HOST, command, median, samples_in, shell, verdict};
use crate::reports::{CHAINS, make_recordings};

const TMUX: &str = "tmux -u -S tmux -f /dev/null";
const TOP_MINUTES: usize = 6;

fn open_terminal(line: &str) {
    shell(&format!("{TMUX} new-session -d -x 120 -y 40 'exec {line}'"));
}

fn screen() -> String {
    shell(&format!("{TMUX} capture-pane -p"))
}

/// The seconds from typing `keys` until the screen `is_ready`, with tmux's own delay.
fn seconds_until(keys: &str, is_ready: impl Fn(&str) -> bool) -> f64 {
    let started = Instant::now();
    shell(&format!("{TMUX} send-keys {keys}"));
    while !is_ready(&screen()) {
        assert!(started.elapsed() < Duration::from_secs(60), "the browser does not answer:\n{}", screen());
    }
    started.elapsed().as_secs_f64()
}

fn time_range() {
    make_recordings();
    open_terminal(&format!("{HOST} report -i {CHAINS}"));
    seconds_until("Home", |screen| screen.contains("h: help"));
    for range in ["0%-10%", "0%-80%"] {
        seconds_until("=", |screen| !screen.contains('▲'));
        seconds_until(&format!("r {range} Enter"), |screen| screen.contains('▲'));
        let step = |_| {
            let before = screen();
            seconds_until("]", |screen| screen != before)
        };
        let seconds = median((0..9).map(step));
        let samples = samples_in(CHAINS);
        let milliseconds = seconds * 1000.0;
        println!(
            "Moving a range of {range} of {samples} samples: {milliseconds:.0} ms (100 ms: {})",
            verdict(seconds <= 0.1)
        );
    }
    shell(&format!("{TMUX} kill-server"));
}

/// The heap of the `top` in each window, in MiB.
fn heaps_of_tops() -> Vec<f64> {
    let heap = |pid: &str| shell(&format!("awk '/RssAnon/ {{ print $2 }}' /proc/{pid}/status")).trim().parse::<f64>();
    let pids = shell(&format!("{TMUX} list-panes -a -F '#{{pane_pid}}'"));
    pids.lines().map(|pid| heap(pid).unwrap() / 1024.0).collect()
}

fn top() {
    let seconds = TOP_MINUTES * 60;
    let mut work = command(&format!("{}/tests/bench/workload {seconds}", crate::measure::ROOT)).spawn().unwrap();
    let short_processes = format!("while ((SECONDS < {seconds})); do sleep 0.005; done");
    let mut churn = command("bash -c").arg(short_processes).spawn().unwrap();
    let commands = [
        format!("{HOST} --local top -e cpu-clock"),
        format!("{HOST} --local top --wall -a"),
        format!("{DEVICE} top -e cpu-clock"),
    ];
    commands.iter().for_each(|line| open_terminal(line));
    let mut by_minute = Vec::new();
    for _ in 0..TOP_MINUTES {
        // A heap moves by a tenth from one refresh to the next.
        let mut readings = Vec::new();
        let started = Instant::now();
        while started.elapsed() < Duration::from_secs(57) {
            std::thread::sleep(Duration::from_millis(2700));
            readings.push(heaps_of_tops());
        }
        by_minute.push([0, 1, 2].map(|index| median(readings.iter().map(|heaps| heaps[index]))));
    }
    shell(&format!("{TMUX} kill-server"));
    work.wait().unwrap();
    churn.wait().unwrap();
    for (index, command) in commands.iter().enumerate() {
        let heaps: Vec<_> = by_minute.iter().map(|heaps| heaps[index]).collect();
        let is_level = heaps[TOP_MINUTES - 1] <= 1.1 * heaps[TOP_MINUTES / 2 - 1];
        println!("The heap of `{command}`, each minute: {heaps:.0?} MiB (level: {})", verdict(is_level));
    }
}

pub fn run() {
    time_range();
    top();
}
