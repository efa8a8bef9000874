//! What `stat --latency` and `stat --atrace` take from a recording, in place of a file.

use std::sync::{Arc, Mutex, PoisonError};

use dp_events::procfs;
use dp_latency::Summary;
use dp_perfdata::Record;
use dp_symbols::Machine;

pub(crate) const SLOWEST_KEPT: usize = 5;

/// Where the worker leaves a summary of each kind of operation when it ends.
#[derive(Clone, Debug, Default)]
pub struct Timings(Arc<Mutex<Vec<Summary>>>);

impl Timings {
    /// Functions stay in their order. Sections follow them, those with the most time first.
    pub(crate) fn add(&self, summary: Summary) {
        let mut summaries = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let is_ahead = |other: &Summary| !other.is_section || summary.is_section && other.total >= summary.total;
        let place = summaries.partition_point(is_ahead);
        summaries.insert(place, summary);
    }

    pub fn take(&self) -> Vec<Summary> {
        std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

/// The names of the threads that had the slowest operations.
#[derive(Debug, Default)]
pub(crate) struct ThreadNames(Machine);

impl ThreadNames {
    pub fn follow(&mut self, record: &Record<'_>) {
        if matches!(record, Record::Comm(_) | Record::Fork(_) | Record::Exit(_)) {
            self.0.apply(record);
        }
    }

    pub fn of(&mut self, pid: i32, tid: i32) -> String {
        let from_proc = if self.0.knows_thread(tid) { None } else { procfs::comm(tid) };
        from_proc.unwrap_or_else(|| {
            let name = self.0.thread_name(pid, tid);
            self.0.name(name).to_owned()
        })
    }
}
