//! All that the user can narrow a profile to.

use rustc_hash::FxHashMap;

use super::filter::Filter;
use super::ranges::{Span, TimeRanges};
use super::stretches::Stretches;
use crate::calls::Calls;
use crate::context::State;
use crate::detail::Detail;
use crate::thread::{Thread, ThreadId};

/// The samples that views show. The default is all of them.
///
/// Percentages are of what `time`, `cpus`, `states` and `slower_than` leave, before `filter`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selection {
    pub time: Option<TimeRanges>,
    /// Takes all that `time` leaves out, and not what it names.
    pub inverts_time: bool,
    /// Empty allows all.
    pub states: Vec<State>,
    /// Empty allows all.
    pub cpus: Vec<u32>,
    /// Only what happened inside a timed call that took more nanoseconds than this, on its thread and its server's.
    pub slower_than: Option<u64>,
    pub filter: Filter,
    /// The field of a tracepoint or probe that is taken as the period. It takes effect while reading.
    pub weight: Option<String>,
    /// A wait for a binder reply goes on into the server's stacks. This too takes effect while reading.
    pub follows_binder: bool,
}

impl Selection {
    pub fn needs_times(&self) -> bool {
        self.time.is_some() || self.slower_than.is_some()
    }

    /// `detail`, and whatever else this selection needs kept.
    pub fn widen(&self, mut detail: Detail) -> Detail {
        detail.times |= self.needs_times();
        detail.thread_ids |= !self.filter.pids.is_empty() || !self.filter.tids.is_empty() || self.slower_than.is_some();
        detail.cpus |= !self.cpus.is_empty();
        detail.follows_binder = self.follows_binder;
        detail.weight.clone_from(&self.weight);
        detail
    }
}

/// When each thread's samples are selected.
#[derive(Clone, Debug)]
pub struct Windows {
    /// Empty unless each thread has its own.
    by_tid: FxHashMap<i32, Stretches>,
    of_other_threads: Stretches,
}

impl Windows {
    pub(crate) fn new(selection: &Selection, span: Option<Span>, calls: &[Calls], threads: &[Thread]) -> Self {
        let mut wanted = match (&selection.time, span) {
            (Some(ranges), Some(span)) => Stretches::union(ranges.resolve(span)),
            _ => Stretches::always(),
        };
        if selection.inverts_time {
            wanted = wanted.complement();
        }
        let Some(limit) = selection.slower_than else {
            return Self { by_tid: FxHashMap::default(), of_other_threads: wanted };
        };
        let mut slow_calls = FxHashMap::<i32, Vec<_>>::default();
        for call in calls.iter().flat_map(|calls| &calls.timed).filter(|call| call.duration > limit) {
            let mut add = |thread: ThreadId, times| {
                slow_calls.entry(threads[thread.0 as usize].tid).or_default().extend(wanted.within(times));
            };
            add(call.thread, call.start..call.start.saturating_add(call.duration));
            if let Some(service) = call.service {
                add(service.thread, service.start..service.end.max(service.start));
            }
        }
        let by_tid = slow_calls.into_iter().map(|(tid, ranges)| (tid, Stretches::union(ranges))).collect();
        Self { by_tid, of_other_threads: Stretches::default() }
    }

    #[inline]
    pub(crate) fn of(&self, thread: &Thread) -> &Stretches {
        self.by_tid.get(&thread.tid).unwrap_or(&self.of_other_threads)
    }

    /// Whether a sample that `thread` took at `time` is selected.
    pub fn holds(&self, thread: &Thread, time: u64) -> bool {
        self.of(thread).within(time..time.saturating_add(1)).next().is_some()
    }
}
