//! How often `diff --fail-above 3` is right, with ten runs a side of libzstd.

use serde_json::Value;

use crate::measure::{HOST, ROOT, command, shell, verdict};

const POOL: usize = 30;
const RUNS: usize = 10;
const COMPARISONS: usize = 100;

/// Compares two draws of runs. Returns the verdict, and the last line.
fn compare(before: &[String], after: &[String]) -> (String, String) {
    shell("rm -rf gate/a gate/b; mkdir gate/a gate/b");
    for (folder, runs) in [("a", before), ("b", after)] {
        for (number, run) in runs.iter().enumerate() {
            std::fs::hard_link(run, format!("gate/{folder}/{number}.data")).unwrap();
        }
    }
    let output = command(&format!("{HOST} diff gate/a gate/b --fail-above 3 --json")).output().unwrap();
    let found: Value = serde_json::from_slice(&output.stdout).unwrap();
    let last_line = String::from_utf8_lossy(&output.stderr).lines().last().unwrap().to_owned();
    (found["verdict"].as_str().unwrap().to_owned(), last_line)
}

pub fn run() {
    shell(&format!("gcc -O2 {ROOT}/tests/programs/packer.c -l:libzstd.a -o packer; rm -rf gate"));
    // The two take turns, as the manual advises.
    let record = format!(
        "{HOST} --local record -q -e cpu-clock:u -F 10000 -r 1 --append -o gate/$n ./packer /usr/bin/python3 $n"
    );
    shell(&format!("for run in $(seq {POOL}); do for n in 100 108; do {record}; done; done"));
    let [mut same, mut slower] =
        [100, 108].map(|n| Vec::from_iter((1..=POOL).map(|run| format!("gate/{n}/{run}.data"))));
    let mut random = fastrand::Rng::with_seed(0);
    let [mut alarms, mut passes, mut named, mut let_through] = [0; 4];
    for _ in 0..COMPARISONS {
        random.shuffle(&mut same);
        random.shuffle(&mut slower);
        let (unchanged, _) = compare(&same[..RUNS], &same[RUNS..2 * RUNS]);
        alarms += usize::from(unchanged == "failed");
        passes += usize::from(unchanged == "passed");
        let (changed, line) = compare(&same[..RUNS], &slower[..RUNS]);
        named += usize::from(changed == "failed" && line.contains("ZSTD_XXH64"));
        let_through += usize::from(changed == "passed");
    }
    println!(
        "Unchanged: {alarms} false alarms in {COMPARISONS} (at most 1: {}), and {passes} passed.",
        verdict(alarms <= 1)
    );
    println!("8% in one function: named in {named} (at least 95: {}), and {let_through} passed.", verdict(named >= 95));
}
