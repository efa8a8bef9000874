//! The time from Ctrl-C to the first line of a report, through adb and a virtual device.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::Instant;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::measure::{HOST, command, median, shell};

const ROUNDS: usize = 5;
/// The workload prints a line after each piece of work, and Ctrl-C comes after this many.
const PIECES: usize = 20;

/// A guest with an adb server of its own, which both end with this.
struct Guest {
    serial: String,
}

const OWN_SERVER: &str = "env -u ADB_SERVER_SOCKET ANDROID_ADB_SERVER_PORT=19037";

impl Guest {
    fn start() -> Self {
        let serial = shell(&format!("{OWN_SERVER} $ROOT/scripts/virtual-device start x86_64")).trim().to_owned();
        shell(&format!("{OWN_SERVER} {HOST} -s {serial} deploy"));
        Self { serial }
    }

    fn seconds_from_ctrl_c(&self) -> f64 {
        let record =
            format!("{OWN_SERVER} {HOST} -s {} record -g -e cpu-clock -F 1000 -o turnaround.data", self.serial);
        let mut recording = command(&record);
        recording.args(["sh", "-c", "while :; do /data/local/tmp/fib 32; done"]);
        let mut recording = recording.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut lines = BufReader::new(recording.stdout.take().unwrap()).lines();
        assert_eq!(lines.by_ref().take(PIECES).count(), PIECES, "{record}");

        let pressed = Instant::now();
        kill(Pid::from_raw(recording.id() as i32), Signal::SIGINT).unwrap();
        recording.wait().unwrap();
        let mut report =
            command(&format!("{HOST} report --stdio -i turnaround.data")).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(report.stdout.take().unwrap()).lines().map(Result::unwrap);
        lines.next().unwrap();
        let seconds = pressed.elapsed().as_secs_f64();
        assert!(lines.any(|line| line.contains("[.] fib")), "the report does not name the workload");
        drop(lines);
        report.wait().unwrap();
        seconds
    }
}

impl Drop for Guest {
    fn drop(&mut self) {
        shell(&format!("{OWN_SERVER} $ROOT/scripts/virtual-device stop x86_64; {OWN_SERVER} adb kill-server"));
    }
}

pub fn run() {
    let guest = Guest::start();
    let cold = median((0..ROUNDS).map(|_| {
        shell("rm -rf cache");
        guest.seconds_from_ctrl_c()
    }));
    let warm = median((0..ROUNDS).map(|_| guest.seconds_from_ctrl_c()));
    println!("From Ctrl-C to the report's first line, through an emulated x86-64 guest (median of {ROUNDS}):");
    println!("{cold:.2} s with an empty cache, {warm:.2} s with the libraries cached.");
}
