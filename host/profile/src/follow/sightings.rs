//! Since when each thread has been watched. A call whose start was not seen has lasted at least from then.

use dp_perfdata::Record;
use rustc_hash::FxHashMap;

/// The first sample of each process, and the start of each thread that began during the recording.
#[derive(Debug, Default)]
pub(super) struct Sightings {
    by_pid: FxHashMap<i32, u64>,
    by_tid: FxHashMap<i32, u64>,
}

impl Sightings {
    pub fn note_sample(&mut self, pid: i32, time: u64) {
        self.by_pid.entry(pid).or_insert(time);
    }

    pub fn note(&mut self, record: &Record<'_>, time: u64) {
        match record {
            Record::Sample(_, sample) => self.note_sample(sample.pid, time),
            Record::Fork(task) if !task.is_synthetic => drop(self.by_tid.insert(task.tid, time)),
            _ => {}
        }
    }

    /// The thread has had a sample.
    pub fn since(&self, pid: i32, tid: i32) -> u64 {
        self.by_pid.get(&pid).max(self.by_tid.get(&tid)).copied().unwrap_or(u64::MAX)
    }
}
