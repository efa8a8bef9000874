//! Finds the waits that a thread made again and again, until what it wanted came.
//!
//! A loop around a condition, or an event loop, is also woken by time-outs and by threads that have other business with it.
//! Only the last wake-up let it go on, so all those waits were for the last waker. That does not hold where the thread first
//! set that waker going, as when it hands out one job after another.

use std::collections::BinaryHeap;
use std::ops::Range;

use dp_profile::{Moment, StackId, State, ThreadId, Waker};
use rustc_hash::FxHashSet;

use super::histories::Histories;
use crate::sums::WaitKind;

/// Waits in one place, all of which were for the waker of the last.
#[derive(Clone, Debug)]
pub(super) struct Retry {
    /// From the start of the first to the end of the last.
    pub times: Range<u64>,
    pub stack: StackId,
    pub waker: ThreadId,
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

/// Goes back in time from a wake-up of one thread, through all the wake-ups that may have led to it.
struct Influences<'h, 'a> {
    histories: &'h Histories<'a>,
    woken: ThreadId,
    /// The latest first: a time, and a thread whose past up to then is still to be looked at.
    pending: BinaryHeap<(u64, ThreadId)>,
    reached: FxHashSet<ThreadId>,
    /// Some came through a thread that is not recorded, or through lost records.
    has_gap: bool,
}

impl<'h, 'a> Influences<'h, 'a> {
    fn new(histories: &'h Histories<'a>, woken: ThreadId, waker: ThreadId, time: u64) -> Self {
        let (pending, reached) = ([(time, waker)].into(), [waker].into_iter().collect());
        Self { histories, woken, pending, reached, has_gap: false }
    }

    /// Whether something that the woken thread itself did, at `since` or later, is among them.
    fn start_with_woken(&mut self, since: u64) -> bool {
        while let Some(&(time, thread)) = self.pending.peek().filter(|&&(time, _)| time >= since) {
            if thread == self.woken {
                return true;
            }
            self.pending.pop();
            let stretches = &self.histories.of(thread).stretches;
            self.has_gap |= stretches.is_empty();
            let Some(before) = stretches.partition_point(|it| it.time < time).checked_sub(1) else {
                self.histories.profile.starters.get(&thread).into_iter().for_each(|&starter| self.reach(starter, time));
                continue;
            };
            let stretch = &stretches[before];
            let context = self.histories.profile.context(stretch.origin.context);
            self.has_gap |= context.state.is_none();
            if let Some(Waker::Thread { thread: waker, .. }) = context.waker {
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

/// The retries of a thread on its way to what it did at the end of `span`, in time order.
pub(super) fn retries(histories: &Histories<'_>, thread: ThreadId, span: Range<u64>) -> Vec<Retry> {
    let stretches = &histories.of(thread).stretches;
    let ended = &stretches[..stretches.partition_point(|it| it.times().end <= span.end)];
    let mut found = Vec::new();
    let mut open: Option<(Retry, Influences<'_, '_>)> = None;
    for stretch in ended.iter().rev().take_while(|it| it.times().end > span.start) {
        let context = histories.profile.context(stretch.origin.context);
        if context.state.is_some() && !can_be_futile(histories, stretch) {
            continue;
        }
        let waker = if let Some(Waker::Thread { thread, .. }) = context.waker { Some(thread) } else { None };
        if let Some((retry, influences)) = &mut open
            && histories.are_one_place(retry.stack, stretch.origin.stack)
            && context.waker.is_some()
            && waker != Some(retry.waker)
            && !influences.start_with_woken(stretch.times().end)
            // Across a gap, one job may still have followed another. A time-out was no job's end.
            && !(influences.has_gap && waker.is_some())
        {
            retry.times.start = stretch.time;
            continue;
        }
        found.extend(open.take().map(|(retry, _)| retry));
        open = waker.map(|waker| {
            let retry = Retry { times: stretch.times(), stack: stretch.origin.stack, waker };
            (retry, Influences::new(histories, thread, waker, stretch.times().end))
        });
    }
    found.extend(open.map(|(retry, _)| retry));
    found.reverse();
    found
}
