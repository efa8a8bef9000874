//! The HTML page and the SVG in Chromium. The clicks and what they must show are in tests/browser/page.js.

use crate::agreement::assert_views_agree;
use crate::exports::ask_perfetto;
use crate::support::{Desk, Guest, Terminal, leave_if_quick};

const HOSTILE: &str = r#"<img src=x onerror="document.title='owned'"></script>&amp;"#;

#[track_caller]
fn use_page(desk: &Desk, scenario: &str) {
    desk.run("export -o page.html");
    desk.sh(&format!("node $ROOT/tests/browser/page.js {scenario}"));
}

/// In the stored recording `main` calls `checksum`, which calls `scramble`.
#[test]
fn the_page_shows_what_the_report_does_for_any_selection() {
    use_page(&Desk::with_recording(), "pointer");
}

#[test]
fn the_page_works_by_keyboard_and_in_both_themes() {
    use_page(&Desk::with_recording(), "keyboard");
}

#[test]
fn the_svg_zooms_and_searches() {
    let desk = Desk::with_recording();
    desk.run("export -o flame.svg");
    desk.sh("node $ROOT/tests/browser/page.js svg");
}

#[test]
fn a_page_of_too_many_paths_says_so_and_keeps_self_exact() {
    leave_if_quick();
    let desk = Desk::new();
    desk.sh("cc -O1 -fno-omit-frame-pointer $ROOT/tests/programs/maze.c -o maze");
    // The ring holds it all, so none is lost: over 200,000 samples, and over a million paths.
    desk.sh("perf record -q -e page-faults:u -c 1 -g -m 64M ./maze 210000 11");
    use_page(&desk, "large");
    assert!(desk.read("page.html").len() < 3 << 20);
}

#[test]
fn names_stay_text_everywhere() {
    let guest = Guest::x86_64();
    guest.compile("lifecycle.c", "-o lifecycle");
    guest.push("lifecycle");
    guest.write("name", format!("{HOSTILE}\x1b[31m"));
    guest.record("-g /tmp/test/lifecycle jit \"$(cat name)\"");
    for command in ["report", "script", "export --format folded", "diff perf.data perf.data"] {
        guest.run(command).says("<img").lacks("\x1b");
    }
    guest.run("export -o flame.svg");
    guest.sh("xmllint --xpath 'string(/)' flame.svg").says(HOSTILE);
    use_page(&guest, "names");
}

#[test]
fn the_page_leads_from_the_slowest_call_to_the_lock_and_its_holder() {
    let guest = Guest::x86_64();
    // Longer than a loaded machine can hold up any other call.
    guest.compile("timed.c", "-DHOLD_MICROSECONDS=4000000 -pthread -o timed");
    guest.push("timed");
    guest.record("--wall --latency timed:request /tmp/test/timed lock 100");
    use_page(&guest, "slowCall");
    let slices = ask_perfetto(&guest, "select count(*) from slice where name = 'request' and depth = 0");
    assert_eq!(slices, 100);
}

#[test]
fn both_browsers_and_the_terminal_lead_from_a_cause_to_its_threads_and_code() {
    let guest = Guest::phone();
    guest.compile("gallery.c", "-g -o gallery");
    guest.push("gallery");
    guest.run("record -F 500 --why /tmp/test/gallery");
    guest.run("why").says("indexer computed in rebuild_index");
    guest.run("export -o page.html");
    guest.sh("node $ROOT/tests/browser/causes.js gallery; node $ROOT/tests/browser/causes.js firefox");
    assert_views_agree(&guest, "perf.data");

    let terminal = Terminal::open(&guest, "droidperf report --in request --slower-than 100ms");
    terminal.shows("woken by refresher");
    assert!(!terminal.press("Down Down f").shows("refresh_cache").contains("find_thumbnail"));
    terminal.press("Down Down f").shows("rebuild_index");
    terminal.press("Escape").shows("find_thumbnail");
    terminal.press("y").shows("indexer computed in rebuild_index");
    terminal.press("a").shows("gallery.c");
    assert!(!terminal.press("q Enter").shows("of event 'wall-clock'").contains("refresher"));
    terminal.press("Escape w").shows("Where each thread's time went");
    terminal.press("Down Down Enter").shows("of event 'wall-clock'");
    terminal.press("q").assert_restored();
}
