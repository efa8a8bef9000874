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
        assert!(expected.get("hot") >= Some(&10), "{flags}: perf has printed {expected:?}");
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

/// `perf record --off-cpu` needs BPF, so the last sample is given the time that it gives its sums.
#[test]
fn the_made_up_times_of_perfs_off_cpu_sums_do_not_lengthen_the_recording() {
    const SAMPLE: u8 = 9;
    let desk = with_program();
    desk.sh("perf record -q -e cpu-clock:u ./stacks chain 200");
    let total = desk.report("").total();
    let mut file = desk.read("perf.data");
    let word = |at: usize| u64::from_le_bytes(file[at..at + 8].try_into().unwrap()) as usize;
    let (mut at, end, mut last) = (word(40), word(40) + word(48), 0);
    while at < end {
        last = if file[at] == SAMPLE { at } else { last };
        at += word(at) >> 48;
    }
    // After the header come IP, TID and TIME.
    file[last + 24..last + 32].copy_from_slice(&(0xffff_ffff_u64 << 32).to_le_bytes());
    desk.write("perf.data", file);
    let header = desk.run("report --header-only").out;
    let duration = header.lines().find(|line| line.contains("sample duration")).unwrap().split(' ').rev().nth(1);
    assert!(duration.unwrap().parse::<f64>().unwrap() < 100.0, "{header}");
    assert_eq!(desk.report("--time 0%-100%").total(), total);
    desk.run("timeline").lacks("18446744");
}
