//! The effect of each flag of `record` and `top` that needs no more than this machine or one guest.

use crate::support::{Desk, Guest, Terminal};

const RECORD: &str = "droidperf --local record -e cpu-clock:u -F 2000";

#[test]
fn times_are_on_the_monotonic_clock_or_the_one_that_is_named() {
    let desk = Desk::with_phases();
    for (flag, id, name) in
        [("", 1, "monotonic"), ("-k realtime", 0, "realtime"), ("--clockid CLOCK_BOOTTIME", 7, "boottime")]
    {
        let output = desk.sh(&format!("{RECORD} {flag} ./phases clock={id} first=50 clock={id}"));
        let edges: Vec<f64> = output.out.lines().map(|line| line.parse().unwrap()).collect();
        let times = desk.sample_times("perf.data");
        let inside = times.iter().filter(|time| (edges[0]..=edges[1]).contains(time)).count();
        assert!(inside >= 50 && inside * 10 >= times.len() * 8, "{inside} of {} samples in {edges:?}", times.len());
        desk.sh("perf report --header-only").says(&format!("clockid: {name}"));
    }
}

#[test]
fn a_delay_leaves_out_the_start_but_not_its_maps() {
    let desk = Desk::with_phases();
    let output = desk.sh(&format!("./phases clock=1; {RECORD} -D 400 -- sh -c './phases first=10 second=1500; true'"));
    let start: f64 = output.out.trim().parse().unwrap();
    assert!(desk.sample_times("perf.data")[0] >= start + 0.4);
    desk.report("").has(&[("comm", "phases"), ("symbol", "second")]);
}

#[test]
fn each_event_has_its_own_terms() {
    let desk = Desk::with_phases();
    let events = "cpu-clock/period=2000000,name=slow/u,page-faults/period=10,call-graph=no/u,task-clock:u";
    desk.sh(&format!("droidperf --local record -g -F 1000 -e {events} ./phases first=200 faults=5000"))
        .says("slow once in 2000000 events; page-faults:u once in 10 events; task-clock:u at 1000 Hz");
    let report = desk.report("--sort symbol").0;
    let [slow, faults] = [&report["events"][0], &report["events"][1]];
    assert_eq!(
        (&slow["name"], &slow["period"]),
        (&"slow".into(), &(slow["samples"].as_u64().unwrap() * 2_000_000).into())
    );
    let row = &faults["rows"][0];
    assert!(row["symbol"] == "faulting" && (497..=503).contains(&row["samples"].as_u64().unwrap()), "{row}");
    let attributes = desk.sh("perf evlist -v").out;
    let has_chains: Vec<_> = attributes.lines().take(3).map(|line| line.contains("CALLCHAIN")).collect();
    assert_eq!(has_chains, [true, false, true], "{attributes}");
    desk.refuses("--local record -e cpu-clock/period=0/ true", 2, "a number from 1 up");
}

#[test]
fn a_rate_thins_a_probe_only_when_asked_to() {
    let guest = Guest::x86_64().with_phases();
    let workload = format!("/tmp/test/phases {}", "first=0 ".repeat(300));
    let probe = "uprobe:/tmp/test/phases:first";
    let hits = |flags: &str, event: usize| {
        guest.run(&format!("record {flags} {workload}"));
        guest.report("").0["events"][event]["samples"].as_u64().unwrap()
    };
    assert_eq!(hits(&format!("-F 100 -e cpu-clock -e {probe}"), 1), 300);
    assert_eq!(hits(&format!("-c 1000000 -e cpu-clock -e {probe}"), 1), 300);
    // Each of the two CPUs counts to 10 by itself.
    assert!((29..=30).contains(&hits(&format!("-e cpu-clock,{probe}/period=10,name=tenth/"), 1)));
    assert!((29..=30).contains(&hits(&format!("-c 10 -e {probe}"), 0)));
}

#[test]
fn added_counters_are_read_with_each_sample() {
    let desk = Desk::with_phases();
    // In the second order, the faults come after the last sample.
    for phases in ["faults=3000 first=100", "first=100 faults=3000"] {
        desk.sh(&format!("droidperf --local record -e cpu-clock:u -i --add-counter page-faults:u ./phases {phases}"));
        let counted = desk.report("").0["events"][1].take();
        // Starting the program takes a few faults more.
        assert!(
            counted["name"] == "page-faults:u" && (3000..3300).contains(&counted["period"].as_u64().unwrap()),
            "{counted}"
        );
    }
    desk.refuses("--local record -e cpu-clock:u,task-clock:u --add-counter cs true", 2, "exactly one event");
}

#[test]
fn a_compressed_recording_is_smaller_and_perf_reads_the_same_samples() {
    let desk = Desk::with_phases();
    let (samples, _) = desk.sh(&format!("{RECORD} -g -z ./phases deep=300")).recorded();
    assert_eq!(
        (desk.report("").names("second").total(), desk.sample_times("perf.data").len() as u64),
        (samples, samples)
    );
    // Unpacked, the 120 frames of a sample take 8 bytes each.
    assert!((desk.read("perf.data").len() as u64) < samples * 120 * 8 / 4);
}

