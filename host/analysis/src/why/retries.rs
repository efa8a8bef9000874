//! Finds the waits that a thread made again and again, until what it wanted came.
//!
//! A loop around a condition, or an event loop, is also woken by time-outs and by threads that have other business with it.
//! Only the last wake-up let it go on, so the earlier waits were for the last waker too. But jobs that are handed out in turn
//! look the same. So another thread's wake-up is passed over only where the last waker is seen to have had its job by then.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use dp_profile::{Moment, StackId, State, ThreadId, Waker};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::histories::Histories;
use crate::sums::WaitKind;

/// Waits in one place, all of which were for the waker of the last.
#[derive(Clone, Debug)]
pub(super) struct Retry {
    /// From the start of the first to the end of the last.
    pub times: Range<u64>,
    /// `None` for the thread's own time-out.
    pub waker: Option<ThreadId>,
    stack: StackId,
}

/// Each of a lock's waits is for whoever held it then, and storage and sleeps have no waker to choose.
pub(super) fn can_be_futile(histories: &Histories<'_>, stretch: &Moment<'_>) -> bool {
    let context = histories.profile.context(stretch.origin.context);
    context.state == Some(State::Sleeping)
        && match histories.kind_of(stretch) {
            WaitKind::Condition | WaitKind::Poll | WaitKind::Pipe | WaitKind::Socket | WaitKind::Join => true,
            WaitKind::Other => context.futex.is_some(),
            _ => false,
        }
}

/// The threads that an operation has set going, itself or through others.
#[derive(Debug)]
pub(super) struct Helpers {
    operations_thread: ThreadId,
    since: FxHashMap<ThreadId, u64>,
}

impl Helpers {
    pub fn new(histories: &Histories<'_>, operations_thread: ThreadId, times: Range<u64>) -> Self {
        let mut since = FxHashMap::default();
        let mut pending = BinaryHeap::from([Reverse((times.start, operations_thread))]);
        while let Some(Reverse((time, thread))) = pending.pop() {
            if since.contains_key(&thread) {
                continue;
            }
            since.insert(thread, time);
            let wakeups = &histories.of(thread).wakeups;
            let later = wakeups[wakeups.partition_point(|it| it.time < time)..].iter();
            pending.extend(later.take_while(|it| it.time < times.end).map(|it| Reverse((it.time, it.woken))));
        }
        Self { operations_thread, since }
    }

    fn had(&self, thread: ThreadId, time: u64) -> bool {
        self.since.get(&thread).is_some_and(|&since| since < time)
    }
}

/// Goes back in time from a wake-up of one thread, through all the wake-ups that may have led to it.
struct Influences<'h, 'a> {
    histories: &'h Histories<'a>,
    woken: ThreadId,
    /// The latest first: a time, and a thread whose past up to then is still to be looked at.
    pending: BinaryHeap<(u64, ThreadId)>,
    reached: FxHashSet<ThreadId>,
}

impl<'h, 'a> Influences<'h, 'a> {
    fn new(histories: &'h Histories<'a>, woken: ThreadId, retry: &Retry) -> Self {
        let mut influences = Self { histories, woken, pending: BinaryHeap::new(), reached: FxHashSet::default() };
        retry.waker.into_iter().for_each(|waker| influences.reach(waker, retry.times.end));
        influences
    }

    /// Whether something that the woken thread itself did, at `since` or later, is among them.
    fn start_with_woken(&mut self, since: u64) -> bool {
        while let Some(&(time, thread)) = self.pending.peek().filter(|&&(time, _)| time >= since) {
            if thread == self.woken {
                return true;
            }
            self.pending.pop();
            let stretches = &self.histories.of(thread).stretches;
            let Some(before) = stretches.partition_point(|it| it.time < time).checked_sub(1) else {
                self.histories.profile.starters.get(&thread).into_iter().for_each(|&starter| self.reach(starter, time));
                continue;
            };
            let stretch = &stretches[before];
            if let Some(Waker::Thread { thread: waker, .. }) = self.histories.profile.waker_of(stretch.origin) {
                self.reach(waker, stretch.times().end.min(time));
            }
            self.pending.push((stretch.time, thread));
        }
        false
    }

