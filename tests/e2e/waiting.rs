//! `record --wall`: where threads wait, and who wakes them.

use serde_json::Value;

use crate::support::{ABIS, Desk, Guest, Terminal, Wall, assert_near, install_app, wait_until};

const STEPS: [&str; 4] = ["compute", "nap", "wait_for_lock", "wait_for_pipe"];

fn desk_with(program: &str) -> Desk {
    let desk = Desk::new();
    desk.sh(&format!("gcc -O2 -g -pthread -Wl,--build-id $ROOT/tests/programs/{program}.c -o {program}"));
    desk
}

fn guest_with_waits(name: &'static str) -> Guest {
    let guest = Guest::new(name);
    guest.compile("waits.c", "-pthread -funwind-tables -o waits");
    guest.push("waits");
    guest
}

/// `truth` is what the workload measured itself.
#[track_caller]
fn assert_shares(desk: &Desk, truth: &Value) {
    let wall = Wall::report(desk, "--sort comm,symbol");
    let lifetime = truth["lifetime"].as_f64().unwrap();
    for step in STEPS {
        let found = wall.under(&[("comm", "server"), ("symbol", step)]);
        assert_near(step, found, truth[step].as_f64().unwrap(), 0.02 * lifetime);
    }
    let states = ["running_ns", "runnable_ns", "sleeping_ns", "blocked_ns"];
    let in_states: f64 = states.iter().flat_map(|state| wall.figures("server", state)).sum();
    assert_is_its_life(in_states, truth);
}

#[track_caller]
fn assert_is_its_life(time: f64, truth: &Value) {
    let bounds = 0.99 * truth["at_work"].as_f64().unwrap()..1.01 * truth["lifetime"].as_f64().unwrap();
    assert!(bounds.contains(&time), "{time} of {truth}");
}

#[track_caller]
fn assert_wakers(desk: &Desk) {
    let wall = Wall::report(desk, "--comms server --state sleeping --sort symbol,waker");
    for (step, waker) in [("wait_for_lock", "holder"), ("wait_for_pipe", "feeder"), ("nap", "[interrupt]")] {
        let waited = wall.under(&[("symbol", step)]);
        assert!(
            waited > 0.0 && wall.under(&[("symbol", step), ("waker", waker)]) > 0.9 * waited,
            "{step}: {:?}",
            wall.rows
        );
    }
    let text = desk.run("report").out;
    let beneath_lock = text.split_once("woken by holder").unwrap_or_else(|| panic!("{text}")).1;
    assert!(beneath_lock.lines().nth(1).unwrap().contains("release_lock"), "{text}");
}

/// Starts the workload whose threads never wake, and returns its pid once they all sleep.
fn hang(guest: &Guest, program: &str) -> String {
    let pid = guest.daemon(&format!("{program} 0 4"));
    wait_until("every thread sleeps", || {
        guest.there(&format!("cat /proc/{pid}/task/*/stat | grep -c ') S ' || true")).out.trim() == "7"
    });
    pid
}

#[track_caller]
fn assert_hang_is_seen(desk: &Desk) {
    let wall = Wall::report(desk, "--sort comm,state,symbol");
    let length = wall.figures("stuck", "total_ns")[0];
    assert!(length > 0.1e9, "{length}");
    for (thread, function) in [("stuck", "wait_for_lock"), ("reader", "wait_for_pipe")] {
        let found = wall.under(&[("comm", thread), ("state", "sleeping"), ("symbol", function)]);
        assert_near(function, found, length, 0.01 * length);
    }
    let text = desk.run("report").says("# stuck (tid").says("# reader (tid").says("4 in next_job");
    text.lacks("# pool (");
}

