//! The events of a recording, and which of them a record belongs to.

use rustc_hash::FxHashMap;

use crate::attr::{field, flag};
use crate::record::kind;
use crate::{Attr, Error, Raw, Record, Sample, Words};

const MAX_EVENTS: usize = 8192;
const MAX_IDS: usize = 1 << 22;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    pub name: String,
    pub attr: Attr,
}

#[derive(Clone, Debug, Default)]
pub struct Events {
    pub list: Vec<Event>,
    by_id: FxHashMap<u64, usize>,
}

fn count(attr: &Attr, fields: u64) -> usize {
    (attr.sample_type & fields).count_ones() as usize
}

impl Events {
    /// Events as droidperf stores them: each has the one id that [`Events::stored_id`] gives.
    pub fn with_stored_ids(list: Vec<Event>) -> Self {
        Self { by_id: (0..list.len()).map(|index| (Self::stored_id(index), index)).collect(), list }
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
        ids.iter().for_each(|id| self.add_id(id, self.list.len()));
        self.list.push(Event { name: String::new(), attr });
        Ok(())
    }

    pub fn add_id(&mut self, id: u64, index: usize) {
        self.by_id.insert(id, index);
    }

    pub fn index_of(&self, id: u64) -> Option<usize> {
        self.by_id.get(&id).copied().filter(|&index| index < self.list.len())
    }

    /// All events keep their id at one position, so the first tells where to look.
    #[inline]
    fn event_of(&self, raw: Raw<'_>) -> Option<usize> {
        let first = &self.list.first()?.attr;
        if self.list.len() == 1 {
            return Some(0);
        }
        let words = Words(raw.body());
        let position = match (raw.kind == kind::SAMPLE, first.samples(field::IDENTIFIER)) {
            (_, false) if !first.samples(field::ID) => return None,
            (true, true) => 0,
            (true, false) => count(first, field::IP | field::TID | field::TIME | field::ADDR),
            (false, true) => words.len().checked_sub(1)?,
            (false, false) => words.len().checked_sub(1 + count(first, field::STREAM_ID | field::CPU))?,
        };
        self.index_of(words.get(position)?)
    }

    /// The record's time, or 0 if it has none.
    #[inline]
    pub fn time_of(&self, raw: Raw<'_>) -> u64 {
        let find = || {
            let attr = &self.list.get(self.event_of(raw).unwrap_or(0))?.attr;
            let words = Words(raw.body());
            if !attr.samples(field::TIME) || raw.kind >= kind::FIRST_USER {
                None
            } else if raw.kind == kind::SAMPLE {
                words.get(count(attr, field::IDENTIFIER | field::IP | field::TID))
            } else if attr.has(flag::SAMPLE_ID_ALL) {
                let after = count(attr, field::ID | field::STREAM_ID | field::CPU | field::IDENTIFIER);
                words.get(words.len().checked_sub(1 + after)?)
            } else {
                None
            }
        };
        find().filter(|&time| time != u64::MAX).unwrap_or(0)
    }

    /// `None` for a malformed record, or a sample of no known event.
    #[inline]
    pub fn parse<'a>(&self, raw: Raw<'a>) -> Option<Record<'a>> {
        if raw.kind != kind::SAMPLE {
            return Record::parse_side_band(raw);
        }
        let index = self.event_of(raw)?;
        Some(Record::Sample(index, Sample::parse(&self.list[index].attr, raw.misc, raw.body())?))
    }
}
