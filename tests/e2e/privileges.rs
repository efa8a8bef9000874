use crate::support::{Guest, wait_until};

/// The phone-like guest, seen through the adbd that runs as shell.
fn phone() -> Guest {
    Guest::phone().into_shell_user()
}

/// Installs an app whose code only it can read, and returns the line that starts one of its processes.
fn install_app(guest: &Guest, package: &str, uid: u32, suffix: &str) -> String {
    let folder = format!("/data/user/0/{package}");
    guest.there(&format!(
        "mkdir -p {folder}; chmod 755 /data/user /data/user/0; cp /data/local/tmp/stacks {folder}/{package}{suffix}
         chown -R {uid}:{uid} {folder}; chmod 700 {folder}"
    ));
    format!("zygote {uid} {folder}/{package}{suffix} chain 100000")
}

#[test]
fn doctor_finds_out_by_trying() {
    let guest = Guest::arm64();
    let doctor = guest.run("doctor").says("arm64-v8a").says("armv8_pmuv3").says("kprobes           yes");
    doctor.says("precise sampling  no").says("kernel symbols    yes");
    guest.into_shell_user().run("doctor").says("own workloads     yes").says("whole CPUs        no").says("adb root");
}

#[test]
fn shell_is_enough_for_a_workload_and_perf_harden_is_restored() {
    let guest = phone();
    guest.there("touch /properties/standin.aosp_su");
    guest.record("/data/local/tmp/fib 32").lacks("su 0");
    guest.report("").names("fib");
    guest.there("rm /properties/sys.init.perf_lsm_hooks; setprop security.perf_harden 1");
    wait_until("init reacts", || guest.there("cat /proc/sys/kernel/perf_event_paranoid").out == "3\n");
    let output = guest.record("/data/local/tmp/fib 32").lacks("su 0");
    output.says("set security.perf_harden to 0").says("restored security.perf_harden to 1");
    assert_eq!(guest.there("getprop security.perf_harden").out, "1\n");
    guest.assert_clean();
}

#[test]
fn a_service_needs_su_of_either_kind_which_also_pulls_its_files() {
    let guest = phone();
    guest.there("mkdir -m 700 /vendor; cp /data/local/tmp/stacks /vendor/hal");
    guest.daemon("/vendor/hal chain 100000");
    guest.refuses("record --service hal --duration 1", 1, "adb root");
    for (kind, way) in [("aosp_su", "`su 0`"), ("line_su", "`su -c`")] {
        guest.there(&format!("rm -f /properties/standin.*; touch /properties/standin.{kind}"));
        let mut record = guest.start("rm -rf cache; exec droidperf record -F 500 --service hal");
        record.wait_for("Sampling");
        guest.wait_for_work("hal");
        record.signal("INT");
        record.wait().exits(0).says(way).lacks("cannot pull");
        guest.run("annotate hot").says("stacks.c:");
        guest.assert_clean();
    }
}

#[test]
fn a_debuggable_app_is_awaited_and_recorded_through_run_as() {
    let guest = phone();
    let processes = ["", ":remote"].map(|suffix| install_app(&guest, "com.example.debug", 10100, suffix));
    let mut record = guest.start("exec droidperf record -g -F 500 --app com.example.debug");
    record.wait_for("waiting for it to start");
    for pid in processes.map(|line| guest.daemon(&line)) {
        record.wait_for(&format!("has started as pid {pid}"));
        guest.wait_for_work(&pid);
    }
    record.signal("INT");
    record.wait().exits(0).says("run-as").lacks("cannot pull");
    assert_eq!(guest.report("--sort pid,symbol --symbols hot").rows().len(), 2);
    guest.run("annotate hot").says("stacks.c:");
    assert!(guest.run("stat --json -e task-clock --app com.example.debug --duration 0.3").counts().len() == 1);
    guest.there("ls /data/user/0/com.example.debug").lacks("droidperf");
    guest.assert_clean();
}

#[test]
fn a_profileable_app_goes_to_simpleperf_and_any_other_is_refused() {
    let guest = phone();
    guest.daemon(&install_app(&guest, "com.example.release", 10101, ""));
    guest.daemon(&install_app(&guest, "com.example.closed", 10102, ""));
    guest.run("record -g -F 500 --app com.example.release --duration 1").says("simpleperf record");
    assert_eq!(guest.report("").samples(&[("comm", "com.example.release")]), 100);
    guest.refuses("stat --app com.example.release", 1, "allows only `record`");
    guest.refuses("record --app com.example.closed", 1, "neither debuggable nor profileable");

    guest.there("touch /properties/standin.aosp_su");
    let mut record = guest.start("exec droidperf record --recorder simpleperf -F 500 -p com.example.closed");
    record.wait_for("simpleperf: recording");
    record.signal("INT");
    record.wait().says("Saved perf.data");
    guest.wait_for_end();
}

#[test]
fn samples_in_arts_interpreter_suggest_simpleperf() {
    let guest = Guest::x86_64();
    guest.compile("caller.c", "$ROOT/tests/programs/library.c -Dhidden=ExecuteNterpImpl -o libart.so");
    guest.push("libart.so");
    guest.record("/tmp/test/libart.so");
    guest.run("report").says("in ART's interpreter or JIT code").says("--recorder simpleperf");
}
