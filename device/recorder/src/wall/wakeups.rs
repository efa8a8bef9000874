//! Keeps one sample of each wake-up of a target thread.
//!
//! A wake-up is sampled in the waker, which may be any thread or an interrupt. Copying the stack of every
//! waker in the system would cost too much. So one event has the targets' wake-ups of one another, with
//! stacks, and a second watches whole CPUs for the rest, without. A third has those in interrupts, with the
//! kernel's stack, which tells whether a timer was the cause, or the thread that ran there. Without root, the trace
//! buffer has them all, with no stacks.

use dp_perfdata::scheduling::{WakeupFields, Waking};
use dp_perfdata::{Record, Sample};
use rustc_hash::FxHashMap;

use crate::screen::{Screen, Verdict};

/// Knows the target threads by their switch records.
pub struct TargetWakeups {
    with_stacks: usize,
    /// Empty where that event sees every thread.
    from_outside: Vec<usize>,
    fields: WakeupFields,
    /// By the tid of each target: whether it has been woken since its last switch.
    is_woken: FxHashMap<i32, bool>,
}

impl TargetWakeups {
    pub fn new(with_stacks: usize, from_outside: Vec<usize>, fields: WakeupFields) -> Self {
        Self { with_stacks, from_outside, fields, is_woken: FxHashMap::default() }
    }

    fn is_wanted(&mut self, event: usize, sample: &Sample<'_>) -> bool {
        let Some(wakeup) = self.fields.read(sample.raw) else { return false };
        let is_by_target = wakeup.by != Waking::HardInterrupt && self.is_woken.contains_key(&sample.tid);
        let is_the_better_sample = if event == self.with_stacks {
            self.from_outside.is_empty() || wakeup.by == Waking::Thread || is_by_target
        } else {
            !is_by_target
        };
        // Some kernels also send the sample to the events of the woken thread.
        let is_first = |is_woken: &mut bool| !std::mem::replace(is_woken, true);
        is_the_better_sample && self.is_woken.get_mut(&wakeup.woken_tid).is_some_and(is_first)
    }
}

impl Screen for TargetWakeups {
    fn judge(&mut self, record: &Record<'_>, _time: u64) -> Verdict {
        match record {
            Record::Switch(switch) => _ = self.is_woken.insert(switch.tid, false),
            Record::Exit(task) => _ = self.is_woken.remove(&task.tid),
            Record::Lost(_) => self.is_woken.values_mut().for_each(|is_woken| *is_woken = false),
            Record::Sample(event, sample) if *event == self.with_stacks || self.from_outside.contains(event) => {
                return if self.is_wanted(*event, sample) { Verdict::Keep } else { Verdict::Drop };
            }
            _ => {}
        }
        Verdict::Keep
    }
}
