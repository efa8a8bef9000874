//! A busy, changing device: the recorder loses nothing, or says what it lost.

use std::io::Write;

use crate::support::{Desk, Guest, wait_until};

const CPU_1: &str = "/sys/devices/system/cpu/cpu1/online";

/// Past the test harness, which hides what a passing test prints.
fn say_untested(reason: &str) {
    let _ = writeln!(std::io::stderr(), "NOT TESTED: {reason}");
}

fn may_have_rings_of(desk: &Desk, size: &str) -> bool {
    !desk.run(&format!("--local record -e cpu-clock:u -m {size} true")).err.contains("had to shrink")
}

#[test]
fn a_large_ring_of_deep_stacks_loses_nothing() {
    let desk = Desk::with_phases();
    if !may_have_rings_of(&desk, "128M") {
        return say_untested("large rings, as this user may not lock that much memory");
    }
    let output = desk.sh("droidperf --local record -e cpu-clock:u --call-graph dwarf,65528 -m 128M ./phases deep=600");
    let (samples, lost) = output.lacks("not their stack").recorded();
    assert!(samples > 1500 && lost == 0, "{samples} samples, {lost} lost");
}

#[test]
fn two_hundred_busy_threads_do_not_starve_the_recorder_or_get_its_priority() {
    let desk = Desk::with_phases();
    let usual = desk.sh("./phases nice").out;
    let output = desk.run("--local record -g -e cpu-clock:u ./phases crowd=200 nice");
    assert_eq!(output.out, usual);
    if !desk.sh("nice -n -40 ./phases nice").out.contains("-20") {
        return say_untested("loss among busy threads, as this user may not raise a priority");
    }
    let (samples, lost) = output.recorded();
    assert!(samples > 2500 && lost * 20 < samples, "{output}");
}

/// The worker gets stuck on a warning, which it writes to a full pipe that is read only when the workload is done.
#[test]
fn past_what_it_can_hold_it_thins_the_stacks_and_keeps_the_samples() {
    let desk = Desk::with_phases();
    if !may_have_rings_of(&desk, "32M") {
        return say_untested("thinning, as this user may not lock enough memory");
    }
    desk.sh("(head -c 65536 /dev/zero
          droidperf --local record -q -e cpu-clock:u -F 1000 --call-graph dwarf,65528 -m 32M -- \
              sh -c 'kill -USR2 $PPID; ./phases deep=1500 touch=done') 2>&1 |
         (until [ -e done ]; do sleep 0.1; done; tr -d '\\0')")
        .says("keep their time but not their stack");
    let report = desk.report("");
    let cut = report.quality("cut_stacks");
    assert!(report.of("second") > 1000 && report.quality("lost") < 100, "{}", report.0);
    assert!(cut > 200 && cut + 200 < report.total(), "{}", report.0);
}

#[test]
fn a_cpu_that_comes_online_is_sampled_for_a_task_and_for_the_whole_system() {
    let guest = Guest::x86_64().with_phases();
    let on_cpu_1 = |symbol: &str| {
        let report = guest.report(&format!("--sort cpu,symbol --symbols {symbol}"));
        report.rows().iter().filter(|row| row["cpu"] == 1).map(|row| row["samples"].as_u64().unwrap()).sum::<u64>()
    };
    // On a loaded host, an emulated CPU can run for long before the other gets to the recorder.
    let come_and_go = format!(
        "echo 1 >{CPU_1}; taskset 2 /tmp/test/phases first=1500; echo 0 >{CPU_1}
         echo 1 >{CPU_1}; taskset 2 /tmp/test/phases second=1500"
    );
    for target in ["", "-a"] {
        guest.there(&format!("echo 0 >{CPU_1}"));
        let output = guest.attempt(&format!("droidperf record -e cpu-clock -F 500 {target} -- sh -c '{come_and_go}'"));
        guest.there(&format!("echo 1 >{CPU_1}"));
        // Only events on whole CPUs have a gap to tell of.
        assert_eq!(output.err.contains("CPU 1 came online"), target == "-a", "{output}");
        let samples = ["first", "second"].map(on_cpu_1);
        assert!(samples.iter().all(|&count| count > 60), "{samples:?} samples on CPU 1:\n{output}");
    }
}

