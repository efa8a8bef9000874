//! One open counter.

use std::os::fd::AsFd;

use dp_perfdata::{Cursor, Raw};
use rustc_hash::FxHashMap;

use super::scaling::Reading;
use crate::ring::Ring;
use crate::sys::EventFd;
use crate::system::page_size;
use crate::{Error, Result};

/// With this bit in its attr, each thread that inherited an event reports its own count when it ends.
pub const INHERIT_STAT: u64 = 1 << 11;
const RECORD_READ: u32 = 8;
/// Room for some 400 such reports.
const RING_BYTES: usize = 16 << 10;

#[derive(Debug)]
enum Source {
    Plain(EventFd),
    Reporting(Ring),
}

/// An event's descriptor, and what has been read from it.
#[derive(Debug)]
pub struct Descriptor {
    source: Source,
    pub last: Reading,
    /// The reports of the threads that have ended.
    ended: FxHashMap<i32, Reading>,
}

pub fn small_ring(event: EventFd) -> Result<Ring> {
    Ring::map(event, RING_BYTES.div_ceil(page_size())).map_err(|errno| {
        Error::cannot("map a buffer for each event and CPU, as --per-thread needs; name fewer events", errno)
    })
}

/// Hands out each waiting record, and gives its space back to the kernel.
pub fn drain(ring: &mut Ring, visit: &mut dyn FnMut(Raw<'_>)) {
    while let Some(record) = ring.peek(ring.waiting()) {
        let size = record.bytes.len();
        visit(record);
        ring.release(size);
    }
}

fn parse_reading(mut cursor: Cursor<'_>) -> Option<Reading> {
    Some(Reading { count: cursor.u64()?, enabled: cursor.u64()?, running: cursor.u64()? })
}

fn parse_report(record: Raw<'_>) -> Option<(i32, Reading)> {
    let mut cursor = Cursor(record.body());
    let _pid = cursor.u32()?;
    Some((cursor.u32()? as i32, parse_reading(cursor)?))
}

impl Descriptor {
    pub fn new(event: EventFd, flags: u64) -> Result<Self> {
        let source =
            if flags & INHERIT_STAT != 0 { Source::Reporting(small_ring(event)?) } else { Source::Plain(event) };
        Ok(Self { source, last: Reading::default(), ended: FxHashMap::default() })
    }

    pub fn event(&self) -> &EventFd {
        match &self.source {
            Source::Plain(event) => event,
            Source::Reporting(ring) => &ring.owner,
        }
    }

    pub fn collect_reports(&mut self) {
        let Source::Reporting(ring) = &mut self.source else { return };
        drain(ring, &mut |record| {
            if record.kind == RECORD_READ {
                self.ended.extend(parse_report(record));
            }
        });
    }

    pub fn has_report_of(&self, tid: i32) -> bool {
        self.ended.contains_key(&tid)
    }

    /// What it and its inherited copies have counted since the last call.
    pub fn read(&mut self) -> Result<Reading> {
        let mut bytes = [0; 24];
        nix::unistd::read(self.event().as_fd(), &mut bytes).map_err(|errno| Error::cannot("read a counter", errno))?;
        let now = parse_reading(Cursor(&bytes)).unwrap_or_default();
        Ok(now.minus(std::mem::replace(&mut self.last, now)))
    }

    /// Divides the count among `threads`. The first holds the original event and never reports, so it has the rest.
    pub fn read_by_thread(&mut self, threads: &[i32]) -> Result<Vec<Reading>> {
        let mut rest = self.read()?;
        let mut readings = Vec::new();
        for tid in threads {
            let reading = self.ended.get(tid).copied().unwrap_or_default();
            rest = rest.minus(reading);
            readings.push(reading);
        }
        readings[0] = rest;
        Ok(readings)
    }
}
