//! What keeps a recording of many waits small and light. How much time it costs is in the benchmark.

use crate::support::{Desk, Guest};

#[test]
fn waits_are_compressed_unless_that_is_refused_and_perf_reads_them() {
    let desk = Desk::new();
    desk.sh("cc -O2 -g -pthread $ROOT/tests/programs/switches.c -o switches");
    // 5,000 rounds are 10,000 switches. On a busy machine, being preempted can more than double that.
    desk.run("--local record --wall -o packed.data ./switches 5000 5000");
    desk.run("--local record --wall -z0 -o plain.data ./switches 5000 5000");
    let [packed, plain] = ["packed.data", "plain.data"].map(|file| {
        let switches = desk.sh(&format!("perf script -i {file} -F event")).out.matches("context-switches").count();
        desk.read(file).len() / switches
    });
    assert!(packed <= 64 && plain > 200, "{packed} and {plain} bytes a switch");
    let by_perf = desk.sh("perf script -i packed.data -F event | wc -l").out.trim().parse::<u64>().unwrap();
    let report = desk.report("-i packed.data --sort comm").0;
    let recorded = report["events"].as_array().unwrap().iter().filter(|event| event["name"] != "wall-clock");
    assert_eq!(recorded.map(|event| event["samples"].as_u64().unwrap()).sum::<u64>(), by_perf);
    assert!(by_perf >= 10_000);
}

#[test]
fn a_long_wait_has_its_whole_stack_in_a_storm_of_shallow_ones() {
    let desk = Desk::new();
    desk.write(
        "storm.c",
        "#include <sys/prctl.h>
         #include <unistd.h>
         #define APART __attribute__((noipa))
         APART void nap(int microseconds) { usleep(microseconds); asm(\"\"); }
         APART void near(void) { nap(100000); asm(\"\"); }
         APART void far(void) { volatile char frame[8000]; frame[0] = 0; nap(400000); frame[1] = 0; }
         int main(void) {
             prctl(PR_SET_TIMERSLACK, 1);
             for (int i = 0; i < 30000; i++) if (i % 10000 == 9999) near(); else nap(20);
             for (int i = 0; i < 5; i++) far();
         }",
    );
    desk.sh("cc -O2 storm.c -o storm");
    // With the second, no memory may be read, so the copies must not shrink.
    for flags in ["", "--no-callchain-joiner"] {
        desk.run(&format!("--local record --wall {flags} ./storm"));
        let stacks = desk.stacks("--state sleeping");
        let seconds =
            |part: &str| stacks.iter().filter(|(stack, _)| stack.contains(part)).map(|it| it.1 / 1e9).sum::<f64>();
        assert!(seconds("main;near;nap") >= 0.299 && seconds("main;far;nap") >= 1.999, "{flags}: {stacks:#?}");
    }
}

#[test]
fn a_recording_of_all_waits_does_not_feed_on_the_recorder_or_on_idle_cpus() {
    let guest = Guest::x86_64();
    guest.run("record --wall -a -F 1000 /data/local/tmp/fib 34");
    let rows = |event: &str, flags: &str| {
        let report = guest.report(&format!("--no-children --sort pid,comm {flags}")).0;
        let event = report["events"].as_array().unwrap().iter().find(|it| it["name"] == event).unwrap();
        event["rows"].as_array().unwrap().clone()
    };
    // Its supervisor has the same name, and hardly runs.
    let recorder = rows("wall-clock", "--state running --comms droidperf")[0]["pid"].clone();
    let sampled = rows("cpu-clock", "");
    assert!(
        recorder.is_number() && sampled.iter().all(|row| row["comm"] != "swapper" && row["pid"] != recorder),
        "{sampled:?}"
    );
    guest.run("record --wall -a -e cpu-clock -F 200 --duration 1");
    guest.run("script -G -F comm,event").says("swapper");
    guest.run("record --wall -a --add-counter page-faults -F 200 --duration 1");
    guest.run("script -G -F comm,event").says("swapper");
}
