//! The records of the data section, each with its reader beside its writer.

use std::borrow::Cow;

use crate::{Cursor, Put, Sample};

/// The largest record that the 16-bit size field can describe, in whole words.
pub const MAX_SIZE: usize = 65528;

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

pub mod misc {
    pub const MODE: u16 = 7;
    pub const KERNEL: u16 = 1;
    pub const USER: u16 = 2;
    pub const HYPERVISOR: u16 = 3;
    pub const GUEST_KERNEL: u16 = 4;
    /// On COMM: the task called exec. On FORK: perf made the record up. On MMAP: not code.
    pub const EXEC: u16 = 1 << 13;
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

pub const PROT_EXEC: u32 = 4;
/// simpleperf's mark on a map that stands for JIT-compiled code.
pub const PROT_JIT: u32 = 0x4000;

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
        let (kind, misc, low) = (c.u32()?, c.u16()?, usize::from(c.u16()?));
        let size = if kind >= kind::FIRST_SIMPLEPERF { usize::from(misc) << 16 | low } else { low };
        Some(Self { kind, misc, bytes: bytes.get(..size).filter(|_| size >= 8)? })
    }

    #[inline]
    pub fn body(&self) -> &'a [u8] {
        self.bytes.get(8..).unwrap_or_default()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Mmap<'a> {
    /// -1 for the kernel and its modules.
    pub pid: i32,
    pub tid: i32,
    pub start: u64,
    pub length: u64,
    pub offset: u64,
    /// 0 where not recorded.
    pub inode: u64,
    pub build_id: &'a [u8],
    pub prot: u32,
    pub path: Cow<'a, str>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Comm<'a> {
    pub pid: i32,
    pub tid: i32,
    pub name: Cow<'a, str>,
    pub is_exec: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Task {
    pub pid: i32,
    pub parent_pid: i32,
    pub tid: i32,
    pub parent_tid: i32,
    /// perf describes running tasks with made-up forks, whose memory is not the parent's.
    pub is_synthetic: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Record<'a> {
    /// The index of the event, and its sample.
    Sample(usize, Sample<'a>),
    Mmap(Mmap<'a>),
    Comm(Comm<'a>),
    Fork(Task),
    Exit(Task),
    Lost(u64),
    LostSamples(u64),
    Throttle,
    Other,
}

impl<'a> Record<'a> {
    /// Reads any record but a sample, whose layout depends on its event.
    pub(crate) fn parse_side_band(raw: Raw<'a>) -> Option<Self> {
        let mut c = Cursor(raw.body());
        let is_exec = raw.misc & misc::EXEC != 0;
        Some(match raw.kind {
            kind::MMAP | kind::MMAP2 => Self::Mmap(Mmap::parse(raw)?),
            kind::COMM => Self::Comm(Comm { pid: c.u32()? as i32, tid: c.u32()? as i32, name: c.text(), is_exec }),
            kind::FORK | kind::EXIT => {
                let mut id = || c.u32().map(|id| id as i32);
                let task = Task { pid: id()?, parent_pid: id()?, tid: id()?, parent_tid: id()?, is_synthetic: is_exec };
                if raw.kind == kind::FORK { Self::Fork(task) } else { Self::Exit(task) }
            }
            kind::LOST => Self::Lost(c.words(2)?.get(1)?),
            kind::LOST_SAMPLES => Self::LostSamples(c.u64()?),
            kind::THROTTLE => Self::Throttle,
            _ => Self::Other,
        })
    }
}

/// What ends each side-band record that droidperf writes: the TID, TIME, CPU and IDENTIFIER fields.
#[derive(Clone, Copy, Debug)]
pub struct Trailer {
    pub time: u64,
    pub id: u64,
}

impl Trailer {
    fn encode(self, pid: i32, tid: i32, out: &mut Vec<u8>) {
        [task_word(pid, tid), self.time, 0, self.id].into_iter().for_each(|word| out.put_u64(word));
    }
}

impl<'a> Mmap<'a> {
    fn parse(raw: Raw<'a>) -> Option<Self> {
        let mut c = Cursor(raw.body());
        let (pid, tid) = (c.u32()? as i32, c.u32()? as i32);
        let mut map = Self { pid, tid, start: c.u64()?, length: c.u64()?, offset: c.u64()?, ..Self::default() };
        if raw.misc & misc::MODE == misc::KERNEL {
            map.pid = -1;
        }
        if raw.kind == kind::MMAP2 {
            let identity = c.take(24)?;
            if raw.misc & misc::MMAP_BUILD_ID != 0 {
                map.build_id = identity.get(4..4 + usize::from(identity[0]))?;
            } else {
                map.inode = Cursor(&identity[8..]).u64()?;
            }
            map.prot = c.u64()? as u32;
        } else if raw.misc & misc::EXEC == 0 {
            map.prot = PROT_EXEC;
        }
        map.path = c.text();
        Some(map)
    }

    pub fn encode(&self, trailer: Trailer, out: &mut Vec<u8>) {
        const MAP_PRIVATE: u32 = 2;
        let (kind, misc) = match (self.pid, self.build_id) {
            (-1, _) => (kind::MMAP, misc::KERNEL),
            (_, []) => (kind::MMAP2, misc::USER),
            _ => (kind::MMAP2, misc::USER | misc::MMAP_BUILD_ID),
        };
        encode(out, kind, misc, |out| {
            let words = [task_word(self.pid, self.tid), self.start, self.length, self.offset];
            words.into_iter().for_each(|word| out.put_u64(word));
            if kind == kind::MMAP2 {
                let end = out.len() + 24;
                if self.build_id.is_empty() {
                    out.put_u64(0);
                    out.put_u64(self.inode);
                } else {
                    out.put_counted(self.build_id);
                }
                out.resize(end, 0);
                out.put_u32(self.prot);
                out.put_u32(MAP_PRIVATE);
            }
            out.put_text(&self.path, 8);
            trailer.encode(self.pid, self.tid, out);
        });
    }
}

impl Comm<'_> {
    pub fn encode(&self, trailer: Trailer, out: &mut Vec<u8>) {
        encode(out, kind::COMM, if self.is_exec { misc::EXEC } else { 0 }, |out| {
            out.put_u64(task_word(self.pid, self.tid));
            out.put_text(&self.name, 8);
            trailer.encode(self.pid, self.tid, out);
        });
    }
}

pub fn encode_lost(count: u64, trailer: Trailer, out: &mut Vec<u8>) {
    encode(out, kind::LOST, 0, |out| {
        out.put_u64(trailer.id);
        out.put_u64(count);
        trailer.encode(-1, -1, out);
    });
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
