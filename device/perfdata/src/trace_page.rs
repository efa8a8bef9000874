//! A page of the kernel's trace buffer, as `trace_pipe_raw` gives it. See kernel/trace/ring_buffer.c.

use crate::Cursor;

/// In the page's length: events were overwritten before it was read, and their number follows its data.
const HAS_MISSED: u32 = 1 << 31;
const HAS_COUNT: u32 = 1 << 30;
const LENGTH: u32 = (1 << 27) - 1;
/// An event's header has its type in these bits, and the time since the event before it in the others.
const TYPE_BITS: u32 = 5;
const PADDING: u32 = 29;
const TIME_EXTENSION: u32 = 30;
const ABSOLUTE_TIME: u32 = 31;

/// One event. Its payload is that of a perf sample of the same tracepoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TraceEvent<'a> {
    pub time: u64,
    pub tracepoint_id: u16,
    pub tid: i32,
    pub payload: &'a [u8],
}

/// A page, which yields its events up to the first damage.
#[derive(Clone, Debug)]
pub struct TracePage<'a> {
    /// Of the latest event or, before the first, of the page.
    pub time: u64,
    /// How many events were lost just before the page. It is 1 where the kernel does not say.
    pub missed: u64,
    /// The bytes of the page that mean anything.
    pub size: usize,
    events: Cursor<'a>,
}

impl<'a> TracePage<'a> {
    /// `long_size` is that of the kernel.
    pub fn parse(page: &'a [u8], long_size: u8) -> Option<Self> {
        let mut c = Cursor(page);
        let time = c.u64()?;
        let commit = Cursor(c.take(long_size.into())?).u32()?;
        let events = Cursor(c.take((commit & LENGTH).into())?);
        let count = if commit & HAS_COUNT == 0 { None } else { c.u32() };
        let missed = if commit & HAS_MISSED == 0 { 0 } else { count.unwrap_or(0).max(1).into() };
        Some(Self { time, missed, size: page.len() - c.0.len(), events })
    }
}

impl<'a> Iterator for TracePage<'a> {
    type Item = TraceEvent<'a>;

    fn next(&mut self) -> Option<TraceEvent<'a>> {
        let c = &mut self.events;
        loop {
            let header = c.u32()?;
            let (kind, delta) = (header & ((1 << TYPE_BITS) - 1), u64::from(header >> TYPE_BITS));
            let length = match kind {
                PADDING if delta == 0 => return None,
                TIME_EXTENSION | ABSOLUTE_TIME => {
                    let long = u64::from(c.u32()?) << (32 - TYPE_BITS) | delta;
                    self.time = if kind == ABSOLUTE_TIME { long } else { self.time.wrapping_add(long) };
                    continue;
                }
                // The length counts its own word.
                0 | PADDING => c.u32()?.checked_sub(4)?,
                words => 4 * words,
            };
            self.time = self.time.wrapping_add(delta);
            let payload = c.take(length.into())?;
            if kind != PADDING {
                let tid = Cursor(payload.get(4..)?).u32()? as i32;
                return Some(TraceEvent { time: self.time, tracepoint_id: Cursor(payload).u16()?, tid, payload });
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Put;

    #[test]
    fn every_type_of_event_keeps_the_time_right_with_either_size_of_long() {
        let header = |kind: u32, delta: u32| delta << TYPE_BITS | kind;
        let words = [
            [header(2, 5), 7, 100].as_slice(),
            &[header(TIME_EXTENSION, 1), 2],
            &[header(PADDING, 1), 8, 0],
            &[header(0, 3), 16, 8, 101, 0],
            &[header(ABSOLUTE_TIME, 9), 4],
            &[header(2, 0), 9, 102],
            &[header(PADDING, 0), 0, 0],
        ]
        .concat();
        for long_size in [4, 8] {
            let mut page = Vec::new();
            page.put_u64(1000);
            page.put_u32((4 * words.len() as u32) | HAS_MISSED | HAS_COUNT);
            page.resize(8 + long_size, 0xff);
            words.iter().chain(&[42]).for_each(|&word| page.put_u32(word));
            let parsed = TracePage::parse(&page, long_size as u8).unwrap();
            assert_eq!((parsed.missed, parsed.size), (42, page.len()));
            let events = Vec::from_iter(parsed.map(|it| (it.time, it.tracepoint_id, it.tid, it.payload.len())));
            assert_eq!(events, [(1005, 7, 100, 8), (1010 + (2 << 27), 8, 101, 12), (9 + (4 << 27), 9, 102, 8)]);
        }
    }
}
