//! Samples and timed calls as columns, with the threads and wakers that they name.

use dp_profile::aggregate::Paths;
use dp_profile::{Moment, Profile, ThreadId, TimedCall, Waker};
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::columns::{Column, TimeColumn};
use super::listings::Listings;
use super::tree::Tree;
use crate::export::request::state_index;

/// Up to this many samples, times and periods are exact. Beyond, exact ones would be most of the page.
const MAX_EXACT_SAMPLES: u64 = 200_000;
/// Rounded times have about this many ticks for each sample, and a rounded period this many steps.
const TICKS_PER_SAMPLE: u64 = 8;
const STEPS_PER_PERIOD: u64 = 100;

/// The page's time axis.
#[derive(Clone, Copy)]
pub(super) struct Clock {
    /// In nanoseconds on the recording's clock.
    pub start: u64,
    pub duration: u64,
    /// In nanoseconds.
    pub tick: u64,
    pub is_exact: bool,
}

impl Clock {
    /// The axis of the whole recording or, if times were selected, the one that just holds them.
    pub fn new(profile: &Profile, events: &[usize], calls: &[Vec<TimedCall>]) -> Self {
        let mut start = u64::MAX;
        let mut end = 0;
        let mut reach = |time: u64, length: u64| {
            start = start.min(time);
            end = end.max(time.saturating_add(length));
        };
        if profile.selection().needs_times() {
            for &event in events {
                let lasts = profile.wall_event == Some(event);
                profile.moments_of(event).for_each(|moment| reach(moment.time, if lasts { moment.period } else { 0 }));
            }
        } else if let Some(span) = profile.span {
            reach(span.first, span.length());
        }
        calls.iter().flatten().for_each(|call| reach(call.start, call.duration));

        let samples: u64 = profile.weights().map(|(_, weight)| weight.samples).sum();
        let count = samples + calls.iter().map(Vec::len).sum::<usize>() as u64;
        let start = start.min(end);
        let duration = (end - start).max(1);
        let is_exact = count <= MAX_EXACT_SAMPLES;
        let tick = if is_exact { 1 } else { round_unit(duration / (count * TICKS_PER_SAMPLE)) };
        Self { start, duration, tick, is_exact }
    }

    #[inline]
    fn ticks(self, time: u64) -> u64 {
        time.saturating_sub(self.start) / self.tick
    }
}

/// The greatest power of ten that is not above `limit`. The usual periods are multiples of such a unit.
fn round_unit(limit: u64) -> u64 {
    10u64.pow(limit.max(1).ilog10())
}

fn without_stack(waker: Waker) -> Waker {
    match waker {
        Waker::Thread { thread, .. } => Waker::Thread { thread, stack: None },
        Waker::Interrupt => waker,
    }
}

/// A thread, whatever names it had.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Task {
    pub pid: i32,
    pub tid: i32,
}

/// Turns samples and calls into columns, and numbers threads and wakers on the way.
pub(super) struct Packer<'a> {
    profile: &'a Profile,
    pub clock: Clock,
    pub tasks: IndexSet<Task, FxBuildHasher>,
    /// Without their stacks. The first is nobody.
    pub wakers: IndexSet<Option<Waker>, FxBuildHasher>,
    /// By [`ThreadId`].
    task_numbers: Vec<Option<u32>>,
    pub bytes: Vec<u8>,
}

/// Where a sample's stack is looked up.
#[derive(Clone, Copy)]
pub(super) struct Code<'a> {
    pub paths: &'a Paths,
    pub tree: &'a Tree,
    pub listings: &'a Listings,
}

impl<'a> Packer<'a> {
    pub fn new(profile: &'a Profile, clock: Clock) -> Self {
        Self {
            profile,
            clock,
            tasks: IndexSet::default(),
            wakers: [None].into_iter().collect(),
            task_numbers: vec![None; profile.threads.len()],
            bytes: Vec::new(),
        }
    }

    #[inline]
    fn task_number(&mut self, id: ThreadId) -> u32 {
        *self.task_numbers[id.0 as usize].get_or_insert_with(|| {
            let thread = self.profile.thread(id);
            self.tasks.insert_full(Task { pid: thread.pid, tid: thread.tid }).0 as u32
        })
    }

    fn by_task(&mut self, event: usize) -> Vec<Vec<Moment<'a>>> {
        let mut by_task = Vec::new();
        for moment in self.profile.moments_of(event) {
            let task = self.task_number(moment.origin.thread) as usize;
            by_task.resize_with(self.tasks.len(), Vec::new);
            by_task[task].push(moment);
        }
        by_task
    }

    /// What the event's stored periods are multiplied by.
    pub fn unit_of(&self, event: usize) -> u64 {
        if self.clock.is_exact || self.profile.wall_event == Some(event) {
            return self.clock.tick;
        }
        let total = self.profile.total(event);
        round_unit(total.period / total.samples.max(1) / STEPS_PER_PERIOD)
    }

    /// In the order of `unpackEvent` in data.js.
    pub fn pack_event(&mut self, event: usize, code: Code<'_>) {
        let profile = self.profile;
        let unit = self.unit_of(event);
        let [mut tasks, mut periods, mut nodes, mut states, mut wakers, mut instructions]: [Column; 6] =
            Default::default();
        let mut times = TimeColumn::default();
        for (task, moments) in (0..).zip(self.by_task(event)) {
            for Moment { origin, time, period } in moments {
                let start = self.clock.ticks(time);
                tasks.push(task);
                if profile.wall_event == Some(event) {
                    let end = self.clock.ticks(time.saturating_add(period));
                    periods.push(end - start);
                    times.push(start, end);
                    let context = profile.context(origin.context);
                    let waker = context.waker.map(without_stack);
                    states.push(state_index(context.state) as u64);
                    wakers.push(self.wakers.insert_full(waker).0 as u64);
                } else {
                    periods.push(period.saturating_add(unit / 2) / unit);
                    times.push(start, start);
                }
                nodes.push(code.tree.node_of(code.paths.of(origin.stack)).into());
                instructions.push(code.listings.instruction_of(profile, origin).unwrap_or(0) as u64);
            }
        }
        for column in [tasks, periods, times.distances, nodes, states, wakers, instructions] {
            column.append_to(&mut self.bytes);
        }
    }

    /// In the order of `unpackCalls` in data.js.
    pub fn pack_calls(&mut self, calls: &[TimedCall]) {
        let mut tasks = Column::default();
        let mut durations = Column::default();
        let mut starts = TimeColumn::default();
        for call in calls {
            let start = self.clock.ticks(call.start);
            tasks.push(self.task_number(call.thread).into());
            durations.push(call.duration);
            starts.push(start, start);
        }
        for column in [tasks, durations, starts.distances] {
            column.append_to(&mut self.bytes);
        }
    }
}