#[test]
fn shares_wakers_and_hangs_are_right_on_every_abi_as_root_and_as_shell() {
    for abi in ABIS {
        let guest = guest_with_waits(abi);
        let record = "record --wall -F 500 /tmp/test/waits 30 0";
        assert_shares(&guest, &guest.run(record).json());
        assert_wakers(&guest);
        guest.run(&format!("record --wall -p {} --duration 1", hang(&guest, "/tmp/test/waits")));
        assert_hang_is_seen(&guest);

        // As on Android, shell may sample the kernel.
        guest.there("echo 1 >/proc/sys/kernel/perf_event_paranoid");
        let shell = guest.into_shell_user();
        assert_shares(
            &shell,
            &shell.run(record).says("wakers and blocked time are not recorded: tracefs is mounted, but").json(),
        );
        shell.run("report").says("wakers are unknown").lacks("woken by");
    }
}

#[test]
fn shell_tells_blocked_from_sleeping_and_a_refusal_leaves_the_times() {
    let guest = Guest::phone();
    guest.compile("blocked.c", "-o blocked");
    guest.push("blocked");
    let shell = guest.into_shell_user();
    let truth: f64 = shell.run("record --wall -F 500 /tmp/test/blocked").out.trim().parse().unwrap();
    let parent = Wall::report(&shell, "").threads.iter().map(|thread| thread["tid"].as_i64().unwrap()).min().unwrap();
    let wall = Wall::report(&shell, &format!("--tid {parent} --sort state,symbol"));
    let waited = wall.under(&[("symbol", "wait_uninterruptibly")]);
    assert_near("the wait", waited, truth, 0.1 * truth);
    assert!(wall.under(&[("state", "blocked"), ("symbol", "wait_uninterruptibly")]) > 0.8 * waited);
    assert!(wall.under(&[("state", "blocked"), ("symbol", "doze")]) < 0.05e9);
    assert!(wall.under(&[("state", "sleeping"), ("symbol", "doze")]) > 0.15e9);
    drop(shell);

    let shell = guest_with_waits("x86_64").into_shell_user();
    let truth = shell.run("record --wall -F 500 /tmp/test/waits 20 0").says("times and no stacks").json();
    assert_is_its_life(Wall::report(&shell, "").figures("server", "total_ns")[0], &truth);
    shell.run("report").says("has no stack: sampling the kernel was refused");
}

#[test]
fn an_apps_hang_is_seen_through_run_as() {
    const APP: &str = "com.example.debug";
    let shell = guest_with_waits("phone").into_shell_user();
    let start = install_app(&shell, APP, 10100, "");
    shell.there(&format!("cat waits >/data/user/0/{APP}/{APP}"));
    hang(&shell, start.trim_end_matches(" chain 100000"));
    shell.run(&format!("record --wall --app {APP} --duration 1")).says("run-as").lacks("not recorded");
    assert_hang_is_seen(&shell);
}

#[test]
fn two_busy_threads_on_one_cpu_are_each_half_runnable() {
    let guest = Guest::x86_64();
    guest.run("record --wall -F 500 taskset 1 /data/local/tmp/threads 2 1000 0");
    let wall = Wall::report(&guest, "");
    let running = wall.figures("worker", "running_ns");
    let runnable = wall.figures("worker", "runnable_ns");
    assert_eq!(running.len(), 2);
    for (running, runnable) in running.into_iter().zip(runnable) {
        // Whatever else runs on that CPU, the recorder above all, can only add to the waiting.
        let share = runnable / (running + runnable);
        assert!(running > 0.95e9 && (0.4..0.75).contains(&share), "{:?}", wall.threads);
    }
}

#[test]
fn a_thread_is_one_life_under_its_last_name() {
    let guest = Guest::x86_64();
    guest.compile("lives.c", "-pthread -o lives");
    guest.push("lives");
    guest.run("record --wall -F 200 /tmp/test/lives");
    let wall = Wall::report(&guest, "--sort process");
    assert_eq!(wall.figures("first", "tid"), wall.figures("second", "tid"));
    assert_near("the first life", wall.figures("first", "sleeping_ns")[0], 0.3e9, 0.1e9);
    assert_near("the second life", wall.figures("second", "sleeping_ns")[0], 0.8e9, 0.1e9);
    assert!(wall.figures("spare", "tid").is_empty());
    assert!(wall.rows.iter().all(|row| row["process"] == "lives"), "{:?}", wall.rows);
}

