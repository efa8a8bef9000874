//! The forms of `report`, and the flags that perf's and simpleperf's users give it.

use std::collections::{BTreeMap, BTreeSet};

use crate::support::{Desk, Terminal};

/// The lines that are no comments, each as its words.
fn rows(text: &str) -> Vec<Vec<&str>> {
    let lines = text.lines().filter(|line| !line.starts_with('#') && !line.trim().is_empty());
    lines.map(|line| line.split_whitespace().collect()).collect()
}

/// perf's recording of two programs, without stacks.
fn desk_with_perfs_recording() -> Desk {
    let desk = Desk::new();
    desk.sh("gcc -O1 -g -Wl,--build-id $ROOT/tests/workloads/fib.c -o fib");
    desk.sh("gcc -O2 -s -Wl,--build-id $ROOT/tests/workloads/fib.c -o twin");
    desk.sh("perf record -q --sample-cpu -e cpu-clock:u -- sh -c './fib 37; ./twin 35'");
    desk
}

fn desk_with_sprawl() -> Desk {
    let desk = Desk::new();
    desk.sh("g++ -std=c++17 -O1 -Wl,--build-id $ROOT/tests/programs/sprawl.cpp -o sprawl");
    desk.run("--local record -g -e cpu-clock:u ./sprawl");
    desk
}

/// The samples of each value of one sort key, as `tool report` lists them.
fn samples_by(desk: &Desk, tool: &str, flags: &str) -> BTreeMap<String, u64> {
    let text = desk.sh(&format!("{tool} report -q -n -t '|' {flags}")).out;
    let mut samples = BTreeMap::new();
    for line in text.lines().filter(|line| line.contains('|')) {
        let cells: Vec<_> = line.split('|').map(str::trim).collect();
        *samples.entry(cells[cells.len() - 1].to_owned()).or_default() += cells[1].parse::<u64>().unwrap();
    }
    samples
}

#[test]
fn the_summary_is_short_and_tells_like_names_apart() {
    let desk = desk_with_sprawl();
    let full = desk.run("report --stdio").out;
    assert!(full.lines().count() > 200 && full.lines().any(|line| line.len() > 300), "a pipe gets all, whole");
    assert_eq!(desk.run("report --full").out, full);

    let summary = desk.run("report --summary").says("record -g -e cpu-clock:u ./sprawl").says("% lost").out;
    assert!(
        summary.lines().count() < 200
            && summary.lines().all(|line| line.starts_with('#') || line.chars().count() <= 120),
        "{summary}"
    );
    let last = summary.lines().last().unwrap();
    assert!(last.starts_with("# Left out: ") && last.contains("functions") && last.contains("--full"), "{last}");
    let by_self = summary.split("# Hottest").nth(1).unwrap();
    let names: Vec<_> = by_self.lines().filter_map(|line| Some(line.split_once("[.] ")?.1)).collect();
    assert!(names.len() >= 3 && names.iter().all(|name| name.contains("findOrCompile")), "{by_self}");
    assert_eq!(names.iter().collect::<BTreeSet<_>>().len(), names.len(), "{by_self}");
    assert!(summary.split("# Call tree").nth(1).unwrap().lines().nth(1).unwrap().contains("main"), "{summary}");
}

#[test]
fn a_terminal_gets_the_summary_and_long_text_is_paged() {
    let desk = desk_with_sprawl();
    desk.write("pager", "#!/bin/sh\ncat >paged; echo the pager had $(wc -l <paged) lines\n");
    desk.sh("chmod +x pager");
    let terminal = Terminal::open(
        &desk,
        "export PAGER=./pager NO_COLOR=1; droidperf report --stdio; mv paged bare; \
         droidperf report --stdio -g none; mv paged table; droidperf report --stdio --sort comm -g none",
    );
    assert!(terminal.shows("status 0").contains("100.00%  sprawl"), "short text comes at once");
    assert!(!desk.path("paged").exists());
    desk.sh("tail -n 1 bare | grep -q 'Left out' && grep -q Compile table && ! grep -q 'Left out' table");
    assert!(desk.sh("grep -v '^#' table | wc -L").out.trim().parse::<u32>().unwrap() <= 80);
}

#[test]
fn lines_cpus_and_relative_shares_are_perfs() {
    let desk = desk_with_perfs_recording();
    for flags in ["--sort srcline", "--sort srcfile"] {
        // Each tool has its own words for code with no line.
        let in_source =
            |tool| samples_by(&desk, tool, flags).into_iter().filter(|(place, _)| place.starts_with("fib.c"));
        assert!(in_source("droidperf").eq(in_source("perf")) && in_source("droidperf").count() != 0, "{flags}");
    }
    for flags in ["--sort comm -C 0", "--sort comm -C 1"] {
        assert_eq!(samples_by(&desk, "droidperf", flags), samples_by(&desk, "perf", flags), "{flags}");
    }
    let share = |tool, base| {
        let text = desk.sh(&format!("{tool} report -q -c twin --sort comm --percentage {base}")).out;
        rows(&text)[0][0].to_owned()
    };
    assert_eq!(share("droidperf", "relative"), share("perf", "relative"));
    assert_eq!(share("droidperf", "absolute"), share("perf", "absolute"));
    assert_ne!(share("droidperf", "relative"), share("droidperf", "absolute"));
}

