//! Reading recordings of g++ and Python: two that Linux perf made, and one of droidperf's.

use std::collections::BTreeMap;
use std::path::Path;

use crate::measure::{Cost, HOST, json, mebibytes_of, median_costs, peer, samples_in, shell, verdict};

pub const CHAINS: &str = "chains.data";
pub const STACKS: &str = "stacks.data";
pub const UNWOUND: &str = "unwound.data";
const INTERPRETER: &str = "_PyEval_EvalFrameDefault";

/// Two busy CPUs give twice `hertz` samples a second.
fn record(file: &str, method: &str, hertz: u32, samples: u32) {
    if !Path::new(file).exists() {
        eprintln!("== recording {file}");
        let work = format!("$ROOT/tests/bench/workload {}", f64::from(samples) / f64::from(2 * hertz));
        shell(&format!("perf record -q -e cpu-clock -F {hertz} -m 2048 --call-graph {method} -o new.data {work}"));
        std::fs::rename("new.data", file).unwrap();
    }
}

pub fn make_recordings() {
    record(CHAINS, "fp", 20_000, 900_000);
    record(STACKS, "dwarf,16384", 1000, 16_000);
    if !Path::new(UNWOUND).exists() {
        shell(&format!("{HOST} --local record -g -e cpu-clock -F 5000 -o {UNWOUND} $ROOT/tests/bench/workload 22"));
    }
}

/// Both tools must count the same in all, and for each of perf's 30 hottest named functions.
fn check_agreement(file: &str) {
    let flags = format!("report -i {file} --no-children -g none --no-demangle --no-inline --sort symbol");
    let (mut theirs, mut total) = (Vec::<(String, u64)>::new(), 0);
    for line in shell(&format!("perf {flags} --stdio -q -n")).lines() {
        let [_, count, _, name, ..] = line.split_whitespace().collect::<Vec<_>>()[..] else { continue };
        total += count.parse::<u64>().unwrap();
        theirs.extend((!name.starts_with("0x")).then(|| (name.to_owned(), count.parse().unwrap())));
    }
    assert_eq!(samples_in(file), total, "{file}");
    let (report, mut ours) = (json(&flags), BTreeMap::<_, Vec<_>>::new());
    for row in report["events"][0]["rows"].as_array().unwrap() {
        ours.entry(row["symbol"].as_str()).or_default().push(row["samples"].as_u64().unwrap());
    }
    for (name, count) in theirs.iter().take(30) {
        // perf sometimes splits one function over two rows.
        let in_all_rows: u64 = theirs.iter().filter(|(other, _)| other == name).map(|(_, count)| count).sum();
        // One function may have several names, and the tools need not choose the same.
        let is_alias = || ours.values().flatten().any(|ours| ours == count || *ours == in_all_rows);
        let agrees = |ours: &Vec<u64>| ours.contains(count) || ours.iter().sum::<u64>() == in_all_rows;
        assert!(ours.get(&Some(&**name)).map_or_else(is_alias, agrees), "{file}: {name}");
    }
}

fn show(cost: &Cost) -> String {
    format!("{:.3} s, {:.0} MiB", cost.seconds, cost.memory)
}

fn compare(job: &str, arguments: &str, other: Option<(&str, String)>, least_ratio: f64, most_memory: Option<f64>) {
    let mut lines = vec![format!("{HOST} {arguments}"), format!("perf {arguments}")];
    lines.extend(other.as_ref().map(|(_, line)| line.clone()));
    let costs = median_costs(&lines, 3);
    let ratio = costs[1].seconds / costs[0].seconds;
    let is_met = ratio >= least_ratio
        && most_memory.is_none_or(|most| costs[0].memory <= most)
        && costs.get(2).is_none_or(|other| costs[0].seconds < other.seconds);
    let other = other.map(|(name, _)| format!("{name} {}", show(&costs[2]))).unwrap_or_default();
    let target = format!("{least_ratio}x{}", most_memory.map(|most| format!(", {most} MiB")).unwrap_or_default());
    println!(
        "| {job} | {} | {} | {other} | {ratio:.1}x | {target}: {} |",
        show(&costs[0]),
        show(&costs[1]),
        verdict(is_met)
    );
}

pub fn run() {
    make_recordings();
    for file in [CHAINS, STACKS] {
        check_agreement(file);
        println!("{file}: {} samples, {:.0} MiB; the counts agree with perf's.", samples_in(file), mebibytes_of(file));
    }
    println!("\n| Job | droidperf | perf | Other | Speed | Target |\n|---|---|---|---|---|---|");
    let simpleperf =
        |flags| peer("SIMPLEPERF").map(|path| ("simpleperf", format!("{path} report -i {CHAINS} {flags}")));
    let samply = peer("SAMPLY").map(|path| ("samply", format!("{path} import --save-only -o samply.json {STACKS}")));
    compare("Flat report", &format!("report --stdio -i {CHAINS} --no-children -g none"), simpleperf(""), 15.0, None);
    let own = format!("report --stdio --no-inline -i {UNWOUND}");
    compare("Flat report of droidperf's", &format!("{own} --no-children -g none"), None, 15.0, None);
    let children = format!("report --stdio -i {CHAINS} --children");
    compare("`--children` report", &children, simpleperf("--children"), 30.0, Some(64.0));
    compare("`--children` report of droidperf's", &format!("{own} --children"), None, 30.0, Some(64.0));
    compare("Report with unwinding", &format!("report --stdio -i {STACKS} --no-inline"), samply, 5.0, None);
    compare("Annotate Python's loop", &format!("annotate --stdio -i {CHAINS} {INTERPRETER}"), None, 6.0, None);
    for (job, file) in [("`script`", CHAINS), ("`script` of droidperf's", UNWOUND)] {
        let arguments = format!("script --no-inline -i {file}");
        for tool in [HOST, "perf"] {
            assert_eq!(shell(&format!("{tool} {arguments} -G | wc -l")).trim(), samples_in(file).to_string(), "{tool}");
        }
        compare(job, &arguments, None, 8.0, None);
    }
}
