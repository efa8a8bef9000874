//! The page's packed form: LEB128 numbers, in columns that start with their length. Like values then lie
//! together, which gzip rewards.

use prost::encoding::encode_varint;

/// One value for each sample, node or call.
#[derive(Default)]
pub(super) struct Column {
    count: u64,
    bytes: Vec<u8>,
}

impl Column {
    #[inline]
    pub fn push(&mut self, value: u64) {
        self.count += 1;
        encode_varint(value, &mut self.bytes);
    }

    pub fn append_to(self, out: &mut Vec<u8>) {
        encode_varint(self.count, out);
        out.extend(self.bytes);
    }
}

/// Each time is stored as its distance from the end of the one before, with the sign in the lowest bit.
#[derive(Default)]
pub(super) struct TimeColumn {
    pub distances: Column,
    previous_end: u64,
}

impl TimeColumn {
    #[inline]
    pub fn push(&mut self, start: u64, end: u64) {
        let distance = start.wrapping_sub(self.previous_end) as i64;
        self.distances.push(((distance << 1) ^ (distance >> 63)) as u64);
        self.previous_end = end;
    }
}

pub(super) fn append_text(text: &str, out: &mut Vec<u8>) {
    encode_varint(text.len() as u64, out);
    out.extend(text.as_bytes());
}