#[test]
fn threads_are_chosen_by_simpleperfs_flags_too() {
    let desk = desk_with_perfs_recording();
    let pids = desk.sh("perf script -c twin -F pid").out;
    let pid = pids.split_whitespace().next().unwrap();
    for flag in ["--pids", "--tids"] {
        let samples = desk.report(&format!("{flag} {pid}")).samples(&[("comm", "twin")]);
        assert_eq!(samples, pids.lines().count() as u64);
        assert_eq!(desk.report(&format!("{flag} {pid}")).of("fib"), 0);
    }
    assert!(desk.report("").rows().iter().any(|row| row["symbol"].is_null()));
    assert!(desk.report("-U").rows().iter().all(|row| !row["symbol"].is_null()));
}

#[test]
fn a_hierarchy_nests_each_key_under_the_one_before() {
    let desk = desk_with_perfs_recording();
    let flags = "report --stdio -q --hierarchy --sort comm,dso --percent-limit 5";
    let ours = desk.run(flags).out;
    assert_eq!(rows(&ours), rows(&desk.sh(&format!("perf {flags}")).out));
    let indents: Vec<_> = ours.lines().filter_map(|line| line.find('%')).collect();
    assert!(indents[0] < indents[1] && indents[0] == indents[2], "{ours}");
}

#[test]
fn columns_graphs_and_headers_are_as_the_flags_say() {
    let desk = Desk::with_recording();
    assert_eq!(
        rows(&desk.run("report -q -F sample,overhead,sym -g none").out)[0],
        ["162", "55.48%", "[.]", "checksum"]
    );
    assert_eq!(
        rows(&desk.run("report -q -s sample,sym -g none").out)[0],
        ["98.97%", "55.48%", "162", "[.]", "checksum"]
    );
    desk.run("report -q").lacks("#");
    desk.run("report --header-only").says("# cmdline").lacks("checksum");
    assert_eq!(desk.run("report -f --inline --demangle").out, desk.run("report").out);
    assert_eq!(desk.run("report --no-children -G").out, desk.run("report --no-children -g caller").out);
    assert_ne!(desk.run("report --no-children -G").out, desk.run("report --no-children").out);
    desk.run("report --full-callgraph -S usleep").says("---usleep");
    assert_eq!(desk.report("-S 'operator<<,checksum;scramble'").samples(&[]), 162 + 127);

    assert_eq!(desk.run("report -o report.txt").out, "");
    assert_eq!(desk.read("report.txt"), desk.run("report").out.as_bytes());
    desk.refuses("report -o ./perf.data", 2, "the recording itself");
    desk.refuses("report --tui", 2, "needs a terminal");
    desk.refuses("report --summary --json", 2, "choose one");
    Terminal::open(&desk, "droidperf report --tui").shows("h: help");
}

#[test]
fn csv_is_read_by_a_csv_parser_and_holds_no_formula() {
    let desk = Desk::new();
    desk.sh("gcc -O1 $ROOT/tests/workloads/fib.c -o '=1+1,\"a\"'");
    desk.run("--local record -e cpu-clock:u './=1+1,\"a\"' 35");
    desk.write("read.py", "import csv, sys\nprint(*next(csv.DictReader(sys.stdin)).items(), sep='\\n')");
    let period = &desk.report("").rows()[0]["period"].clone();
    desk.sh("droidperf report --csv | python3 read.py")
        .says(r#"('Command', '\'=1+1,"a"')"#)
        .says("('Symbol', 'fib')")
        .says(&format!("('EventCount', '{period}')"))
        .says("('EventName', 'cpu-clock:u')");
    desk.run("report --csv --csv-separator ';'").says("Overhead;Command;");
    desk.run("report -t , --sort symbol,comm").says(r#"%,[.] fib,"'=1+1.""a""""#);
}

#[test]
fn an_inlined_function_is_marked() {
    let desk = Desk::new();
    desk.write(
        "inner.c",
        "volatile unsigned state;\n\
         static inline __attribute__((always_inline)) void inner(void) { for (int i = 0; i < 1 << 26; i++) state++; }\n\
         int main(void) { inner(); }\n",
    );
    desk.sh("gcc -O1 -g inner.c -o program && droidperf --local record -g -e cpu-clock:u ./program");
    desk.run("report --inline").says("[.] inner (inlined)").lacks("main (inlined)");
    desk.run("report --no-inline").lacks("inner");
    desk.run("report -g folded").says("main;inner\n");
}

#[test]
fn evlist_and_buildid_list_print_what_perfs_do() {
    let desk = desk_with_perfs_recording();
    let lines = |line: String| desk.sh(&format!("{line} | grep -v '^#' | sort")).out;
    for command in ["evlist", "evlist -F", "buildid-list"] {
        assert_eq!(lines(format!("droidperf {command}")), lines(format!("perf {command}")), "{command}");
    }
    desk.run("evlist -v").says("sample_type: IP|TID|TIME|CPU|PERIOD").says("exclude_kernel: 1");

    desk.sh("perf record -q --buildid-all -e cpu-clock:u ./fib 33");
    let id = desk.sh("readelf -n fib | sed -n 's/.*Build ID: //p'").out;
    desk.run("buildid-list").says("[kernel.kallsyms]");
    desk.run("buildid-list --with-hits").says(id.trim()).lacks("[kernel.kallsyms]");
}

#[test]
fn script_prints_times_and_lines_as_perf_does() {
    let desk = desk_with_perfs_recording();
    for flags in
        ["-F time --ns", "-F time --reltime", "-F time --deltatime --ns", "-F tid,cpu -C 0", "-F ip,srcline -S fib"]
    {
        let theirs = desk.sh(&format!("perf script {flags}")).out;
        assert_eq!(rows(&desk.run(&format!("script {flags}")).out), rows(&theirs), "{flags}");
    }
    let header = desk.run("script --header-only").says("# cmdline").lacks(" fib+0x").out;
    assert_eq!(desk.run("script --header").out, header + &desk.run("script").out);
}
