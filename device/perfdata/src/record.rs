//! The records of the data section, each with its reader beside its writer.

use std::borrow::Cow;

use crate::raw::task_word;
pub use crate::raw::{MAX_SIZE, Raw, context, encode, kind, misc};
use crate::{Cursor, Put, Sample};

pub const PROT_EXEC: u32 = 4;
/// simpleperf's mark on a map that stands for JIT-compiled code.
pub const PROT_JIT: u32 = 0x4000;
/// droidperf's mark on the map of a memfd that holds an ELF file.
pub const PROT_FILE: u32 = 0x8000;

/// droidperf's mark on a map that is stored only because a sample's data address lies in it.
pub const PROT_DATA: u32 = 0x1_0000;
/// droidperf's mark in the `misc` of a COMM record, which the kernel sets only in samples.
const NAMES_PROCESS: u16 = misc::EXACT_IP;

/// A file, or anonymous memory, that a process has mapped.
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

/// A thread's new name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Comm<'a> {
    pub pid: i32,
    pub tid: i32,
    pub name: Cow<'a, str>,
    pub is_exec: bool,
}

/// A thread that has started or exited.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Task {
    pub pid: i32,
    pub parent_pid: i32,
    pub tid: i32,
    pub parent_tid: i32,
    /// perf describes running tasks with made-up forks, whose memory is not the parent's.
    pub is_synthetic: bool,
}

/// Which way a thread went at a context switch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    In,
    Out,
    /// Out, though it could have run on.
    Preempted,
}

/// A thread that has been given a CPU, or has left it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Switch {
    pub pid: i32,
    pub tid: i32,
    pub time: u64,
    pub direction: Direction,
}

/// A record, decoded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Record<'a> {
    /// The index of the event, and its sample.
    Sample(usize, Sample<'a>),
    Mmap(Mmap<'a>),
    Comm(Comm<'a>),
    /// A process's name from its command line. Its main thread's own name follows, so other tools lose nothing.
    ProcessName(Comm<'a>),
    Fork(Task),
    Exit(Task),
    Switch(Switch),
    Lost(u64),
    LostSamples(u64),
    Throttle,
    Other,
}

impl<'a> Record<'a> {
    /// Writes a record that describes a task or its memory. The recorder makes up no others.
    pub fn encode_description(&self, trailer: Trailer, out: &mut Vec<u8>) {
        match self {
            Self::Mmap(map) => map.encode(trailer, out),
            Self::Comm(comm) => comm.encode(trailer, out),
            Self::ProcessName(comm) => comm.encode_as(NAMES_PROCESS, trailer, out),
            _ => {}
        }
    }

    /// Reads any record but a sample or a switch, whose layouts depend on their events.
    pub(crate) fn parse_side_band(raw: Raw<'a>) -> Option<Self> {
        let mut c = Cursor(raw.body());
        let is_exec = raw.misc & misc::EXEC != 0;
        Some(match raw.kind {
            kind::MMAP | kind::MMAP2 => Self::Mmap(Mmap::parse(raw)?),
            kind::COMM => {
                let comm = Comm { pid: c.u32()? as i32, tid: c.u32()? as i32, name: c.text(), is_exec };
                if raw.misc & NAMES_PROCESS == 0 { Self::Comm(comm) } else { Self::ProcessName(comm) }
            }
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
        out.put_words(&[task_word(pid, tid), self.time, 0, self.id]);
    }
}

impl Direction {
    pub(crate) fn of(raw: Raw<'_>) -> Self {
        if raw.misc & misc::SWITCH_OUT == 0 {
            Self::In
        } else if raw.misc & misc::SWITCH_OUT_PREEMPT == 0 {
            Self::Out
        } else {
            Self::Preempted
        }
    }
}

impl Switch {
    /// A switch of no thread, by which the recorder says that it was still watching at `time`.
    pub fn tick(time: u64) -> Self {
        Self { pid: -1, tid: -1, time, direction: Direction::In }
    }

    pub fn encode(&self, event_id: u64, out: &mut Vec<u8>) {
        let misc = match self.direction {
            Direction::In => 0,
            Direction::Out => misc::SWITCH_OUT,
            Direction::Preempted => misc::SWITCH_OUT | misc::SWITCH_OUT_PREEMPT,
        };
        let trailer = Trailer { time: self.time, id: event_id };
        encode(out, kind::SWITCH, misc, |out| trailer.encode(self.pid, self.tid, out));
    }
}

impl<'a> Mmap<'a> {
    fn parse(raw: Raw<'a>) -> Option<Self> {
        let mut c = Cursor(raw.body());
        let pid = c.u32()? as i32;
        let tid = c.u32()? as i32;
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
            _ if self.prot == PROT_DATA => (kind::MMAP2, misc::USER | misc::EXEC),
            (_, []) => (kind::MMAP2, misc::USER),
            _ => (kind::MMAP2, misc::USER | misc::MMAP_BUILD_ID),
        };
        encode(out, kind, misc, |out| {
            out.put_words(&[task_word(self.pid, self.tid), self.start, self.length, self.offset]);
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
        self.encode_as(if self.is_exec { misc::EXEC } else { 0 }, trailer, out);
    }

    fn encode_as(&self, misc: u16, trailer: Trailer, out: &mut Vec<u8>) {
        encode(out, kind::COMM, misc, |out| {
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
