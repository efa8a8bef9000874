//! `record --binder`, on Android's libbinder and the real driver. The programs are in tests/libbinder.

use serde_json::Value;

use crate::support::{Guest, Wall, assert_near, guest_with_programs, logged, start_service, wait_until};

/// `script` runs on the device for as long as the recording does.
fn record(guest: &Guest, flags: &str, script: &str) -> String {
    guest.write("script", format!("cd /tmp/test; {script}"));
    guest.push("script");
    guest.run(&format!("record -F 500 --binder {flags} sh /tmp/test/script")).out
}

/// The row of `latency --json` for a method of the service.
#[track_caller]
fn row(latency: &Value, method: &str) -> Value {
    let name = format!("binder:demo_service:demo.{method}");
    latency["calls"]
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["name"] == name)
        .unwrap_or_else(|| panic!("{latency}"))
        .clone()
}

fn six_clients_on_a_pool_of_two(aidl: &str) {
    let guest = guest_with_programs(aidl);
    let pid = start_service(&guest, "");
    // Three burn on two threads, so there is always a queue.
    let load = "for name in gallery backup locker; do ./$name burn 8 0 200 >$name.log & done; ./ui cheap 20 5 >ui.log & \
                ./store_user get 9 20 & ./locker locked 7 40 & ./notifier notify 5 100 10 & wait; ./ui ping 3; ./ui put 2 500";
    record(&guest, &format!("--wall -p {pid}"), load);

    let latency = guest.run("latency --json").json();
    let counts = [("IWork.cheap", 20), ("IWork.burn", 24), ("IStore.get", 9), ("IWork.locked", 7), ("IWork.notify", 5)];
    for (method, count) in counts.into_iter().chain([("IStore.put", 2), ("IStore.ping", 3)]) {
        assert_eq!([&row(&latency, method)["count"], &row(&latency, method)["unpaired"]], [count, 0], "{method}");
    }
    let [cheap, get] = ["IWork.cheap", "IStore.get"].map(|method| row(&latency, method));
    assert!(cheap["code"] == 1 && get["code"] == 1 && cheap["node"] != get["node"]);
    assert_eq!(
        [&cheap["kind"], &cheap["server"], &cheap["interface"], &cheap["method"]],
        ["binder", "demo_service", "demo.IWork", "cheap"]
    );
    assert_eq!(row(&latency, "IWork.notify")["one_way"], true);

    // By the programs' own clocks, a call is queued until the service's method is entered.
    let served = guest.there("cat served").out;
    let (mut queued_ns, mut served_ns) = (0.0, 0.0);
    for (client, method) in [("gallery", "burn"), ("backup", "burn"), ("locker", "burn"), ("ui", "cheap")] {
        let log = guest.there(&format!("cat {client}.log")).out;
        for ([start, _], [entry, exit]) in
            logged(&log, method, None).into_iter().zip(logged(&served, method, log.split(' ').next()))
        {
            queued_ns += entry - start;
            served_ns += exit - entry;
        }
    }
    let sum = |field: &str| cheap[field].as_f64().unwrap() + row(&latency, "IWork.burn")[field].as_f64().unwrap();
    println!(
        "queued {:.4}, served {:.4} of the programs' own",
        sum("queued_ns") / queued_ns,
        sum("served_ns") / served_ns
    );
    assert_near("queued", sum("queued_ns"), queued_ns, 0.05 * queued_ns);
    assert_near("served", sum("served_ns"), served_ns, 0.05 * served_ns);

    let pool = &latency["full_pools"][0];
    assert!(pool["threads"] == 2 && pool["serving"][0]["name"] == "binder:demo_service:demo.IWork.burn", "{pool}");
    let summary = guest.run("report --summary").says("The pool of demo_service (2 threads) was full").out;
    assert!(summary.lines().take(30).any(|line| line.ends_with("demo_service:demo.IWork.cheap < ui")), "{summary}");

    let secret: Vec<u8> = "secret-key".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert!(!guest.read("perf.data").windows(secret.len()).any(|bytes| bytes == secret));
    guest.assert_clean();
}

#[test]
fn methods_have_their_names_counts_and_queues_with_aidl_tracing() {
    six_clients_on_a_pool_of_two("traced");
}

#[test]
fn methods_have_their_names_counts_and_queues_without_aidl_tracing() {
    six_clients_on_a_pool_of_two("plain");
}

