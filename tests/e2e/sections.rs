//! `record --atrace`, on Android's libcutils and the kernel's trace buffer. The program is tests/libbinder/frames.cpp.

use serde_json::Value;

use crate::exports::ask_perfetto;
use crate::support::{Guest, Wall, install_app, wait_until};

const SETTINGS: &str = "cd /sys/kernel/tracing; cat tracing_on trace_clock buffer_size_kb set_event; \
    for name in tags.enableflags app_number app_0 app_1; do getprop debug.atrace.$name; done";

fn guest_with_frames() -> Guest {
    let guest = Guest::phone();
    guest.push("$($ROOT/scripts/libbinder)/{frames,lib{utils,cutils,base,log}.so}");
    guest.there("echo 100 >/sys/kernel/tracing/buffer_size_kb");
    guest
}

#[track_caller]
fn row<'a>(latency: &'a Value, name: &str) -> &'a Value {
    latency["calls"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap_or_else(|| panic!("{latency}"))
}

/// A marker's time lies within the call that writes it, so each percentile lies between the program's two.
#[track_caller]
fn assert_as_logged(row: &Value, log: &str, kind: &str) {
    let lines: Vec<_> =
        log.lines().filter_map(|line| line.strip_prefix(kind)?.strip_prefix(' ')?.split_once(' ')).collect();
    assert!(row["count"] == lines.len() && row["kind"] == "section" && row["unpaired"] == 0, "{row}");
    let mut shortest: Vec<f64> = lines.iter().map(|(shortest, _)| shortest.parse().unwrap()).collect();
    let mut longest: Vec<f64> = lines.iter().map(|(_, longest)| longest.parse().unwrap()).collect();
    shortest.sort_by(f64::total_cmp);
    longest.sort_by(f64::total_cmp);
    for percent in [50, 99] {
        let (rank, found) =
            ((lines.len() * percent).div_ceil(100) - 1, row[format!("p{percent}_ns")].as_f64().unwrap());
        println!(
            "{kind} p{percent}: {:.4} to {:.4} of the program's own",
            found / longest[rank],
            found / shortest[rank]
        );
        // `stat` keeps lengths to 0.4%.
        assert!((0.996 * shortest[rank]..=1.004 * longest[rank]).contains(&found), "p{percent} of {row}");
    }
}

fn nested_sections_are_counted_and_selected(guest: &Guest) {
    let before = guest.there(SETTINGS).out;
    // Another process writes sections all the while, and they are not the target's.
    guest.daemon("./frames 100000");
    let log = guest.run("record -F 200 --wall --atrace gfx /tmp/test/frames 500").out;
    assert_eq!(guest.there(SETTINGS).out, before);
    let latency = guest.run("latency --json").json();
    assert_eq!(latency["calls"].as_array().unwrap().len(), 2, "{latency}");
    assert_as_logged(row(&latency, "frame#*"), &log, "frame#");
    assert_as_logged(row(&latency, "draw"), &log, "draw");

    let late = Wall::report(guest, "--in 'frame*' --slower-than 290ms --state sleeping --sort symbol");
    assert!(late.under(&[("symbol", "decode_image()")]) >= 2.99e9, "{:?}", late.rows);
    // On a busy host, an ordinary frame can be held up for as long.
    let held_up = log
        .lines()
        .filter(|it| it.starts_with("frame") && it.rsplit(' ').next().unwrap().parse::<f64>().unwrap() > 290e6);
    assert!(late.under(&[("symbol", "draw_text()")]) == 0.0 || held_up.count() > 10, "{:?}", late.rows);
    let one = Wall::report(guest, "--in 'frame#49' --state sleeping --sort symbol");
    assert!(one.under(&[("symbol", "draw_text()")]) > 0.0 && one.under(&[("symbol", "decode_image()")]) == 0.0);
    let by_operation = Wall::report(guest, "--no-children --sort operation");
    assert_eq!(by_operation.own(&[("operation", "draw")]), row(&latency, "draw")["total_ns"].as_f64().unwrap());
    guest.assert_clean();
}

#[test]
fn nested_sections_are_counted_and_selected_as_root() {
    let guest = guest_with_frames();
    nested_sections_are_counted_and_selected(&guest);
    guest.run("timeline").says("The slowest operations").says("frame#");
    assert_eq!(guest.sh("perf script -F event,trace | grep -c 'B|[0-9]*|draw'").out, "500\n");
    guest.run("export --format firefox -o firefox.json");
    guest.sh("grep -q '\"frame#500\"' firefox.json");
    let query = "select count(*) from slice draw join slice frame on draw.parent_id = frame.id \
                 where draw.name = 'draw' and frame.name glob 'frame#[1-9]*'";
    assert_eq!(ask_perfetto(&guest, query), 500);
}

#[test]
fn nested_sections_are_counted_and_selected_as_shell() {
    nested_sections_are_counted_and_selected(&guest_with_frames().into_shell_user());
}

