//! Recording through the system's simpleperf. Its stand-in takes only what the real one does.

use crate::support::{Guest, install_app};

const APP: &str = "com.example.release";

#[track_caller]
fn assert_recorded(guest: &Guest, target: &str) {
    assert_eq!(guest.report("").samples(&[("comm", target)]), 100);
    guest.assert_clean();
}

#[test]
fn a_profileable_app_goes_to_simpleperf_and_a_workload_only_sets_the_length() {
    let guest = Guest::phone().into_shell_user();
    guest.daemon(&install_app(&guest, APP, 10101, ""));
    guest
        .attempt(&format!("droidperf record -g --app {APP} sh -c 'exit 3'"))
        .exits(3)
        .says("only the system's simpleperf");
    assert_recorded(&guest, APP);
    guest.refuses(&format!("stat --app {APP}"), 1, "allows only `record`");
    guest.refuses(&format!("record --recorder droidperf --app {APP}"), 1, "only simpleperf may record it");
}

#[test]
fn flags_are_respelt_or_refused() {
    let guest = Guest::phone().into_shell_user();
    guest.daemon(&install_app(&guest, APP, 10101, ""));
    let record = format!("record --app {APP} --duration 50ms");
    for (ours, theirs) in [
        (
            "-z -qi -k boot --all-user --add-counter cs",
            "--clockid boottime -z --log warning --add-counter context-switches -f 4000 -e cpu-cycles:u",
        ),
        ("--wall", "--call-graph dwarf --trace-offcpu -f 4000 -e cpu-clock"),
        (
            "-F 99 -e cycles:uP,cs -e sched:sched_switch",
            "-f 99 -e cpu-cycles:u -f 99 -e context-switches -c 1 -e sched:",
        ),
        ("-e '{cpu_cycles,faults}' -e cpu-clock/period=5000/", "-f 4000 --group r11,page-faults -c 5000 -e cpu-clock"),
    ] {
        guest.run(&format!("{record} {ours}")).says(theirs);
    }
    guest.attempt(&format!("droidperf {record} --recorder simpleperf -e branches")).says("-e branch-instructions");
    guest.refuses(&format!("{record} --wall -e cycles"), 2, "--wall needs cpu-clock or task-clock");
    guest.refuses(&format!("{record} --last 2s"), 2, "simpleperf has nothing like --last");
}

#[test]
fn any_other_app_needs_su_and_ctrl_c_keeps_the_recording_under_both_kinds() {
    let guest = Guest::phone().into_shell_user();
    guest.daemon(&install_app(&guest, "com.example.closed", 10102, ""));
    let record = "record --recorder simpleperf --app com.example.closed";
    guest.refuses(record, 1, "neither debuggable nor profileable");
    for kind in ["aosp_su", "line_su"] {
        guest.there(&format!("rm -f /properties/standin.*; touch /properties/standin.{kind}"));
        let mut running = guest.start(&format!("rm -f perf.data; exec droidperf {record}"));
        running.wait_for("simpleperf: recording");
        running.signal("INT");
        running.wait().exits(0).says("as root");
        assert_recorded(&guest, "com.example.closed");
    }
}

#[test]
fn with_no_pmu_simpleperf_is_given_a_clock() {
    let guest = Guest::x86_64();
    guest.sh(&format!("{} $ROOT/scripts/guest/standins/*.c -o simpleperf", guest.tool("gcc")));
    guest.sh("adb push simpleperf /system/bin/");
    guest.run("record --recorder simpleperf true").says("-e cpu-clock true");
    assert_recorded(&guest, "true");
}
