//! `why`, on causes that are planted. The programs are tests/programs/causes.c and those of tests/libbinder.

use serde_json::Value;

use crate::support::{Guest, Wall, assert_near, guest_with_programs, logged, start_service, wait_until};

/// By the program's own clock.
struct Truth {
    total: f64,
    planted: f64,
}

fn guest_with_causes() -> Guest {
    let guest = Guest::phone();
    guest.compile("causes.c", "-w -o causes");
    guest.push("causes");
    guest
}

/// The recorder shares the decoy's CPU. On the scenario's it would be a true cause, and take a share of its own.
fn record(guest: &Guest, flags: &str, line: &str) -> String {
    let out = guest.there(&format!("taskset 2 droidperf record -q -F 500 --why {flags} sh -c '{line}'")).out;
    guest.run("pull /tmp/test/perf.data");
    out
}

fn run(guest: &Guest, line: &str) -> Truth {
    let out = record(guest, "", line);
    let (total, planted) = out.trim().split_once(' ').unwrap();
    Truth { total: total.parse().unwrap(), planted: planted.parse().unwrap() }
}

fn time(value: &Value) -> f64 {
    value["ns"].as_f64().unwrap()
}

fn has_function(value: &Value, name: &str) -> bool {
    value["stack"].as_array().unwrap().iter().any(|it| it.as_str().unwrap().starts_with(name))
}

/// The first subject. Its causes add up, and the decoy is none of them.
#[track_caller]
fn explained(guest: &Guest, arguments: &str) -> Value {
    let subject = guest.run(&format!("why --json {arguments}")).json()["operations"][0].take();
    let causes = subject["causes"].as_array().unwrap();
    assert_eq!(causes.iter().map(time).sum::<f64>(), subject["total_ns"].as_f64().unwrap());
    assert!(causes.iter().all(|cause| cause["comm"] != "decoy"), "{subject}");
    subject
}

/// The first cause, which must be of this kind, thread and function, with between `least` and `most` of the time.
#[track_caller]
fn first_cause(subject: &Value, [kind, comm, function]: [&str; 3], least: f64, most: f64) -> Value {
    let (cause, total) = (&subject["causes"][0], subject["total_ns"].as_f64().unwrap());
    assert!(
        cause["kind"] == kind && cause["comm"].as_str().unwrap().starts_with(comm) && has_function(cause, function),
        "{subject}"
    );
    println!(
        "{kind} in {function}: {:.1}%, and truly {:.1}% to {:.1}%",
        100.0 * time(cause) / total,
        100.0 * least / total,
        100.0 * most / total
    );
    assert!((least - 0.1 * total..=most + 0.1 * total).contains(&time(cause)), "{least} to {most} in {subject}");
    cause.clone()
}

fn chain_of(cause: &Value) -> Vec<String> {
    let describe = |link: &Value| format!("{} {} {}", link["comm"], link["wait"], link["stack"][0]).replace('"', "");
    cause["via"].as_array().unwrap().iter().map(describe).collect()
}

