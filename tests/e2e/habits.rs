//! The command lines of tests/data/habits.txt: each runs, or says what to use instead.

use crate::support::{Desk, Guest};

const HABITS: &str = include_str!("../data/habits.txt");

/// `start` is the shell's text before each line of the section.
fn try_section(desk: &Desk, section: &str, start: &str) {
    let lines = HABITS.lines().skip_while(|line| *line != section).skip(1).take_while(|line| !line.is_empty());
    let lines: Vec<_> = lines.collect();
    assert!(lines.len() > 10, "{section} is missing");
    let mut faults = Vec::new();
    for line in lines {
        let output = desk.attempt(&format!("{start} {}", line.trim_start_matches("! ")));
        let is_explained =
            output.status == 2 && output.err.contains("not supported: ") && output.err.lines().count() == 1;
        let is_right = if line.starts_with('!') { is_explained } else { output.status == 0 };
        if !is_right {
            faults.push(format!("{line}\n    {}", output.err));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn habits_of_measuring() {
    let desk = Desk::new();
    desk.sh("gcc -O1 $ROOT/tests/workloads/fib.c -o fib");
    let _idle = desk.start("echo $$ >pid.new; mv pid.new pid; exec sleep 1000");
    crate::support::wait_until("the idle process runs", || desk.path("pid").exists());
    try_section(&desk, "[local]", "WORK='./fib 28' PID=$(cat pid); droidperf --local");
}

#[test]
fn habits_that_need_a_whole_device() {
    let guest = Guest::x86_64();
    try_section(&guest, "[guest]", "droidperf");
}

#[test]
fn habits_of_reading() {
    try_section(&Desk::with_recording(), "[recording]", "droidperf");
}
