//! Tells the user of the starts whose first moments were not measured.

use std::time::Duration;

use dp_args::duration::readable;
use dp_args::note;

/// The starts that were measured late, or not at all.
#[derive(Debug, Default)]
pub(super) struct Delays {
    late: usize,
    longest: Duration,
    /// Processes that had exited by the time that they were found.
    pub missed: usize,
}

impl Delays {
    pub fn add(&mut self, delay: Duration) {
        self.late += 1;
        self.longest = self.longest.max(delay);
    }

    pub fn state(&self, reason: &str) {
        let starts = |count: usize| if count == 1 { "1 start".to_owned() } else { format!("{count} starts") };
        if self.late != 0 {
            let longest = readable(self.longest.as_nanos() as u64);
            note!("note: up to {longest} went unmeasured after {}: {reason}", starts(self.late));
        }
        if self.missed != 0 {
            note!("warning: {} ended before anything was measured: {reason}", starts(self.missed));
        }
    }
}
