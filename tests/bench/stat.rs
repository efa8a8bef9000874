//! What it takes the shipped x86_64 device binary to count a program that does nothing.

use crate::measure::{DEVICE, in_turn, median, peer, seconds, verdict};

pub fn run() {
    let tools = [DEVICE.to_owned(), "perf".into()].into_iter().chain(peer("SIMPLEPERF"));
    let lines: Vec<_> = tools.map(|tool| format!("{tool} stat -e task-clock true")).collect();
    let times: Vec<_> = in_turn(&lines, 501, seconds).into_iter().map(|it| 1e3 * median(it.into_iter())).collect();
    let ours = times[0];
    println!("`stat -e task-clock true`: {ours:.2} ms. perf takes {:.1} times as long.", times[1] / ours);
    match times.get(2) {
        Some(theirs) => println!("simpleperf takes {theirs:.2} ms (no slower: {}).", verdict(ours <= *theirs)),
        None => println!("NOT MEASURED: simpleperf. Set SIMPLEPERF to its path."),
    }
}
