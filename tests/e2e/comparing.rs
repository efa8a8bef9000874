//! `diff`: its keys and methods, and a stretch of time against the rest.

use serde_json::Value;

use crate::support::{Desk, Terminal};

fn diff(desk: &Desk, flags: &str) -> Vec<Value> {
    desk.run(&format!("diff --json {flags}")).json()["events"][0]["rows"].as_array().unwrap().clone()
}

fn row<'a>(rows: &'a [Value], symbol: &str) -> &'a Value {
    rows.iter().find(|row| row["symbol"] == symbol).unwrap_or_else(|| panic!("no {symbol} in {rows:?}"))
}

/// The second recording does eleven times the work of the first.
fn desk_with_two_recordings() -> Desk {
    let desk = Desk::new();
    desk.sh("gcc -O1 -g -fno-omit-frame-pointer -Wl,--build-id $ROOT/tests/workloads/fib.c -o fib");
    desk.sh("for n in 33 38; do perf record -q -g -e cpu-clock ./fib $n; done");
    desk
}

#[test]
fn diff_takes_children_keys_and_a_limit() {
    let desk = desk_with_two_recordings();
    assert!(diff(&desk, "").iter().all(|row| row["symbol"] != "main" || row["significant"] == false));
    let with_children = diff(&desk, "--children");
    assert_eq!(row(&with_children, "main")["significant"], true);
    let in_main = row(desk.report("--sort symbol").rows(), "main")["children_samples"].clone();
    assert_eq!(row(&with_children, "main")["after"]["samples"], in_main);

    let by_thread = &diff(&desk, "--sort comm")[0];
    assert!(by_thread["comm"] == "fib" && by_thread.get("symbol").is_none(), "{by_thread}");
    assert_eq!(diff(&desk, "--percent-limit 50").len(), 1);

    let screen = Terminal::open(&desk, "PAGER= droidperf diff").shows("status 0");
    assert!(screen.find("Changed by more than noise").unwrap() < screen.find("Verdict").unwrap(), "{screen}");
}

#[test]
fn dash_c_is_perfs_method_or_else_a_thread() {
    let desk = desk_with_two_recordings();
    for method in ["ratio", "wdiff:3,2"] {
        let theirs = desk.sh(&format!("perf diff -q -c {method} | grep '] fib$'")).out;
        let figure = theirs.split_whitespace().nth(1).unwrap();
        desk.run(&format!("diff -c {method}")).says(figure);
    }
    assert!(row(&diff(&desk, "-c delta"), "fib")["computed"].is_number());
    assert_eq!(diff(&desk, "-C fib"), diff(&desk, "--comms fib"));
    desk.refuses("diff -c fib", 2, "--comms chooses threads");
}

#[test]
fn a_stretch_is_compared_with_the_rest_of_its_recording() {
    let desk = Desk::new();
    desk.sh("gcc -O2 -g -Wl,--build-id $ROOT/tests/programs/hitch.c -o hitch");
    let burst = desk.run("--local record -e cpu-clock -F 2000 ./hitch 2 150").out;
    let range = burst.split_whitespace().collect::<Vec<_>>().join(",");
    let rows = diff(&desk, &format!("--time {range}"));
    let has_grown = |row: &&Value| row["after"]["period"].as_u64() > row["before"]["period"].as_u64();
    let grown: Vec<_> = rows.iter().filter(|row| row["significant"] == true).filter(has_grown).collect();
    assert_eq!(grown[0]["symbol"], "compile_shader", "{rows:?}");
    assert_eq!(grown[0]["after"]["samples"], desk.report("").of("compile_shader"));
    desk.run(&format!("diff perf.data --time {range}")).says("scaled to that length");
    desk.refuses("diff --time 0%-100%", 1, "no rest");
}
