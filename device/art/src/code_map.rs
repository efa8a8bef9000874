//! Which JIT-compiled method is at which address, as time passes.

use std::sync::Arc;

use dp_symbols::RuntimeAddress;

use crate::method::Method;

/// From `time` on, a method is in its place, or no longer is.
#[derive(Debug)]
pub(crate) struct Change {
    pub time: u64,
    pub method: Arc<Method>,
    pub is_present: bool,
}

/// The JIT code of one process. The reader is ahead of the samples, so changes wait here for their time.
#[derive(Debug, Default)]
pub struct CodeMap {
    /// In address order, none overlapping.
    methods: Vec<Arc<Method>>,
    /// In the order in which they were found.
    waiting: Vec<Change>,
    /// The earliest time among them.
    next_change: Option<u64>,
}

impl CodeMap {
    pub(crate) fn schedule(&mut self, change: Change) {
        self.next_change = Some(self.next_change.map_or(change.time, |next| next.min(change.time)));
        self.waiting.push(change);
    }

    /// Moves on to `time`, on CLOCK_MONOTONIC. Returns whether anything changed.
    pub fn advance(&mut self, time: u64) -> bool {
        if self.next_change.is_none_or(|next| next > time) {
            return false;
        }
        self.next_change = None;
        for change in std::mem::take(&mut self.waiting) {
            if change.time <= time {
                self.apply(change);
            } else {
                self.schedule(change);
            }
        }
        true
    }

    fn apply(&mut self, change: Change) {
        let first = self.methods.partition_point(|old| old.end() <= change.method.start);
        if change.is_present {
            let last = self.methods.partition_point(|old| old.start < change.method.end());
            self.methods.drain(first..last);
            self.methods.insert(first, change.method);
        } else if self.methods.get(first).is_some_and(|old| old.number == change.method.number) {
            self.methods.remove(first);
        }
    }

    pub fn method_at(&self, address: RuntimeAddress) -> Option<&Arc<Method>> {
        let index = self.methods.partition_point(|method| method.end() <= address);
        self.methods.get(index).filter(|method| method.start <= address)
    }
}
