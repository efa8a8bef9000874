//! On a virtual device: the times to the first sample and from Ctrl-C to a report, and the recorder's share of the system.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::Instant;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::measure::{HOST, command, json, median, shell, verdict};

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

    fn adb(&self, arguments: &str) -> String {
        shell(&format!("{OWN_SERVER} adb -s {} {arguments}", self.serial))
    }

    /// The guest never sleeps, so its uptime is on the recording's clock.
    fn seconds_to_first_sample(&self, flags: &str) -> f64 {
        let record = format!("./droidperf record -q {flags} -p throng --duration 0.5 -o start.data");
        let uptime = self.adb(&format!("shell 'cd /data/local/tmp; cat /proc/uptime; {record}'"));
        self.adb("pull /data/local/tmp/start.data");
        let first = shell(&format!("{HOST} script -i start.data -G -F time | sort -n | sed -n '1s/://p'"));
        first.trim().parse::<f64>().unwrap() - uptime.split(' ').next().unwrap().parse::<f64>().unwrap()
    }

    /// In percent of all running time, while `workload` runs.
    fn recorders_share(&self, workload: &str) -> f64 {
        shell(&format!("{OWN_SERVER} {HOST} -s {} record --wall -a -o system.data {workload}", self.serial));
        let report = json("report -i system.data --state running --no-children --sort process");
        let event = report["events"].as_array().unwrap().iter().find(|it| it["name"] == "wall-clock").unwrap();
        let own = event["rows"].as_array().unwrap().iter().find(|row| row["process"] == "droidperf").unwrap();
        100.0 * own["period"].as_f64().unwrap() / event["period"].as_f64().unwrap()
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

    shell("for name in throng waits; do gcc -O2 -g -pthread $ROOT/tests/programs/$name.c -o $name; done");
    guest.adb("push throng waits /data/local/tmp/");
    for workload in ["waits 200 4", "throng 25 250 20"] {
        let share = guest.recorders_share(&format!("/data/local/tmp/{workload}"));
        println!(
            "`--wall -a {workload}`: the recorder has {share:.0}% of the running (under 20%: {}).",
            verdict(share < 20.0)
        );
    }
    guest.adb("shell '(/data/local/tmp/throng 25 250 600 >/dev/null 2>&1 &); sleep 1'");
    let [plain, wall] = ["-g", "--wall"].map(|flags| median((0..ROUNDS).map(|_| guest.seconds_to_first_sample(flags))));
    print!("To the first sample of 25 threads: {plain:.2} s with -g, and {wall:.2} s with --wall ");
    println!("(at most twice: {}).", verdict(wall <= 2.0 * plain));
}