    fn reach(&mut self, thread: ThreadId, time: u64) {
        // Times only fall, so the first visit to a thread covers all later ones.
        if thread == self.woken || self.reached.insert(thread) {
            self.pending.push((time, thread));
        }
    }
}

/// The recorded threads that ended more than one of these stretches.
fn regular_wakers(histories: &Histories<'_>, stretches: &[Moment<'_>]) -> FxHashSet<ThreadId> {
    let wakers = stretches.iter().filter_map(|stretch| histories.profile.waker_of(stretch.origin)?.thread());
    wakers.filter(|&thread| histories.is_recorded(thread)).duplicates().collect()
}

/// Whether a wait that `waker` ended at `time` was only one more try at what `retry` got in the end.
fn was_futile(
    waker: Option<Waker>,
    time: u64,
    retry: &Retry,
    helpers: &Helpers,
    regulars: &FxHashSet<ThreadId>,
) -> bool {
    match (waker, retry.waker) {
        (None, _) => false,
        (Some(Waker::Timer | Waker::Interrupt), _) => true,
        (Some(Waker::Thread { thread, .. }), Some(last)) => thread != last && helpers.had(last, time),
        // A single wake-up may be the very answer, with a short time-out after it.
        (Some(Waker::Thread { thread, .. }), None) => regulars.contains(&thread) && !helpers.had(thread, time),
    }
}

/// The retry of which a wait would be the last.
fn ending_with(histories: &Histories<'_>, wait: &Moment<'_>, helpers: &Helpers) -> Option<Retry> {
    // An event loop that answers after its time-out had a delayed message. The operation's own thread may as well be
    // reading until nothing more comes.
    let is_event_loop = histories.kind_of(wait) == WaitKind::Poll && wait.origin.thread != helpers.operations_thread;
    let waker = match histories.profile.waker_of(wait.origin)? {
        Waker::Thread { thread, .. } => Some(thread),
        Waker::Timer if is_event_loop => None,
        _ => return None,
    };
    Some(Retry { times: wait.times(), waker, stack: wait.origin.stack })
}

/// The retries of a thread on its way to what it did at the end of `span`, in time order.
pub(super) fn retries(histories: &Histories<'_>, thread: ThreadId, span: Range<u64>, helpers: &Helpers) -> Vec<Retry> {
    let stretches = &histories.of(thread).stretches;
    let ended = &stretches[..stretches.partition_point(|it| it.times().end <= span.end)];
    let ended = &ended[ended.partition_point(|it| it.times().end <= span.start)..];
    let regulars = regular_wakers(histories, ended);
    let mut found = Vec::new();
    let mut open: Option<(Retry, Influences<'_, '_>)> = None;
    for stretch in ended.iter().rev() {
        let context = histories.profile.context(stretch.origin.context);
        if context.state.is_some() && !can_be_futile(histories, stretch) {
            continue;
        }
        // What a device has sent is a reply like any other.
        let is_from_device = context.waker == Some(Waker::Interrupt) && !histories.is_on_futex(stretch);
        if let Some((retry, influences)) = &mut open
            && !is_from_device
            && was_futile(context.waker, stretch.times().end, retry, helpers, &regulars)
            && histories.are_one_place(retry.stack, stretch.origin.stack)
            && !influences.start_with_woken(stretch.times().end)
        {
            retry.times.start = stretch.time;
            continue;
        }
        found.extend(open.take().map(|(retry, _)| retry));
        open = ending_with(histories, stretch, helpers).map(|it| (it.clone(), Influences::new(histories, thread, &it)));
    }
    found.extend(open.map(|(retry, _)| retry));
    found.reverse();
    found
}
