//! Follows the sections while recording: to stop after a slow one, and for `stat` to sum them up.

use dp_args::duration::readable;
use dp_args::note;
use dp_latency::{Cause, Fate, SlowCall, Summary, Tally};
use dp_perfdata::Record;
use dp_perfdata::tracing::Field;
use dp_sections::{Ending, Marker, Pairing, Section};

use crate::options::{Options, Stop};
use crate::screen::{Screen, Verdict};
use crate::timings::{SLOWEST_KEPT, ThreadNames, Timings};

/// A thread, by its pid and its tid.
type Task = (i32, i32);

/// What `stat` keeps of the sections, which is bounded.
struct Sums {
    /// By kind, each with how many were open during a loss.
    tallies: Vec<(Tally, u64)>,
    threads: ThreadNames,
    results: Timings,
}

impl Sums {
    fn add(&mut self, section: &Section<Task>) {
        let Section { kind, thread: (pid, tid), start, end, ending, .. } = *section;
        if self.tallies.len() <= kind {
            self.tallies.resize(kind + 1, (Tally::new("", None, SLOWEST_KEPT), 0));
        }
        let (tally, lost) = &mut self.tallies[kind];
        let duration = end - start;
        let mut describe = |fate| SlowCall { tid, comm: self.threads.of(pid, tid), start, duration, fate };
        match ending {
            Ending::Marked => tally.add(duration, || describe(Fate::Returned)),
            Ending::StillOpen => tally.add_unfinished(describe(Fate::Open), ending.reason()),
            Ending::ThreadExited => tally.add_unfinished(describe(Fate::Failed), ending.reason()),
            Ending::Lost => *lost += 1,
        }
    }
}

/// The screen that pairs the markers.
pub(super) struct SectionTimer {
    event: usize,
    text: Field,
    pairing: Pairing<Task>,
    stop: Stop,
    /// No record from before this time is still to come.
    now: u64,
    /// The start of the section that has ended the recording.
    stopped_for: Option<u64>,
    sums: Option<Sums>,
}

impl SectionTimer {
    pub fn new(event: usize, text: Field, options: &Options) -> Self {
        let sums = options.timings.clone().map(|results| Sums {
            tallies: Vec::new(),
            threads: ThreadNames::default(),
            results,
        });
        Self { event, text, pairing: Pairing::default(), stop: options.stop.clone(), now: 0, stopped_for: None, sums }
    }

    fn may_stop_for(&self, section: &Section<Task>) -> bool {
        self.stop.takes_sections() && self.stop.takes(&section.name)
    }

    fn count_ended(&mut self) {
        for section in std::mem::take(&mut self.pairing.ended) {
            self.sums.iter_mut().for_each(|sums| sums.add(&section));
            let duration = section.end - section.start;
            if section.ending == Ending::Marked && duration > self.stop.above && self.may_stop_for(&section) {
                note!("Stopping: the section {} took {}", section.name, readable(duration));
                self.stopped_for = Some(section.start);
            }
        }
    }
}

impl Screen for SectionTimer {
    fn judge(&mut self, record: &Record<'_>, time: u64) -> Verdict {
        self.sums.iter_mut().for_each(|sums| sums.threads.follow(record));
        let mut verdict = Verdict::Keep;
        match record {
            Record::Sample(event, it) if *event == self.event => {
                let text = self.text.text(it.raw).unwrap_or_default();
                self.pairing.take(Marker::parse(&text), it.pid, it.tid, (it.pid, it.tid), time);
                verdict = if self.sums.is_some() { Verdict::Drop } else { Verdict::Keep };
            }
            Record::Exit(task) => self.pairing.leave(task.tid, time),
            Record::Comm(comm) if comm.is_exec => self.pairing.leave(comm.tid, time),
            _ => return verdict,
        }
        self.count_ended();
        if self.stopped_for.is_some() { Verdict::Stop } else { verdict }
    }

    fn lose_trace(&mut self, time: u64) {
        self.pairing.end_all(time, Ending::Lost);
        self.count_ended();
    }

    fn caught_up_to(&mut self, time: u64) {
        self.now = time;
    }

    fn awaited_since(&self, starts: &mut Vec<u64>) {
        match self.stopped_for {
            Some(start) => starts.push(start),
            None => starts.extend(self.pairing.open().filter(|it| self.may_stop_for(it)).map(|it| it.start)),
        }
    }
}

impl Drop for SectionTimer {
    fn drop(&mut self) {
        self.pairing.end_all(self.now, Ending::StillOpen);
        self.count_ended();
        let Some(Sums { tallies, results, .. }) = self.sums.take() else { return };
        let names = &self.pairing.names;
        for (kind, (tally, lost)) in tallies.into_iter().enumerate() {
            let unpaired =
                Vec::from_iter((lost != 0).then(|| Cause { count: lost, reason: Ending::Lost.reason().into() }));
            let notes = Vec::from_iter(names.note(kind));
            results.add(Summary { name: names.name(kind), is_section: true, unpaired, notes, ..tally.summary() });
        }
        self.pairing.strays.findings().iter().for_each(|finding| note!("note: {finding}"));
    }
}
