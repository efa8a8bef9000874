//! The events of a recording, and which of them a record belongs to.

use rustc_hash::FxHashMap;

use crate::attr::{field, flag};
use crate::record::{Direction, Switch, kind};
use crate::{Attr, Error, Raw, Record, Sample, Words};

const MAX_EVENTS: usize = 8192;
const MAX_IDS: usize = 1 << 22;

/// Something that was sampled, and how.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    pub name: String,
    pub attr: Attr,
}

/// Where and when a record was made, as far as its event records that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub event: usize,
    pub pid: i32,
    pub tid: i32,
    pub time: u64,
    pub cpu: Option<u32>,
}

/// The events of a recording, by their position and by the ids that records carry.
#[derive(Clone, Debug, Default)]
pub struct Events {
    pub list: Vec<Event>,
    by_id: FxHashMap<u64, usize>,
    /// The ids are not those that [`Events::stored_id`] gives the first events, so each must be looked up.
    has_other_ids: bool,
}

fn count(attr: &Attr, fields: u64) -> usize {
    (attr.sample_type & fields).count_ones() as usize
}

/// The word of a record's body that holds its time. A sample has that near its start, and any other record near
/// its end.
#[inline]
fn time_position(attr: &Attr, raw: Raw<'_>) -> Option<usize> {
    if !attr.samples(field::TIME) || raw.kind >= kind::FIRST_USER {
        None
    } else if raw.kind == kind::SAMPLE {
        // Sorting asks this of every record, and the baseline x86-64 has no instruction that counts bits.
        Some([field::IDENTIFIER, field::IP, field::TID].into_iter().filter(|&it| attr.samples(it)).count())
    } else if attr.has(flag::SAMPLE_ID_ALL) {
        let after_time = count(attr, field::ID | field::STREAM_ID | field::CPU | field::IDENTIFIER);
        Words(raw.body()).len().checked_sub(1 + after_time)
    } else {
        None
    }
}

impl Events {
    /// Events as droidperf stores them: each has the one id that [`Events::stored_id`] gives.
    pub fn with_stored_ids(list: Vec<Event>) -> Self {
        Self {
            by_id: (0..list.len()).map(|index| (Self::stored_id(index), index)).collect(),
            has_other_ids: false,
            list,
        }
    }

    pub fn stored_id(index: usize) -> u64 {
        index as u64 + 1
    }

    pub(crate) fn add(&mut self, attr: Attr, ids: Words<'_>) -> Result<(), Error> {
        if self.list.len() >= MAX_EVENTS {
            return Err(Error::TooMany { what: "events", limit: MAX_EVENTS });
        }
        // The ids' sections may overlap, so the file's size does not bound their sum.
        if ids.len() > MAX_IDS / (self.list.len() + 1) {
            return Err(Error::TooMany { what: "event ids", limit: MAX_IDS });
        }
        for id in ids.iter() {
            self.add_id(id, self.list.len());
        }
        self.list.push(Event { name: String::new(), attr });
        Ok(())
    }

    pub fn add_id(&mut self, id: u64, index: usize) {
        self.has_other_ids |= id != Self::stored_id(index) || index > self.by_id.len();
        self.by_id.insert(id, index);
    }

    #[inline]
    pub fn index_of(&self, id: u64) -> Option<usize> {
        let index = if self.has_other_ids {
            *self.by_id.get(&id)?
        } else {
            usize::try_from(id.checked_sub(1)?).ok().filter(|&index| index < self.by_id.len())?
        };
        (index < self.list.len()).then_some(index)
    }

    /// The index of a record's event. All events keep their id at one position, so the first tells where to look.
    #[inline(always)]
    pub fn event_of(&self, raw: Raw<'_>) -> Option<usize> {
        if self.list.len() == 1 { Some(0) } else { self.event_by_id(raw) }
    }

    #[inline]
    fn event_by_id(&self, raw: Raw<'_>) -> Option<usize> {
        let first = &self.list.first()?.attr;
        let words = Words(raw.body());
        let is_sample = raw.kind == kind::SAMPLE;
        let position = if first.samples(field::IDENTIFIER) {
            if is_sample { 0 } else { words.len().checked_sub(1)? }
        } else if !first.samples(field::ID) {
            return None;
        } else if is_sample {
            count(first, field::IP | field::TID | field::TIME | field::ADDR)
        } else {
            words.len().checked_sub(1 + count(first, field::STREAM_ID | field::CPU))?
        };
        self.index_of(words.get(position)?)
    }

    /// `None` for a record that has no time.
    #[inline(always)]
    pub fn stamp_of(&self, raw: Raw<'_>) -> Option<Stamp> {
        let event = self.event_of(raw).unwrap_or(0);
        let attr = &self.list.get(event)?.attr;
        let words = Words(raw.body());
        let time_at = time_position(attr, raw)?;
        let time = words.get(time_at).filter(|&time| time != u64::MAX)?;
        let task = if attr.samples(field::TID) { words.get(time_at.checked_sub(1)?)? } else { u64::MAX };
        let address = if raw.kind == kind::SAMPLE { field::ADDR } else { 0 };
        let cpu_at = time_at + 1 + count(attr, address | field::ID | field::STREAM_ID);
        let cpu = if attr.samples(field::CPU) { words.get(cpu_at) } else { None };
        Some(Stamp { event, pid: task as i32, tid: (task >> 32) as i32, time, cpu: cpu.map(|cpu| cpu as u32) })
    }

    /// The record's time, or 0 if it has none.
    #[inline(always)]
    pub fn time_of(&self, raw: Raw<'_>) -> u64 {
        let event = self.list.get(self.event_of(raw).unwrap_or(0));
        let time = event.and_then(|event| Words(raw.body()).get(time_position(&event.attr, raw)?));
        time.filter(|&time| time != u64::MAX).unwrap_or(0)
    }

    /// The index of its event, and the sample. `raw` must be of that kind.
    #[inline(always)]
    pub fn parse_sample<'a>(&self, raw: Raw<'a>) -> Option<(usize, Sample<'a>)> {
        let event = self.event_of(raw)?;
        Some((event, Sample::parse(&self.list[event].attr, raw.misc, raw.body())?))
    }

    /// `None` for a malformed record, or a sample of no known event.
    #[inline]
    pub fn parse<'a>(&self, raw: Raw<'a>) -> Option<Record<'a>> {
        match raw.kind {
            kind::SAMPLE => self.parse_sample(raw).map(|(event, sample)| Record::Sample(event, sample)),
            // The record of a whole CPU also names the other thread, but that has a record of its own.
            kind::SWITCH | kind::SWITCH_CPU_WIDE => {
                let Some(Stamp { pid, tid, time, .. }) = self.stamp_of(raw) else { return Some(Record::Other) };
                Some(Record::Switch(Switch { pid, tid, time, direction: Direction::of(raw) }))
            }
            _ => Record::parse_side_band(raw),
        }
    }
}