#[test]
fn a_wait_is_followed_to_its_root_and_taking_that_away_saves_what_was_said() {
    let guest = guest_with_causes();
    guest.there("cp causes hog; mkfifo hog.fifo");
    guest.daemon("./hog hog");
    let cured = run(&guest, "exec ./causes chain cured").total;
    let lock = "causes lock take_lock";
    let scenarios: [(_, _, &[&str]); 6] = [
        ("convoy", ["running", "hoarder", "rebuild"], &[lock]),
        ("sleeper", ["timer", "sleeper", "nap"], &[lock]),
        ("pipe", ["running", "answerer", "rebuild"], &["causes pipe ask"]),
        ("looper", ["timer", "answerer", "nap"], &["causes pipe ask_looper", "looper poll looper"]),
        ("starved", ["runnable", "causes", "wake_hog"], &[]),
        ("chain", ["running", "worker", "rebuild"], &[lock, "refresher condition refresh"]),
    ];
    for (scenario, expected, chain) in scenarios {
        let truth = run(&guest, &format!("exec ./causes {scenario}"));
        let subject = explained(&guest, "--slower-than 450ms");
        assert!(subject["name"] == "request" && subject["count"] == 15 && subject["explained"] == 3, "{subject}");
        let cause = first_cause(&subject, expected, truth.planted, truth.planted);
        assert_eq!(chain_of(&cause), chain);
        assert_near(&format!("what curing {scenario} saves"), truth.total - cured, time(&cause), 0.15 * time(&cause));
        assert!(cause["usual_ns"].as_f64() < Some(0.1 * time(&cause)), "{cause}");
        if scenario == "starved" {
            let rival = &cause["all_behind"][0];
            assert!(cause["behind"] == "hog" && rival["priority"] == 89 && rival["waiter_priority"] == 120, "{cause}");
        }
    }

    let text =
        guest.run("why").says("worker computed in rebuild").says("held by refresher, which waited on a condition");
    assert!(text.out.lines().count() <= 24, "{text}");
    // The advice on its last line works as it is written.
    let advice = text.out.lines().last().unwrap().split_once("droidperf report ").unwrap().1;
    let path = Wall::report(&guest, &format!("{advice} --sort comm,symbol"));
    let in_rebuild = path.under(&[("comm", "causes"), ("symbol", "rebuild")]);
    assert_near("the critical path", in_rebuild, 1.2e9, 0.15 * 1.2e9);
    assert_eq!(path.own(&[]), path.own(&[("comm", "causes")]));
    let stacks = guest.stacks(advice);
    let is_whole = |stack: &str| {
        ["take_lock;", "[waiting for refresher];", ";refresh;", "[waiting for worker];"]
            .iter()
            .all(|it| stack.contains(it))
    };
    assert!(stacks.iter().any(|(stack, _)| is_whole(stack) && stack.contains(";rebuild")), "{stacks:#?}");
}

#[test]
fn storage_names_its_file_and_is_told_from_memory() {
    let guest = guest_with_causes();
    // Three slow requests each ask the disk 20 times, and it takes 20 ms.
    let on_disk = 3.0 * 20.0 * 20e6;
    for (scenario, function) in [("read", "load_tuning"), ("fsync", "save"), ("fault", "touch_file")] {
        let truth = run(&guest, &format!("exec ./causes {scenario}"));
        let cause = first_cause(
            &explained(&guest, "--slower-than 450ms"),
            ["storage", "causes", function],
            on_disk,
            truth.planted,
        );
        assert_eq!(cause["all_files"].as_array().unwrap().len(), 1, "{cause}");
        assert_eq!(cause["file"], "/dev/nullb0");
    }
    assert!(Wall::report(&guest, "--no-children --sort file").own(&[("file", "/dev/nullb0")]) > 0.9 * on_disk);
    guest.run("record -d -e major-faults -c 1 sh -c 'cd /tmp/test; exec ./causes fault'");
    assert_eq!(guest.report("--sort file").samples(&[("file", "/dev/nullb0")]), 60);

    guest.there(
        "mkswap /dev/nullb1; swapon /dev/nullb1; mkdir cgroups; mount -t cgroup2 none cgroups; \
         echo +memory >cgroups/cgroup.subtree_control; mkdir cgroups/test",
    );
    let enter = "echo 0 >cgroups/test/cgroup.procs";
    let truth = run(&guest, &format!("{enter}; exec ./causes swap"));
    let cause =
        first_cause(&explained(&guest, "--slower-than 450ms"), ["memory", "causes", "touch"], on_disk, truth.planted);
    assert_eq!(cause["wait"], "swap");
    run(&guest, &format!("{enter}; echo 4M >cgroups/test/memory.max; exec ./causes pressure"));
    let text = guest.run("why --all").says("short of memory").says("reclaim it");
    assert!(!text.out.contains("storage"), "{text}");
}

#[test]
fn a_deadlock_is_a_cycle_also_if_it_is_older_than_the_recording() {
    let guest = guest_with_causes();
    assert_deadlock(&guest, "deadlock", "causes lock deadlock");
    // The guest's C library has no name for the function that pthread_join jumps to.
    assert_deadlock(&guest, "join", "causes other join_deadlock");
}

