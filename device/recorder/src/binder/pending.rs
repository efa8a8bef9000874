//! The calls that are under way when a recording begins, which no tracepoint will describe.

use dp_args::Clock;
use dp_events::{Attached, read_clock};
use dp_perfdata::binder::Pending;
use dp_perfdata::features::meta;
use rustc_hash::FxHashSet;

use crate::late_facts::LateFacts;

/// binderfs has the file from Android 11 on. Before, it is in debugfs.
const FILES: [&str; 2] = ["/dev/binderfs/binder_logs/transactions", "/sys/kernel/debug/binder/transactions"];

/// The driver's list of calls, as it was just before the events were turned on.
pub struct PendingCalls {
    time: u64,
    calls: Vec<Pending>,
}

fn list() -> Vec<Pending> {
    let text = FILES.iter().find_map(|path| std::fs::read_to_string(path).ok()).unwrap_or_default();
    text.lines().filter_map(Pending::parse).collect()
}

/// Those that were stored. They are by the time that the first sample comes.
pub fn stored(facts: &LateFacts) -> Vec<Pending> {
    facts.text(meta::PENDING_CALLS).unwrap_or_default().lines().filter_map(Pending::parse).collect()
}

impl PendingCalls {
    pub fn read(clock: Clock) -> Self {
        let calls = list();
        // Taken afterwards, so that no call seems older than it is.
        Self { time: read_clock(clock), calls }
    }

    /// For when the events are on: a call that is still listed then will be seen to end. `targets` is `None` where all
    /// processes are. Returns the processes at the calls' ends.
    pub fn store_those_still_open(self, targets: Option<&[i32]>, facts: &LateFacts) -> Vec<Attached> {
        let is_target = |pid| targets.is_none_or(|pids| pids.contains(&pid));
        let mut calls = self.calls;
        calls.retain(|call| is_target(call.from_pid) || is_target(call.sent.to_pid));
        if calls.is_empty() {
            return Vec::new();
        }
        // A one-way call leaves the list when it is received, and one that has just done so is missed.
        let still_open: FxHashSet<i32> = list().iter().map(|call| call.sent.id as i32).collect();
        facts.add_line(meta::PENDING_CALLS, &self.time.to_string());
        let mut pids = FxHashSet::default();
        for call in calls.iter().filter(|call| still_open.contains(&(call.sent.id as i32))) {
            facts.add_line(meta::PENDING_CALLS, &call.line());
            pids.extend([call.from_pid, call.sent.to_pid]);
        }
        pids.into_iter().map(|pid| Attached { pid, since: self.time }).collect()
    }
}
