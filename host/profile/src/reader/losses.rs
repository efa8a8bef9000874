//! Counts what a recording says was lost.

use dp_perfdata::attr::read;
use dp_perfdata::{Header, Record};

/// The losses that records have told of.
#[derive(Debug)]
pub(super) struct Losses {
    records: u64,
    samples: u64,
    /// Where perf can read the kernel's count of losses, it states the same losses both ways.
    is_stated_twice: bool,
}

impl Losses {
    pub fn new(header: &Header) -> Self {
        let is_stated_twice = header.events.list.iter().any(|event| event.attr.read_format & read::LOST != 0);
        Self { records: 0, samples: 0, is_stated_twice }
    }

    /// Takes in a record of a loss, and returns the total so far.
    pub fn add(&mut self, record: &Record<'_>) -> u64 {
        match *record {
            Record::Lost(count) => self.records = self.records.saturating_add(count),
            Record::LostSamples(count) => self.samples = self.samples.saturating_add(count),
            _ => {}
        }
        if self.is_stated_twice { self.records.max(self.samples) } else { self.records.saturating_add(self.samples) }
    }
}

/// Samples that simpleperf dropped itself, which no record tells of.
pub(super) fn lost_by_simpleperf(header: &Header) -> u64 {
    let mut counts = header.meta.get("record_stat").into_iter().flat_map(|counts| counts.split(','));
    counts.find_map(|count| count.strip_prefix("userspace_lost_samples=")?.parse().ok()).unwrap_or(0)
}
