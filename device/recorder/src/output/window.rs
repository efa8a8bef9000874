//! The flight recorder's memory: the latest records, and no others.

use std::collections::VecDeque;

use dp_events::time_of;
use dp_perfdata::Raw;
use dp_perfdata::record::kind;

/// The window reaches back by at most this many nanoseconds more, for the sake of a call that is under way.
const LONGEST_EXTENSION: u64 = 60_000_000_000;

/// The records of one round.
#[derive(Debug)]
struct Round {
    records: Vec<u8>,
    /// The bytes at their start that have expired.
    expired: usize,
}

/// The records of the last `span` nanoseconds, as far as they fit in `capacity` bytes.
#[derive(Debug)]
pub struct Window {
    span: u64,
    capacity: u64,
    rounds: VecDeque<Round>,
    size: u64,
    /// The time of the latest record that has expired.
    expired_until: u64,
    /// The starts of the calls that the window is to hold whole.
    awaited: Vec<u64>,
    /// The samples with which those began, where they have had to expire all the same.
    entries: Vec<Vec<u8>>,
}

impl Window {
    pub fn new(span: u64, capacity: u64) -> Self {
        Self {
            span,
            capacity,
            rounds: VecDeque::new(),
            size: 0,
            expired_until: 0,
            awaited: Vec::new(),
            entries: Vec::new(),
        }
    }

    pub fn keep_since(&mut self, starts: Vec<u64>) {
        self.entries.retain(|entry| Raw::first(entry).is_some_and(|raw| starts.contains(&time_of(raw))));
        self.awaited = starts;
    }

    fn wanted_start(&self, now: u64) -> u64 {
        let usual = now.saturating_sub(self.span);
        self.awaited
            .iter()
            .fold(usual, |start, &awaited| start.min(awaited))
            .max(usual.saturating_sub(LONGEST_EXTENSION))
    }

    pub fn push(&mut self, records: &[u8]) {
        if !records.is_empty() {
            self.size += records.len() as u64;
            self.rounds.push_back(Round { records: records.to_vec(), expired: 0 });
        }
    }

    /// Takes out the records that are too old or too many, oldest first.
    pub fn expire(&mut self, now: u64, mut visit: impl FnMut(Raw<'_>)) {
        let start = self.wanted_start(now);
        while let Some(round) = self.rounds.front_mut() {
            let Some(raw) = Raw::first(&round.records[round.expired..]) else {
                self.rounds.pop_front();
                continue;
            };
            let time = if raw.kind == kind::FINISHED_ROUND { 0 } else { time_of(raw) };
            if time >= start && self.size <= self.capacity {
                return;
            }
            if raw.kind == kind::SAMPLE && self.awaited.contains(&time) {
                self.entries.push(raw.bytes.to_vec());
            }
            visit(raw);
            self.expired_until = self.expired_until.max(time);
            self.size -= raw.bytes.len() as u64;
            round.expired += raw.bytes.len();
        }
    }

    /// The time from which no record is missing.
    pub fn start(&self, now: u64) -> u64 {
        self.wanted_start(now).max(self.expired_until)
    }

    /// Whether records within the span had to go for lack of room.
    pub fn is_cut_short(&self, now: u64) -> bool {
        self.expired_until > now.saturating_sub(self.span)
    }

    pub fn rounds(&self) -> impl Iterator<Item = &[u8]> {
        let rounds = self.rounds.iter().map(|round| &round.records[round.expired..]);
        self.entries.iter().map(Vec::as_slice).chain(rounds)
    }
}

#[cfg(test)]
mod tests {
    use dp_perfdata::Records;
    use dp_perfdata::record::{Trailer, encode_lost};

    use super::*;

    const RECORD_SIZE: u64 = 56;

    /// Feeds a record for each of the times 1 to 1000, in rounds of ten.
    fn times_left_in(window: &mut Window) -> Vec<u64> {
        let mut expired = Vec::new();
        for round in 0..100 {
            let mut records = Vec::new();
            (1..=10).for_each(|step| encode_lost(1, Trailer { time: 10 * round + step, id: 1 }, &mut records));
            window.push(&records);
            window.expire(10 * round + 10, |raw| expired.push(time_of(raw)));
            assert!(window.rounds.len() <= 4);
        }
        let left: Vec<_> = window.rounds().flat_map(|records| Records::new(records, false)).map(time_of).collect();
        assert_eq!([&expired[..], &left].concat(), Vec::from_iter(1..=1000));
        left
    }

    #[test]
    fn it_reaches_back_to_a_call_that_is_under_way() {
        let mut window = Window::new(25, u64::MAX);
        window.keep_since(vec![990, 968]);
        let mut records = Vec::new();
        (960..=1000).for_each(|time| encode_lost(1, Trailer { time, id: 1 }, &mut records));
        window.push(&records);
        window.expire(1000, |raw| assert!(time_of(raw) < 968));
        assert_eq!((window.start(1000), window.size), (968, 33 * RECORD_SIZE));
    }

    #[test]
    fn it_keeps_its_span_or_else_what_fits() {
        let mut roomy = Window::new(25, u64::MAX);
        assert_eq!(times_left_in(&mut roomy), Vec::from_iter(975..=1000));
        assert_eq!((roomy.start(1000), roomy.is_cut_short(1000)), (975, false));

        let mut cramped = Window::new(25, 7 * RECORD_SIZE);
        assert_eq!(times_left_in(&mut cramped), Vec::from_iter(994..=1000));
        assert_eq!((cramped.start(1000), cramped.is_cut_short(1000)), (993, true));
    }
}
