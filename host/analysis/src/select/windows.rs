//! The times that are selected, which may differ from thread to thread.

use dp_profile::{Profile, ThreadId};
use rustc_hash::FxHashMap;

use super::criteria::Criteria;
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
        let Some(limit) = criteria.slower_than else {
            return Self { by_tid: FxHashMap::default(), of_other_threads: wanted };
        };
        let mut slow = FxHashMap::<i32, Vec<_>>::default();
        for operation in profile.operations.iter().filter(|it| it.duration() > limit) {
            let mut add = |thread: ThreadId, times| {
                slow.entry(profile.thread(thread).tid).or_default().extend(wanted.within(times));
            };
            add(operation.thread, operation.times.clone());
            if let Some(service) = operation.awaited_service() {
                add(service.thread, service.times.clone());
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
