//! Desks and guests with tests/programs/phases.c on them.

use crate::support::{Desk, Guest};

impl Desk {
    /// With tests/programs/phases.c as ./phases.
    pub fn with_phases() -> Self {
        let desk = Self::new();
        desk.sh("cc -O1 -g -pthread -Wl,--build-id $ROOT/tests/programs/phases.c -o phases");
        desk
    }

    /// The times of a recording's samples, in seconds.
    #[track_caller]
    pub fn sample_times(&self, file: &str) -> Vec<f64> {
        let lines = self.sh(&format!("perf script -i {file} --ns -F time")).out;
        lines.lines().filter_map(|line| line.trim().trim_end_matches(':').parse().ok()).collect()
    }
}

impl Guest {
    /// With tests/programs/phases.c as /tmp/test/phases.
    pub fn with_phases(self) -> Self {
        self.compile("phases.c", "-pthread -o phases");
        self.push("phases");
        self
    }
}
