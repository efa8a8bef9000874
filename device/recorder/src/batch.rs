//! What the draining thread hands to the worker.

use std::time::Instant;

use dp_perfdata::record::{Trailer, encode_lost};
use dp_perfdata::{Events, Raw, Record};

/// The records of one round, with the ids that the file will have.
#[derive(Debug, Default)]
pub struct Batch {
    pub drained_at: Option<Instant>,
    pub records: Vec<u8>,
    /// Processes that were running before their events were opened.
    pub attached: Vec<i32>,
    pub lacks_stacks: bool,
}

impl Batch {
    /// Returns false for a sample that is left out.
    pub fn add(&mut self, events: &Events, raw: Raw<'_>, has_room: bool) -> bool {
        let trailer = || Trailer { time: events.time_of(raw), id: Events::stored_id(0) };
        match events.parse(raw) {
            Some(Record::Sample(index, mut sample)) if has_room => {
                sample.id = Events::stored_id(index);
                sample.stack = if self.lacks_stacks { &[] } else { sample.stack };
                sample.encode(&events.list[index].attr, &mut self.records);
            }
            Some(Record::Sample(..)) | None => return false,
            Some(Record::Lost(count) | Record::LostSamples(count)) => encode_lost(count, trailer(), &mut self.records),
            Some(_) => {
                self.records.extend_from_slice(&raw.bytes[..raw.bytes.len() - 8]);
                self.records.extend_from_slice(&Events::stored_id(0).to_le_bytes());
            }
        }
        true
    }
}
