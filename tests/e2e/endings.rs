//! Runs that end badly or get in each other's way, and what they leave on the device.

use crate::support::{Guest, wait_until};

const KPTR_RESTRICT: &str = "/proc/sys/kernel/kptr_restrict";

#[test]
fn a_closed_pipe_ends_stat() {
    let guest = Guest::x86_64();
    guest.attempt("droidperf stat -I 100 -a -e task-clock 2>&1 | head -n 1").says("counts unit events");
    guest.assert_clean();
}

#[test]
fn a_suspended_host_does_not_blame_the_device() {
    let guest = Guest::x86_64();
    let mut stat = guest.start("DROIDPERF_TIMEOUT=8 exec droidperf stat -a -e cpu-clock -I 2000");
    stat.wait_for("cpu-clock");
    stat.signal("STOP");
    // The length of this pause is the test's input.
    guest.sh("sleep 9");
    stat.signal("CONT");
    stat.signal("INT");
    stat.wait().exits(0);
}

#[test]
fn first_runs_at_the_same_time_all_work() {
    let guest = Guest::x86_64();
    for _ in 0..2 {
        guest.there("rm /data/local/tmp/droidperf");
        for run in [(); 4].map(|()| guest.start("droidperf stat -e task-clock true")) {
            run.wait().exits(0);
        }
    }
    guest.assert_clean();
}

#[test]
fn kptr_restrict_is_restored_from_any_level_and_after_a_kill() {
    let guest = Guest::x86_64();
    // Only Android's kernels take 4, so a file stands in for the setting. To read a pipe blocks, which
    // keeps doctor at the point where it has lowered it.
    guest.there(&format!(
        "echo 4 >level; mount --bind level {KPTR_RESTRICT}; mkfifo pipe; mount --bind pipe /proc/kallsyms"
    ));
    let pid = guest.daemon("droidperf doctor");
    wait_until("it is lowered", || guest.there("cat level").out.trim() == "1");
    guest.there(&format!("kill -KILL {pid}"));
    guest.wait_for_end();
    guest.run("stat true").says("restored kptr_restrict to 4");
    assert_eq!(guest.there("cat level").out.trim(), "4");
    guest.assert_clean();
}

#[test]
fn after_a_killed_host_the_next_run_offers_the_recording_and_removes_the_rest() {
    let guest = Guest::x86_64();
    let mut record = guest.start("exec droidperf record -F 500 /data/local/tmp/stacks chain 100000");
    record.wait_for("Sampling");
    guest.wait_for_work("stacks");
    guest.run("stat true").lacks("left a recording");
    record.signal("KILL");
    guest.wait_for_end();
    let stale = "droidperf-0123456789ab droidperf-0123456789ab.counts droidperf-notes";
    guest.there(&format!("cd /data/local/tmp; touch -t 202001010000 {stale}"));

    let output = guest.run("stat true");
    let (_, remedy) = output.err.split_once("fetch it with: ").unwrap_or_else(|| panic!("{output}"));
    guest.sh(remedy.lines().next().unwrap());
    guest.report("").names("hot");
    guest.there("rm /data/local/tmp/droidperf-notes");
    guest.assert_clean();
}

#[test]
fn the_host_appends_counts_to_its_own_file() {
    let guest = Guest::x86_64();
    guest.write("counts", "earlier\n");
    guest.run("stat --csv -e task-clock --append -o counts true");
    guest.sh("cat counts").says("earlier\n").says(",msec,task-clock,");
    guest.assert_clean();
}