#[test]
fn a_services_time_is_split_by_client_and_method() {
    let guest = guest_with_programs("plain");
    let pid = start_service(&guest, "");
    record(
        &guest,
        &format!("--wall -p {pid}"),
        "./gallery burn 30 0 60 & ./backup burn 30 0 20; wait; ./ui hang 3 0 200",
    );

    let on_cpu = guest.report("--no-children --sort client");
    let samples = |client| on_cpu.samples(&[("client", client)]) as f64;
    assert_near("cpu-clock", samples("gallery") / (samples("gallery") + samples("backup")), 0.75, 0.03);

    let served = guest.there("cat served").out;
    let wall = Wall::report(&guest, "--no-children --sort interface,method");
    for method in ["burn", "hang"] {
        let own: f64 = logged(&served, method, None).iter().map(|[entry, exit]| exit - entry).sum();
        assert_near(method, wall.own(&[("interface", "demo.IWork"), ("method", method)]), own, 0.1 * own);
    }
    // The clients were not recorded, so a slow call shows what its server did.
    let in_slow_calls = Wall::report(&guest, "--slower-than 190ms --sort method,symbol");
    assert!(
        in_slow_calls.under(&[("method", "hang"), ("symbol", "await_release(int)")]) >= 0.55e9,
        "{:?}",
        in_slow_calls.rows
    );
}

#[test]
fn a_wait_for_a_reply_goes_on_in_the_server_and_counts_once() {
    let guest = guest_with_programs("plain");
    let start = "setsid ./demo_service </dev/null >served 2>&1 & echo $! >>/tmp/started; until ./locker put 1; do sleep 0.1; done";
    record(&guest, "--wall", &format!("{start}; ./ui interrupted 5 0 100; ./ui burn 5 0 100; ./backup relay 3 0 100"));
    let plain = Wall::report(&guest, "--sort process,symbol");
    let followed = Wall::report(&guest, "--follow-binder --sort process,symbol");
    for work in ["await_release(int)", "spin(int)"] {
        let in_server = plain.under(&[("process", "demo_service"), ("symbol", work)]);
        assert!(in_server >= 0.45e9, "{work}: {in_server}");
        // What the server did while its client was running stays with the server.
        assert_near(work, followed.under(&[("process", "ui"), ("symbol", work)]), 0.8 * in_server, 0.201 * in_server);
        assert_near(work, followed.under(&[("symbol", work)]), in_server, 0.001 * in_server);
    }
    for process in ["ui", "backup", "demo_service"] {
        assert_eq!(followed.own(&[("process", process)]), plain.own(&[("process", process)]), "{process}");
    }
    // The two lines of a wait reach from the server's work to the client's own function.
    let report = guest.run("report --follow-binder --comms ui").out.replace("\n          <", " <");
    let both_sides =
        "await_release < Work::hang < demo::BnWork::onTransact < [binder to demo_service] < demo::BpWork::hang < ask";
    assert!(report.contains(both_sides), "{report}");
    // The service has called the client back, inside its call.
    guest.run("latency binder:backup:demo.ISleeper.nap").says("3 calls");

    record(&guest, "--wall", "./ui hang 2 0 50");
    guest.run("report --follow-binder").says("needs both sides").says("demo_service");
}

#[test]
fn a_hung_call_leads_and_is_followed_though_it_began_before_the_recording() {
    let guest = guest_with_programs("plain");
    let pid = start_service(&guest, "");
    let client = guest.daemon("./locker hang 1 0 600000");
    wait_until("the call is served", || {
        guest.there("cat /sys/kernel/debug/binder/transactions").out.contains("code 5 ")
    });
    record(&guest, &format!("--wall -p {pid},{client}"), "./gallery burn 20 0 50; sleep 1");

    let latency = guest.run("latency --json").json();
    let hung = &latency["calls"][0];
    assert_eq!(hung["name"], "binder:demo_service:demo.IWork.hang", "{latency}");
    assert_eq!([&hung["count"], &hung["open"]], [0, 1]);
    let slowest = &hung["slowest"][0];
    assert!(
        slowest["open"] == true && slowest["comm"] == "locker" && slowest["duration_ns"].as_f64() > Some(2e9),
        "{slowest}"
    );
    let followed = Wall::report(&guest, "--slower-than 1.9s --follow-binder --sort comm,symbol");
    assert!(followed.under(&[("comm", "locker"), ("symbol", "await_release(int)")]) > 1.9e9, "{:?}", followed.rows);
    // It waits on a semaphore, as idle threads do.
    let threads = Wall::report(&guest, "").threads;
    assert!(threads.iter().filter(|it| it["comm"] == "locker").all(|it| it["idle"] == false));
    guest.run("report").says("await_release < Work::hang");

    // With only the server recorded, and an end to the call.
    record(&guest, &format!("-p {pid}"), "./ui release 1; sleep 0.5");
    let ended = &guest.run("latency --json binder:demo_service:5").json()["calls"][0];
    assert!(ended["open"] == 1 && ended["clients"][0]["name"] == "locker", "{ended}");
    guest.run("latency --aidl $ROOT/tests/libbinder/aidl").says("demo.IWork.hang").says("began before the recording");
}

