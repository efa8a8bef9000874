//! The calls of the functions that `record --latency` timed.

use std::ops::Range;

use dp_latency::{Hit, Pairing, Role, Timed};
use dp_perfdata::{Events, Raw, Record, Sample};
use dp_schedule::{Gaps, LossWatch, StackId, ThreadId};
use dp_symbols::elf::answers_to;
use dp_unwind::End;
use rustc_hash::FxHashMap;

use super::sightings::Sightings;
use crate::builder::Builder;
use crate::model::{Ending, Function, Kind, KindId, Operation, Profile, Subject};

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
    /// By thread: when it last left a CPU, and with what stack.
    latest_stacks: FxHashMap<i32, (u64, StackId)>,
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
            latest_stacks: FxHashMap::default(),
        })
    }

    /// Returns whether the record was the hit of one of the probes, which is no sample to count.
    pub fn follow(&mut self, events: &Events, raw: Raw<'_>, record: &Record<'_>, builder: &mut Builder) -> bool {
        self.losses.watch(events, raw, &mut self.gaps);
        if matches!(record, Record::Lost(_)) && !self.losses.is_loss_of_times(events, raw) {
            return false;
        }
        self.sightings.note(record, events.time_of(raw));
        let hit = self.pairing.follow(record);
        let (Record::Sample(_, sample), false) = (record, hit == Hit::Other) else { return false };
        builder.reach(sample.time);
        let thread = builder.runner(sample.pid, sample.tid).thread;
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

    /// Takes note of the stack with which a thread leaves its CPU.
    pub fn see_switch(&mut self, sample: &Sample<'_>, stack: StackId) {
        self.latest_stacks.insert(sample.tid, (sample.time, stack));
    }

    /// Whether a later stack shows that a thread has left a call without a return, as by an exception.
    fn has_left(&self, function: &Timed, tid: i32, start: u64, profile: &Profile) -> bool {
        let Some(&(_, stack)) = self.latest_stacks.get(&tid).filter(|&&(time, _)| time > start) else { return false };
        // After a tail call it is not on the stack either, and nor is it in the kernel's part of one that lacks that.
        let may_be_hidden = function.probes.iter().any(|it| it.role == Role::CalleeReturn || it.fields_at.is_none());
        let is_unwound = profile.library.header.chain_style().has_marks && profile.end(stack) == End::Root;
        let is_it = |other: &Function| answers_to(&other.raw_name, &function.name);
        !may_be_hidden
            && is_unwound
            && profile.functions_of(stack).any(|it| it.is_entry_point)
            && !profile.functions_of(stack).any(is_it)
            && profile.functions().iter().any(is_it)
    }

    pub fn finish(mut self, builder: &mut Builder) {
        let end = builder.profile.span.map_or(0, |span| span.last);
        let mut unpaired: Vec<_> = (0..self.functions.len()).map(|function| self.pairing.unpaired(function)).collect();
        for (index, function) in self.functions.iter().enumerate() {
            if unpaired[index].open_calls_are_sure(function) {
                unpaired[index].open_at_end = 0;
                for (tid, start) in self.pairing.open_calls(index) {
                    if self.has_left(function, tid, start, builder.so_far()) {
                        unpaired[index].replaced += 1;
                        continue;
                    }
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
