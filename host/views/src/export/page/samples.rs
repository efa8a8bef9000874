//! Samples and timed calls as columns, with the threads and wakers that they name.

use dp_analysis::{Calls, Episode, Paths, Selection};
use dp_latency::Fate;
use dp_profile::{Metric, Moment, Operation, Served, ThreadId, Waker};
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
    pub fn new(selection: &Selection<'_>, metrics: &[Metric], calls: &[Calls<'_>]) -> Self {
        let mut start = u64::MAX;
        let mut end = 0;
        let mut reach = |time: u64, length: u64| {
            start = start.min(time);
            end = end.max(time.saturating_add(length));
        };
        if selection.criteria().needs_times() {
            for &metric in metrics {
                selection.moments(metric).for_each(|moment| reach(moment.time, moment.duration()));
            }
        } else if let Some(span) = selection.span {
            reach(span.first, span.length());
        }
        let operations = || calls.iter().flat_map(Calls::all);
        operations().map(|call| selection.recorded_times(call)).for_each(|it| reach(it.start, it.end - it.start));

        let samples: u64 = selection.all_weights().map(|(_, weight)| weight.samples).sum();
        let count = samples + operations().count() as u64;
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
        Waker::Interrupt | Waker::Timer => Waker::Interrupt,
    }
}

/// Turns samples and calls into columns, and numbers threads and wakers on the way.
pub(super) struct Packer<'a> {
    selection: &'a Selection<'a>,
    pub clock: Clock,
    pub threads: IndexSet<ThreadId, FxBuildHasher>,
    /// Without their stacks. The first is nobody.
    pub wakers: IndexSet<Option<Waker>, FxBuildHasher>,
    /// The binder calls that were being served. The first is none.
    pub jobs: IndexSet<Option<Served>, FxBuildHasher>,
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
    pub fn new(selection: &'a Selection<'a>, clock: Clock) -> Self {
        Self {
            selection,
            clock,
            threads: IndexSet::default(),
            wakers: [None].into_iter().collect(),
            jobs: [None].into_iter().collect(),
            bytes: Vec::new(),
        }
    }

    fn by_thread(&mut self, metric: Metric) -> Vec<Vec<Moment<'a>>> {
        let mut by_thread = Vec::new();
        for moment in self.selection.moments(metric) {
            let number = self.threads.insert_full(moment.origin.thread).0;
            by_thread.resize_with(self.threads.len(), Vec::new);
            by_thread[number].push(moment);
        }
        by_thread
    }

    /// What the event's stored periods are multiplied by.
    pub fn unit_of(&self, metric: Metric) -> u64 {
        if self.clock.is_exact || metric.is_wall_clock() {
            return self.clock.tick;
        }
        let total = self.selection.total(metric);
        round_unit(total.period / total.samples.max(1) / STEPS_PER_PERIOD)
    }

    /// In the order of `unpackEvent` in data.js.
    pub fn pack_event(&mut self, metric: Metric, code: Code<'_>) {
        let selection = self.selection;
        let unit = self.unit_of(metric);
        let [mut threads, mut periods, mut nodes, mut states, mut wakers, mut instructions, mut jobs]: [Column; 7] =
            Default::default();
        let mut times = TimeColumn::default();
        for (thread, moments) in (0..).zip(self.by_thread(metric)) {
            for Moment { origin, time, period, .. } in moments {
                let start = self.clock.ticks(time);
                threads.push(thread);
                if metric.is_wall_clock() {
                    let end = self.clock.ticks(time.saturating_add(period));
                    periods.push(end - start);
                    times.push(start, end);
                    let context = selection.context(origin.context);
                    let waker = context.waker.map(without_stack);
                    states.push(state_index(context.state) as u64);
                    wakers.push(self.wakers.insert_full(waker).0 as u64);
                } else {
                    periods.push(period.saturating_add(unit / 2) / unit);
                    times.push(start, start);
                }
                if selection.has_binder {
                    jobs.push(self.jobs.insert_full(selection.context(origin.context).served).0 as u64);
                }
                nodes.push(code.tree.node_of(code.paths.of(origin.stack)).into());
                instructions.push(code.listings.instruction_of(selection, origin).unwrap_or(0) as u64);
            }
        }
        for column in [threads, periods, times.distances, nodes, states, wakers, instructions, jobs] {
            column.append_to(&mut self.bytes);
        }
    }

    /// In the order of `unpackCalls` in data.js.
    pub fn pack_calls(&mut self, calls: &Calls<'_>) {
        let [mut threads, mut durations, mut lengths, mut fates, mut servers, mut queued, mut served]: [Column; 7] =
            Default::default();
        let mut starts = TimeColumn::default();
        let mut calls = Vec::from_iter(calls.all());
        calls.sort_by_key(|call: &&Operation| (self.selection.thread(call.thread).tid, call.times.start));
        for call in calls {
            let times = self.selection.recorded_times(call);
            let start = self.clock.ticks(times.start);
            threads.push(self.threads.insert_full(call.thread).0 as u64);
            durations.push(call.duration());
            lengths.push(times.end - times.start);
            starts.push(start, start);
            fates.push(match call.ending.fate() {
                Fate::Returned => 0,
                Fate::Open => 1,
                Fate::Failed => 2,
            });
            let service = call.awaited_service();
            let service_times = service.map_or(0..0, |service| service.times.start.max(times.start)..service.times.end);
            servers.push(service.map_or(0, |service| self.threads.insert_full(service.thread).0 as u64 + 1));
            queued.push(service_times.start.saturating_sub(times.start));
            served.push(service_times.end.saturating_sub(service_times.start));
        }
        for column in [threads, durations, lengths, starts.distances, fates, servers, queued, served] {
            column.append_to(&mut self.bytes);
        }
    }

    /// In the order of `unpackCause` in data.js. Returns the distinct chains of threads.
    pub fn pack_episodes(&mut self, episodes: &[Episode]) -> Vec<Vec<usize>> {
        let mut routes = IndexSet::<_, FxBuildHasher>::default();
        let [mut numbers, mut lengths]: [Column; 2] = Default::default();
        let mut starts = TimeColumn::default();
        for Episode { times, threads } in episodes {
            let route = Vec::from_iter(threads.iter().map(|&thread| self.threads.insert_full(thread).0));
            let (start, end) = (self.clock.ticks(times.start), self.clock.ticks(times.end));
            numbers.push(routes.insert_full(route).0 as u64);
            lengths.push(end - start);
            starts.push(start, end);
        }
        for column in [numbers, lengths, starts.distances] {
            column.append_to(&mut self.bytes);
        }
        Vec::from_iter(routes)
    }
}