#[test]
fn a_watchdog_that_ends_a_deadlock_has_held_no_lock() {
    let guest = guest_with_causes();
    let pid = record(&guest, "", "./causes watched & echo $!; wait");
    let cause = explained(&guest, &format!("--tid {} --time 0%-100%", pid.trim()))["causes"][0].take();
    assert!(cause["comm"] == "causes" && has_function(&cause, "deadlock") && cause["hang"] == true, "{cause}");
}

#[test]
fn what_the_recording_adds_to_the_start_of_a_thread_is_not_put_down_to_the_program() {
    let guest = guest_with_causes();
    run(&guest, "exec ./causes spawn");
    guest.run("why --all").says("slowed by the recording itself").lacks("tid -1");
    guest.run("report").lacks("no unwind information");
}

/// `first` is the link of the main thread.
fn assert_deadlock(guest: &Guest, scenario: &str, first: &str) {
    let pid = guest.daemon(&format!("./causes {scenario}"));
    wait_until("it is stuck", || guest.there(&format!("cat /proc/{pid}/task/*/comm")).out.contains("crosser"));
    record(guest, &format!("-p {pid}"), "sleep 1");
    let found = guest.run("why --json").json();
    let cycle = serde_json::json!({"via": found["deadlocks"][0]});
    let mut chain = chain_of(&cycle);
    chain.sort();
    assert_eq!(chain, [first, "crosser lock cross"], "{found}");
    guest.run("why").says("Deadlock");
    assert_eq!(explained(guest, &format!("--tid {pid} --time 50%-100%"))["causes"][0]["deadlock"], true);
    guest.there(&format!("kill -KILL {pid}"));
}

#[test]
fn binder_calls_are_followed_into_a_full_pool_a_nested_call_and_out_of_the_recording() {
    let guest = guest_with_programs("plain");
    let pid = start_service(&guest, "");
    let hold_pool = "./gallery hang 1 0 1500 & ./backup hang 1 0 1500 & \
                     until [ $(grep -c \"incoming.*code 5 \" /sys/kernel/debug/binder/transactions) = 2 ]; do sleep 0.05; done";
    let log = record(&guest, &format!("-p {pid}"), &format!("({hold_pool}) >/dev/null; ./ui cheap 10"));
    let served = logged(&guest.there("cat served").out, "cheap", None);
    let queued = served[0][0] - logged(&log, "cheap", None)[0][0];
    let subject = explained(&guest, "IWork.cheap --slower-than 300ms");
    let cause = &subject["causes"][0];
    assert!(cause["kind"] == "queued" && cause["behind"] == "binder:demo_service:demo.IWork.hang", "{subject}");
    assert_near("the time queued", time(cause), queued, 0.1 * queued);
    // Here the clients are not recorded.
    let line = format!("cd /tmp/test; ({hold_pool}) >/dev/null; ./ui cheap 1; touch end");
    let recording = guest.start(&format!("droidperf record -F 200 --why -p {pid} sh -c 'touch /tmp/test/begun; until [ -e /tmp/test/end ]; do sleep 0.2; done'"));
    wait_until("it records", || guest.there("ls").out.contains("begun"));
    guest.there(&line);
    recording.wait().exits(0);
    guest.sh("droidperf export -o page.html; node $ROOT/tests/browser/causes.js pool");

    // The service calls a third process, which sleeps. At first, only the client is recorded.
    guest.daemon("./locker host 1");
    wait_until("the sleeper answers", || guest.start_there("timeout 5 ./backup forward 1").wait().status == 0);
    record(&guest, "", "exec ./backup forward 2 0 500");
    let outside = explained(&guest, "IWork.relay")["causes"][0].take();
    assert!(outside["kind"] == "outside" && outside["behind"] == "demo_service", "{outside}");
    let advice = guest.run("why --json IWork.relay").json()["advice"].take();
    let command = advice.as_str().unwrap().split_once("as root: ").unwrap().1;
    guest.sh(&command.replace("exec ./backup", "exec /tmp/test/backup"));
    let cause = first_cause(&explained(&guest, "IWork.relay"), ["timer", "locker", "Sleeper::nap"], 1e9, 1e9);
    let chain = chain_of(&cause);
    assert!(
        chain.len() == 2
            && chain[0].contains("binder demo::BpWork::relay")
            && chain[1].contains("binder demo::BpSleeper::nap"),
        "{chain:?}"
    );
}
