//! Reads the outer part of deep stacks from their running threads, every few milliseconds. By the time that a
//! sample is unwound its thread has long moved on, so the reading must have been done beforehand.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use dp_args::Clock;
use dp_art::Memory;
use dp_events::{free_memory, procfs, read_clock};
use dp_perfdata::Sample;

use super::joiner::{REACH, Reading};
use crate::java::ProcessMemory;

/// Between readings of up to [`BYTES_AN_INTERVAL`]. More takes longer in proportion, which bounds the cost.
const INTERVAL: Duration = Duration::from_millis(2);
const BYTES_AN_INTERVAL: u64 = 512 << 10;
/// A thread is watched for this long after its last deep stack.
const PATIENCE: Duration = Duration::from_secs(2);
const MAX_THREADS: usize = 16;
const LONGEST_READING: u64 = 1 << 20;
/// Readings start this far below the end of the deepest copy, since the stack may grow.
const MARGIN: u64 = 32 << 10;
const LARGEST_BACKLOG: u64 = 48 << 20;

struct Watched {
    tid: i32,
    memory: ProcessMemory,
    range: Range<u64>,
    wanted_at: Instant,
    /// Oldest first.
    readings: VecDeque<Arc<Reading>>,
}

impl Watched {
    /// Keeps no more than `room` bytes of readings.
    fn read(&mut self, clock: Clock, room: u64) {
        let length = self.range.end - self.range.start;
        while self.readings.len() as u64 * length > room {
            self.readings.pop_front();
        }
        let mut bytes = vec![0; length as usize];
        let time = read_clock(clock);
        if self.memory.read(self.range.start, &mut bytes) {
            self.readings.push_back(Arc::new(Reading { time, start: self.range.start, bytes }));
        }
    }
}

type Shared = Mutex<Vec<Watched>>;

fn lock(shared: &Shared) -> MutexGuard<'_, Vec<Watched>> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Ends with the recording.
fn keep_reading(shared: &Weak<Shared>, clock: Clock) {
    let room = LARGEST_BACKLOG.min(free_memory() / 8);
    while let Some(shared) = shared.upgrade() {
        let mut watched = lock(&shared);
        watched.retain(|thread| thread.wanted_at.elapsed() < PATIENCE);
        let count = watched.len() as u64;
        watched.iter_mut().for_each(|thread| thread.read(clock, room / count));
        let bytes: u64 = watched.iter().map(|thread| thread.range.end - thread.range.start).sum();
        drop(watched);
        drop(shared);
        match count {
            0 => std::thread::park(),
            _ => std::thread::sleep(INTERVAL * bytes.div_ceil(BYTES_AN_INTERVAL) as u32),
        }
    }
}

/// The threads whose stacks are being read, and the thread of ours that does it.
pub struct LiveStacks {
    clock: Clock,
    shared: Arc<Shared>,
    reader: Option<std::thread::Thread>,
    /// The process that last refused, which is not asked again for each of its samples.
    refused_by: Option<i32>,
}

impl LiveStacks {
    pub fn new(clock: Clock) -> Self {
        Self { clock, shared: Arc::default(), reader: None, refused_by: None }
    }

    /// Reads the stack of the sample's thread from now on, if that is allowed.
    pub fn watch(&mut self, sample: &Sample<'_>, stack_pointer: u64) {
        let copy_end = stack_pointer.saturating_add(sample.stack.len() as u64);
        // Below the stack pointer there may be no memory.
        let lowest = stack_pointer.max(copy_end.saturating_sub(MARGIN));
        let mut watched = lock(&self.shared);
        if let Some(index) = watched.iter().position(|thread| thread.tid == sample.tid) {
            let thread = &mut watched[index];
            if thread.range.end.checked_sub(lowest).is_some_and(|length| length <= LONGEST_READING) {
                thread.range.start = thread.range.start.min(lowest);
                thread.wanted_at = Instant::now();
                return;
            }
            // It has moved to another stack.
            watched.swap_remove(index);
        }
        if watched.len() >= MAX_THREADS || self.refused_by == Some(sample.pid) {
            return;
        }
        let maps = procfs::all_maps(sample.pid);
        let stack = maps.iter().find(|map| stack_pointer.wrapping_sub(map.start) < map.length);
        let (Some(stack), Some(memory)) = (stack, ProcessMemory::open(sample.pid)) else {
            self.refused_by = Some(sample.pid);
            return;
        };
        let range = lowest..(stack.start + stack.length).clamp(lowest, lowest.saturating_add(LONGEST_READING / 2));
        watched.push(Watched { tid: sample.tid, memory, range, wanted_at: Instant::now(), readings: VecDeque::new() });
        let (shared, clock) = (Arc::downgrade(&self.shared), self.clock);
        let start = || std::thread::spawn(move || keep_reading(&shared, clock)).thread().clone();
        self.reader.get_or_insert_with(start).unpark();
    }

    /// The readings of a thread's stack around `time`, oldest first. Samples must be asked about in time order.
    pub fn around(&mut self, tid: i32, time: u64) -> Vec<Arc<Reading>> {
        let mut watched = lock(&self.shared);
        let Some(thread) = watched.iter_mut().find(|thread| thread.tid == tid) else { return Vec::new() };
        while thread.readings.front().is_some_and(|reading| reading.time + 2 * REACH < time) {
            thread.readings.pop_front();
        }
        if thread.readings.back().is_some_and(|reading| reading.time < time) {
            thread.read(self.clock, u64::MAX);
        }
        thread.readings.iter().take_while(|reading| reading.time < time + 2 * REACH).cloned().collect()
    }

    pub fn forget(&mut self, tid: i32) {
        if self.reader.is_some() {
            lock(&self.shared).retain(|thread| thread.tid != tid);
        }
    }
}

impl Drop for LiveStacks {
    fn drop(&mut self) {
        self.shared = Arc::default();
        self.reader.iter().for_each(std::thread::Thread::unpark);
    }
}
