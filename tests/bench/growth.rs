//! Time and memory as recordings grow, in one way at a time.

use std::path::Path;

use crate::measure::{DEVICE, HOST, heap, json, median_costs, shell, verdict};
use crate::recorder::Target;
use crate::synthetic::Shape;

const SMALL_FILE: &str = "small.data";
const FILE: &str = "grown.data";
/// That of the input.
const MOST_GROWTH: f64 = 10.0;

/// The line of its `--children` report, once that is seen to count and name every sample.
fn report_of(shape: Shape, file: &str) -> String {
    shape.write(Path::new(file));
    shell(&format!("sync {file}"));
    let report = json(&format!("report --sort dso -i {file}"));
    assert_eq!(report["events"][0]["samples"], shape.samples);
    assert_eq!(report["quality"]["unnamed"], 0);
    format!("{HOST} report --stdio --children -i {file}")
}

fn compare(what: &str, small: Shape, large: Shape) {
    let lines = [report_of(small, SMALL_FILE), report_of(large, FILE)];
    let [before, after] = median_costs(&lines, 5)[..] else { unreachable!() };
    let time = after.seconds / before.seconds;
    let memory = after.memory / before.memory;
    println!(
        "| {what} | {:.2} s to {:.2} s: {time:.1}x | {:.0} to {:.0} MiB: {memory:.1}x | {} |",
        before.seconds,
        after.seconds,
        before.memory,
        after.memory,
        verdict(time <= MOST_GROWTH && memory <= MOST_GROWTH)
    );
}

pub fn run() {
    let base = Shape { samples: 200_000, stacks: 200_000, threads: 10, binaries: 10, mappings: 10 };
    let with_stacks = |stacks| Shape { samples: stacks, stacks, ..base };
    let with_threads = |threads| Shape { threads, ..base };
    let with_binaries = |binaries| Shape { binaries, mappings: binaries, ..base };
    let with_mappings = |mappings| Shape { mappings, ..base };
    println!("| Ten times the | Time | Memory | Target |\n|---|---|---|---|");
    compare("Distinct stacks, to 10,000,000", with_stacks(1_000_000), with_stacks(10_000_000));
    compare("Threads, to 5,000", with_threads(500), with_threads(5000));
    compare("Binaries, to 5,000", with_binaries(500), with_binaries(5000));
    compare("Mappings, to 50,000", with_mappings(5000), with_mappings(50_000));
    compare("Length, to 2,000,000 samples", base, Shape { samples: 2_000_000, ..base });

    let target = Target::start();
    let record = |seconds: u8| heap(&format!("{DEVICE} record -g -p {} --duration {seconds} -o {FILE}", target.pid()));
    println!("\nThe recorder's heap with `-g`: {:.0} MiB in 3 s, {:.0} MiB in 30 s.", record(3), record(30));
    shell(&format!("rm -f {SMALL_FILE} {FILE} {FILE}.old"));
}
