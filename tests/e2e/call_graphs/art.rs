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
fn code_that_two_methods_share_has_both_their_names() {
    let desk = desk_with_app();
    desk.sh("art/dex2oat app.jar --generate-mini-debug-info");
    desk.run("--local record -e cpu-clock:u -F 1000 art/dalvikvm -cp app.jar Load twin 1");
    let hottest = desk.report("--sort symbol").rows()[0]["symbol"].to_string();
    assert!(hottest.contains("[DEDUPED] Load.otherTwin | Load.twin") && !hottest.contains("three"), "{hottest}");
    desk.run("annotate").says("Load.twin");
}

#[test]
fn a_wait_for_a_monitor_says_so() {
    let desk = desk_with_app();
    let waited = desk.run(&format!("--local record --wall -F 1000 art/dalvikvm {LISTED} -cp app.jar Load lock 2")).out;
    let stacks = desk.stacks("--comms victim --state sleeping");
    let weight = |has: &dyn Fn(&str) -> bool| stacks.iter().filter(|(stack, _)| has(stack)).map(|it| it.1).sum::<f64>();
    let in_method = weight(&|stack| stack.contains("Load.wantLock"));
    let in_monitor = weight(&|stack| stack.contains("Load.wantLock") && stack.contains("art::Monitor::"));
    assert!(in_method > 0.5 * waited.trim().parse::<f64>().unwrap() && in_monitor > 0.95 * in_method, "{stacks:#?}");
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

/// The lines of Load.java from where `method` is declared to its loop, with the loop's first.
fn lines_of(method: &str) -> Vec<String> {
    let first = include_str!("../../art/Load.java").lines().position(|line| line.contains(method)).unwrap() + 1;
    (first..=first + 2).rev().map(|number| format!("Load.java:{number}")).collect()
}

#[test]
fn methods_have_their_lines_however_they_run() {
    let desk = desk_with_app();
    let assert_lines = |options: &str| {
        desk.run(&format!("--local record -g -e cpu-clock:u -F 1000 art/dalvikvm {options} -cp app.jar Load split 1"));
        let report = desk.report("--no-children --sort srcline");
        // ART's table for compiled code has a row only where that can be suspended, so a loop may have a line before it.
        let count = if options == "-Xint" { 1 } else { 3 };
        let samples =
            |method| lines_of(method)[..count].iter().map(|line| report.samples(&[("srcline", line)])).sum::<u64>();
        let (three, one) = (samples("void three"), samples("void one"));
        assert!(three > 2 * one && one > 50, "{options}: {}", report.0);
        desk.run("annotate Load.three --source-dir $ROOT/tests/art").says("long x = 3;");
    };
    assert_lines("-Xint");
    desk.run("annotate").says("Load.three").says("bytecode");
    desk.run("export -o page.html").lacks("cannot annotate");
    desk.sh("droidperf --local top -g -b -n 1 -e cpu-clock:u art/dalvikvm -Xint -cp app.jar Load split 3")
        .says("Load.three");
    assert_lines("-Xcompiler-option --generate-debug-info");
    // This one keeps a compact dex file in the .vdex.
    desk.sh("art/dex2oat app.jar --compiler-filter=quicken --compact-dex-level=fast; grep -rq cdex001 oat");
    assert_lines("-Xint");
    desk.sh("art/dex2oat app.jar --generate-debug-info");
    assert_lines("");
}

#[test]
fn a_chain_of_100_methods_is_whole_however_they_run() {
    let desk = desk_with_app();
    // A method with an exception handler is not inlined.
    let step = |n| format!("static void f{n}() {{ try {{ f{}(); }} finally {{ sink += {n}; }} }}", n + 1);
    // Stacks are cut until the recorder's first round has seen that they are deep, which on a busy machine takes a while.
    let tower = format!(
        "public class Tower {{ static volatile long sink; static long end; {}
         static void f100() {{ for (int i = 0; i < 200000; i++) sink += i; try {{ sink = 0; }} finally {{ sink++; }} }}
         public static void main(String[] a) {{ for (end = System.nanoTime() + 8000000000L; System.nanoTime() < end;) f0(); }} }}",
        String::from_iter((0..100).map(step))
    );
    desk.write("Tower.java", tower);
    desk.sh("art/javac-to-jar tower.jar Tower.java");
    let chain = String::from_iter((0..=100).map(|n| format!(";Tower.f{n}")));
    let assert_whole = |options: &str| {
        desk.run(&format!("--local record -g -e cpu-clock:u -F 250 art/dalvikvm {options} -cp tower.jar Tower"));
        let stacks = desk.stacks("");
        let weight = |part: &str| stacks.iter().filter(|(stack, _)| stack.contains(part)).map(|it| it.1).sum::<f64>();
        let share = weight(&format!("Tower.main{chain}")) / weight("Tower.f100");
        println!("{options}: {:.1}% whole", 100.0 * share);
        assert!(share >= 0.95, "{options}: {share} of {stacks:#?}");
    };
    assert_whole("-Xint");
    assert_whole(LISTED);
    assert_whole(&format!("{LISTED} -Xcompiler-option --debuggable"));
    desk.sh("art/dex2oat tower.jar --generate-mini-debug-info");
    assert_whole("");
}

#[test]
fn a_thread_that_is_asleep_from_the_start_keeps_its_compiled_callers() {
    let desk = desk_with_app();
    desk.sh(&format!(
        "art/dalvikvm {LISTED} -Xjitthreshold:0 -cp app.jar Load park 100 >parked & pid=$!; trap 'kill $pid' EXIT
         until grep -qs parked parked; do sleep 0.1; done; sleep 0.5
         droidperf --local record --wall -p $pid --duration 0.2"
    ));
    let stacks = desk.stacks("");
    assert!(stacks.iter().any(|(stack, _)| stack.contains("Load.main;Load.park;Load.nap")), "{stacks:#?}");
    assert!(Wall::report(&desk, "--sort symbol,tier -S Load.nap").rows.iter().any(|row| row["tier"] == "jit"));
}
