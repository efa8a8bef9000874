//! The ART of one process, and when to look at it next. All times are on CLOCK_MONOTONIC.

use std::sync::Arc;

use dp_args::Clock;
use dp_art::{JitReader, List, Method, ZygoteMethods};
use dp_events::{procfs, read_clock};
use dp_symbols::RuntimeAddress;

use super::dex_files::{Containers, LoadedDex};
use super::memory::ProcessMemory;

/// Changes come in runs, so the time between polls grows with the time since the last change.
const SHORTEST_PAUSE: u64 = 4_000_000;
const LONGEST_PAUSE: u64 = 100_000_000;
const QUIET_TIME_PER_PAUSE: u64 = 100;
/// A long list is polled less often: the pause is this many times the CPU time of the poll.
const PAUSE_PER_WORK: u64 = 5;
const MAX_DEX_FILES: usize = 4096;

pub fn now() -> u64 {
    read_clock(Clock::Monotonic)
}

/// Where a process's two lists are.
#[derive(Clone, Copy, Debug)]
pub struct Lists {
    pub jit: List,
    /// Android 8 and older have none.
    pub dex: Option<List>,
}

/// What all processes have in common.
#[derive(Debug, Default)]
pub struct Common {
    zygote: ZygoteMethods,
    pub containers: Containers,
}

/// What is known of one process's Java code.
#[derive(Debug)]
pub struct Runtime {
    pid: i32,
    memory: ProcessMemory,
    jit: JitReader,
    dex_list: Option<List>,
    dex_known_until: u64,
    /// Oldest first. A file that was closed stays, for the samples from before that.
    dex_files: Vec<LoadedDex>,
    polled_at: u64,
    changed_at: u64,
    pub next_poll: u64,
}

impl Runtime {
    /// `None` if the process is gone, or its memory may not be read.
    pub fn open(pid: i32, lists: Lists, recording_start: u64) -> Option<Self> {
        Some(Self {
            pid,
            memory: ProcessMemory::open(pid)?,
            jit: JitReader::new(lists.jit, recording_start),
            dex_list: lists.dex,
            dex_known_until: 0,
            dex_files: Vec::new(),
            polled_at: 0,
            changed_at: now(),
            next_poll: 0,
        })
    }

    pub fn poll(&mut self, common: &mut Common) {
        let start = now();
        let work_before = read_clock_of_thread();
        if self.jit.poll(&self.memory, start, &mut common.zygote) | self.poll_dex_files(&mut common.containers) {
            self.changed_at = start;
        }
        let pause = (start.saturating_sub(self.changed_at) / QUIET_TIME_PER_PAUSE).max(SHORTEST_PAUSE);
        let work = read_clock_of_thread() - work_before;
        self.polled_at = start;
        self.next_poll = now() + pause.max(PAUSE_PER_WORK * work).min(LONGEST_PAUSE);
    }

    fn poll_dex_files(&mut self, containers: &mut Containers) -> bool {
        let Some(list) = self.dex_list else { return false };
        let entries = list.new_entries(&self.memory, &mut self.dex_known_until);
        if entries.is_empty() {
            return false;
        }
        let maps = procfs::all_maps(self.pid);
        for entry in entries.iter().take(MAX_DEX_FILES) {
            self.dex_files.extend(containers.load(self.pid, entry, &maps, &self.memory));
        }
        self.dex_files.drain(..self.dex_files.len().saturating_sub(MAX_DEX_FILES));
        true
    }

    /// Moves on to the time of a sample.
    pub fn advance(&mut self, time: u64, common: &mut Common) {
        // A method may have been compiled just before the sample.
        if time >= self.polled_at {
            self.poll(common);
        }
        self.jit.code_map.advance(time);
    }

    pub fn method_at(&self, address: RuntimeAddress) -> Option<&Arc<Method>> {
        self.jit.code_map.method_at(address)
    }

    pub fn dex_at(&self, address: RuntimeAddress, time: u64) -> Option<&LoadedDex> {
        self.dex_files.iter().rev().find(|dex| dex.listed_at <= time && dex.addresses.contains(&address.0))
    }

    pub fn copy_code(&mut self, method: &Method, common: &mut Common) {
        self.jit.copy_code(method, &self.memory, now(), &mut common.zygote);
    }

    pub fn copy_dex(&self, dex: &LoadedDex) {
        dex.copy_if_in_memory(&self.memory);
    }
}

/// The CPU time of this thread, in nanoseconds.
fn read_clock_of_thread() -> u64 {
    let time = nix::time::clock_gettime(nix::time::ClockId::CLOCK_THREAD_CPUTIME_ID);
    time.map_or(0, |time| std::time::Duration::from(time).as_nanos() as u64)
}
