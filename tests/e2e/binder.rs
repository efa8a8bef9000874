//! `record --binder`, on the real driver.

use serde_json::Value;

use crate::support::{Guest, Wall, assert_near, wait_until};

/// The one program is there as `service`, and as the clients `heavy` and `light`.
fn guest_with_programs() -> Guest {
    let guest = Guest::phone();
    guest.compile("binder.c", "-pthread -o service");
    guest.push("service");
    guest.there("cp service heavy; cp service light");
    guest
}

/// A guest in which `service` runs, and its pid.
fn guest_with_service() -> (Guest, String) {
    let guest = guest_with_programs();
    let pid = guest.daemon("sh -c 'exec ./service serve >served'");
    wait_until("the service answers", || guest.start_there("./light call 1 1 0").wait().status == 0);
    (guest, pid)
}

/// `script` runs on the device for as long as the recording does.
fn record(guest: &Guest, flags: &str, script: &str) -> String {
    guest.write("script", format!("cd /tmp/test; {script}"));
    guest.push("script");
    guest.run(&format!("record -F 500 --binder {flags} sh /tmp/test/script")).out
}

fn calls(guest: &Guest, name: &str) -> Value {
    let all = guest.run("latency --json").json();
    all["calls"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap_or_else(|| panic!("{all}")).clone()
}

#[test]
fn a_services_time_is_split_by_client_and_code() {
    let (guest, pid) = guest_with_service();
    let clients = "./heavy call 1 30 60 >heavy.out & ./light call 1 30 20 >light.out; wait";
    record(&guest, &format!("--wall -p {pid}"), &format!("{clients}; ./light post 2 2 100; ./heavy call 2 3 200"));

    let served = guest.there("cat served").out;
    let cost = |client: &str| -> f64 {
        let prefix = guest.there(&format!("cut -d' ' -f1 {client}.out")).out.trim().to_owned() + " 1 ";
        served.lines().filter_map(|line| line.strip_prefix(&prefix)?.parse::<f64>().ok()).sum()
    };
    let expected = cost("heavy") / (cost("heavy") + cost("light"));
    let wall = Wall::report(&guest, "--state running --no-children --sort client");
    let share =
        wall.own(&[("client", "heavy")]) / (wall.own(&[("client", "heavy")]) + wall.own(&[("client", "light")]));
    assert_near("wall-clock", share, expected, 0.03);
    let on_cpu = guest.report("--no-children --sort client");
    let samples = |client| on_cpu.samples(&[("client", client)]) as f64;
    assert_near("cpu-clock", samples("heavy") / (samples("heavy") + samples("light")), 0.75, 0.03);

    // A one-way call is served, and then no more.
    let wall = Wall::report(&guest, "--state sleeping --no-children --sort client,code");
    let slept = |client: &str| {
        let row = wall.rows.iter().find(|row| row["client"] == client && row["code"] == 2).unwrap();
        row["period"].as_f64().unwrap()
    };
    let all_sleeps = Wall::report(&guest, "--state sleeping --sort symbol").under(&[("symbol", "server_sleeps")]);
    assert!(slept("light") >= 0.1e9 && slept("heavy") >= 0.3e9);
    assert_near("the sleeps", slept("light") + slept("heavy"), all_sleeps, 0.05 * all_sleeps);

    // The clients were not recorded, so a slow call shows what its server did.
    let in_slow_calls = Wall::report(&guest, "--slower-than 100ms --sort symbol");
    assert!(in_slow_calls.under(&[("symbol", "server_sleeps")]) >= 0.3e9, "{:?}", in_slow_calls.rows);

    let computing = calls(&guest, "binder:service:1");
    assert_eq!([&computing["count"], &computing["unpaired"]], [60, 0]);
    assert!(computing["min_ns"].as_u64() >= Some(20_000_000), "{computing}");
    assert_eq!(calls(&guest, "binder:service:2")["count"], 5);
}

#[test]
fn a_wait_for_a_reply_goes_on_in_the_server_and_counts_once() {
    let guest = guest_with_programs();
    let start = "setsid ./service serve </dev/null >served 2>&1 & echo $! >>/tmp/started; until ./light call 1 1 0; do sleep 0.1; done";
    record(&guest, "--wall", &format!("{start}; ./heavy call 2 5 100; ./heavy call 1 5 100; ./light relay 3 100"));
    let plain = Wall::report(&guest, "--sort comm,symbol");
    let followed = Wall::report(&guest, "--follow-binder --sort comm,symbol");
    for work in ["server_sleeps", "server_computes"] {
        let in_server = plain.under(&[("comm", "service"), ("symbol", work)]);
        assert!(in_server >= 0.45e9, "{work}: {in_server}");
        // What the server did before its client had gone to sleep stays with the server.
        assert_near(work, followed.under(&[("comm", "heavy"), ("symbol", work)]), 0.8 * in_server, 0.201 * in_server);
        let in_all = plain.under(&[("symbol", work)]);
        assert_near(work, followed.under(&[("symbol", work)]), in_all, 0.001 * in_all);
    }
    for thread in ["heavy", "light", "service"] {
        let total = plain.own(&[("comm", thread)]);
        assert_near(thread, followed.own(&[("comm", thread)]), total, 0.02 * total + 4e6);
    }
    let is_whole = |stack: &str| {
        let Some((client, server)) = stack.split_once(";[binder to service];") else { return false };
        client.starts_with("heavy;") && client.contains("client_asks") && server.contains("server_sleeps")
    };
    assert!(guest.stacks("--follow-binder").iter().any(|(stack, _)| is_whole(stack)));
    // The service has called the relay back, inside its call.
    assert_eq!(calls(&guest, "binder:light:2")["count"], 3);

    record(&guest, "--wall", "./heavy call 2 2 50");
    guest.run("report --follow-binder").says("needs both sides").says("(service)");
    guest.into_shell_user().refuses("record --binder true", 1, "--binder needs the driver's tracepoints");
}

#[test]
fn calls_that_are_open_at_the_start_or_lose_their_client_are_unpaired() {
    let (guest, pid) = guest_with_service();
    let sleepers = format!("cat /proc/{pid}/task/*/wchan | grep -c nanosleep");
    let until_served = format!("until [ $({sleepers}) = 1 ]; do sleep 0.1; done");
    let until_free = format!("until [ $({sleepers}) = 0 ]; do sleep 0.1; done");
    // Only a signal ends these sleeps, so no call depends on how fast the guest is.
    let end_sleep = format!(
        "for task in /proc/{pid}/task/*; do grep -q nanosleep $task/wchan && ./service interrupt {pid} ${{task##*/}}; done"
    );
    guest.daemon("./heavy call 2 1 600000");
    guest.there(&until_served);
    let dying = format!("./light call 2 1 600000 & {until_served}; kill -KILL $!; wait; {end_sleep}; {until_free}");
    record(&guest, &format!("--wall -p {pid}"), &format!("{end_sleep}; {until_free}; {dying}; sleep 0.5"));

    assert_eq!(calls(&guest, "binder:service:?")["unpaired"], 1);
    let orphan = calls(&guest, "binder:service:2");
    assert_eq!([&orphan["count"], &orphan["unpaired"]], [0, 1]);
    let wall = Wall::report(&guest, "--state sleeping --sort client,symbol");
    let for_light = wall.under(&[("client", "light"), ("symbol", "server_sleeps")]);
    assert!(for_light > 0.0);
    assert_near("the time served", wall.own(&[("client", "light")]), for_light, 0.2e9);
}
