//! Completes the stacks that are deeper than their copies, and tells when larger copies would be better.

use dp_perfdata::Record;
use dp_perfdata::features::{self, Sections, meta};
use dp_unwind::{Doubt, End, Frame, History};
use rustc_hash::FxHashMap;

/// A thread's stacks are kept from the first that is this deep: half of the smallest default copy.
const DEEP_STACK: u64 = 8 << 10;
/// In all threads together, which comes to some 6 MiB. Then the longest history starts again.
const MAX_CALLS: usize = 100_000;

/// The history of each thread that has had a deep stack.
#[derive(Debug, Default)]
pub struct Joiner {
    histories: FxHashMap<i32, History>,
    calls: usize,
    /// With their threads.
    doubts: Vec<(i32, Doubt)>,
}

impl Joiner {
    /// Returns how the stack ends now.
    pub fn join(&mut self, thread: i32, frames: &mut Vec<Frame>, end: End) -> End {
        let (Some(innermost), Some(outermost)) = (frames.first(), frames.last()) else { return end };
        let is_deep =
            end == End::StackCopy || outermost.stack_pointer.wrapping_sub(innermost.stack_pointer) >= DEEP_STACK;
        if !is_deep && !self.histories.contains_key(&thread) {
            return end;
        }
        let history = self.histories.entry(thread).or_default();
        let calls_before = history.size();
        let mut doubts = Vec::new();
        let end = history.join(frames, end, &mut doubts);
        self.calls += history.size() - calls_before;
        self.doubts.extend(doubts.into_iter().map(|doubt| (thread, doubt)));
        if self.calls > MAX_CALLS
            && let Some((&longest, _)) = self.histories.iter().max_by_key(|(_, history)| history.size())
        {
            self.forget(longest);
        }
        end
    }

    pub fn forget(&mut self, thread: i32) {
        self.calls -= self.histories.remove(&thread).map_or(0, |history| history.size());
    }

    pub fn apply(&mut self, record: &Record<'_>) {
        match record {
            Record::Exit(task) | Record::Fork(task) => self.forget(task.tid),
            Record::Comm(comm) if comm.is_exec => self.forget(comm.tid),
            _ => {}
        }
    }

    /// Tells readers which joins to take back.
    pub fn describe(&self, sections: &mut Sections) {
        let mut text = String::new();
        for (thread, doubt) in &self.doubts {
            text += &format!("{thread}:{}:{} ", doubt.callers, doubt.address.0);
        }
        if !text.is_empty() {
            let entry = features::encode_meta([(meta::DOUBTS, text.as_str())]);
            sections.entry(features::META_INFO).or_default().extend(entry);
        }
    }
}

/// Counts the stacks that did not fit their copies.
#[derive(Debug, Default)]
pub struct Overflows {
    /// Each adds [`Self::WEIGHT`], and each other stack takes 1 away.
    score: u32,
}

impl Overflows {
    /// A larger copy costs every sample, so it takes more than 1 stack in this many.
    const WEIGHT: u32 = 200;

    pub fn count(&mut self, end: End) {
        let overflowed = end == End::StackCopy;
        self.score = if overflowed { self.score.saturating_add(Self::WEIGHT) } else { self.score.saturating_sub(1) };
    }

    pub fn are_common(&self) -> bool {
        self.score > 3 * Self::WEIGHT
    }
}