#[test]
fn a_compressed_recording_survives_sigkill() {
    let guest = Guest::x86_64().with_phases();
    let target = guest.daemon("/tmp/test/phases until=never");
    let pid = guest.daemon(&format!("droidperf record -z -e cpu-clock -F 1000 -p {target}"));
    crate::support::wait_until("samples are written", || {
        guest.start_there("[ $(stat -c %s perf.data) -gt 8000 ]").wait().status == 0
    });
    guest.there(&format!("kill -KILL {pid}"));
    guest.wait_for_end();
    guest.sh("droidperf pull /tmp/test/perf.data; rm -r cache phases");
    guest.report("").names("second");
}

#[test]
fn quiet_prints_nothing_and_all_user_samples_no_kernel() {
    let desk = Desk::with_phases();
    assert_eq!(desk.run("--local record -q --all-user -T -e cpu-clock ./phases first=50 switches=2000").err, "");
    assert_eq!(desk.report("").names("first").samples(&[("dso", "[kernel.kallsyms]")]), 0);
    desk.refuses("--local record -q ./missing", 1, "cannot run");
    desk.refuses("--local record -b true", 2, "`annotate` shows");
    assert!(!desk.path("perf.data.old").exists());
}

#[test]
fn symfs_names_a_stripped_binary_for_good() {
    let guest = Guest::x86_64().with_phases();
    guest.sh(&format!("mkdir symbols; mv phases symbols; {} -o phases symbols/phases", guest.tool("strip")));
    guest.push("phases symbols");
    guest.record("/tmp/test/phases first=600");
    assert_eq!(guest.report("").of("first"), 0);

    guest.there("droidperf record -e cpu-clock -F 1000 --symfs symbols ./phases first=600");
    guest.run("pull /tmp/test/perf.data");
    guest.report("").names("first");

    guest.there("rm -r symbols");
    guest.record("--symfs symbols /tmp/test/phases first=600").lacks("warning");
    guest.sh("rm -r symbols");
    guest.run("annotate first").says("phases.c:");
}

#[test]
fn a_users_processes_and_everything_but_the_recorder() {
    let guest = Guest::phone();
    guest.daemon("workd");
    let app = guest.daemon(&crate::support::install_app(&guest, "com.example.debug", 10100, ""));
    guest.wait_for_work(&app);
    guest.record("-u 10100 --duration 1");
    let pids: Vec<_> = guest.report("--sort pid").rows().iter().map(|row| row["pid"].to_string()).collect();
    assert_eq!(pids, [app]);
    guest.refuses("record -u 10199", 1, "no running process");

    // The recorder is not started by a supervisor here, which would have the same name.
    for (flag, has_recorder) in [("", true), ("--exclude-perf", false)] {
        guest.there(&format!("droidperf record -a -e context-switches -c 1 {flag} --duration 1"));
        guest.run("pull /tmp/test/perf.data");
        assert_eq!(guest.report("--sort comm").samples(&[("comm", "droidperf")]) > 0, has_recorder, "{flag}");
    }
}

#[test]
fn top_sorts_counts_children_and_hides_a_mode() {
    let guest = Guest::x86_64().with_phases();
    let pid = guest.daemon("/tmp/test/phases until=never");
    let top = |flags: &str| guest.run(&format!("top -b -n 1 -d 1.5 -e cpu-clock -F 500 {flags}"));
    let output = top(&format!("-g -K --sort pid,sym -p {pid}")).says("Children      Self  Pid").lacks("[k]");
    let main = output.out.lines().find(|line| line.ends_with("[.] main")).unwrap_or_else(|| panic!("{output}"));
    let cells: Vec<f64> =
        main.split_whitespace().take(3).map(|cell| cell.trim_end_matches('%').parse().unwrap()).collect();
    assert!(cells[0] > 90.0 && cells[1] < 10.0 && cells[2].to_string() == pid, "{output}");
    top("-U").says("[k] ").lacks("[.] ");
    top("-s comm").says("%  phases\n").lacks("Symbol");
    guest.refuses("top -b --sort colour", 2, "unknown sort key");
}

#[test]
fn the_browser_takes_tops_sort_keys_and_call_graphs() {
    let desk = Desk::with_phases();
    let terminal =
        Terminal::open(&desk, "droidperf --local top -e cpu-clock:u -d 0.5 -g -s comm,sym ./phases until=stop");
    // Only as a caller does `main` have samples.
    let screen = terminal.shows("[.] main");
    assert!(screen.contains("Children") && screen.contains("Command") && !screen.contains("Shared Object"), "{screen}");
    desk.write("stop", "");
}
