//! The phone-like guest: what root, shell and an app may do under SELinux, and how droidperf gets there.

use crate::support::{Guest, install_app, wait_until};

const APP: &str = "com.example.debug";

fn as_shell() -> Guest {
    Guest::phone().into_shell_user()
}

fn setting(guest: &Guest, name: &str) -> String {
    guest.there(&format!("cat /proc/sys/kernel/perf_event_{name}")).out.trim().to_owned()
}

/// Makes the guest an Android with no SELinux hooks for perf events.
fn harden(guest: &Guest) {
    guest.there("rm /properties/sys.init.perf_lsm_hooks; setprop security.perf_harden 1");
    wait_until("init reacts", || setting(guest, "paranoid") == "3");
}

#[test]
fn root_records_counts_and_probes_with_16_kib_pages() {
    let guest = Guest::phone();
    let doctor = guest.run("doctor").says("16 KiB pages").says("enforcing, as u:r:su").says("armv8_pmuv3");
    doctor.says("kprobes           yes").says("precise sampling  no").says("kernel symbols    yes");
    guest.record("-g /data/local/tmp/fib 32");
    guest.report("").names("fib");
    guest.run("annotate fib").says("fib.c:");
    let events = ["uprobe:/data/local/tmp/calls:main", "kprobe:__arm64_sys_getppid"];
    let counts = guest.run(&format!("stat --json -e {} /data/local/tmp/calls getppid 40", events.join(",")));
    assert_eq!(events.map(|event| counts.count(event)), [1.0, 40.0]);
    guest.run("probe -x /data/local/tmp/calls greet");
    assert_eq!(guest.run("stat --json -e probe_calls:greet /data/local/tmp/calls x 7").count("probe_calls:greet"), 7.0);
    guest.refuses("probe -x /data/local/tmp/calls greet", 1, "probe_calls:greet");
    guest.run("probe -nf -x /data/local/tmp/calls greet").says("Would add: probe_calls:greet_1");
    assert_eq!(guest.run("probe -qf -x /data/local/tmp/calls greet").err, "");
    guest.run("probe -n -d 'greet*'").says("Would remove: probe_calls:greet_1");
    assert_eq!(guest.run("probe -l --filter '*_1'").out.lines().count(), 1);
    guest.run("probe -d 'greet*'");
    guest.assert_clean();
}

#[test]
fn shell_is_enough_for_a_workload_and_each_refusal_names_its_barrier() {
    let guest = as_shell();
    let doctor = guest.run("doctor").says("enforcing, as u:r:shell").says("own workloads     yes");
    doctor.says("whole CPUs        no").says("kernel symbols    no").lacks("paranoid");
    guest.record("-g /data/local/tmp/fib 32");
    guest.report("").names("fib");
    guest.run("annotate fib").says("fib.c:");
    assert!(guest.run("stat --json -e sched:sched_switch sleep 0.01").count("sched:sched_switch") >= 1.0);
    for (command, barrier) in [
        ("stat -a true", "the security policy keeps whole CPUs from this user"),
        ("record -p 1", "task 1 belongs to uid 0"),
        ("record -R -e sched:sched_switch true", "the security policy keeps the fields of tracepoints"),
        ("stat -e kmem:kmalloc true", "this user may not use /sys/kernel/tracing/events/kmem/kmalloc/id"),
        ("probe schedule", "kprobe_events"),
        ("stat -e uprobe:/data/local/tmp/calls:greet true", "adb root"),
    ] {
        guest.refuses(command, 1, barrier).says("adb root").lacks("paranoid");
    }
    guest.assert_clean();
}

#[test]
fn perf_harden_and_its_limits_are_lifted_and_restored() {
    let guest = as_shell();
    harden(&guest);
    guest.run("doctor").says("own workloads     yes").says("restored security.perf_harden to 1");
    guest.there("touch /properties/standin.aosp_su; setprop debug.perf_event_mlock_kb 600");
    let show = "cat /proc/sys/kernel/perf_event_mlock_kb /proc/sys/kernel/perf_event_max_sample_rate";
    let output = guest.run(&format!("record -e major-faults -F 150000 -m 32M {show}")).lacks("su 0");
    let limits: Vec<u64> = output.out.lines().map(|line| line.parse().unwrap()).collect();
    assert!(limits[0] > 32 << 10 && limits[1] == 150_000, "{output}");
    output.says("set security.perf_harden to 0").says("restored security.perf_harden to 1");
    let properties =
        "getprop security.perf_harden; getprop debug.perf_event_mlock_kb; getprop debug.perf_event_max_sample_rate";
    assert_eq!(guest.there(properties).out, "1\n600\n\n");
    guest.assert_clean();

    guest.attempt("adb shell /data/local/tmp/droidperf record -o /tmp/test/data sh -c \"'kill -KILL \\$PPID'\"");
    assert_eq!(guest.there("getprop security.perf_harden").out, "0\n");
    guest.run("list task-clock").says("restored security.perf_harden to 1");
    assert_eq!(guest.there(properties).out, "1\n600\n\n");
    wait_until("init reacts", || setting(&guest, "paranoid") == "3");
}

