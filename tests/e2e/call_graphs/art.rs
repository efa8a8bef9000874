//! Java, recorded from a live ART 10 on this machine. The program is tests/art/Load.java.

use std::io::Write;

use crate::support::{Desk, Wall, assert_near, leave_if_quick};

/// Without it, this ART does not list its JIT code.
const LISTED: &str = "-Xcompiler-option --generate-mini-debug-info";

/// A desk with app.jar, and ART's programs in `art`.
fn desk_with_app() -> Desk {
    leave_if_quick();
    let desk = Desk::new();
    desk.sh("ln -s $($ROOT/scripts/art) art; art/javac-to-jar app.jar $ROOT/tests/art/Load.java");
    desk
}

#[track_caller]
fn assert_split(desk: &Desk, options: &str, tier: &str) {
    desk.run(&format!("--local record -g -e cpu-clock:u -F 1000 art/dalvikvm {options} -cp app.jar Load split 4"));
    let own = |method: &str| {
        let report = desk.report(&format!("--no-children --sort symbol -S {method}"));
        report.rows().iter().map(|row| row["samples"].as_f64().unwrap()).sum::<f64>()
    };
    let (three, one) = (own("Load.three"), own("Load.one"));
    println!("{tier} {options}: {:.1}% of {}", 100.0 * three / (three + one), three + one);
    assert_near(options, three / (three + one), 0.75, 0.03);
    let report = desk.report("--sort tier");
    assert!(report.samples(&[("tier", tier)]) as f64 > 0.8 * (three + one), "{}", report.0);
    for (stack, _) in desk.stacks("").iter().filter(|(stack, _)| stack.contains("Load.three")) {
        assert!(stack.matches("Load.split").count() <= 1, "{stack}");
    }
}

#[test]
fn a_method_has_its_own_time_however_it_runs() {
    let desk = desk_with_app();
    assert_split(&desk, "-Xint", "interpreted");
    assert_split(&desk, LISTED, "jit");
    assert_split(&desk, &format!("{LISTED} -Xcompiler-option --debuggable"), "jit");
    desk.sh("art/dex2oat app.jar --generate-debug-info");
    assert_split(&desk, "", "aot");
    desk.run("annotate Load.three").says("Load.three");
}

#[test]
fn a_wait_for_a_monitor_says_so() {
    let desk = desk_with_app();
    desk.run(&format!("--local record --wall -F 1000 art/dalvikvm {LISTED} -cp app.jar Load lock 2"));
    let stacks = desk.stacks("--comms victim --state sleeping");
    let weight = |has: &dyn Fn(&str) -> bool| stacks.iter().filter(|(stack, _)| has(stack)).map(|it| it.1).sum::<f64>();
    let in_method = weight(&|stack| stack.contains("Load.wantLock"));
    let in_monitor = weight(&|stack| stack.contains("Load.wantLock") && stack.contains("art::Monitor::"));
    assert!(in_method > 1e9 && in_monitor > 0.95 * in_method, "{stacks:#?}");
    desk.run("report --summary").says("for monitors");
    assert!(Wall::report(&desk, "").threads.iter().any(|it| it["comm"] == "victim" && it["idle"] == false));
}

#[test]
fn why_names_a_monitors_holder_and_what_it_did() {
    let desk = desk_with_app();
    // Wakers come from tracefs, which is mounted here for the recorder alone.
    let with_tracefs = "unshare -m sh -c 'mount -t tracefs tracefs /sys/kernel/tracing 2>/dev/null; ls /sys/kernel/tracing/events >/dev/null && exec \"$@\"' sh";
    if desk.attempt(&format!("{with_tracefs} true")).status != 0 {
        return writeln!(std::io::stderr(), "\nNOT RUN: the test of a monitor's holder, which needs root and tracefs")
            .unwrap();
    }
    desk.sh(&format!(
        "{with_tracefs} droidperf --local record --wall -F 1000 art/dalvikvm {LISTED} -cp app.jar Load lock 2 >waited"
    ));
    desk.run("report --summary").says("for monitors that holder held");
    let subject = desk.run("why --json --comms victim").json()["operations"][0].take();
    let cause = &subject["causes"][0];
    let stack = cause["stack"].to_string();
    assert!(cause["comm"] == "holder" && cause["kind"] == "timer" && stack.contains("Load.holdLock"), "{subject}");
    assert!(cause["via"][0]["wait"] == "lock" && cause["via"][0]["stack"][0] == "Load.wantLock", "{cause}");
    // The truth is the program's own sum of its waits, which has its waits for a CPU too.
    let total = subject["total_ns"].as_f64().unwrap();
    let in_monitor = |it: &&serde_json::Value| {
        it["via"][0]["stack"][0] == "Load.wantLock" || it["stack"].to_string().contains("wantLock")
    };
    let found: f64 =
        subject["causes"].as_array().unwrap().iter().filter(in_monitor).map(|it| it["ns"].as_f64().unwrap()).sum();
    assert_near(
        "the wait",
        found,
        String::from_utf8(desk.read("waited")).unwrap().trim().parse().unwrap(),
        0.1 * total,
    );
}