#[test]
fn every_form_of_marker_is_taken_and_a_wrong_one_costs_only_itself() {
    let guest = guest_with_frames();
    let log = guest.run("record -F 200 --atrace ' GFX, view' /tmp/test/frames 10 rough").out;
    let latency = guest.run("latency --json").json();
    assert_as_logged(row(&latency, "outer"), &log, "outer");
    for name in ["launch", "load"] {
        assert!(row(&latency, name)["count"] == 1 && row(&latency, name)["min_ns"].as_f64() >= Some(50e6), "{latency}");
    }
    assert_eq!([&row(&latency, "doomed")["count"], &row(&latency, "doomed")["failed"]], [0, 1]);
    assert_eq!([&latency["stray_markers"]["malformed"], &latency["stray_markers"]["unbegun"]], [3, 1]);
    assert!(!guest.run("latency").says("vsync").out.contains('\x1b'));

    let counted = guest.run("stat --atrace gfx --json -o stat.json /tmp/test/frames 60");
    assert_as_logged(row(&guest.sh("cat stat.json").json(), "frame#*"), &counted.out, "frame#");
    guest.run("stat --atrace none /tmp/test/frames 5").says("wrote no section");
    guest.run("list atrace").says("dalvik");
    guest.refuses("record --atrace gxf true", 2, "gfx");
    guest.refuses("stat -e ftrace:print true", 2, "--atrace none");

    guest
        .run("record -F 200 --wall --atrace gfx --last 100ms --stop-above 290ms --in 'frame*' /tmp/test/frames 100000");
    let last = guest.run("latency --json 'frame#*'").json();
    assert!(
        last["calls"][0]["max_ns"].as_f64() > Some(290e6) && last["calls"][0]["count"].as_u64() < Some(50),
        "{last}"
    );
}

#[test]
fn shell_and_an_app_name_a_locks_holder() {
    let guest = guest_with_frames().into_shell_user();
    guest.run("doctor").says("trace sections    yes").says("wakers            yes");
    let assert_holder = || {
        let cause = &guest.run("why --json").json()["operations"][0]["causes"][0];
        assert!(
            cause["comm"] == "uploader" && cause["kind"] == "timer" && cause["via"][0]["wait"] == "lock",
            "{cause}"
        );
        guest.run("report --slower-than 250ms").says("woken by uploader");
        assert!(Wall::report(&guest, "").figures("uploader", "runnable_ns")[0] > 0.0);
    };
    guest.run("record -F 200 --why /tmp/test/frames 100 locked");
    assert_holder();

    install_app(&guest, "com.example.debug", 10100, "");
    let app = "/data/user/0/com.example.debug/com.example.debug";
    guest.there(&format!("cp frames {app}; cp *.so /data/user/0/com.example.debug"));
    let before = guest.there(SETTINGS).out;
    let pid = guest.daemon(&format!("zygote 10100 {app} 100000 locked"));
    guest.run("record -F 200 --wall --atrace gfx --app com.example.debug --duration 3").says("through run-as");
    assert_holder();
    guest.there(&format!("kill {pid}"));

    // libcutils compares the app's name with the whole of the command line's first word, as zygote sets that.
    guest.daemon(&format!("zygote 10100 /bin/sh -c 'exec -a com.example.debug {app} 100000 app'"));
    guest.run("stat --atrace view --app com.example.debug --duration 2").says("frame#*");
    assert_eq!(guest.there(SETTINGS).out, before);
    guest.assert_clean();
}

#[test]
fn the_buffer_is_left_as_it_was_after_a_kill_and_is_not_taken_from_another_tracer() {
    let guest = guest_with_frames();
    let before = guest.there(SETTINGS).out;
    let recorder = guest.daemon("droidperf record -F 200 --atrace gfx -o killed.data ./frames 100000");
    wait_until("it records", || guest.there("cat /sys/kernel/tracing/tracing_on").out == "1\n");
    guest.run("record --atrace gfx true").says("another droidperf is using");
    guest.there(&format!("kill -KILL {recorder} $(pidof frames)"));
    guest.wait_for_end();
    assert_ne!(guest.there(SETTINGS).out, before);
    let guest = guest.into_shell_user();
    guest.run("list sw").says("restored the settings of the trace buffer");
    assert_eq!(guest.there(SETTINGS).out, before);

    // This is what atrace does.
    let atrace = "cd /sys/kernel/tracing; echo boot >trace_clock; echo 2000 >buffer_size_kb; \
                  setprop debug.atrace.tags.enableflags 0x2; echo 1 >tracing_on";
    guest.there(atrace);
    let theirs = guest.there(SETTINGS).out;
    guest.run("record -F 200 --why /tmp/test/frames 20").says("another tracer is using");
    assert!(Wall::report(&guest, "--sort symbol").under(&[("symbol", "draw_text()")]) > 0.0);
    guest.refuses("latency", 1, "another tracer is using");
    assert_eq!(guest.there("grep -c '|draw' /sys/kernel/tracing/trace").out, "20\n");
    assert_eq!(guest.there(SETTINGS).out, theirs);

    // It may also start in the middle.
    guest.there(
        "cd /sys/kernel/tracing; echo 0 >tracing_on; echo local >trace_clock; setprop debug.atrace.tags.enableflags 0",
    );
    let recording =
        guest.start("droidperf record -F 200 --atrace view sh -c 'until [ -e /tmp/test/end ]; do sleep 0.2; done'");
    wait_until("it records", || guest.there("cat /sys/kernel/tracing/tracing_on").out == "1\n");
    guest.there(&format!("({atrace}); touch end"));
    recording.wait().exits(0).says("another tracer has taken");
    assert_eq!(guest.there(SETTINGS).out, theirs);

    // It has stopped, and is yet to read its markers.
    guest.there("./frames 5; echo 0 >/sys/kernel/tracing/tracing_on");
    guest.run("record -F 200 --why true").says("another tracer is using");

    // One that wants no sections does not turn ours off.
    guest.there("rm end; echo local >/sys/kernel/tracing/trace_clock; setprop debug.atrace.tags.enableflags 0");
    let recording =
        guest.start("droidperf record -F 200 --atrace view sh -c 'until [ -e /tmp/test/end ]; do sleep 0.2; done'");
    wait_until("it records", || guest.there("cat /sys/kernel/tracing/tracing_on").out == "1\n");
    guest.there("echo boot >/sys/kernel/tracing/trace_clock; touch end");
    recording.wait().exits(0);
    assert_eq!(guest.there("getprop debug.atrace.tags.enableflags").out, "0\n");
}
