//! `--last`, `--overwrite` and `--switch-output`, and the snapshots that they make.

use crate::support::{Desk, Guest, install_app, wait_until};

const RECORD: &str = "droidperf --local record -e cpu-clock:u -F 2000";

#[test]
fn only_the_last_stretch_is_kept_with_the_names_from_before_it() {
    let desk = Desk::with_phases();
    // The program's maps and name are recorded at its start, long before the window.
    let output = desk.sh(&format!("{RECORD} -g --last 1s ./phases first=100 second=1500 clock=1"));
    let report = desk.report("").has(&[("comm", "phases"), ("symbol", "second")]);
    assert_eq!((report.of("first"), report.total()), (0, output.recorded().0));
    assert!(desk.stacks("").iter().any(|(stack, _)| stack.ends_with("main;second")));
    let end: f64 = output.out.trim().parse().unwrap();
    assert!(desk.sample_times("perf.data")[0] >= end - 1.0, "{output}");
    desk.sh("perf report --stdio").says("second");
}

#[test]
fn a_window_that_outgrows_its_memory_is_shortened_and_says_so() {
    let desk = Desk::with_phases();
    let workload = "./phases first=300 second=500";
    desk.sh(&format!("{RECORD} --last 1h --size-limit 20K {workload}")).says("fit in memory").lacks("size limit");
    assert_eq!(desk.report("").names("second").of("first"), 0);
    desk.sh(&format!("{RECORD} --last 1h --size-limit 1M {workload}")).lacks("fit in memory");
    desk.report("").names("first");
    desk.sh(&format!("{RECORD} --overwrite --size-limit 20K {workload}")).lacks("warning");
    assert_eq!(desk.report("").names("second").of("first"), 0);
}

#[test]
fn sigusr2_writes_a_snapshot_and_the_recording_goes_on() {
    let desk = Desk::with_phases();
    let mut record =
        desk.start(&format!("exec {RECORD} --last 1h ./phases first=100 touch=ready until=stop second=100"));
    wait_until("the workload has left `first`", || desk.path("ready").exists());
    for number in 1..=2 {
        record.signal("USR2");
        record.wait_for(&format!("Snapshot {number}: "));
    }
    desk.write("stop", "");
    record.wait().exits(0);
    // With the program and the cache gone, each file must have its own names.
    desk.sh("rm -r phases cache");
    let reports =
        ["perf.data.1", "perf.data.2", "perf.data"].map(|file| desk.report(&format!("-i {file}")).names("first"));
    assert!(reports.iter().all(|report| report.of("first") == reports[0].of("first")));
    assert!(reports[2].of("second") >= reports[1].of("second") + 100);
}

#[test]
fn switch_output_divides_the_samples_among_files() {
    let desk = Desk::with_phases();
    desk.sh(&format!("{RECORD} --switch-output=20K ./phases first=1000"));
    let files = desk.sh("ls perf.data.? perf.data").out;
    let mut times = Vec::new();
    for file in files.lines() {
        let report = desk.report(&format!("-i {file}"));
        assert_eq!((report.quality("unnamed") < 20, report.samples(&[("comm", "phases")])), (true, report.total()));
        if report.total() > 0 {
            times.extend(desk.sample_times(file));
        }
    }
    let count = times.len();
    times.sort_by(f64::total_cmp);
    times.dedup();
    assert!(files.lines().count() >= 3 && count == times.len() && count > 1600, "{count} samples in {files}");
}

#[test]
fn the_host_pulls_each_snapshot_while_it_records() {
    let guest = Guest::x86_64().with_phases();
    let pid = guest.daemon("/tmp/test/phases until=never");
    let mut record = guest.start(&format!("exec droidperf record -e cpu-clock -F 500 --last 1h -o hitch -p {pid}"));
    record.wait_for("Sampling");
    for number in 1..=2 {
        guest.wait_for_work(&pid);
        record.signal("USR2");
        record.wait_for(&format!("Saved hitch.{number}"));
    }
    record.signal("INT");
    record.wait().exits(0);
    let [first, second] = [1, 2].map(|number| guest.report(&format!("-i hitch.{number}")).names("second").total());
    assert!(first < second && second <= guest.report("-i hitch").total());
    guest.run("annotate -i hitch.1 second").says("phases.c:");
    guest.assert_clean();
}

#[test]
fn an_apps_snapshots_get_out_through_run_as() {
    let guest = Guest::phone().into_shell_user();
    let pid = guest.daemon(&install_app(&guest, "com.example.debug", 10100, ""));
    let mut record = guest.start("exec droidperf record -e cpu-clock -F 500 --switch-output --app com.example.debug");
    record.wait_for("Sampling");
    guest.wait_for_work(&pid);
    record.signal("USR2");
    record.wait_for("Saved perf.data.1");
    guest.wait_for_work(&pid);
    record.signal("INT");
    record.wait().exits(0).says("run-as");
    guest.report("-i perf.data.1").names("hot");
    guest.report("").names("hot");
    guest.assert_clean();
}