#[test]
fn every_view_takes_wall_clock() {
    let desk = desk_with("waits");
    let truth = desk.run("--local record --wall ./waits 20 12").json();
    let lifetime = truth["lifetime"].as_f64().unwrap();
    assert_shares(&desk, &truth);
    desk.run("report").says("12 in next_job").says("read < wait_for_pipe").lacks("# pool (");
    desk.run("report --all-threads").says("# pool (12 threads)");
    assert_eq!(
        Wall::report(&desk, "").threads.iter().filter(|it| it["comm"] == "pool" && it["idle"] == true).count(),
        12
    );

    let in_pipe = truth["wait_for_pipe"].as_f64().unwrap();
    let stacks = desk.stacks("");
    let folded = stacks.iter().filter(|(stack, _)| stack.contains("wait_for_pipe")).map(|(_, time)| time).sum();
    assert_near("folded", folded, in_pipe, 0.02 * lifetime);
    let listing = desk.annotate("wait_for_pipe");
    let is_call = |row: &&Value| row["text"].as_str().unwrap().starts_with("call");
    let call = listing["instructions"].as_array().unwrap().iter().find(is_call).unwrap();
    assert_near("the call of read", call["period"].as_f64().unwrap(), in_pipe, 0.02 * lifetime);
    desk.run("script --state sleeping --comms server").says("wall-clock").says("wait_for_pipe").lacks("cpu-clock");
    desk.sh("perf report --stdio >/dev/null && perf script >/dev/null");

    let first_second = Wall::report(&desk, "--time +0.9,+1.9");
    assert_near("a second", first_second.figures("pool", "total_ns")[0], 1e9, 1e6);
    desk.run("--local record --wall -o short.data ./waits 5 0");
    desk.run("diff short.data perf.data").says("wall-clock");
    desk.refuses("report --follow-binder", 1, "--wall --binder");
    desk.refuses("--local record --wall -C 0 true", 2, "leave out -C");
    Terminal::open(&desk, "droidperf report").shows("server");
}

#[test]
fn top_shows_threads_that_never_wake() {
    let desk = desk_with("waits");
    let with_hang = |command: &str| format!("./waits 0 2 & trap 'kill $!' EXIT; droidperf --local {command} -p $!");
    let table = desk.sh(&with_hang("top --wall -b -n 3 -d 0.3")).says("(wall-clock)").out;
    assert!(
        table.lines().any(|line| ["stuck", "sleeping", "wait_for_lock"].iter().all(|it| line.contains(it))),
        "{table}"
    );
    desk.write("browse", with_hang("top --wall -d 0.3"));
    let terminal = Terminal::open(&desk, "bash browse");
    terminal.shows("stuck");
    terminal.press("q");
}

/// The recorder is stopped while the workload switches, so that its rings overflow.
#[test]
fn lost_records_become_no_wait() {
    let desk = desk_with("switches");
    desk.write("work", "kill -STOP $PPID; ./switches 100000 >took; kill -CONT $PPID; sleep 0.2");
    desk.run("--local record --wall -m 16 sh work").says("lost");
    let took: f64 = String::from_utf8(desk.read("took")).unwrap().trim().parse().unwrap();
    let wall = Wall::report(&desk, "--sort comm,symbol");
    assert!(wall.own(&[("symbol", "[records lost]")]) > 0.5 * took, "{:?}", wall.threads);
    // One of the two threads is always at work, so between them they cannot sleep for longer than the run.
    let slept: f64 = wall.figures("switches", "sleeping_ns").iter().sum();
    assert!(slept < took, "{slept} of {took}");
    assert!(wall.quality.to_string().contains("switch records were lost"), "{}", wall.quality);
}

