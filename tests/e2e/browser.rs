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
