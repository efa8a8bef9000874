//! Empties the rings into batches, and never waits for the worker.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, Sender};
use std::time::Instant;

use dp_events::Sampler;
use dp_perfdata::Events;
use dp_perfdata::record::{Trailer, encode_lost};

use crate::batch::Batch;

/// With this many bytes waiting for the worker, samples go without their stack copies.
pub const STACKS_DROPPED_AT: usize = 24 << 20;
/// With this many, they are only counted, as lost.
const SAMPLES_DROPPED_AT: usize = 32 << 20;

/// The main thread's end of the connection to the worker.
pub struct Feed<'a> {
    pub batches: Sender<Batch>,
    pub spare: Receiver<Vec<u8>>,
    pub backlog: &'a AtomicUsize,
    pub unwinds: bool,
}

impl Feed<'_> {
    /// Returns false once the worker has stopped.
    pub fn round(&self, sampler: &mut Sampler, attached: Vec<i32>) -> bool {
        let backlog = self.backlog.load(Relaxed);
        let mut batch = Batch {
            drained_at: Some(Instant::now()),
            records: self.spare.try_recv().unwrap_or_default(),
            attached,
            lacks_stacks: self.unwinds && backlog > STACKS_DROPPED_AT,
        };
        let (mut dropped, mut time) = (0, 0);
        sampler.drain(|events, raw| {
            if !batch.add(events, raw, backlog < SAMPLES_DROPPED_AT) {
                (dropped, time) = (dropped + 1, events.time_of(raw).max(time));
            }
        });
        if dropped > 0 {
            encode_lost(dropped, Trailer { time, id: Events::stored_id(0) }, &mut batch.records);
        }
        self.backlog.fetch_add(batch.records.len(), Relaxed);
        self.batches.send(batch).is_ok()
    }
}