#[test]
fn a_crash_loop_is_followed_from_each_first_instruction_on_few_descriptors() {
    const RUNS: u64 = 25;
    let guest = Guest::x86_64().with_phases();
    guest.there("mv phases crasher");
    let probe = "uprobe:/tmp/test/crasher:main";
    let mut record =
        guest.start_there(&format!("ulimit -n 16; exec droidperf record -e {probe},cpu-clock --service crasher"));
    record.wait_for("Sampling");
    guest.there(&format!("for run in $(seq {RUNS}); do ./crasher first=20; done"));
    let descriptors = guest.there("ls /proc/$(pidof droidperf)/fd | wc -l; kill -INT $(pidof droidperf)").out;
    // Even the recorder's own are more than the limit, which root raises.
    assert!(descriptors.trim().parse::<u64>().unwrap() < RUNS + 10, "{descriptors} descriptors");
    let output = record.wait().exits(0).lacks("warning");
    guest.run("pull /tmp/test/perf.data");
    assert_eq!(guest.report("").total(), RUNS, "`main` is entered at once:\n{output}");
}

#[test]
fn scheduler_events_with_stacks_fit_the_default_rings() {
    let guest = Guest::x86_64().with_phases();
    let output =
        guest.there("droidperf record -g -a -e sched:sched_switch -e sched:sched_waking ./phases switches=300");
    let (samples, lost) = output.recorded();
    assert!(samples > 300 && lost * 20 < samples, "{output}");
}

#[test]
fn rings_shrink_to_the_memory_that_is_free_and_say_so() {
    let guest = Guest::x86_64().with_phases();
    guest.there("echo 'MemAvailable: 16000 kB' >meminfo; mount --bind meminfo /proc/meminfo");
    let output = guest.attempt("droidperf record -g -e cpu-clock /tmp/test/phases first=100");
    guest.there("umount /proc/meminfo");
    output.exits(0).says("had to shrink from 4.0 MiB to 512.0 KiB: only 15.6 MiB of memory is free");
}

#[test]
fn two_recorders_cannot_claim_one_output() {
    let guest = Guest::x86_64().with_phases();
    let mut on_host =
        guest.start("exec droidperf record -e cpu-clock -F 500 /tmp/test/phases first=1500 until=/tmp/test/stop");
    let mut on_device = guest.start_there("droidperf record -e cpu-clock -F 200 ./phases until=stop");
    on_host.wait_for("Sampling");
    on_device.wait_for("Sampling");
    wait_until("the device's file is begun", || guest.start_there("[ -s perf.data ]").wait().status == 0);
    guest.refuses("record -o ./perf.data true", 1, "another recording");
    guest.start_there("droidperf record true").wait().exits(1).says("another recording");
    guest.there("touch stop");
    on_host.wait().exits(0);
    on_device.wait().exits(0);
    guest.report("").names("first");
    guest.there("ls").lacks("perf.data.old");
}

#[test]
fn names_come_from_the_bytes_that_ran_however_the_file_is_replaced() {
    let desk = Desk::new();
    for id in ["sha1", "none"] {
        for name in ["alpha", "beta"] {
            desk.sh(&format!(
                "cc -O1 -pthread -Wl,--build-id={id} -DFIRST={name} $ROOT/tests/programs/phases.c -o {name}"
            ));
        }
        // The program waits until the recorder has written a sample of it, and so has looked at its file.
        let run = "./program first=200 until=seen";
        let watch = "until [ $(stat -c %s perf.data) -gt 15000 ]; do sleep 0.05; done; touch seen";
        for (replace, betas) in
            [("cp beta program", false), (": >program", false), ("cp beta program; ./program first=800", true)]
        {
            desk.write("script", format!("cp alpha program; ({watch}) & {run}; wait; {replace}"));
            desk.sh("rm -rf seen cache perf.data; droidperf --local record -g -e cpu-clock:u -F 2000 sh script");
            let report = desk.report("");
            let expected_betas = if betas { 2 * report.of("alpha")..u64::MAX } else { 0..1 };
            assert!(
                report.of("alpha") > 200 && expected_betas.contains(&report.of("beta")),
                "{id}, {replace}: {}",
                report.0
            );
        }
    }
}

#[test]
fn a_library_that_is_too_large_to_copy_may_be_cut_short_while_stacks_are_unwound() {
    let desk = Desk::new();
    desk.sh("cc -O1 -shared -fPIC -Wl,-z,separate-code -DLIBRARY $ROOT/tests/programs/shrinking.c -o libshrinking.so
             cc -O1 $ROOT/tests/programs/shrinking.c -L. -lshrinking -Wl,-z,now,-rpath,$PWD -o shrinking
             mkdir symbols; cp libshrinking.so symbols; truncate -s 300M libshrinking.so");
    let (samples, _) = desk.run("--local record -g -e cpu-clock:u -F 1000 ./shrinking").recorded();
    assert_eq!(desk.report("--symfs symbols").names("before").names("after").total(), samples);
    desk.run("report").says("unnamed in libshrinking.so: the file was replaced").says("pass --symfs");
}
