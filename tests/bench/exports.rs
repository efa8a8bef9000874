//! Each export beside the `--children` report of the same recording, and the page of a million samples.

use std::path::Path;

use crate::measure::{HOST, mebibytes_of, median, median_costs, samples_in, shell, verdict};
use crate::reports::{CHAINS, STACKS, make_recordings};
use crate::synthetic::Shape;

const FILES: [&str; 6] = ["out.html", "out.svg", "out.folded", "out.pb.gz", "out.json", "out.pftrace"];
const MOST_RATIO: f64 = 1.5;
const DISTINCT: &str = "distinct.data";

fn compare_with_report() {
    let mut lines = vec![format!("{HOST} report --stdio --children -i {STACKS}")];
    lines.extend(FILES.map(|file| format!("{HOST} export -i {STACKS} -o {file}")));
    let costs = median_costs(&lines, 9);
    let report = costs[0];
    println!("The `--children` report of {STACKS}: {:.3} s, {:.0} MiB.", report.seconds, report.memory);
    println!("\n| Export | Cost | File | Beside the report | At most {MOST_RATIO}x |\n|---|---|---|---|---|");
    for (file, cost) in FILES.iter().zip(&costs[1..]) {
        let ratio = cost.seconds / report.seconds;
        let size = mebibytes_of(file);
        print!("| `-o {file}` | {:.3} s, {:.0} MiB | {size:.1} MiB ", cost.seconds, cost.memory);
        println!("| {ratio:.2}x | {} |", verdict(ratio <= MOST_RATIO));
    }
}

fn open_page(description: &str, recording: &str) {
    shell(&format!("{HOST} export -i {recording} -o page.html"));
    let milliseconds = shell("node $ROOT/tests/browser/page.js opening");
    let seconds = median(milliseconds.lines().map(|line| line.parse::<f64>().unwrap() / 1000.0));
    let size = mebibytes_of("page.html");
    let is_met = size < 10.0 && seconds <= 2.0;
    println!("| {description} | {} | {size:.1} MiB | {seconds:.2} s | {} |", samples_in(recording), verdict(is_met));
}

pub fn run() {
    make_recordings();
    compare_with_report();
    println!("\n| The page of | Samples | Size | Opens in | 10 MiB and 2 s |\n|---|---|---|---|---|");
    open_page("g++ and Python", CHAINS);
    let shape = Shape { samples: 1_000_000, stacks: 1_000_000, threads: 100, binaries: 10, mappings: 10 };
    shape.write(Path::new(DISTINCT));
    open_page("Stacks that all differ, 60 deep", DISTINCT);
    shell(&format!("rm {DISTINCT} page.html {}", FILES.join(" ")));
}
