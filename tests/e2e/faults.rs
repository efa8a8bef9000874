use crate::support::{Guest, wait_until};

const BUSY: &str = "/data/local/tmp/stacks chain 100000";

#[test]
fn a_signal_to_the_host_gives_a_complete_file() {
    let guest = Guest::x86_64();
    for signal in ["INT", "TERM", "HUP"] {
        let mut record = guest.start(&format!("exec droidperf record -F 500 {BUSY}"));
        record.wait_for("Sampling");
        guest.wait_for_work("stacks");
        record.signal(signal);
        let output = record.wait();
        assert_ne!(output.status, 128 + 9, "the workload had to be killed:\n{output}");
        assert_eq!(output.recorded().0, guest.report("").names("hot").total());
        assert_eq!(guest.there("pidof stacks; true").out, "");
        guest.assert_clean();
    }
}

#[test]
fn a_signal_on_the_device_gives_a_complete_file_and_sigkill_nearly_one() {
    let guest = Guest::x86_64();
    let target = guest.daemon(BUSY);
    for signal in ["INT", "TERM", "HUP", "KILL"] {
        guest.there("rm -f perf.data");
        let pid = guest.daemon(&format!("droidperf record -g -F 500 -p {target}"));
        wait_until("samples are written", || {
            guest.start_there("[ $(stat -c %s perf.data) -gt 30000 ]").wait().status == 0
        });
        guest.there(&format!("kill -{signal} {pid}"));
        guest.wait_for_end();
        guest.sh("rm -rf cache; droidperf pull /tmp/test/perf.data");
        guest.report("").names("hot");
        assert_eq!(guest.run("report").out.contains("did not finish"), signal == "KILL");
        guest.run("annotate hot").says("stacks.c:");
    }
}

#[test]
fn a_full_disk_and_a_size_limit_keep_what_was_written() {
    let guest = Guest::x86_64();
    guest.there("mkdir small; mount -t tmpfs -o size=64k none small");
    guest
        .start_there(&format!("droidperf record -g -F 1000 -o small/data {BUSY}"))
        .wait()
        .exits(1)
        .says("No space left");
    guest.run("pull /tmp/test/small/data");
    guest.report("").names("hot");
    guest.record(&format!("-g --size-limit 50K {BUSY}")).says("stopped at the size limit");
    guest.report("").names("hot");
    assert_eq!(guest.there("pidof stacks; true").out, "");
}

#[test]
fn after_a_dropped_connection_the_printed_command_gets_the_recording() {
    let guest = Guest::x86_64();
    let mut record = guest.start(&format!("exec droidperf record -F 500 {BUSY}"));
    record.wait_for("Sampling");
    guest.wait_for_work("stacks");
    guest.sh("adb disconnect $ANDROID_SERIAL");
    let output = record.wait().exits(1);
    guest.sh("adb connect $ANDROID_SERIAL && adb wait-for-device");
    guest.wait_for_end();
    guest.sh(output.err.split_once("get it with: ").unwrap_or_else(|| panic!("{output}")).1);
    guest.report("").names("hot");
    guest.run("report").lacks("did not finish");
}

#[test]
fn a_silent_device_times_out() {
    let guest = Guest::x86_64();
    let mut record = guest.start("DROIDPERF_TIMEOUT=4 exec droidperf record -F 100 -a");
    record.wait_for("Sampling");
    let supervisor = guest.there("pidof droidperf | tr ' ' '\\n' | sort -n | head -n 1").out.trim().to_owned();
    guest.there(&format!("kill -STOP {supervisor}"));
    let output = record.wait();
    guest.there(&format!("kill -CONT {supervisor}; true"));
    output.exits(1).says("4 s").says("get it with");
    guest.wait_for_end();
}

#[test]
fn a_bad_pull_replaces_nothing_and_a_changed_library_stays_out_of_the_cache() {
    let guest = Guest::x86_64();
    guest.there("cp /data/local/tmp/fib program; droidperf record -e cpu-clock:u ./program 32; echo junk >junk");
    guest.there("cp /data/local/tmp/stacks program");
    guest.run("pull /tmp/test/perf.data").says("cannot pull /tmp/test/program");
    guest.refuses("annotate fib", 1, "--symfs");
    let good = guest.read("perf.data");
    guest.refuses("pull /tmp/test/junk", 1, "/tmp/test/junk");
    guest.refuses("pull /tmp/test/absent", 1, "/tmp/test/absent");
    guest.refuses("record absent", 1, "absent");
    assert_eq!(guest.read("perf.data"), good);
    assert_eq!(guest.sh("ls -A").out, "cache\nperf.data\n");
}

#[test]
fn two_runs_at_once_share_a_device_and_a_cache() {
    let guest = Guest::x86_64();
    guest.there("rm /data/local/tmp/droidperf");
    let runs = ["one", "two"]
        .map(|name| guest.start(&format!("droidperf record -F 500 -o {name} /data/local/tmp/stacks chain 800")));
    for (run, name) in runs.into_iter().zip(["one", "two"]) {
        let (samples, _) = run.wait().exits(0).recorded();
        assert_eq!(guest.report(&format!("-i {name}")).total(), samples);
        guest.run(&format!("annotate -i {name} hot")).says("stacks.c:");
    }
    guest.assert_clean();
}

#[test]
fn under_overload_every_sample_is_kept_or_counted_as_lost() {
    let guest = Guest::x86_64();
    guest.daemon(BUSY);
    guest.daemon(BUSY);
    let calls = "-e syscalls:sys_enter_getppid -a --call-graph dwarf,512 -m 1 /data/local/tmp/calls getppid 20000";
    let (samples, lost) = guest.run(&format!("record {calls}")).says("samples were lost").recorded();
    // The kernel counts lost maps and exits among the losses too.
    assert!(lost > 0 && (20000..20050).contains(&(samples + lost)), "{samples} kept and {lost} lost");
    let report = guest.report("");
    assert_eq!((report.total(), report.quality("lost")), (samples, lost));
    guest.run("report").says("% lost: ");

    let burst = guest.run("record -g -e syscalls:sys_enter_prctl /data/local/tmp/threads 200 0 0");
    assert_eq!((burst.recorded(), guest.report("--sort tid").rows().len()), ((200, 0), 200));
}

#[test]
fn inherited_signal_settings_neither_hang_nor_stop_a_run() {
    let desk = crate::support::Desk::new();
    let exec =
        "import os, signal, sys; signal.signal(signal.SIGCHLD, signal.SIG_IGN); os.execvp(sys.argv[1], sys.argv[1:])";
    desk.sh(&format!("python3 -c '{exec}' droidperf --local stat -e task-clock true"));
    desk.sh("nohup droidperf --local record sh -c 'kill -HUP $PPID; sleep 4; echo survived'").says("survived");
}
