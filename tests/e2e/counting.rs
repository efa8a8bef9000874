use crate::support::Guest;

const GETPPID: &str = "syscalls:sys_enter_getppid";

fn the_six_lines(guest: Guest) {
    guest.there("droidperf stat -e 'kmem:*' -a sleep 1").says("kmem:kmalloc").says("kmem:mm_page_free");
    guest.there("droidperf probe -a schedule").says("probe:schedule");
    guest.there("droidperf record -e probe:schedule -aR sleep 1");
    guest.run("pull /tmp/test/perf.data");
    guest.run("report --sort comm,dso").says("probe:schedule").says("[kernel.kallsyms]");
    guest.there(&format!("droidperf probe -x {} malloc", guest.libc())).says("probe_libc:malloc");
    let everywhere = guest.there("droidperf stat --json -e probe_libc:malloc -a calls malloc 100");
    assert!(everywhere.count("probe_libc:malloc") >= 100.0, "{everywhere}");
    guest.there("cp /system/bin/workd surfaceflinger");
    guest.daemon("./surfaceflinger");
    let intervals = guest.there("droidperf stat --service surfaceflinger -I 1000 --duration 1.5");
    assert!(intervals.err.matches("task-clock").count() >= 1, "{intervals}");

    let count = |event: &str, work: &str| {
        guest.run(&format!("stat --json -e {event} /data/local/tmp/calls {work}")).count(event)
    };
    assert_eq!(count("probe_libc:malloc", "malloc 300") - count("probe_libc:malloc", "malloc 100"), 200.0);
    assert_eq!(count(GETPPID, "getppid 1234"), 1234.0);
    guest.run("probe -d schedule -d 'probe_libc:*'");
    guest.assert_clean();
}

#[test]
fn the_six_lines_and_exact_counts_on_arm64() {
    the_six_lines(Guest::arm64());
}

#[test]
fn the_six_lines_and_exact_counts_on_x86_64() {
    the_six_lines(Guest::x86_64());
}

#[test]
fn filters_and_groups_count_exactly_on_32_bit_devices() {
    for (abi, getppid) in [("armeabi-v7a", 64), ("x86", 64)] {
        let flags = format!("--json -e '{{raw_syscalls:sys_enter}}' --filter 'id == {getppid}'");
        let counts = Guest::new(abi).run(&format!("stat {flags} /data/local/tmp/calls getppid 321"));
        assert_eq!(counts.count("raw_syscalls:sys_enter"), 321.0);
    }
}

#[test]
fn a_service_is_counted_through_two_restarts_and_its_decoy_is_not() {
    let guest = Guest::x86_64();
    guest.there("cp /system/bin/workd workd2");
    let mut stat = guest.start(&format!("exec droidperf stat --json -e {GETPPID} --service workd"));
    stat.wait_for("workd is not running; waiting");
    guest.there("workd 100; ./workd2 5000; workd 20; workd 3; true");
    stat.signal("INT");
    let output = stat.wait().exits(0);
    assert_eq!((output.count(GETPPID), output.err.matches("has restarted").count()), (123.0, 2), "{output}");
}

#[test]
fn init_names_long_names_and_suffixes() {
    let guest = Guest::x86_64();
    let name = "com.example.a.rather.long.name";
    guest.there(&format!("cp /system/bin/workd {name}; cp {name} {name}:remote; cp {name} {name}s"));
    let pids = [name, &format!("{name}:remote"), &format!("{name}s")].map(|name| guest.daemon(&format!("./{name}")));
    let threads = |target: &str| {
        let rows = guest.run(&format!("stat --json --per-thread -e task-clock --duration 0.2 {target}")).counts();
        rows.iter()
            .map(|row| row["thread"].as_str().unwrap().rsplit('-').next().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(threads(&format!("-p {name}")), pids[..2]);
    guest.there(&format!("echo {} >/properties/init.svc_debug_pid.alias", pids[2]));
    assert_eq!(threads("--service alias"), pids[2..]);
    guest.refuses("stat -p com.example.a.rather.long.nam", 1, name);
}

#[test]
fn every_mode_has_one_schema_and_what_is_unsupported_is_no_zero() {
    let guest = Guest::x86_64();
    for mode in ["", "-a -A", "--per-cluster", "-I 100", "-r 2", "-D 50", "-C 0"] {
        let rows = guest.run(&format!("stat --json -e task-clock,cycles {mode} sleep 0.3")).counts();
        assert!(rows.len() >= 2, "{mode}");
        for row in rows {
            for key in ["counter-value", "unit", "event", "event-runtime", "pcnt-running"] {
                assert!(!row[key].is_null(), "{mode} lacks {key}");
            }
            assert_eq!(row["event"] == "cycles", row["counter-value"] == "<not supported>", "{mode}: {row}");
        }
    }
    guest.run("stat -x, -e page-faults -o counts.csv true");
    let csv = guest.sh("cat counts.csv").out;
    assert_eq!(csv.lines().last().unwrap().split(',').nth(2), Some("page-faults"));
    guest.run("list").says("cpu-clock").says("sched:sched_switch").lacks("cpu-cycles");
}

#[test]
fn three_hundred_threads_fit_a_soft_limit_and_an_offline_cpu_is_no_error() {
    let guest = Guest::x86_64();
    let pid = guest.daemon("threads 300 0 600000");
    crate::support::wait_until("the threads run", || {
        guest.there(&format!("ls /proc/{pid}/task")).out.lines().count() > 300
    });
    let events = "task-clock,cpu-clock,cs,migrations,faults,minor-faults,major-faults,alignment-faults";
    let output = guest.there(&format!("ulimit -Sn 1024; droidperf stat --json -e {events} -p {pid} --duration 0.1"));
    assert_eq!(output.counts().len(), 8);
    guest.there("echo 0 >/sys/devices/system/cpu/cpu1/online");
    assert_eq!(guest.run("stat --json -a -A -e cpu-clock sleep 0.1").counts().len(), 1);
}

#[test]
fn six_barriers_have_six_messages() {
    let guest = Guest::x86_64();
    guest.refuses("stat -e sched:sched_swich true", 2, "sched:sched_switch");
    guest.refuses("record -e cycles true", 1, "this device has no PMU");

    let guest = guest.into_shell_user();
    // Root would raise the limit.
    let events = ["task-clock"; 30].join(",");
    let few_descriptors =
        guest.attempt(&format!("adb shell 'ulimit -n 20; /data/local/tmp/droidperf stat -e {events} true'"));
    few_descriptors.exits(1).says("too many descriptors").says("ulimit");
    guest
        .refuses("stat -e sched:sched_switch true", 1, "tracefs is mounted, but this user may not use")
        .says("adb root");
    guest.there("echo 3 >/proc/sys/kernel/perf_event_paranoid");
    guest.refuses("stat -e task-clock true", 1, "perf_event_paranoid is 3").says("security.perf_harden");
    guest.there("umount /sys/kernel/tracing");
    guest.refuses("stat -e sched:sched_switch true", 1, "tracefs is not mounted").says("mount -t tracefs");
}

#[test]
fn a_raw_event_that_no_core_has_is_not_supported() {
    let guest = Guest::arm64();
    let csv = guest.run(r"stat -x '\t' -e raw-inst-retired,r8,raw-cpu-cycles true");
    csv.says("<not supported>\t\traw-inst-retired").says("<not supported>\t\tr8").lacks(">\t\traw-cpu-cycles");
    guest.run("list raw").says("raw-cpu-cycles").lacks("raw-inst-retired");
}
