//! Makes up the records of threads that were there before the recording, so that one which never wakes
//! is still accounted for.
//!
//! Each thread gets a sample with a period of 0, and one that is asleep a switch record too. /proc is read a
//! little after the time that these bear. If the thread has moved meanwhile, its own records soon say so.

use std::hash::BuildHasher;

use dp_events::{Task, procfs};
use dp_perfdata::record::{Direction, Switch, context, misc};
use dp_perfdata::{Events, Put, Sample, Words};
use dp_symbols::kallsyms::without_hash;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::snapshot::{Activity, KernelFrame, Snapshot, StackMemory};
use crate::catalog::kernel_table;

/// Knows which events the made-up records belong to.
pub struct Sleepers {
    switch_event: usize,
    blocked_event: Option<usize>,
    /// The threads that are targets without the rest of their process.
    lone_threads: Vec<Task>,
    /// The address of each, by the hash of its name.
    kernel_functions: Option<FxHashMap<u64, u64>>,
}

impl Sleepers {
    pub fn new(switch_event: usize, blocked_event: Option<usize>, lone_threads: Vec<Task>) -> Self {
        Self { switch_event, blocked_event, lone_threads, kernel_functions: None }
    }

    /// Says that the threads were watched until `time`, though none of them may have moved.
    pub fn tick(&self, time: u64, out: &mut Vec<u8>) {
        Switch::tick(time).encode(Events::stored_id(self.switch_event), out);
    }

    pub fn snapshots(&self, pid: i32) -> Vec<Snapshot> {
        let mut tids: Vec<_> = self.lone_threads.iter().filter(|task| task.pid == pid).map(|task| task.tid).collect();
        if tids.is_empty() {
            tids = procfs::threads(pid);
        }
        let memory = StackMemory::open(pid);
        tids.into_iter().filter_map(|tid| Snapshot::take(pid, tid, memory.as_ref())).collect()
    }

    /// The records of one thread, in the form in which `events` are sampled. `stamp` gives their task and time.
    pub fn records(
        &mut self,
        snapshot: &Snapshot,
        stamp: Sample<'_>,
        user_chain: Words<'_>,
        events: &Events,
    ) -> Vec<u8> {
        let mut chain = Vec::new();
        let in_kernel = self.add_kernel_frames(&snapshot.kernel, &mut chain);
        chain.extend_from_slice(user_chain.0);
        let callchain = Words(&chain);
        let misc = if in_kernel { misc::KERNEL } else { misc::USER };
        let sample = Sample { misc, ip: callchain.get(1).unwrap_or(0), callchain, period: 0, ..stamp };
        let mut out = Vec::new();
        let mut add_sample =
            |event| Sample { id: Events::stored_id(event), ..sample }.encode(&events.list[event].attr, &mut out);
        add_sample(self.switch_event);
        if snapshot.activity == Activity::Blocked
            && let Some(event) = self.blocked_event
        {
            add_sample(event);
        }
        if snapshot.activity != Activity::Running {
            let switch = Switch { pid: stamp.pid, tid: stamp.tid, time: stamp.time, direction: Direction::Out };
            switch.encode(Events::stored_id(self.switch_event), &mut out);
        }
        out
    }

    /// Reads kallsyms, unless that has been done. It takes long enough to hold up a recording, so where
    /// there are sure to be kernel threads, call this before the events are opened.
    pub fn learn_kernel_functions(&mut self) -> &FxHashMap<u64, u64> {
        self.kernel_functions.get_or_insert_with(|| {
            let table = kernel_table().unwrap_or_default();
            table.iter().map(|symbol| (FxBuildHasher.hash_one(symbol.name.as_bytes()), symbol.address.0)).collect()
        })
    }

    /// Returns whether any could be placed.
    fn add_kernel_frames(&mut self, frames: &[KernelFrame], chain: &mut Vec<u8>) -> bool {
        for frame in frames {
            if let Some(start) =
                self.learn_kernel_functions().get(&FxBuildHasher.hash_one(without_hash(frame.function.as_bytes())))
            {
                if chain.is_empty() {
                    chain.put_u64(context::KERNEL);
                }
                chain.put_u64(start.wrapping_add(frame.offset));
            }
        }
        !chain.is_empty()
    }
}
