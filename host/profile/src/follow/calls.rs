//! The calls of the functions that `record --latency` timed.

use dp_latency::{Hit, Pairing, Timed};
use dp_perfdata::{Events, Header, Raw, Record, Sample};

use super::gaps::Gaps;
use super::losses::LossWatch;
use crate::calls::{Calls, TimedCall};
use crate::thread::ThreadId;

/// Turns the hits of a recording's latency probes into calls.
#[derive(Debug)]
pub(crate) struct TimedFunctions {
    pairing: Pairing,
    losses: LossWatch,
    gaps: Gaps,
    functions: Vec<Timed>,
    /// By function.
    calls: Vec<Calls>,
}

impl TimedFunctions {
    /// `None` if the recording timed no function.
    pub fn of(header: &Header) -> Option<Self> {
        let functions = dp_latency::decode(header.meta.get(dp_latency::FACT)?);
        let pairing = Pairing::new(&functions);
        let describe = |it: &Timed| Calls {
            name: it.name.clone(),
            probe_cost: it.cost,
            notes: it.notes.clone(),
            ..Calls::default()
        };
        let calls = functions.iter().map(describe).collect();
        Some(Self { pairing, losses: LossWatch::new(header), gaps: Gaps::default(), functions, calls })
    }

    /// Returns whether the record was the hit of one of the probes, which is no sample to count.
    pub fn follow(
        &mut self,
        events: &Events,
        raw: Raw<'_>,
        record: &Record<'_>,
        thread_of: impl FnOnce(&Sample<'_>) -> ThreadId,
    ) -> bool {
        self.losses.watch(events, raw, &mut self.gaps);
        if matches!(record, Record::Lost(_)) && !self.losses.is_loss_of_times(events, raw) {
            return false;
        }
        let hit = self.pairing.follow(record);
        if let Hit::Ended(call) = hit
            && let Record::Sample(_, sample) = record
        {
            let timed =
                TimedCall { thread: thread_of(sample), start: call.start, duration: call.duration, service: None };
            self.calls[call.function].timed.push(timed);
        }
        hit != Hit::Other
    }

    pub fn finish(mut self) -> Vec<Calls> {
        for (function, calls) in self.calls.iter_mut().enumerate() {
            // One CPU's loss is reported only later, when a call that it made doubtful may have ended on another.
            let paired = calls.timed.len();
            calls.timed.retain(|call| !self.gaps.overlap(call.start..call.start.saturating_add(call.duration)));
            let mut unpaired = self.pairing.unpaired(function);
            unpaired.across_loss += (paired - calls.timed.len()) as u64;
            calls.unpaired = unpaired.causes(&self.functions[function]);
        }
        self.calls
    }
}