#[test]
fn a_failed_call_is_timed_and_says_why() {
    let guest = guest_with_programs("plain");
    let pid = start_service(&guest, "");
    let dying = "./backup hang 1 0 600000 & until grep -q 'code 5 ' /sys/kernel/debug/binder/transactions; do sleep 0.1; done; \
                 kill -KILL $!; wait; ./ui release 1";
    record(
        &guest,
        "-a",
        &format!("./ui fetch 1 0 300; {dying}; ./ui die 1; while kill -0 {pid}; do sleep 0.1; done 2>/dev/null"),
    );
    let latency = guest.run("latency --json").json();
    for (method, reason) in
        [("fetch", "reply refused"), ("hang", "client, which exited"), ("die", "server, which died")]
    {
        let failed = row(&latency, &format!("IWork.{method}"));
        assert!(failed["failed"] == 1 && failed["slowest"][0]["failed"] == true, "{failed}");
        assert!(failed["unpaired_causes"][0]["reason"].as_str().unwrap().contains(reason), "{failed}");
    }
    assert!(row(&latency, "IWork.fetch")["slowest"][0]["duration_ns"].as_f64() > Some(0.3e9));
}

#[test]
fn one_way_calls_end_in_a_server_that_polls_and_a_backlog_names_its_sender() {
    let guest = guest_with_programs("plain");
    let pid = start_service(&guest, "poll");
    record(&guest, &format!("-p {pid}"), "./notifier notify 3 1000 20");
    let own: f64 =
        logged(&guest.there("cat served").out, "notify", None).iter().map(|[entry, exit]| exit - entry).sum();
    let notify = row(&guest.run("latency --json").json(), "IWork.notify");
    assert_eq!(notify["count"], 3);
    assert_near("the time served", notify["total_ns"].as_f64().unwrap(), own, 0.3e9);

    // Both have sent their calls before the recording begins. One is gone by then, and the other is silent.
    guest.there("./notifier notify 100 0 1000");
    let silent = guest.daemon("./backup notify 2 600000 1000");
    let is_listed = |text: &str| text.contains(&format!("from {silent}:{silent} to {pid}"));
    wait_until("its call is queued", || is_listed(&guest.there("cat /sys/kernel/debug/binder/transactions").out));
    // The interface is read when a queued call ends, which may be the second to end from now.
    record(&guest, &format!("-p {pid}"), "sleep 3");
    let backlog = &guest.run("latency --json").json()["backlogs"][0];
    assert!(backlog["depth"].as_u64() > Some(20), "{backlog}");
    assert!(
        backlog["calls"].as_array().unwrap().iter().any(|it| it["client"] == "backup" && it["count"] == 1),
        "{backlog}"
    );
    guest.run("report --summary").says("demo_service had a backlog of up to").says("demo.IWork.4 from");
}

#[test]
fn shell_has_binder_calls_from_the_trace_buffer_and_aidls_sections_name_them() {
    let guest = guest_with_programs("traced").into_shell_user();
    start_service(&guest, "");
    // Without stacks or the driver's probe, only the sections can name a method.
    record(&guest, "--atrace aidl", "./ui hang 3 0 100; ./notifier notify 4 300 20; ./ui fetch 1 0 10; sleep 0.5");
    let latency = guest.run("latency --json 'binder:demo_service:*'").json();
    let of_method = |name: &str| latency["calls"].as_array().unwrap().iter().find(|it| it["method"] == name).unwrap();
    assert_eq!(
        [&of_method("hang")["count"], &of_method("notify")["count"], &of_method("fetch")["failed"]],
        [3, 4, 1],
        "{latency}"
    );
    assert!(of_method("hang")["served_ns"].as_f64() >= Some(0.3e9), "{latency}");
    // A one-way call ends with its work, and not when the next one comes, 300 ms later.
    let own: f64 =
        logged(&guest.there("cat served").out, "notify", None).iter().map(|[entry, exit]| exit - entry).sum();
    assert_near("the time served", of_method("notify")["total_ns"].as_f64().unwrap(), own, 0.3e9);
    guest.assert_clean();
}
