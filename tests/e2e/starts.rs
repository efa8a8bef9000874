//! `--service` and `--app` at a process's start: it is never stopped, and what is missed is said.

use crate::support::{Guest, Running, Wall, wait_until};

fn with_starter() -> Guest {
    let guest = Guest::x86_64();
    guest.compile("starter.c", "-o starter");
    guest.push("starter");
    guest
}

fn waiting(guest: &Guest, command: &str) -> Running {
    let mut running = guest.start(&format!("exec droidperf {command}"));
    running.wait_for("waiting for it to start");
    running
}

#[test]
fn each_start_is_caught_from_its_first_instruction_and_its_system_calls_do_not_fail() {
    let guest = with_starter();
    let mut record = waiting(&guest, "record -e uprobe:/tmp/test/starter:first_work --service waiterd");
    record.wait_for("Sampling");
    guest.there("./starter decoy 3 poll; ./starter waiterd 10 poll").says("0 failed\n0 failed");
    record.signal("INT");
    record.wait().exits(0).lacks("unmeasured");
    let report = guest.report("");
    assert_eq!((report.samples(&[("comm", "waiterd")]), report.total()), (10, 10));
}

#[test]
fn a_process_that_no_signal_reaches_does_not_hang_the_recorder() {
    let guest = with_starter();
    let mut record = waiting(&guest, "record --wall -F 100 --service stuckd");
    record.wait_for("Sampling");
    guest.daemon("./starter stuckd 1 vfork");
    record.wait_for("stuckd has started");
    wait_until("it waits for its child", || guest.there("pidof stuckd").out.split(' ').count() == 2);
    guest.there("pidof stuckd >>/tmp/started; sleep 1");
    record.signal("INT");
    record.wait().exits(0);
    let wall = Wall::report(&guest, "");
    assert!(wall.threads.iter().all(|thread| thread["comm"] == "stuckd"), "{:?}", wall.threads);
    assert!(wall.figures("stuckd", "blocked_ns").iter().sum::<f64>() > 0.9e9, "{:?}", wall.threads);
}

/// The workload outlasts the standby events, and makes a known number of system calls.
#[test]
fn nothing_is_lost_or_counted_twice_when_a_service_gets_its_own_events() {
    let guest = Guest::x86_64();
    guest
        .write("main.c", "#include <unistd.h>\nint main() { for (int i = 0; i < 3000; i++) getppid(), usleep(1000); }");
    guest.sh("cc main.c -o tickerd");
    guest.push("tickerd");
    let mut record = waiting(&guest, "record -e syscalls:sys_enter_getppid --service tickerd");
    record.wait_for("Sampling");
    guest.there("cp tickerd decoy; ./decoy & ./tickerd; wait");
    record.signal("INT");
    record.wait().exits(0);
    assert_eq!(guest.report("").total(), 3000);
}

#[test]
fn stat_states_its_gap_and_goes_on_counting_a_dead_instances_sleeping_child() {
    let guest = with_starter();
    let mut stat = waiting(&guest, "stat --json -e syscalls:sys_enter_getppid --service parentd");
    guest.there("mkfifo wake");
    guest.daemon("./starter parentd 1 heir");
    stat.wait_for("parentd has started");
    guest.there("touch counted");
    stat.wait_for("has exited");
    guest.there("./starter parentd 4 poll; : >wake; while pidof parentd; do sleep 0.1; done").says("0 failed");
    stat.signal("INT");
    let output = stat.wait().exits(0).says("went unmeasured after").says("`record` has no such gap");
    assert_eq!(output.count("syscalls:sys_enter_getppid"), 7.0);
}

#[test]
fn a_sleeping_service_has_counted_zero_and_one_that_is_absent_nothing() {
    let guest = Guest::x86_64();
    guest.compile("waits.c", "-pthread -o dozer");
    guest.push("dozer");
    guest.daemon("./dozer 0 0");
    guest.there("sleep 1");
    guest.run("stat -x, -e cs --service dozer --duration 0.5").says("0,,cs,");
    guest.run("stat -x, -e cs --service absent --duration 0.5").says("<not counted>,,cs,");
}

#[test]
fn a_frozen_target_is_called_so() {
    let guest = Guest::x86_64().with_phases();
    let pid = guest.daemon("./phases until=never");
    guest.there(&format!(
        "grep -q cgroup2 /proc/mounts || mount -t cgroup2 none /sys/fs/cgroup; cd /sys/fs/cgroup; mkdir -p cached
         echo {pid} >cached/cgroup.procs; echo 1 >cached/cgroup.freeze
         until grep -q 'frozen 1' cached/cgroup.events; do sleep 0.1; done"
    ));
    guest.record(&format!("-p {pid} --duration 0.5")).says("is frozen").lacks("long enough");
    guest.run(&format!("stat -p {pid} --duration 0.1")).says("is frozen");
    guest.run(&format!("record --wall -p {pid} --duration 0.5"));
    guest.run("report").says("is frozen");
}

#[test]
fn with_the_whole_system_every_short_process_has_its_name_and_maps() {
    let guest = Guest::x86_64().with_phases();
    guest.daemon("sh -c 'while :; do ./phases first=30; done'");
    for _ in 0..4 {
        guest.record("-a --duration 0.5");
        let report = guest.report("--sort comm,dso");
        let is_nameless =
            |row: &&serde_json::Value| row["comm"].as_str().unwrap().starts_with(':') && row["comm"] != ":-1";
        assert_eq!(report.rows().iter().find(is_nameless), None);
        assert_eq!(report.samples(&[("comm", "phases"), ("dso", "[unknown]")]), 0);
    }
}
