use crate::support::{Desk, Guest, Terminal};

#[test]
fn the_report_view_and_its_keys() {
    let desk = Desk::with_recording();
    let terminal = Terminal::open(&desk, "droidperf report");
    terminal.looks_like("report");
    for (keys, screen) in [
        ("Enter", "report-expanded"),
        ("E", "report-all-expanded"),
        ("C / scram Enter o Enter", "report-filtered-callee-order"),
        ("m", "report-menu"),
        ("q / Enter C o / checksum Enter d / Enter", "report-zoomed"),
        ("Left Tab", "report-second-event"),
        ("h", "report-help"),
    ] {
        terminal.press(keys).looks_like(screen);
    }
    terminal.press("h q").assert_restored();
}

#[test]
fn self_or_children_sorting_subtrees_and_callers() {
    let desk = Desk::with_recording();
    let terminal = Terminal::open(&desk, "droidperf report");
    terminal.looks_like("report");
    for (keys, screen) in [
        ("c", "report-self"),
        ("c s", "report-ordered-by-self"),
        ("S d s o Enter", "report-by-library"),
        ("S s y m Enter / checksum Enter z", "report-subtree"),
        ("x", "callers"),
        ("Up Enter", "callers-of-main"),
    ] {
        terminal.press(keys).looks_like(screen);
    }
    terminal.press("q q S c p u Enter").shows("start again with --sort cpu");
    terminal.press("q").assert_restored();
}

#[test]
fn a_selected_time_narrows_the_report_and_the_annotation() {
    let desk = Desk::with_recording();
    let terminal = Terminal::open(&desk, "droidperf report");
    terminal.looks_like("report");
    let range = "+0.2,+0.5";
    let report = desk.report(&format!("--time {range}"));
    assert!(report.total() > 0 && report.total() < desk.report("").total());
    terminal.press(&format!("r {range} Enter")).shows(&format!("Samples: {} of", report.total()));
    terminal.press("= ] ] } }").looks_like("report-range");

    terminal.press("/ checksum Enter a").shows("Blamed");
    terminal.press(&format!("r {range} Enter")).shows(&format!("{} samples", report.of("checksum")));
    terminal.press("=").shows(&format!("{} samples", desk.report("").of("checksum")));
}

#[test]
fn a_spike_is_one_key_away() {
    let desk = Desk::new();
    desk.sh("gcc -O2 -g -Wl,--build-id $ROOT/tests/programs/hitch.c -o hitch");
    desk.run("--local record -e cpu-clock -F 1000 ./hitch 4 150");
    let timeline = desk.run("timeline").out;
    let advice = timeline.lines().find_map(|line| line.trim_start().strip_prefix("--time ")).unwrap();
    let range = advice.split(' ').next().unwrap();
    let terminal = Terminal::open(&desk, "droidperf report");
    terminal.shows("draw_frame");
    let screen = terminal.press("'*'").shows(&format!("--time {range}"));
    assert!(screen.lines().any(|line| line.starts_with('»') && line.ends_with("compile_shader")), "{screen}");
}

#[test]
fn a_wall_clock_recording_opens_on_its_waits() {
    let desk = Desk::new();
    desk.sh("gcc -O2 -g -Wl,--build-id $ROOT/tests/programs/hitch.c -o hitch");
    desk.run("--local record --wall ./hitch 0.5");
    let terminal = Terminal::open(&desk, "droidperf report");
    assert!(terminal.shows("Where each thread's time went").contains("hitch"));
    terminal.press("Enter").shows("of event 'wall-clock'");
    terminal.press("w").shows("Where each thread's time went");
    terminal.press("q").assert_restored();
}

#[test]
fn in_a_recording_of_the_whole_system_the_thread_that_works_leads_both_tables() {
    let guest = Guest::x86_64();
    guest.run("record --wall -a -F 200 /data/local/tmp/fib 37");
    let terminal = Terminal::open(&guest, "droidperf report");
    let screen = terminal.shows("runnable  sleeping");
    assert!(
        screen.lines().skip_while(|line| !line.contains("runnable  sleeping")).nth(1).unwrap().ends_with("fib"),
        "{screen}"
    );
    let screen = terminal.press("w").shows("Children");
    let rows = screen.lines().skip_while(|line| !line.contains("Children")).skip(1);
    assert!(rows.take(15).all(|row| !row.contains("droidperf") && !row.contains("kthreadd")), "{screen}");
}

#[test]
fn annotate_follow_a_branch_enter_a_call_and_return() {
    let desk = Desk::with_recording();
    let terminal = Terminal::open(&desk, "droidperf report --source-dir $ROOT/tests/workloads");
    terminal.looks_like("report");
    for (keys, screen) in [
        ("/ checksum Enter a", "annotate"),
        ("/ b.ne Enter", "annotate-branch"),
        ("Enter", "annotate-branch-followed"),
        ("q", "annotate-branch"),
        ("s o J t", "annotate-raw"),
        ("s o J t t q / main Enter Down", "report-main"),
        ("a / checksum@plt Enter", "annotate-call"),
        ("Enter", "annotate-call-entered"),
        ("End / '← ret' Enter Enter", "annotate-call"),
    ] {
        terminal.press(keys).looks_like(screen);
    }
    terminal.tmux("resize-window -x 10 -y 3");
    terminal.press("h h Down Up").tmux("resize-window -x 80 -y 24");
    terminal.shows("checksum@plt");
    terminal.press("q q").assert_restored();
}

#[test]
fn top_is_live_and_annotates() {
    let guest = Guest::arm64();
    guest.daemon("workd");
    let terminal = Terminal::open(&guest, "droidperf top -e cpu-clock -F 500 -d 1 --service workd");
    terminal.shows("[.] checksum");
    terminal.shows("samples/sec");
    terminal.press("/ checksum Enter a");
    let first = terminal.shows("eor ");
    crate::support::wait_until("the annotation changes", || terminal.screen() != first);
    terminal.press("q q").assert_restored();
    guest.assert_clean();
}

#[test]
fn closing_the_terminal_ends_the_browser() {
    let desk = Desk::with_recording();
    let terminal = Terminal::open(&desk, "bash -c 'trap \"\" HUP; droidperf report; touch ended'");
    terminal.shows("checksum");
    drop(terminal);
    crate::support::wait_until("the browser has ended", || desk.path("ended").exists());
}
