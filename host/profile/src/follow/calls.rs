//! The calls of the functions that `record --latency` timed.

use dp_latency::{Hit, Pairing, Timed};
use dp_perfdata::{Events, Raw, Record};
use dp_schedule::{Gaps, LossWatch};

use super::tasks::Tasks;
use crate::builder::Builder;
use crate::model::{Ending, Kind, KindId, Operation, Subject};

/// Turns the hits of a recording's latency probes into operations.
#[derive(Debug)]
pub(crate) struct TimedFunctions {
    pairing: Pairing,
    losses: LossWatch,
    gaps: Gaps,
    /// Each one's index is that of its kind.
    functions: Vec<Timed>,
    calls: Vec<Operation>,
}

impl TimedFunctions {
    /// `None` if the recording timed no function. The builder must have no kinds yet.
    pub fn new(builder: &mut Builder) -> Option<Self> {
        let header = &builder.profile.library.header;
        let functions = dp_latency::decode(header.meta.get(dp_latency::FACT)?);
        let losses = LossWatch::new(header);
        builder.profile.detail.thread_ids = true;
        for function in &functions {
            let kind = Kind::new(function.name.clone(), Subject::Function);
            builder.add_kind(Kind { probe_cost: function.cost, notes: function.notes.clone(), ..kind });
        }
        Some(Self { pairing: Pairing::new(&functions), losses, gaps: Gaps::default(), functions, calls: Vec::new() })
    }

    /// Returns whether the record was the hit of one of the probes, which is no sample to count.
    pub fn follow(
        &mut self,
        events: &Events,
        raw: Raw<'_>,
        record: &Record<'_>,
        tasks: &mut dyn Tasks,
        builder: &mut Builder,
    ) -> bool {
        self.losses.watch(events, raw, &mut self.gaps);
        if matches!(record, Record::Lost(_)) && !self.losses.is_loss_of_times(events, raw) {
            return false;
        }
        let hit = self.pairing.follow(record);
        if let Hit::Ended(call) = hit
            && let Record::Sample(_, sample) = record
        {
            builder.reach(sample.time);
            self.calls.push(Operation {
                kind: KindId(call.function as u32),
                thread: tasks.runner(sample.pid, sample.tid, builder).thread,
                times: call.start..call.start.saturating_add(call.duration),
                ending: Ending::Returned,
                service: None,
            });
        }
        hit != Hit::Other
    }

    pub fn finish(self, builder: &mut Builder) {
        let mut unpaired: Vec<_> = (0..self.functions.len()).map(|function| self.pairing.unpaired(function)).collect();
        for call in self.calls {
            // One CPU's loss is reported only later, when a call that it made doubtful may have ended on another.
            if self.gaps.overlap(call.times.clone()) {
                unpaired[call.kind.0 as usize].across_loss += 1;
            } else {
                builder.add_operation(call);
            }
        }
        for (index, function) in self.functions.iter().enumerate() {
            builder.profile.kinds[index].unpaired = unpaired[index].causes(function);
        }
    }
}
