//! The times that are selected, which may differ from thread to thread.

use dp_profile::{Operation, ProcessId, Profile, ThreadId};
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
        let mut slow = FxHashMap::<i32, Vec<_>>::default();
        let mut of_processes = FxHashMap::<ProcessId, Vec<_>>::default();
        for operation in profile.operations.iter().filter(is_slow).filter(|operation| named.has(operation)) {
            let mut add = |thread: ThreadId, times| {
                slow.entry(profile.thread(thread).tid).or_default().extend(wanted.within(times));
            };
            // An instant has no length, and must still be found in its own window.
            add(
                operation.thread,
                operation.times.start..operation.times.end.max(operation.times.start.saturating_add(1)),
            );
            // Along the critical path, the operation's own thread shows what the others did for it.
            if criteria.follows_waits {
                continue;
            } else if let Some(service) = operation.awaited_service() {
                add(service.thread, service.times.clone());
            } else if profile.kind(operation.kind).is_async() {
                let process = profile.thread(operation.thread).process;
                of_processes.entry(process).or_default().extend(wanted.within(operation.times.clone()));
            }
        }
        let of_processes: FxHashMap<_, _> =
            of_processes.into_iter().map(|(id, ranges)| (id, TimeSet::union(ranges))).collect();
        for thread in &profile.threads {
            if let Some(times) = of_processes.get(&thread.process) {
                slow.entry(thread.tid).or_default().extend(times.within(0..u64::MAX));
            }
        }
        let by_tid = slow.into_iter().map(|(tid, ranges)| (tid, TimeSet::union(ranges))).collect();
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
