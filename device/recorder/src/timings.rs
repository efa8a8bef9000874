//! What `stat --latency` takes from a recording, in place of a file.

use std::sync::{Arc, Mutex, PoisonError};

use dp_latency::Summary;

/// Where the worker leaves a summary of each timed function when it ends.
#[derive(Clone, Debug, Default)]
pub struct Timings(Arc<Mutex<Vec<Summary>>>);

impl Timings {
    pub(crate) fn set(&self, summaries: Vec<Summary>) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = summaries;
    }

    pub fn take(&self) -> Vec<Summary> {
        std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
