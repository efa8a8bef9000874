//! `record -r` and `diff --fail-above`. How often the gate is right on real times is in the benchmark.

use crate::support::{Desk, Guest};

/// `./pages N` has `touch` take 1000 N page faults.
fn desk_with_pages() -> Desk {
    let desk = Desk::new();
    desk.write(
        "pages.c",
        "#include <stdlib.h>
         #include <sys/mman.h>
         __attribute__((noipa)) void touch(char *pages) { for (int i = 0; i < 1000; i++) pages[i * 4096] = 1; }
         int main(int argc, char **argv) {
             char *pages = mmap(0, 4096000, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
             madvise(pages, 4096000, MADV_NOHUGEPAGE);
             for (int i = 0; i < atoi(argv[1]); i++) touch(pages), madvise(pages, 4096000, MADV_DONTNEED);
         }",
    );
    desk.sh("cc -O1 pages.c -o pages");
    desk
}

#[track_caller]
fn assert_ends(desk: &Desk, arguments: &str, status: i32, last_line: &str) {
    let output = desk.attempt(&format!("droidperf diff --fail-above 3 {arguments} 2>&1")).exits(status);
    assert!(output.out.lines().last().unwrap().starts_with(last_line), "{output}");
}

#[test]
fn counts_pass_grow_or_are_too_few_and_the_last_line_says_which() {
    let desk = desk_with_pages();
    let record = |flags: &str| desk.run(&format!("--local record -q -e page-faults:u -c 1 -m 16M {flags}"));
    for rounds in [1, 100, 106] {
        record(&format!("-o {rounds}.data ./pages {rounds}"));
    }
    assert_ends(&desk, "100.data 100.data", 0, "Passed");
    for flags in ["", "--percent-limit 100", "-b -q", "--json"] {
        assert_ends(&desk, &format!("100.data 106.data {flags}"), 1, "Grown past 3%: touch is +6.0%");
    }
    assert_ends(&desk, "1.data 1.data", 3, "Undecided");

    // An earlier, longer series is set aside.
    record("-r 6 -o before ./pages 1");
    record("-r 3 -o before ./pages 25");
    record("-r 1 --append -o before ./pages 25");
    record("-r 4 -o after ./pages 26");
    desk.sh("test -s before/1.data.old -a -s before/6.data.old");
    assert_ends(&desk, "before before", 0, "Passed");
    let found = desk.attempt("droidperf diff before after --fail-above 3 --json").exits(1).json();
    let row = &found["events"][0]["rows"][0];
    assert!(found["verdict"] == "failed" && found["runs"]["before"] == 4 && row["symbol"] == "touch", "{found}");
    assert!(
        row["low"].as_f64() <= Some(4.0) && row["high"].as_f64() >= Some(4.0) && row["low"].as_f64() > Some(3.0),
        "{row}"
    );

    desk.sh("for n in 25 26; do droidperf --local stat -r 4 -e page-faults:u --json -o $n.json ./pages $n; done");
    assert_ends(&desk, "25.json 25.json", 0, "Passed");
    assert_ends(&desk, "25.json 26.json", 1, "Grown");
    desk.refuses("--local record -r 3 ./pages 1", 2, "folder");
    desk.attempt("droidperf --local record -r 3 -o before false").exits(1).says("no more are made");
    assert_eq!(desk.run("diff before after --json").json()["runs"]["before"], 4);
    desk.run("--local stat -r 4 -e page-faults:u,task-clock --json -o both.json ./pages 25");
    assert_ends(&desk, "both.json 25.json", 3, "Undecided: 25.json lacks task-clock");
}

/// Only its folder changes, and the device for this machine. The benchmark takes page faults, which no load changes.
#[test]
fn the_manuals_ci_job_passes_the_same_build_and_fails_a_slower_one() {
    let desk = desk_with_pages();
    let job = include_str!("../../docs/comparing.md").split("```sh\n").nth(1).unwrap().split("```").next().unwrap();
    let on_this_machine = r#"droidperf() {
        if [ $1 = record ]; then shift; command droidperf --local record -e page-faults:u -c 1 -m 16M "$@"; else command droidperf "$@"; fi
    }"#;
    desk.write("job", format!("{on_this_machine}\n{}", job.replace("/data/local/tmp/", "./")));
    let run_with = |rounds: u32| {
        desk.sh(&format!(
            "echo 'exec ./pages 10' >benchmark-old; echo 'exec ./pages {rounds}' >benchmark-new; chmod +x benchmark-*"
        ));
        desk.attempt("sh job")
    };
    run_with(10).exits(0).says("Passed");
    run_with(11).exits(1).says("Grown past 3%: touch is +10.0%");
}

#[test]
fn a_grown_operation_is_named_with_its_cause() {
    let guest = Guest::phone();
    // The slowest request waits for the lock's holder, which then sleeps far longer.
    guest.compile("gallery.c", "-DREQUESTS=20 -DPAUSE=40000 -o quick");
    guest.compile("gallery.c", "-DREQUESTS=20 -DPAUSE=2000000 -o slow");
    guest.push("quick slow");
    guest.sh("for name in quick slow; do droidperf record -q -F 200 --wall --atrace none -r 5 -o $name.runs /tmp/test/$name; done");
    let output = guest.attempt("droidperf diff quick.runs slow.runs --fail-above 3").exits(1);
    output.says("The p99 of request grew mostly in this cause: refresher, timer in refresh_cache");
}
