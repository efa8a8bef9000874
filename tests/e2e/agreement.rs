//! Every view has the same figures. tests/browser/agree.js compares them.

use std::io::Write;

use crate::exports::ask_perfetto;
use crate::support::{Desk, leave_if_quick, root};

#[track_caller]
pub fn assert_views_agree(desk: &Desk, files: &str) {
    desk.sh(&format!("node $ROOT/tests/browser/agree.js {files}"));
}

#[test]
fn views_agree_on_stored_recordings_and_on_inlined_code() {
    let desk = Desk::with_recording();
    desk.write(
        "hot.c",
        "volatile long sink;
         static inline void step(long i) { sink += i * i; }
         __attribute__((noipa)) void hot(void) {
             for (long i = 0; i < 100000000; i++) step(i);
         }
         int main(void) { hot(); }",
    );
    desk.sh("cc -O2 -g hot.c -o hot; droidperf --local record -g -e cpu-clock:u -o hot.data ./hot");
    assert_views_agree(&desk, "perf.data hot.data $ROOT/tests/data/binder-0.1.data");
    desk.run("export -i hot.data -o hot.pb.gz");
    desk.sh("go tool pprof -symbolize=none -lines -top hot.pb.gz").says("hot.c:2 (inline)");
}

#[test]
fn views_agree_on_the_corpus() {
    leave_if_quick();
    if !root().join("../shared/corpus").exists() {
        return writeln!(std::io::stderr(), "\nNOT RUN: the comparison of the views of ../shared/corpus").unwrap();
    }
    assert_views_agree(&Desk::new(), "$ROOT/../shared/corpus/{{art14,libbinder,simpleperf}/*.data,perf/perf.data.*}");
}

#[test]
fn firefox_gets_a_long_wait_in_every_part_of_its_time() {
    let desk = Desk::new();
    desk.run("--local record --wall sleep 1");
    let file = desk.run("export --format firefox").json();
    let weights = file["threads"][0]["samples"]["weight"].as_array().unwrap();
    let microseconds = Vec::from_iter(weights.iter().map(|weight| weight.as_u64().unwrap()));
    assert!(microseconds.iter().sum::<u64>() >= 1_000_000 && microseconds.iter().all(|&it| it <= 1001), "{weights:?}");
}

#[test]
fn perfetto_gets_each_samples_cpu() {
    leave_if_quick();
    let desk = Desk::new();
    desk.sh("cc -O1 $ROOT/tests/workloads/fib.c -o fib; taskset -c 1 droidperf --local record -e cpu-clock:u ./fib 32");
    assert_eq!(ask_perfetto(&desk, "select min(cpu) from perf_sample"), 1);
}
