//! The flags of `stat` and `list` that perf's and simpleperf's users type, on this machine.

use serde_json::Value;

use crate::support::{Desk, Output};

fn with_crew() -> Desk {
    let desk = Desk::new();
    desk.sh("cc -O2 -pthread $ROOT/tests/programs/crew.c -o crew");
    desk
}

fn stat(desk: &Desk, arguments: &str) -> Output {
    desk.run(&format!("--local stat {arguments}"))
}

fn events(output: &Output) -> Vec<String> {
    let name = |row: &Value| row["event"].as_str().unwrap().trim_end_matches(":u").to_owned();
    output.counts().iter().map(name).collect()
}

#[test]
fn each_thread_of_a_workload_has_its_own_count_and_name() {
    let desk = with_crew();
    let output = stat(&desk, "--json --per-thread -e page-faults:u ./crew");
    let mut threads = Vec::new();
    for row in output.counts() {
        let (name, _) = row["thread"].as_str().unwrap().rsplit_once('-').unwrap();
        let faults: f64 = row["counter-value"].as_str().unwrap().parse().unwrap();
        // Starting a thread, or the program, takes a few more.
        threads.push((name.to_owned(), faults as u64 / 500 * 500));
    }
    threads.sort();
    let expected = [("=1+1", 500), ("crew", 0), ("crew-1", 1000), ("crew-2", 2000), ("crew-3", 3000), ("renamed", 0)];
    assert_eq!(threads, expected.map(|(name, faults)| (name.to_owned(), faults)), "{output}");
    let first = output.counts().remove(0);
    assert!(
        first["counter-value"].as_str().unwrap().parse::<f64>().unwrap() > 20.0,
        "loading a program faults: {output}"
    );
    stat(&desk, "--csv --per-thread -e page-faults:u ./crew").says("\n'=1+1-").lacks("\n=");
    desk.refuses("--local stat --per-thread -I 100 ./crew", 2, "use -p");
}

#[test]
fn a_thread_that_outlives_the_workload_is_admitted() {
    let desk = Desk::new();
    desk.sh("mkfifo gate");
    let output = stat(&desk, "--per-thread -e task-clock sh -c 'cat gate >/dev/null & true'");
    desk.sh("echo >gate");
    output.says("1 threads outlived the workload");
}

#[test]
fn cores_add_up_to_the_whole() {
    let desk = with_crew();
    let output = stat(&desk, "--json --per-core -e page-faults:u ./crew");
    assert!(output.counts().iter().all(|row| row["core"].as_str().unwrap().starts_with('S')), "{output}");
    assert!((6500.0..7000.0).contains(&output.count("page-faults:u")), "{output}");
}

#[test]
fn flags_choose_the_events() {
    let desk = with_crew();
    let usual = events(&stat(&desk, "--json true"));
    let added = |flags: &str| events(&stat(&desk, &format!("--json {flags} true")))[usual.len()..].to_vec();
    assert_eq!(added("-d"), ["L1-dcache-loads", "L1-dcache-load-misses", "LLC-loads", "LLC-load-misses"]);
    assert_eq!((added("-dd").len(), added("-d -d -d").len()), (10, 12));
    assert_eq!(events(&stat(&desk, "--json --group task-clock,faults -e minor-faults true")).len(), 3);
    stat(&desk, "-n true").says("seconds time elapsed").lacks("task-clock");
    assert!(stat(&desk, "--json --all-user -e page-faults ./crew").count("page-faults") >= 6500.0);
    desk.refuses("--local stat -M cahce true", 2, "did you mean cache?");
    desk.refuses("--local stat --per-socket true", 2, "use --per-cluster");
    assert_eq!(desk.run("--local list --raw-dump task-clock").out, "task-clock\n");
}

#[test]
fn flags_shape_the_runs_and_the_output() {
    let desk = with_crew();
    stat(&desk, "-n -r 2 --pre 'echo pre >>log' --post 'echo post >>log' sh -c 'echo run >>log'");
    assert_eq!(desk.read("log"), b"pre\nrun\npost\npre\nrun\npost\n");
    desk.refuses("--local stat --pre false true", 1, "'false' failed");
    assert_eq!(stat(&desk, "--json -e task-clock -I 10 --interval-count 3 sleep 1000").counts().len(), 3);
    stat(&desk, "-e task-clock --timeout 10 sleep 1000").says("time elapsed");
    for _ in 0..2 {
        stat(&desk, "--csv -e task-clock --append -o counts true");
    }
    assert_eq!(desk.sh("grep -c ,msec,task-clock counts").out, "2\n");
    stat(&desk, "-B -e page-faults:u ./crew").says(" 6,");
    stat(&desk, "--no-big-num -e page-faults:u ./crew").lacks(" 6,");
}
