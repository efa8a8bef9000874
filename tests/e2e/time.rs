//! `--time`, `--sort time` and `timeline`.

use serde_json::Value;

use crate::support::{Desk, Report};

fn desk_with_hitch() -> Desk {
    let desk = Desk::new();
    desk.sh("gcc -O2 -g -Wl,--build-id $ROOT/tests/programs/hitch.c -o hitch");
    desk
}

fn timeline(desk: &Desk, flags: &str) -> Value {
    desk.run(&format!("timeline --json {flags}")).json()["events"][0].take()
}

fn sum(values: &Value) -> u64 {
    values.as_array().unwrap().iter().map(|value| value.as_u64().unwrap()).sum()
}

#[test]
fn a_burst_is_ranked_first_and_its_time_selects_it_in_every_view() {
    let desk = desk_with_hitch();
    let printed = desk.run("--local record -g -e cpu-clock -F 1000 ./hitch 6 150").out;
    let burst: Vec<f64> = printed.split_whitespace().map(|time| time.parse().unwrap()).collect();

    let event = timeline(&desk, "");
    let spike = &event["spikes"][0];
    assert_eq!(spike["symbol"], "compile_shader", "{event}");
    assert!(spike["start"].as_f64().unwrap() > burst[0] - 0.06, "{spike} {burst:?}");
    assert!(spike["end"].as_f64().unwrap() < burst[1] + 0.06, "{spike} {burst:?}");
    assert_eq!(sum(&event["threads"][0]["periods"]), desk.report("").0["events"][0]["period"]);

    let text = desk.run("timeline").out;
    let advice = text.lines().find(|line| line.trim_start().starts_with("--time")).unwrap();
    let flags = advice.trim_start().split("    ").next().unwrap();
    let report = desk.report(&format!("--no-children --sort symbol {flags}"));
    assert_eq!(report.rows()[0]["symbol"], "compile_shader", "{text}");

    let in_burst = report.of("compile_shader");
    assert_eq!(desk.annotate(&format!("compile_shader {flags}"))["samples"], in_burst);
    assert_eq!(desk.run(&format!("script -G {flags}")).out.lines().count() as u64, report.total());
    let exported: f64 = desk.stacks(flags).iter().map(|(_, period)| period).sum();
    assert_eq!(exported, report.0["events"][0]["period"].as_f64().unwrap());
    assert_eq!(desk.report(&format!("--time ,{:.6}", burst[0])).of("compile_shader"), 0);
}

#[test]
fn a_steady_load_has_no_spike() {
    let desk = desk_with_hitch();
    desk.run("--local record -e cpu-clock -F 1000 ./hitch 4");
    assert_eq!(timeline(&desk, "")["spikes"], serde_json::json!([]));
    assert!(desk.run("timeline").out.contains("No spikes"));
}

#[test]
fn ranges_and_quanta_hold_the_samples_that_perfs_do() {
    let desk = desk_with_hitch();
    desk.sh("perf record -q -e cpu-clock -F 2000 -o perf.data ./hitch 1 100");
    let times = desk.sh("perf script --ns -F time | tr -d ' :'").out;
    let times: Vec<_> = times.lines().collect();
    let seconds = format!("{},{}", times[20], times[120]);
    let two_ranges = format!("',{} {},'", times[10], times[times.len() - 30]);
    for range in [&seconds, &two_ranges, "10%/2", "10%/1,10%/6", "40%-100%", "0%-10%,30%-40%"] {
        let theirs = desk.sh(&format!("perf script -F time --time {range}")).out.lines().count();
        assert_eq!(desk.report(&format!("--time {range}")).total(), theirs as u64, "{range}");
    }

    let nanoseconds: Vec<u64> = times.iter().map(|time| time.replace('.', "").parse().unwrap()).collect();
    let after_first = nanoseconds.iter().filter(|&time| (250_000_000..500_000_000).contains(&(time - nanoseconds[0])));
    assert_eq!(desk.report("--time +0.25,+500ms").total(), after_first.count() as u64);

    let Report(by_time) = desk.report("--sort time --time-quantum 200ms");
    let quanta: Vec<_> = nanoseconds.chunk_by(|a, b| a / 200_000_000 == b / 200_000_000).collect();
    let rows = by_time["events"][0]["rows"].as_array().unwrap();
    assert_eq!(rows.len(), quanta.len());
    for (row, quantum) in rows.iter().zip(quanta) {
        assert_eq!(row["samples"], quantum.len());
        assert_eq!((row["time"].as_f64().unwrap() * 5.0).round() as u64, quantum[0] / 200_000_000);
    }
}

#[test]
fn a_selection_that_cannot_work_says_why() {
    let desk = Desk::with_recording();
    desk.refuses("report --time 2,1", 2, "ends before it starts");
    desk.refuses("report --time soon", 2, "+1.5,+2");
    desk.refuses("report --state sleeping", 1, "--wall");
    desk.refuses("report --state napping", 2, "the states are");
    desk.refuses("report --slower-than 1ms", 1, "--latency");
    desk.refuses("report --weight size", 2, "no tracepoint or probe");
    desk.refuses("timeline --time-quantum 1ns", 1, "too fine");
    desk.run("report --stdio --time 0.001,0.002").says("no sample lies in that time");
}
