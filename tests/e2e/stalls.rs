//! A service that once waits for a lock: every view leads to that wait.

use serde_json::Value;

use crate::support::{Desk, assert_near};

/// One list of the `wall-clock` event, in the JSON of a command.
fn of_wall_clock(desk: &Desk, command: &str, list: &str) -> Vec<Value> {
    let output = desk.run(&format!("{command} --json")).json();
    let wall = output["events"].as_array().unwrap().iter().find(|event| event["name"] == "wall-clock").unwrap();
    wall[list].as_array().unwrap().clone()
}

/// Also returns the nanoseconds that `handle` took in all.
fn desk_with_stall() -> (Desk, f64) {
    let desk = Desk::new();
    desk.sh("gcc -O2 -g -pthread -Wl,--build-id $ROOT/tests/programs/janitor.c -o service");
    let handling = desk.run("--local record --wall ./service 500").out.trim().parse().unwrap();
    (desk, handling)
}

#[test]
fn timeline_report_and_page_name_the_function_that_waited() {
    let (desk, _) = desk_with_stall();
    let spike = &of_wall_clock(&desk, "timeline", "spikes")[0];
    assert_eq!([&spike["comm"], &spike["symbol"], &spike["state"]], ["worker", "look_up", "sleeping"], "{spike}");
    desk.run("timeline").says("mutex_lock < look_up");
    let report = desk.run("report").out;
    assert!(report.find("# worker (").unwrap() < report.find("# janitor (").unwrap(), "{report}");
    desk.run("export -o page.html");
    desk.sh("node $ROOT/tests/browser/page.js spike");
}

#[test]
fn a_functions_listing_holds_all_the_time_below_it() {
    let (desk, handling) = desk_with_stall();
    // A sample stands for the running since the last, which may have begun outside `handle`.
    assert_near("handle", desk.annotate("handle")["period"].as_f64().unwrap(), handling, 0.1 * handling);
}

#[test]
fn diff_does_not_take_one_long_wait_for_noise() {
    let (desk, _) = desk_with_stall();
    desk.run("--local record --wall -o before.data ./service 1");
    let rows = of_wall_clock(&desk, "diff --children before.data perf.data", "rows");
    let row = rows.iter().find(|row| row["symbol"] == "look_up").unwrap();
    assert_eq!(row["significant"], true, "{row}");
}

#[test]
fn a_sleep_that_was_under_way_at_the_start_is_no_spike() {
    let desk = Desk::new();
    desk.sh("gcc -O2 -g -pthread $ROOT/tests/programs/janitor.c -o service");
    desk.sh("./service 1 & until grep -qs janitor /proc/$!/task/*/comm; do sleep 0.01; done
             droidperf --local record --wall -p $!");
    let spikes = of_wall_clock(&desk, "timeline", "spikes");
    assert!(!spikes.iter().any(|spike| spike["symbol"] == "janitor" && spike["state"] == "sleeping"), "{spikes:?}");
}
