//! Time and memory as recordings get longer.

use std::io::Write;

use crate::measure::{DEVICE, HOST, cost, heap, mebibytes_of, median_costs, samples_in, verdict};
use crate::recorder::Target;
use crate::reports::{CHAINS, STACKS, make_recordings};

const LONG: &str = "long.data";

/// Writes a perf.data file with the records of another, `times` over.
fn repeat(file: &str, times: u64) {
    let mut bytes = std::fs::read(file).unwrap();
    let word = |bytes: &[u8], at: usize| u64::from_le_bytes(bytes[at..at + 8].try_into().unwrap());
    let (start, size) = (word(&bytes, 40) as usize, word(&bytes, 48));
    let (end, features) = (start + size as usize, bytes[72..104].iter().map(|it| it.count_ones() as usize).sum());
    for at in (end..).step_by(16).take(features).chain([48]) {
        let moved = word(&bytes, at) + (times - 1) * size;
        bytes[at..at + 8].copy_from_slice(&moved.to_le_bytes());
    }
    let mut out = std::fs::File::create(LONG).unwrap();
    let records = std::iter::repeat_n(&bytes[start..end], times as usize);
    [&bytes[..start]].into_iter().chain(records).chain([&bytes[end..]]).for_each(|part| out.write_all(part).unwrap());
    out.sync_all().unwrap();
    assert_eq!(samples_in(LONG), times * samples_in(file));
}

pub fn run() {
    make_recordings();
    repeat(CHAINS, 10);
    let lines = [CHAINS, LONG].map(|file| format!("{HOST} report --stdio --children -i {file}"));
    let (costs, heaps) = (median_costs(&lines, 3), lines.each_ref().map(|line| heap(line)));
    let ratio = costs[1].seconds / costs[0].seconds;
    print!("Ten times the samples: {ratio:.1} times the time (at most 12: {}); ", verdict(ratio <= 12.0));
    println!("the heap goes from {:.0} to {:.0} MiB.", heaps[0], heaps[1]);

    repeat(STACKS, (4200.0 / mebibytes_of(STACKS)).ceil() as u64);
    let line = format!("{HOST} report --stdio --no-inline -i {LONG}");
    let (size, seconds) = (mebibytes_of(LONG) / 1024.0, cost(&line).seconds);
    println!(
        "{size:.1} GiB of raw stacks: every sample counted, in {seconds:.1} s with {:.0} MiB of heap.",
        heap(&line)
    );

    let target = Target::start();
    let record = |seconds: u8| heap(&format!("{DEVICE} record -g -p {} --duration {seconds} -o {LONG}", target.pid()));
    println!("The recorder's heap with `-g`: {:.0} MiB in 5 s, {:.0} MiB in 50 s.", record(5), record(50));
    crate::measure::shell(&format!("rm -f {LONG} {LONG}.old"));
}
