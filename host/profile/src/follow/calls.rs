//! The calls of the functions that `record --latency` timed.

use std::ops::Range;

use dp_latency::{Hit, Pairing, Timed};
use dp_perfdata::{Events, Raw, Record};
use dp_schedule::{Gaps, LossWatch, ThreadId};
use rustc_hash::FxHashMap;

use super::sightings::Sightings;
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
    sightings: Sightings,
    /// By id, the threads that have hit a probe.
    threads: FxHashMap<i32, ThreadId>,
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
        Some(Self {
            pairing: Pairing::new(&functions),
            losses,
            gaps: Gaps::default(),
            functions,
            calls: Vec::new(),
            sightings: Sightings::default(),
            threads: FxHashMap::default(),
        })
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
        self.sightings.note(record, events.time_of(raw));
        let hit = self.pairing.follow(record);
        let (Record::Sample(_, sample), false) = (record, hit == Hit::Other) else { return false };
        builder.reach(sample.time);
        let thread = tasks.runner(sample.pid, sample.tid, builder).thread;
        self.threads.insert(sample.tid, thread);
        match hit {
            Hit::Ended(call) => {
                let times = call.start..call.start.saturating_add(call.duration);
                self.calls.push(operation(call.function, thread, times, Ending::Returned));
            }
            Hit::EndedEarlier(function) if self.functions[function].hidden_start.is_none() => {
                let times = self.sightings.since(sample.pid, sample.tid).min(sample.time)..sample.time;
                self.calls.push(operation(function, thread, times, Ending::BegunEarlier));
            }
            _ => {}
        }
        true
    }

    pub fn finish(mut self, builder: &mut Builder) {
        let end = builder.profile.span.map_or(0, |span| span.last);
        let mut unpaired: Vec<_> = (0..self.functions.len()).map(|function| self.pairing.unpaired(function)).collect();
        for (index, function) in self.functions.iter().enumerate() {
            if unpaired[index].open_calls_are_sure(function) {
                unpaired[index].open_at_end = 0;
                for (tid, start) in self.pairing.open_calls(index) {
                    let open = |&thread| operation(index, thread, start..end.max(start), Ending::StillOpen);
                    self.calls.extend(self.threads.get(&tid).map(open));
                }
            }
        }
        for call in self.calls {
            let unpaired = &mut unpaired[call.kind.0 as usize];
            if call.ending == Ending::BegunEarlier {
                unpaired.returns_without_entry -= 1;
            }
            // One CPU's loss is reported only later, when a call that it made doubtful may have ended on another.
            if self.gaps.overlap(call.times.clone()) {
                unpaired.across_loss += 1;
            } else {
                builder.add_operation(call);
            }
        }
        for (index, function) in self.functions.iter().enumerate() {
            builder.profile.kinds[index].unpaired = unpaired[index].causes(function);
        }
    }
}

fn operation(function: usize, thread: ThreadId, times: Range<u64>, ending: Ending) -> Operation {
    Operation::new(KindId(function as u32), thread, times, ending)
}
