//! The live form of a recording, which `top` sends from device to host: features and records in
//! frames, each feature ahead of the samples that need it. Both ends are always of one build.

use crate::features::Sections;
use crate::{Cursor, Put};

/// Feature 0 is reserved in perf.data, so it can stand for records here.
const RECORDS: u32 = 0;

/// One piece of the stream: some records, or a section of the feature with that number.
#[derive(Debug, PartialEq, Eq)]
pub enum Frame<'a> {
    Records(&'a [u8]),
    Feature(u8, &'a [u8]),
}

/// The first frame, if all of it is there, and what follows it.
pub fn first(bytes: &[u8]) -> Option<(Frame<'_>, &[u8])> {
    let mut c = Cursor(bytes);
    let frame = match (c.u32()?, c.counted()?) {
        (RECORDS, records) => Frame::Records(records),
        (feature, section) => Frame::Feature(feature as u8, section),
    };
    Some((frame, c.0))
}

pub fn encode_features(sections: &Sections, out: &mut Vec<u8>) {
    for (&feature, section) in sections {
        out.put_u32(feature.into());
        out.put_counted(section);
    }
}

pub fn encode_records(records: &[u8], out: &mut Vec<u8>) {
    out.put_u32(RECORDS);
    out.put_counted(records);
}
