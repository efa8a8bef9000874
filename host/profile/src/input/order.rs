//! Merges the CPUs' records by time, for recorders that write one ring after another.
//!
//! A round is one pass over all the rings. A record written while a pass is under way may be
//! missed by it, but not by the next. So once a round ends, nothing still to come is older than
//! the newest record of the round before, and everything up to that time can go.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io;

use dp_perfdata::record::kind;
use dp_perfdata::{Events, Raw, Records};

/// How strictly records are put in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Exact,
    /// A sample keeps its place among the other kinds of record, such as maps, but not among the samples.
    /// That is all that sums need, and each CPU's samples then come in one go.
    SamplesUnsorted,
}

/// A record's place in time order. Records of equal time keep their order in the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Turn {
    time: u64,
    offset: usize,
}

impl Turn {
    fn after(time: u64) -> Self {
        Self { time, offset: usize::MAX }
    }
}

/// Records that follow one another both in the file and in time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Run {
    first: Turn,
    last_time: u64,
    /// The offset after its last record.
    end: usize,
    is_unsorted: bool,
}

/// The earliest comes off first.
#[derive(Debug, Default)]
struct Runs(BinaryHeap<Reverse<Run>>);

impl Runs {
    fn first_turn(&self) -> Option<Turn> {
        self.0.peek().map(|run| run.0.first)
    }

    #[inline]
    fn take_one_before(&mut self, limit: Turn) -> Option<Run> {
        if self.first_turn()? < limit { self.0.pop().map(|run| run.0) } else { None }
    }
}

/// Holds the records of a data section back until nothing older can still come.
pub(super) struct Merger<'a> {
    data: &'a [u8],
    events: &'a Events,
    order: Order,
    /// The run that the next record may continue.
    open: Option<Run>,
    sorted: Runs,
    unsorted: Runs,
    latest_time: u64,
    safe_until: u64,
}

impl<'a> Merger<'a> {
    pub fn new(data: &'a [u8], events: &'a Events, order: Order) -> Self {
        Self {
            data,
            events,
            order,
            open: None,
            sorted: Runs::default(),
            unsorted: Runs::default(),
            latest_time: 0,
            safe_until: 0,
        }
    }

    /// Takes note of the record that ends at the offset `end`.
    #[inline(always)]
    pub fn push(&mut self, raw: Raw<'_>, end: usize) {
        let time = self.events.time_of(raw);
        let offset = end - raw.bytes.len();
        let is_unsorted = self.order == Order::SamplesUnsorted && raw.kind == kind::SAMPLE;
        match &mut self.open {
            Some(run) if run.end == offset && run.last_time <= time && run.is_unsorted == is_unsorted => {
                run.last_time = time;
                run.end = end;
            }
            _ => {
                self.close_run();
                self.open = Some(Run { first: Turn { time, offset }, last_time: time, end, is_unsorted });
            }
        }
    }

    fn close_run(&mut self) {
        if let Some(run) = self.open.take() {
            self.hold(run);
        }
    }

    fn hold(&mut self, run: Run) {
        self.latest_time = self.latest_time.max(run.last_time);
        let runs = if run.is_unsorted { &mut self.unsorted } else { &mut self.sorted };
        runs.0.push(Reverse(run));
    }

    pub fn end_round(&mut self, visit: &mut impl FnMut(Raw<'a>) -> io::Result<()>) -> io::Result<()> {
        self.close_run();
        let limit = Turn::after(std::mem::replace(&mut self.safe_until, self.latest_time));
        loop {
            let next_sorted = self.sorted.first_turn().map_or(limit, |turn| turn.min(limit));
            let (run, until) = if let Some(run) = self.unsorted.take_one_before(next_sorted) {
                (run, next_sorted)
            } else if let Some(run) = self.sorted.take_one_before(limit) {
                let others = self.sorted.first_turn().into_iter().chain(self.unsorted.first_turn());
                (run, others.fold(limit, Turn::min))
            } else {
                return Ok(());
            };
            if let Some(rest) = self.visit_before(until, run, visit)? {
                self.hold(rest);
            }
        }
    }

    pub fn finish(mut self, visit: &mut impl FnMut(Raw<'a>) -> io::Result<()>) -> io::Result<()> {
        self.safe_until = u64::MAX;
        self.end_round(visit)
    }

    /// Returns what is left of the run.
    #[inline]
    fn visit_before(
        &self,
        limit: Turn,
        run: Run,
        visit: &mut impl FnMut(Raw<'a>) -> io::Result<()>,
    ) -> io::Result<Option<Run>> {
        let is_all_due = run.last_time < limit.time;
        let mut offset = run.first.offset;
        for raw in Records::new(&self.data[offset..run.end], false) {
            if !is_all_due && offset != run.first.offset {
                let first = Turn { time: self.events.time_of(raw), offset };
                if first >= limit {
                    return Ok(Some(Run { first, ..run }));
                }
            }
            visit(raw)?;
            offset += raw.bytes.len();
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use dp_perfdata::attr::{field, flag};
    use dp_perfdata::{Attr, Event, Put, record};

    use super::*;

    /// Records of the times from 1 on, of which every seventh is no sample. Returns the last time too.
    fn rings_drained_at_different_moments(seed: u64) -> (Vec<u8>, u64) {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut rings = vec![Vec::new(); random.usize(1..6)];
        let (mut data, mut now) = (Vec::new(), 0);
        for round in 0..=20 {
            for drained in 0..rings.len() {
                for _ in 0..if round < 20 { random.usize(0..10) } else { 0 } {
                    now += 1;
                    let ring = random.usize(..rings.len());
                    let kind = if now % 7 == 0 { kind::MMAP } else { kind::SAMPLE };
                    record::encode(&mut rings[ring], kind, 0, |out| out.put_u64(now));
                }
                data.append(&mut rings[drained]);
            }
            record::encode(&mut data, kind::FINISHED_ROUND, 0, |_| {});
        }
        (data, now)
    }

    fn merged_times(data: &[u8], order: Order) -> Vec<u64> {
        let attr = Attr { sample_type: field::TIME, flags: flag::SAMPLE_ID_ALL, ..Attr::default() };
        let events = Events::with_stored_ids(vec![Event { name: String::new(), attr }]);
        let mut merger = Merger::new(data, &events, order);
        let mut times = Vec::new();
        let mut visit = |raw| {
            times.push(events.time_of(raw));
            Ok(())
        };
        let mut end = 0;
        for raw in Records::new(data, false) {
            end += raw.bytes.len();
            match raw.kind {
                kind::FINISHED_ROUND => merger.end_round(&mut visit).unwrap(),
                _ => merger.push(raw, end),
            }
        }
        merger.finish(&mut visit).unwrap();
        times
    }

    #[test]
    fn records_come_out_in_order() {
        for seed in 0..200 {
            let (data, last) = rings_drained_at_different_moments(seed);
            assert_eq!(merged_times(&data, Order::Exact), Vec::from_iter(1..=last), "seed {seed}");
        }
    }

    #[test]
    fn unsorted_samples_stay_between_the_same_two_maps() {
        for seed in 0..200 {
            let (data, last) = rings_drained_at_different_moments(seed);
            let mut times = merged_times(&data, Order::SamplesUnsorted);
            times.split_mut(|time| time % 7 == 0).for_each(<[u64]>::sort_unstable);
            assert_eq!(times, Vec::from_iter(1..=last), "seed {seed}");
        }
    }
}
