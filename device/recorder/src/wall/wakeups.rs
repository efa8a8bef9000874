//! Leaves out the second sample of a wake-up.

use dp_perfdata::Record;
use dp_perfdata::scheduling::WakeupFields;
use rustc_hash::FxHashSet;

use crate::screen::{Screen, Verdict};

/// Where both the waker and the woken thread are targets, each one's event takes a sample.
pub struct SingleWakeups {
    event: usize,
    fields: WakeupFields,
    /// The threads that have been woken since their last switch.
    woken: FxHashSet<i32>,
}

impl SingleWakeups {
    pub fn new(event: usize, fields: WakeupFields) -> Self {
        Self { event, fields, woken: FxHashSet::default() }
    }
}

impl Screen for SingleWakeups {
    fn judge(&mut self, record: &Record<'_>, _time: u64) -> Verdict {
        match record {
            Record::Switch(switch) => _ = self.woken.remove(&switch.tid),
            Record::Lost(_) => self.woken.clear(),
            Record::Sample(event, sample) if *event == self.event => {
                let is_repeat = self.fields.read(sample.raw).is_some_and(|wakeup| !self.woken.insert(wakeup.woken_tid));
                return if is_repeat { Verdict::Drop } else { Verdict::Keep };
            }
            _ => {}
        }
        Verdict::Keep
    }
}
