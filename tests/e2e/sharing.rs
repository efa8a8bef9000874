use crate::support::{Desk, Guest};

const HOSTILE: &str = r#"<img src=x onerror="document.title='owned'"></script>&amp;"#;

fn in_chromium(desk: &Desk, page: &str) -> String {
    let flags = "--headless --no-sandbox --disable-gpu --disable-background-networking --user-data-dir=chromium";
    desk.sh(&format!("chromium {flags} --dump-dom file://$PWD/{page}")).out
}

#[test]
fn the_page_zooms_and_searches_in_chromium() {
    let desk = Desk::with_recording();
    desk.run("export --format html -o page.html");
    let actions = r##"<script>
        const named = (name) => [...document.querySelectorAll("#flames > svg")].find((it) => it.querySelector("text").textContent == name);
        const before = parseFloat(named("scramble").getAttribute("width"));
        named("scramble").dispatchEvent(new Event("click"));
        search.value = "SCRAMBLE";
        search.dispatchEvent(new Event("input"));
        const matches = Math.abs(parseFloat(found.textContent) - before) < 0.01;
        document.title = [before < 90, Math.round(parseFloat(named("scramble").getAttribute("width"))), matches, performance.getEntriesByType("resource").length];
    </script>"##;
    desk.write("page.html", [desk.read("page.html"), actions.into()].concat());
    let page = in_chromium(&desk, "page.html");
    assert!(page.contains("<title>true,100,true,0</title>") && page.contains("eor "), "{page:.400}");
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
    guest.run("export --format svg -o flame.svg");
    guest.sh("xmllint --xpath 'string(/)' flame.svg").says(HOSTILE);
    guest.run("export --format html -o page.html");
    let page = in_chromium(&guest, "page.html");
    assert!(page.contains("&lt;img") && !page.contains("<img") && !page.contains("<title>owned"));
}

#[test]
fn pprof_reads_our_export() {
    let desk = Desk::with_recording();
    desk.run("export --format pprof -o profile.pb.gz");
    let top = desk.sh("go tool pprof -top -symbolize=none -sample_index=samples profile.pb.gz").out;
    let own =
        |name: &str| top.lines().find(|line| line.ends_with(name)).unwrap().split_whitespace().next().unwrap().parse();
    let report = desk.report("");
    assert_eq!((own(" checksum"), own(" scramble")), (Ok(report.of("checksum")), Ok(report.of("scramble"))), "{top}");
}

#[test]
fn the_firefox_export_holds_every_sample() {
    let desk = Desk::with_recording();
    let profile = desk.run("export --format firefox -o -").json();
    assert_eq!(profile["threads"][0]["samples"]["length"], desk.report("").total());
    assert!(profile.to_string().contains("\"checksum\""));
}

/// Page faults would not do: the change must be found through real sampling noise.
#[test]
fn diff_tells_a_slower_function_from_noise() {
    let desk = Desk::new();
    desk.sh("cc -O2 $ROOT/tests/programs/shares.c -o shares");
    // The three run side by side on one CPU, so that the machine's speed is the same for all.
    desk.sh("for run in a:100 b:100 slower:120; do
                 taskset -c 0 droidperf --local record -e cpu-clock:u -F 10000 -o ${run%:*} ./shares ${run#*:} &
             done; wait");
    let changed = |after: &str| {
        let rows = desk.run(&format!("diff --json a {after}")).json()["events"][0]["rows"].take();
        let rows = rows.as_array().unwrap().iter().filter(|row| row["significant"] == true);
        rows.map(|row| row["symbol"].to_string()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!((changed("b"), changed("slower")), (String::new(), "\"changed\"".to_owned()));
    desk.run("diff --fail-above 5 a b");
    desk.attempt("droidperf diff --fail-above 5 a slower").exits(1).says("changed");
}

#[test]
fn an_interrupted_command_leaves_no_file() {
    let desk = Desk::new();
    desk.sh("mkdir out && mkfifo recording");
    for signal in ["INT", "TERM", "KILL"] {
        // The pipe opens once `export` reads it, which is after it has made its output.
        let status = desk.sh(&format!(
            "set -m; droidperf export --format folded -i recording -o out/stacks & exec 3>recording
             kill -{signal} $!; wait $! || kill -l $?"
        ));
        assert_eq!(status.out.trim(), signal);
        assert_eq!(desk.sh("ls -A out").out, "");
    }
}

#[test]
fn a_written_file_has_the_usual_permissions() {
    let desk = Desk::with_recording();
    assert_eq!(desk.sh("umask 022; droidperf archive -o packed; stat -c %a packed").out, "644\n");
}

#[test]
fn a_temporary_folder_without_room_is_not_called_a_damaged_archive() {
    let desk = Desk::with_recording();
    for lack_of_room in ["export TMPDIR=$PWD/missing", "trap '' XFSZ; ulimit -f 4"] {
        desk.attempt(&format!("{lack_of_room}; droidperf report")).exits(1).says("TMPDIR").lacks("damaged");
    }
}
