use std::collections::BTreeMap;

use crate::support::{Desk, Wall, assert_near, root};

fn with_program() -> Desk {
    let desk = Desk::new();
    desk.sh("cc -O2 -g -fomit-frame-pointer $ROOT/tests/workloads/stacks.c -o stacks");
    desk
}

#[test]
fn perfs_files_give_perfs_counts() {
    let desk = with_program();
    for flags in [
        "",
        "-g",
        "-z",
        "--call-graph dwarf -z",
        "-o - >perf.data",
        "-e page-faults:u -d -W",
        "--sample-cpu --switch-events",
    ] {
        desk.sh(&format!("perf record -q -e cpu-clock:u {flags} ./stacks qsort 200"));
        let mut expected = BTreeMap::<_, u64>::new();
        for line in desk.sh("perf script -i perf.data -G -F event,ip,sym,dso").out.lines() {
            if line.contains("cpu-clock") && line.ends_with("/stacks)") {
                *expected.entry(line.split_whitespace().nth(2).unwrap().to_owned()).or_default() += 1;
            }
        }
        let report = desk.report("--no-inline -i - <perf.data").names("hot");
        expected.retain(|name, _| !name.contains(['[', '@']));
        assert!(
            expected.iter().all(|(name, &count)| report.of(name) == count),
            "{flags}: {expected:?} in {}",
            report.0
        );
    }
}

#[test]
fn perfs_raw_stacks_are_unwound_and_its_archive_is_found() {
    let desk = with_program();
    desk.sh("mkdir home && HOME=$PWD/home env -u PERF_BUILDID_DIR perf record -q -e cpu-clock:u --call-graph dwarf ./stacks chain 200 && rm stacks");
    desk.run("report").says("% unnamed in stacks");
    desk.sh("HOME=$PWD/home droidperf export --format folded").says(";main;outer;inner;hot ");
    desk.sh("HOME=$PWD/home droidperf annotate hot").says("stacks.c:");
}

/// The program that was recorded spends 38.8% of its time in `SleepFunction`.
#[test]
fn simpleperfs_off_cpu_time_is_weighed_by_its_length() {
    let recording = root().join("../shared/corpus/simpleperf/perf_with_trace_offcpu.data");
    if !recording.exists() {
        // Written past the test runner, which would hide it.
        let warning = b"NOT RUN: the check of simpleperf's off-CPU file needs ../shared/corpus/simpleperf\n";
        return std::io::Write::write_all(&mut std::io::stderr(), warning).unwrap();
    }
    let wall = Wall::report(&Desk::new(), &format!("--sort symbol -i '{}'", recording.display()));
    assert_near(
        "SleepFunction",
        wall.under(&[("symbol", "SleepFunction(unsigned long long)")]) / wall.own(&[]),
        0.388,
        0.005,
    );
}