#[test]
fn a_service_needs_su_of_either_kind_which_also_pulls_its_files() {
    let guest = as_shell();
    guest.there("mkdir -m 700 /vendor; cp /data/local/tmp/stacks /vendor/hal");
    guest.daemon("/vendor/hal chain 100000");
    guest.refuses("record --service hal --duration 1", 1, "adb root");
    for (kind, way) in [("aosp_su", "`su 0`"), ("line_su", "`su -c`")] {
        guest.there(&format!("rm -f /properties/standin.*; touch /properties/standin.{kind}"));
        let mut record = guest.start("rm -rf cache; exec droidperf record -e cpu-clock -F 500 --service hal");
        record.wait_for("Sampling");
        guest.wait_for_work("hal");
        record.signal("INT");
        record.wait().exits(0).says(way).lacks("cannot pull");
        guest.run("annotate hot").says("stacks.c:");
        guest.assert_clean();
    }
}

#[test]
fn a_recording_survives_the_death_of_a_root_managers_su() {
    let guest = as_shell();
    guest.there("touch /properties/standin.line_su");
    let pid = guest.daemon("/data/local/tmp/stacks chain 100000");
    let mut record = guest.start(&format!("exec droidperf record -e cpu-clock -F 500 -p {pid}"));
    record.wait_for("Sampling");
    guest.wait_for_work(&pid);
    guest.there("kill $(pidof su)");
    let (samples, _) = record.wait().lacks("did not finish").recorded();
    assert_eq!(guest.report("").names("hot").total(), samples);
}

#[test]
fn a_debuggable_app_is_awaited_and_recorded_through_run_as() {
    let guest = as_shell();
    let processes = ["", ":remote"].map(|suffix| install_app(&guest, APP, 10100, suffix));
    guest.there(&format!("touch /data/user/0/{APP}/droidperf-4000000"));
    let mut record = guest.start(&format!("exec droidperf record -e cpu-clock -g -F 500 --app {APP}"));
    record.wait_for("waiting for it to start");
    for pid in processes.map(|line| guest.daemon(&line)) {
        record.wait_for(&format!("has started as pid {pid}"));
        guest.wait_for_work(&pid);
    }
    record.signal("INT");
    record.wait().exits(0).says("run-as").lacks("cannot pull");
    assert_eq!(guest.report("--sort pid,symbol --symbols hot").rows().len(), 2);
    guest.run("annotate hot").says("stacks.c:");

    // Three busy processes on two CPUs must switch.
    guest.daemon(&install_app(&guest, APP, 10100, ":third"));
    guest.attempt(&format!("adb shell run-as {APP} cat /sys/kernel/tracing/events/sched/sched_switch/id")).exits(1);
    let counts = guest.run(&format!("stat --json -e sched:sched_switch --app {APP} --duration 1")).says("run-as");
    assert!(counts.count("sched:sched_switch") > 0.0, "{counts}");
    // Policy lets run-as pass on a file that is open for writing, and not one that is open for appending.
    let append = format!("droidperf stat -e task-clock --app {APP} --duration 0.1 -o counts.txt --append");
    let counts = guest.sh(&format!("{append} && {append} && cat counts.txt"));
    assert_eq!(counts.out.matches("task-clock").count(), 2, "{counts}");
    guest.run(&format!("record -g -e sched:sched_switch --app {APP} --duration 1")).says("run-as");
    guest.run("report").says("sched:sched_switch").says("hot");
    guest.there("touch /properties/standin.aosp_su");
    guest.run(&format!("stat -e kmem:kmalloc --app {APP} --duration 0.1")).says("`su 0`");
    guest.there(&format!("ls /data/user/0/{APP}")).lacks("droidperf");
    guest.assert_clean();
}

#[test]
fn samples_in_arts_interpreter_say_how_to_get_java_methods() {
    let guest = Guest::x86_64();
    guest.compile("caller.c", "$ROOT/tests/programs/library.c -Dhidden=ExecuteNterpImpl -o libart.so");
    guest.push("libart.so");
    guest.record("/tmp/test/libart.so");
    guest.run("report").says("in ART's interpreter: for its Java methods");
}
