//! Gets the whole stack of a wait that has outgrown its small copy, while the thread is still in that wait.
//!
//! The memory is read first. It is the sample's own stack if the records up to that moment then show that the thread has
//! not run since.

use dp_args::Clock;
use dp_events::read_clock;
use dp_perfdata::record::{Direction, kind};
use dp_perfdata::{Events, Record, Records, Sample};

use super::snapshot::StackMemory;
use crate::batch::{Batch, Queue};

/// The records that follow the one in hand.
pub struct Lookahead<'a> {
    pub batch: &'a Batch,
    pub queue: &'a Queue,
    pub events: &'a Events,
    pub clock: Clock,
}

impl Lookahead<'_> {
    /// `sample` was taken as its thread left the CPU.
    pub fn whole_stack(&self, sample: &Sample<'_>, stack_pointer: u64) -> Option<Vec<u8>> {
        if self.may_have_run(self.batch, sample, u64::MAX) {
            return None;
        }
        let stack = StackMemory::open(sample.pid)?.stack_at(stack_pointer);
        let read_at = read_clock(self.clock);
        self.queue.has_none_until(read_at, &|batch| self.may_have_run(batch, sample, read_at)).then_some(stack)
    }

    fn may_have_run(&self, batch: &Batch, sample: &Sample<'_>, until: u64) -> bool {
        let mut others = Records::new(&batch.records, false).filter(|raw| raw.kind != kind::SAMPLE);
        batch.gap.is_some()
            || others.any(|raw| match self.events.parse(raw) {
                Some(Record::Switch(switch)) => {
                    switch.tid == sample.tid
                        && switch.direction == Direction::In
                        && (sample.time..=until).contains(&switch.time)
                }
                _ => false,
            })
    }
}
