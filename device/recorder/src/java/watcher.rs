//! The thread that polls each ART. The worker sees samples too late for that: by then a method may have been
//! freed, or its process be gone.

use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::thread::{self, Thread};
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::locking::locked;
use super::runtime::{Common, Runtime, now};

const PAUSE_WHEN_IDLE: u64 = 1_000_000_000;

/// Every process whose ART is being followed.
#[derive(Debug, Default)]
pub struct Runtimes {
    pub by_pid: FxHashMap<i32, Runtime>,
    pub common: Common,
}

/// The worker's handle on the thread, which starts with the first process and ends when this is dropped.
#[derive(Debug, Default)]
pub struct Watcher {
    runtimes: Arc<Mutex<Runtimes>>,
    thread: Option<Thread>,
}

impl Watcher {
    pub fn runtimes(&self) -> MutexGuard<'_, Runtimes> {
        locked(&self.runtimes)
    }

    pub fn watch(&mut self, pid: i32, runtime: Runtime) {
        self.runtimes().by_pid.insert(pid, runtime);
        if self.thread.is_none() {
            let runtimes = Arc::downgrade(&self.runtimes);
            // Without the thread, the worker's own polls still find most methods.
            self.thread = thread::Builder::new().spawn(|| run(runtimes)).ok().map(|handle| handle.thread().clone());
        }
        if let Some(thread) = &self.thread {
            thread.unpark();
        }
    }
}

fn run(runtimes: Weak<Mutex<Runtimes>>) {
    while let Some(next_poll) = runtimes.upgrade().map(|runtimes| poll_those_due(&mut locked(&runtimes))) {
        thread::park_timeout(Duration::from_nanos(next_poll.saturating_sub(now())));
    }
}

fn poll_those_due(runtimes: &mut Runtimes) -> u64 {
    /// Polling a little early lets many processes share one wake-up.
    const SLACK: u64 = 2_000_000;
    let start = now();
    let mut next_poll = start + PAUSE_WHEN_IDLE;
    for runtime in runtimes.by_pid.values_mut() {
        if runtime.next_poll <= start + SLACK {
            runtime.poll(&mut runtimes.common);
        }
        next_poll = next_poll.min(runtime.next_poll);
    }
    next_poll
}
