//! The formats of other tools, read by those tools.

use serde_json::Value;

use crate::support::{Desk, root};

/// The one JSON value that `sql` selects, as Perfetto's trace processor works it out.
#[track_caller]
pub fn ask_perfetto(desk: &Desk, sql: &str) -> Value {
    assert!(root().join("target/trace-processor").exists(), "scripts/test fetches Perfetto's trace processor");
    let errors = "select count(*) from stats where severity != 'info' and value > 0";
    desk.write("query", format!("select json_array(({errors}), json(({sql})))"));
    desk.run("export -o trace.pftrace");
    let line = r#"node $ROOT/tests/browser/trace-processor.js $ROOT/target/trace-processor trace.pftrace "$(<query)""#;
    let mut answer = desk.sh(line).json();
    assert_eq!(answer[0], 0, "the trace processor found errors");
    answer[1].take()
}

/// One column of a thread's samples in Firefox's format, summed.
fn sum_of(thread: &Value, column: &str) -> f64 {
    thread["samples"][column].as_array().unwrap().iter().map(|value| value.as_f64().unwrap()).sum()
}

#[test]
fn the_name_after_o_chooses_the_format() {
    let desk = Desk::with_recording();
    for (file, format) in [
        ("a.html", "html"),
        ("B.SVG", "svg"),
        ("a.folded", "folded"),
        ("a.pb.gz", "pprof"),
        ("a.json", "firefox"),
        ("a.pftrace", "perfetto"),
    ] {
        desk.run(&format!("export -o {file}"));
        desk.sh(&format!("droidperf export --format {format} | cmp - {file}"));
    }
    desk.run("export --format folded -o stacks.html");
    assert!(desk.read("stacks.html").starts_with(b"workd;"));
    desk.refuses("export -o profile.xyz", 2, "perfetto (.pftrace)");
    desk.refuses("export", 2, "--format");
}

#[test]
fn exports_take_the_filters_of_report() {
    let desk = Desk::with_recording();
    let everything = desk.report("").0["events"][0]["period"].as_f64().unwrap();
    for filter in ["--time 10%/3", "-S scramble", "-d libc.so.6", "--tid 549 --time +0.2,+0.4 -S checksum"] {
        let report = desk.report(&format!("--no-children --sort comm {filter}"));
        let row = &report.0["events"][0]["rows"][0];
        let folded: f64 = desk.stacks(filter).iter().map(|(_, period)| period).sum();
        assert!(folded == row["period"] && folded < everything, "{filter}: {folded}, {row}");
        let firefox = desk.run(&format!("export --format firefox {filter}")).json();
        assert_eq!(firefox["threads"][0]["samples"]["length"], row["samples"], "{filter}");
        desk.run(&format!("export --format svg {filter}")).says(&format!("all ({} samples", row["samples"]));
    }
    for format in ["html", "svg", "folded", "pprof", "firefox", "perfetto"] {
        desk.run(&format!("export --format {format} -o file --comms nobody")).says("no sample passes the filters");
    }
}

#[test]
fn pprof_reads_our_export() {
    let desk = Desk::with_recording();
    desk.run("export --format pprof -o profile.pb.gz");
    let top = desk.sh("go tool pprof -top -symbolize=none -sample_index=samples profile.pb.gz").out;
    let own = |name: &str| {
        let line = top.lines().find(|line| line.ends_with(&format!(" {name}"))).unwrap();
        line.split_whitespace().next().unwrap().parse()
    };
    let report = desk.report("");
    for name in ["checksum", "scramble"] {
        assert_eq!(own(name), Ok(report.of(name)), "{top}");
    }
}

#[test]
fn the_firefox_export_holds_every_sample_with_its_cpu_time() {
    let desk = Desk::with_recording();
    let profile = desk.run("export --format firefox -o -").json();
    let thread = &profile["threads"][0];
    let samples = desk.report("").total();
    assert_eq!(thread["samples"]["length"], samples);
    assert!(profile.to_string().contains("\"checksum\""));
    // It was recorded at 300 Hz.
    assert_eq!(profile["meta"]["sampleUnits"]["threadCPUDelta"], "µs");
    assert_eq!(sum_of(thread, "threadCPUDelta"), samples as f64 * 3333.0);

    let faults = desk.run("export --format firefox -e page-faults").json();
    assert!(sum_of(&faults["threads"][0], "threadCPUDelta") > 0.0);
}

#[test]
fn perfetto_reads_our_samples_with_their_stacks() {
    let desk = Desk::with_recording();
    let counts = ask_perfetto(
        &desk,
        "select json_group_object(path, samples) from (
             select thread.name || ' ' || caller.name || ' ' || leaf.name as path, count(*) as samples
             from perf_sample join thread using (utid)
             join stack_profile_callsite site on site.id = callsite_id
             join stack_profile_callsite outer_site on outer_site.id = site.parent_id
             join stack_profile_frame leaf on leaf.id = site.frame_id
             join stack_profile_frame caller on caller.id = outer_site.frame_id
             group by path)",
    );
    let report = desk.report("");
    assert_eq!(counts["workd main checksum"], report.of("checksum"));
    assert_eq!(counts["workd checksum scramble"], report.of("scramble"));
}

#[test]
fn every_export_of_wall_clock_time_has_the_reports_states() {
    let desk = Desk::new();
    desk.sh("cc -O2 $ROOT/tests/programs/hitch.c -o hitch && droidperf --local record --wall ./hitch 0.3");
    let report = desk.report("--sort state --no-children").0;
    let wall_clock = report["events"].as_array().unwrap().last().unwrap();
    let time_in = |state: &str| {
        let row = wall_clock["rows"].as_array().unwrap().iter().find(|row| row["state"] == state);
        row.unwrap()["period"].as_f64().unwrap()
    };
    let total = wall_clock["period"].as_f64().unwrap();
    let asleep = time_in("sleeping");
    // It sleeps for 8 ms, 30 times.
    assert!(asleep > 200e6, "{wall_clock}");

    assert_eq!(desk.stacks("--state sleeping").iter().map(|(_, period)| period).sum::<f64>(), asleep);

    let stripe = format!(r##"width="{:.1}%" height="16" fill="#b9d3f0""##, 100.0 * asleep / total);
    let svg = desk.run("export --format svg").out;
    assert!(svg.lines().any(|line| line.contains("<title>all (") && line.contains(&stripe)), "{svg:.2000}");

    desk.run("export -o wall.pb.gz");
    desk.sh("go tool pprof -top -symbolize=none -unit=ns -nodefraction=0 -tagfocus=state=sleeping wall.pb.gz")
        .says("Type: wall")
        .says(&format!("accounting for {asleep}ns"));

    let firefox = desk.run("export --format firefox").json();
    let thread = &firefox["threads"][0];
    assert!((sum_of(thread, "weight") - total / 1e3).abs() <= 1.0);
    let rounding = thread["samples"]["length"].as_f64().unwrap();
    assert!((sum_of(thread, "threadCPUDelta") - time_in("running") / 1e3).abs() <= rounding);

    let slices = ask_perfetto(
        &desk,
        "select json_group_object(name, time) from (select name, sum(dur) as time from slice group by name)",
    );
    assert_eq!(slices["[sleeping]"].as_f64(), Some(asleep));
    let running = slices["[running]"].as_f64().unwrap();
    assert!((running / time_in("running") - 1.0).abs() < 0.05, "{running} in {wall_clock}");
}
