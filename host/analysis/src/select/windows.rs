//! The times that are selected, which may differ from thread to thread.

use std::ops::Range;

use dp_profile::{Operation, Profile, ThreadId};
use rustc_hash::FxHashMap;

use super::criteria::Criteria;
use super::operations::Named;
use super::time_set::TimeSet;

/// When each thread's samples are selected.
#[derive(Clone, Debug)]
pub struct Windows {
    /// Empty unless each thread has its own. Threads that had one tid in turn have different times.
    by_tid: FxHashMap<i32, TimeSet>,
    of_other_threads: TimeSet,
}

impl Windows {
    pub fn new(profile: &Profile, criteria: &Criteria) -> Self {
        let mut wanted = match (&criteria.time, profile.span) {
            (Some(ranges), Some(span)) => TimeSet::union(ranges.resolve(span)),
            _ => TimeSet::always(),
        };
        if criteria.inverts_time {
            wanted = wanted.complement();
        }
        if !criteria.selects_operations() {
            return Self { by_tid: FxHashMap::default(), of_other_threads: wanted };
        }
        let named = Named::new(profile, &criteria.inside);
        let is_slow = |operation: &&Operation| criteria.slower_than.is_none_or(|limit| operation.duration() > limit);
        let mut of_threads = Vec::new();
        let mut of_processes = Vec::new();
        for operation in profile.operations.iter().filter(is_slow).filter(|operation| named.has(operation)) {
            // An instant has no length, and must still be found in its own window.
            let Range { start, end } = operation.times;
            of_threads.push((operation.thread, start..end.max(start.saturating_add(1))));
            // Along the critical path, the operation's own thread shows what the others did for it.
            if criteria.follows_waits {
                continue;
            } else if let Some(service) = operation.awaited_service() {
                of_threads.push((service.thread, service.times.clone()));
            } else if profile.kind(operation.kind).is_async() {
                of_processes.push((profile.thread(operation.thread).process, start..end));
            }
        }
        let of_processes = TimeSet::by_key(of_processes);
        for (thread, id) in profile.threads.iter().zip(0..) {
            if let Some(set) = of_processes.get(&thread.process) {
                of_threads.extend(set.within(0..u64::MAX).map(|times| (ThreadId(id), times)));
            }
        }
        let wanted_parts = |(thread, times)| wanted.within(times).map(move |part| (profile.thread(thread).tid, part));
        let by_tid = TimeSet::by_key(of_threads.into_iter().flat_map(wanted_parts));
        Self { by_tid, of_other_threads: TimeSet::default() }
    }

    #[inline]
    pub(crate) fn of(&self, tid: i32) -> &TimeSet {
        self.by_tid.get(&tid).unwrap_or(&self.of_other_threads)
    }

    /// Whether a sample that the thread took at `time` is selected.
    pub fn holds(&self, tid: i32, time: u64) -> bool {
        self.of(tid).within(time..time.saturating_add(1)).next().is_some()
    }
}
