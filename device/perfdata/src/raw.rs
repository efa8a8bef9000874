//! What all records have in common: their header, and how one follows another.

use crate::{CACHE_LINE, Cursor, Put, prefetch};

/// The largest record that the 16-bit size field can describe, in whole words.
pub const MAX_SIZE: usize = 65528;

/// The types of records.
pub mod kind {
    pub const MMAP: u32 = 1;
    pub const LOST: u32 = 2;
    pub const COMM: u32 = 3;
    pub const EXIT: u32 = 4;
    pub const THROTTLE: u32 = 5;
    pub const FORK: u32 = 7;
    pub const SAMPLE: u32 = 9;
    pub const MMAP2: u32 = 10;
    pub const LOST_SAMPLES: u32 = 13;
    pub const SWITCH: u32 = 14;
    pub const SWITCH_CPU_WIDE: u32 = 15;
    /// Types from here on come from tools, not from the kernel, and carry no time.
    pub const FIRST_USER: u32 = 64;
    pub const ATTR: u32 = 64;
    pub const TRACING_DATA: u32 = 66;
    pub const BUILD_ID: u32 = 67;
    pub const FINISHED_ROUND: u32 = 68;
    pub const AUXTRACE: u32 = 71;
    pub const EVENT_UPDATE: u32 = 78;
    pub const FEATURE: u32 = 80;
    pub const COMPRESSED: u32 = 81;
    pub const COMPRESSED2: u32 = 83;
    /// simpleperf's own types keep the top half of their size in `misc`.
    pub const FIRST_SIMPLEPERF: u32 = 32768;
    pub const KERNEL_SYMBOL: u32 = 32769;
    pub const SPLIT: u32 = 32772;
    pub const SPLIT_END: u32 = 32773;
    pub const EVENT_ID: u32 = 32774;
    pub const SIMPLEPERF_TRACING_DATA: u32 = 32777;
}

/// Bits of a record's `misc`.
pub mod misc {
    pub const MODE: u16 = 7;
    pub const KERNEL: u16 = 1;
    pub const USER: u16 = 2;
    pub const HYPERVISOR: u16 = 3;
    pub const GUEST_KERNEL: u16 = 4;
    /// On COMM: the task called exec. On FORK: perf made the record up. On MMAP: not code.
    pub const EXEC: u16 = 1 << 13;
    pub const SWITCH_OUT: u16 = 1 << 13;
    /// From Linux 4.17.
    pub const SWITCH_OUT_PREEMPT: u16 = 1 << 14;
    pub const EXACT_IP: u16 = 1 << 14;
    pub const MMAP_BUILD_ID: u16 = 1 << 14;
    pub const BUILD_ID_SIZE: u16 = 1 << 15;
}

/// Words in a call chain that say whose addresses follow.
pub mod context {
    pub const KERNEL: u64 = -128i64 as u64;
    pub const USER: u64 = -512i64 as u64;
    pub const FIRST: u64 = -4095i64 as u64;
}

/// A record whose header alone has been read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Raw<'a> {
    pub kind: u32,
    pub misc: u16,
    /// The whole record, header included.
    pub bytes: &'a [u8],
}

impl<'a> Raw<'a> {
    /// The record at the start of `bytes`, if all of it is there.
    #[inline]
    pub fn first(bytes: &'a [u8]) -> Option<Self> {
        let mut c = Cursor(bytes);
        let kind = c.u32()?;
        let misc = c.u16()?;
        let mut size = usize::from(c.u16()?);
        if kind >= kind::FIRST_SIMPLEPERF {
            size |= usize::from(misc) << 16;
        }
        if size < 8 {
            return None;
        }
        Some(Self { kind, misc, bytes: bytes.get(..size)? })
    }

    #[inline]
    pub fn body(&self) -> &'a [u8] {
        self.bytes.get(8..).unwrap_or_default()
    }
}

/// The whole records of a data section, in file order.
#[derive(Clone, Debug)]
pub struct Records<'a> {
    rest: &'a [u8],
    is_pipe: bool,
}

impl<'a> Records<'a> {
    pub fn new(data: &'a [u8], is_pipe: bool) -> Self {
        Self { rest: data, is_pipe }
    }

    /// What has not been read. After the last record, this is a cut or damaged tail.
    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }
}

impl<'a> Iterator for Records<'a> {
    type Item = Raw<'a>;

    #[inline]
    fn next(&mut self) -> Option<Raw<'a>> {
        let mut raw = Raw::first(self.rest)?;
        prefetch_ahead(self.rest, raw);
        // Two records are followed by a payload that their size leaves out.
        let payload = match raw.kind {
            kind::AUXTRACE => Cursor(raw.body()).u64()?,
            kind::TRACING_DATA if self.is_pipe => Cursor(raw.body()).u32()?.into(),
            _ => 0,
        };
        let mut rest = Cursor(self.rest);
        raw.bytes = rest.take(payload.checked_add(raw.bytes.len() as u64)?)?;
        self.rest = rest.0;
        Some(raw)
    }
}

/// For a reader that has come to `raw` at the start of `records`. The CPU's own foresight ends with each page.
#[inline(always)]
fn prefetch_ahead(records: &[u8], raw: Raw<'_>) {
    const DISTANCE: usize = 2048;
    const MOST_BYTES: usize = 512;
    prefetch(records, DISTANCE);
    let mut offset = CACHE_LINE;
    while offset < raw.bytes.len().min(MOST_BYTES) {
        prefetch(records, DISTANCE + offset);
        offset += CACHE_LINE;
    }
}

/// Appends a record whose body `fill` writes.
#[inline]
pub fn encode(out: &mut Vec<u8>, kind: u32, misc: u16, fill: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    out.put_u32(kind);
    out.put_u32(misc.into());
    fill(out);
    let size = (out.len() - start) as u16;
    out[start + 6..start + 8].copy_from_slice(&size.to_le_bytes());
}

pub(crate) fn task_word(pid: i32, tid: i32) -> u64 {
    u64::from(pid as u32) | u64::from(tid as u32) << 32
}
