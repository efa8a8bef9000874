//! Follows the timed calls while recording: to stop after a slow one, and for `stat` to sum them up.

use std::ops::Range;

use dp_args::duration::readable;
use dp_args::note;
use dp_events::procfs;
use dp_latency::{Call, Fate, HAD_NOT_RETURNED, Hit, Pairing, SlowCall, Summary, Tally, Timed};
use dp_perfdata::{Record, Sample};

use crate::options::{Options, Stop};
use crate::screen::{Screen, Verdict};
use crate::timings::{SLOWEST_KEPT, ThreadNames, Timings};

/// What `stat` keeps of the calls, which is bounded.
struct Sums {
    /// By function.
    tallies: Vec<Tally>,
    threads: ThreadNames,
    results: Timings,
}

impl Sums {
    fn add(&mut self, Call { function, start, duration }: Call, sample: &Sample<'_>) {
        let Sample { pid, tid, .. } = *sample;
        let describe = || SlowCall { tid, comm: self.threads.of(pid, tid), start, duration, fate: Fate::Returned };
        self.tallies[function].add(duration, describe);
    }
}

/// The screen that pairs the probes' hits.
pub(super) struct Timer {
    functions: Vec<Timed>,
    pairing: Pairing,
    stop: Stop,
    /// No record from before this time is still to come.
    now: u64,
    /// The start of the call that has ended the recording.
    stopped_for: Option<u64>,
    /// The times in which hits may have been lost, and that the records have not passed yet.
    gaps: Vec<Range<u64>>,
    sums: Option<Sums>,
}

impl Timer {
    pub fn new(functions: Vec<Timed>, options: &Options) -> Self {
        let sums = options.timings.clone().map(|results| Sums {
            tallies: functions.iter().map(|it| Tally::new(&it.name, it.cost, SLOWEST_KEPT)).collect(),
            threads: ThreadNames::default(),
            results,
        });
        Self {
            pairing: Pairing::new(&functions),
            functions,
            stop: options.stop.clone(),
            now: 0,
            stopped_for: None,
            gaps: Vec::new(),
            sums,
        }
    }
}

impl Screen for Timer {
    fn judge(&mut self, record: &Record<'_>, time: u64) -> Verdict {
        if self.gaps.iter().any(|gap| gap.start <= time) {
            self.pairing.lose_records();
            self.gaps.retain(|gap| gap.end > time);
        }
        // These come too late to go by, and many are of stacks only.
        if matches!(record, Record::Lost(_) | Record::LostSamples(_)) {
            return Verdict::Keep;
        }
        let hit = self.pairing.follow(record);
        if let Some(sums) = &mut self.sums {
            match (hit, record) {
                (Hit::Ended(call), Record::Sample(_, sample)) => sums.add(call, sample),
                _ => sums.threads.follow(record),
            }
        }
        match hit {
            Hit::Ended(call)
                if call.duration > self.stop.above && self.stop.takes(&self.functions[call.function].name) =>
            {
                note!("Stopping: a call of {} took {}", self.functions[call.function].name, readable(call.duration));
                self.stopped_for = Some(call.start);
                Verdict::Stop
            }
            Hit::Irrelevant => Verdict::Drop,
            Hit::Other => Verdict::Keep,
            _ if self.sums.is_some() => Verdict::Drop,
            _ => Verdict::Keep,
        }
    }

    fn doubt(&mut self, gap: &Range<u64>) {
        self.gaps.push(gap.clone());
    }

    fn caught_up_to(&mut self, time: u64) {
        self.now = time;
    }

    fn awaited_since(&self, starts: &mut Vec<u64>) {
        match self.stopped_for {
            Some(start) => starts.push(start),
            None if self.stop.above != u64::MAX => starts.extend(self.pairing.open_since()),
            None => {}
        }
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        let Some(Sums { tallies, results, .. }) = self.sums.take() else { return };
        for (index, mut tally) in tallies.into_iter().enumerate() {
            let function = &self.functions[index];
            let mut unpaired = self.pairing.unpaired(index);
            if unpaired.open_calls_are_sure(function) {
                unpaired.open_at_end = 0;
                for (tid, start) in self.pairing.open_calls(index) {
                    let comm = procfs::comm(tid).unwrap_or_default();
                    let duration = self.now.saturating_sub(start);
                    tally.add_unfinished(SlowCall { tid, comm, start, duration, fate: Fate::Open }, HAD_NOT_RETURNED);
                }
            }
            results.add(Summary {
                unpaired: unpaired.causes(function),
                notes: function.notes.clone(),
                ..tally.summary()
            });
        }
    }
}