#[test]
fn perfs_switch_samples_give_the_same_view() {
    let desk = desk_with("waits");
    let events = "-e cpu-clock/freq=1000/ -e context-switches/period=1/ --switch-events";
    let truth = desk.sh(&format!("perf record -q {events} -m 1024 --call-graph dwarf,4096 ./waits 20 0")).json();
    assert_shares(&desk, &truth);
    desk.run("script").lacks("wall-clock");
}

#[test]
fn samples_and_waits_of_a_running_process_cover_the_same_time() {
    let guest = Guest::x86_64().with_phases();
    let pool = guest_pool(&guest);
    let busy = guest.daemon("./phases until=never");
    guest.run(&format!("record --wall -F 1000 --latency /tmp/test/phases:second -p {pool},{busy} --duration 2"));
    let wall = Wall::report(&guest, "--sort symbol");
    let lengths: Vec<_> = wall.threads.iter().map(|thread| thread["total_ns"].as_f64().unwrap()).collect();
    assert!(lengths.len() == 28 && lengths.iter().all(|&length| length == lengths[0]), "{lengths:?}");
    let header = guest.run("report --header-only").out;
    let duration = header.lines().find(|line| line.contains("sample duration")).unwrap().split(' ').rev().nth(1);
    assert_near("the recording", duration.unwrap().parse::<f64>().unwrap() * 1e9, lengths[0], 1e6);
    assert_eq!(wall.own(&[("symbol", "[records lost]")]), 0.0);
}

/// Starts a process of 27 threads that never wake.
fn guest_pool(guest: &Guest) -> String {
    guest.compile("waits.c", "-pthread -o waits");
    guest.push("waits");
    let pid = guest.daemon("./waits 0 24");
    wait_until("every thread is there", || guest.there(&format!("ls /proc/{pid}/task")).out.lines().count() == 27);
    pid
}

#[test]
fn a_peer_on_loopback_is_the_waker_whether_or_not_it_is_recorded() {
    let guest = Guest::x86_64();
    guest.compile("loopback.c", "-pthread -o loopback");
    guest.push("loopback");
    let assert_peer = || {
        let wall = Wall::report(&guest, "--comms asker --state sleeping --no-children --sort waker");
        assert!(wall.own(&[("waker", "replier")]) > 0.9 * wall.own(&[]), "{:?}", wall.rows);
    };
    guest.run("record --wall -F 200 /tmp/test/loopback");
    assert_peer();
    let wall = Wall::report(&guest, "--comms replier --state sleeping --sort symbol,waker");
    assert_eq!(wall.under(&[("symbol", "usleep"), ("waker", "[interrupt]")]), wall.under(&[("symbol", "usleep")]));
    guest.run(&format!("record --wall -F 200 --no-inherit -p {} --duration 2", guest.daemon("./loopback apart")));
    assert_peer();
}

/// On one CPU with three busy threads at a better priority, a thread that naps mostly waits for that CPU.
#[test]
fn top_tells_the_wait_for_a_cpu_from_sleep() {
    let guest = Guest::x86_64();
    guest.compile("idler.c", "-o idler");
    guest.push("idler");
    guest.daemon("taskset 1 /data/local/tmp/threads 3 600000 0");
    let pid = guest.daemon("taskset 1 ./idler");
    let table = guest.there(&format!("droidperf top --wall -b -n 1 -d 3 --sort state -p {pid}")).out;
    assert!(table.lines().nth(3).unwrap().ends_with("runnable"), "{table}");
}

#[test]
fn in_the_whole_system_neither_the_recorder_nor_a_sleeping_daemon_leads() {
    let guest = Guest::x86_64();
    guest.daemon("sleep 1000");
    guest.run("record -a --wall -F 500 /data/local/tmp/threads 1 200 0");
    let threads = Wall::report(&guest, "").threads;
    let shown = Vec::from_iter(threads.iter().filter(|it| it["idle"] == false).map(|it| it["comm"].as_str().unwrap()));
    assert!(shown[0] != "droidperf" && shown.contains(&"worker") && !shown.contains(&"sleep"), "{shown:?}");
}
