//! The thread that counts batches of samples, while the one that reads the recording locates more.

use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread::JoinHandle;

/// How far locating may get ahead of counting.
const BATCHES_AHEAD: usize = 3;

/// The locating thread's end. `B` is a batch, and `S` holds the sums.
pub(super) struct Counter<B, S> {
    /// The one that is being filled.
    pub batch: B,
    full: SyncSender<B>,
    emptied: Receiver<B>,
    thread: JoinHandle<S>,
}

impl<B: Default + Send + 'static, S: Send + 'static> Counter<B, S> {
    /// `count` must leave the batch empty.
    pub fn start(mut sums: S, count: fn(&mut S, &mut B)) -> Self {
        let (full, to_count) = mpsc::sync_channel(BATCHES_AHEAD);
        let (to_fill, emptied) = mpsc::channel();
        let thread = std::thread::spawn(move || {
            for mut batch in to_count {
                count(&mut sums, &mut batch);
                let _ = to_fill.send(batch);
            }
            sums
        });
        Self { batch: B::default(), full, emptied, thread }
    }

    pub fn send(&mut self) {
        let next = self.emptied.try_recv().unwrap_or_default();
        let _ = self.full.send(std::mem::replace(&mut self.batch, next));
    }

    pub fn finish(self) -> S {
        let _ = self.full.send(self.batch);
        drop(self.full);
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}
