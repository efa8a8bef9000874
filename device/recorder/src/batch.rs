//! Batches of records, and the queue in which they go from the draining thread to the worker.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use dp_events::{Attached, CopySize};

use crate::running::Running;

/// Buffers beyond these are freed once a burst is over.
const SPARE_BUFFERS: usize = 2;
const LONGEST_LOOKAHEAD: Duration = Duration::from_millis(200);

/// Records in time order, with the ids that the file will have.
#[derive(Debug, Default)]
pub struct Batch {
    pub records: Vec<u8>,
    /// Targets that were running before their events were opened.
    pub attached: Vec<Attached>,
    /// Other processes, which only events on whole CPUs see.
    pub bystanders: Vec<i32>,
    /// The processes at the ends of the binder calls that were under way. They may never have a sample.
    pub parties: Vec<Attached>,
    /// Those of any kind that have been described already.
    pub described: Running,
    /// A time in which switches, probes' hits or transactions may have been lost.
    pub gap: Option<Range<u64>>,
    /// When the batch was made or, if that is earlier, when the events were stopped.
    pub made_at: u64,
    /// Its samples go without their stack copies.
    pub is_thinned: bool,
    /// No record from before this time is still to come. Unknown if the rings were not emptied.
    pub complete_until: Option<u64>,
    /// The user has asked for a snapshot that ends with this batch.
    pub wants_snapshot: bool,
}

#[derive(Debug, Default)]
struct State {
    batches: VecDeque<Batch>,
    /// The bytes in `batches`.
    backlog: usize,
    spare: Vec<Vec<u8>>,
    is_closed: bool,
    /// The sizes of stack copies that the worker asks for, each with its event.
    resizes: Vec<(usize, CopySize)>,
}

/// Connects the two threads. Either may close it.
#[derive(Debug, Default)]
pub struct Queue {
    state: Mutex<State>,
    has_news: Condvar,
}

/// Closes a queue when a thread leaves, however it does.
pub struct Closer<'a>(pub &'a Queue);

impl Drop for Closer<'_> {
    fn drop(&mut self) {
        self.0.state().is_closed = true;
        self.0.has_news.notify_one();
    }
}

impl Queue {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The bytes that wait for the worker, without the batch that it has in hand.
    pub fn backlog(&self) -> usize {
        self.state().backlog
    }

    pub fn is_closed(&self) -> bool {
        self.state().is_closed
    }

    pub fn ask_for_resizes(&self, resizes: &mut Vec<(usize, CopySize)>) {
        self.state().resizes.append(resizes);
    }

    pub fn take_resizes(&self) -> Vec<(usize, CopySize)> {
        std::mem::take(&mut self.state().resizes)
    }

    pub fn empty_buffer(&self) -> Vec<u8> {
        self.state().spare.pop().unwrap_or_default()
    }

    pub fn push(&self, batch: Batch) {
        let mut state = self.state();
        state.backlog += batch.records.len();
        state.batches.push_back(batch);
        drop(state);
        self.has_news.notify_one();
    }

    /// Waits for the next batch. `None` once the queue is closed and empty.
    pub fn pop(&self) -> Option<Batch> {
        let is_idle = |state: &mut State| state.batches.is_empty() && !state.is_closed;
        let mut state = self.has_news.wait_while(self.state(), is_idle).unwrap_or_else(PoisonError::into_inner);
        let batch = state.batches.pop_front()?;
        state.backlog -= batch.records.len();
        Some(batch)
    }

    /// Whether no batch that follows passes `test`, up to the one that completes `time`. It waits a little for that.
    pub fn has_none_until(&self, time: u64, test: &dyn Fn(&Batch) -> bool) -> bool {
        let reaches = |state: &State| state.batches.iter().any(|it| it.complete_until.is_some() && it.made_at >= time);
        let lags = |state: &mut State| !reaches(state) && !state.is_closed;
        let waited = self.has_news.wait_timeout_while(self.state(), LONGEST_LOOKAHEAD, lags);
        waited.is_ok_and(|(state, _)| reaches(&state) && !state.batches.iter().any(test))
    }

    pub fn recycle(&self, mut buffer: Vec<u8>) {
        buffer.clear();
        let mut state = self.state();
        state.spare.push(buffer);
        if state.backlog == 0 {
            state.spare.truncate(SPARE_BUFFERS);
        }
    }
}
