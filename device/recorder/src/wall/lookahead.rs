//! Gets the whole stack of a wait that has outgrown its small copy, while the thread is still in that wait.
//!
//! The memory is read first. It is the sample's own stack if the records up to that moment then show that the thread has
//! not run since.

use std::cell::Cell;

use dp_args::Clock;
use dp_events::read_clock;
use dp_perfdata::record::{Direction, kind};
use dp_perfdata::{Events, Record, Records, Sample};

use super::snapshot::StackMemory;
use crate::batch::{Batch, Queue};

/// Each holds up the worker for a round.
const MOST_READINGS: u32 = 32;

/// The records that follow the one in hand.
pub struct Lookahead<'a> {
    pub batch: &'a Batch,
    pub queue: &'a Queue,
    pub events: &'a Events,
    pub clock: Clock,
    /// In the whole recording.
    pub readings: &'a Cell<u32>,
}

impl Lookahead<'_> {
    /// `sample` was taken as its thread left the CPU.
    pub fn whole_stack(&self, sample: &Sample<'_>, stack_pointer: u64) -> Option<Vec<u8>> {
        if self.readings.get() == MOST_READINGS || self.may_have_run(self.batch, sample, u64::MAX) {
            return None;
        }
        self.readings.update(|count| count + 1);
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
