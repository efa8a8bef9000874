//! `perf_event_attr` and its constants: one definition for the kernel and for files.

use crate::{Cursor, Put};

/// The types of events.
pub mod kind {
    pub const HARDWARE: u32 = 0;
    pub const SOFTWARE: u32 = 1;
    pub const TRACEPOINT: u32 = 2;
    pub const CACHE: u32 = 3;
    pub const RAW: u32 = 4;
}

/// Bits of `sample_type`.
pub mod field {
    pub const IP: u64 = 1 << 0;
    pub const TID: u64 = 1 << 1;
    pub const TIME: u64 = 1 << 2;
    pub const ADDR: u64 = 1 << 3;
    pub const READ: u64 = 1 << 4;
    pub const CALLCHAIN: u64 = 1 << 5;
    pub const ID: u64 = 1 << 6;
    pub const CPU: u64 = 1 << 7;
    pub const PERIOD: u64 = 1 << 8;
    pub const STREAM_ID: u64 = 1 << 9;
    pub const RAW: u64 = 1 << 10;
    pub const BRANCH_STACK: u64 = 1 << 11;
    pub const REGS_USER: u64 = 1 << 12;
    pub const STACK_USER: u64 = 1 << 13;
    pub const IDENTIFIER: u64 = 1 << 16;
}

/// Bits of `read_format`.
pub mod read {
    pub const TIME_ENABLED: u64 = 1 << 0;
    pub const TIME_RUNNING: u64 = 1 << 1;
    pub const ID: u64 = 1 << 2;
    pub const GROUP: u64 = 1 << 3;
    pub const LOST: u64 = 1 << 4;
}

/// Bits of `flags`.
pub mod flag {
    pub const DISABLED: u64 = 1 << 0;
    pub const INHERIT: u64 = 1 << 1;
    pub const EXCLUDE_USER: u64 = 1 << 4;
    pub const EXCLUDE_KERNEL: u64 = 1 << 5;
    pub const EXCLUDE_HV: u64 = 1 << 6;
    pub const EXCLUDE_IDLE: u64 = 1 << 7;
    pub const MMAP: u64 = 1 << 8;
    pub const COMM: u64 = 1 << 9;
    pub const FREQ: u64 = 1 << 10;
    pub const ENABLE_ON_EXEC: u64 = 1 << 12;
    pub const TASK: u64 = 1 << 13;
    pub const WATERMARK: u64 = 1 << 14;
    pub const MMAP_DATA: u64 = 1 << 17;
    pub const SAMPLE_ID_ALL: u64 = 1 << 18;
    pub const EXCLUDE_CALLCHAIN_USER: u64 = 1 << 22;
    pub const MMAP2: u64 = 1 << 23;
    pub const COMM_EXEC: u64 = 1 << 24;
    pub const USE_CLOCKID: u64 = 1 << 25;
    pub const CONTEXT_SWITCH: u64 = 1 << 26;
    pub const BUILD_ID: u64 = 1 << 34;
}

pub const CPU_CYCLES: u64 = 0;
pub const INSTRUCTIONS: u64 = 1;
pub const CACHE_REFERENCES: u64 = 2;
pub const CACHE_MISSES: u64 = 3;
pub const BRANCHES: u64 = 4;
pub const BRANCH_MISSES: u64 = 5;
pub const CPU_CLOCK: u64 = 0;
pub const TASK_CLOCK: u64 = 1;
pub const CONTEXT_SWITCHES: u64 = 3;
pub const CPU_MIGRATIONS: u64 = 4;
pub const MAJOR_FAULTS: u64 = 6;
pub const DUMMY: u64 = 9;
const PRECISION_SHIFT: u32 = 15;

/// Hardware events by `config`. The first name is the one shown.
pub const HARDWARE_NAMES: [&[&str]; 10] = [
    &["cycles", "cpu-cycles"],
    &["instructions"],
    &["cache-references"],
    &["cache-misses"],
    &["branches", "branch-instructions"],
    &["branch-misses"],
    &["bus-cycles"],
    &["stalled-cycles-frontend", "idle-cycles-frontend"],
    &["stalled-cycles-backend", "idle-cycles-backend"],
    &["ref-cycles"],
];

/// Software events by `config`.
pub const SOFTWARE_NAMES: [&[&str]; 10] = [
    &["cpu-clock"],
    &["task-clock"],
    &["page-faults", "faults"],
    &["context-switches", "cs"],
    &["cpu-migrations", "migrations"],
    &["minor-faults"],
    &["major-faults"],
    &["alignment-faults"],
    &["emulation-faults"],
    &["dummy"],
];

/// The kernel's layout at 112 bytes: the largest that every perf and simpleperf accepts in a file.
#[repr(C, align(8))]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Attr {
    pub kind: u32,
    pub size: u32,
    pub config: u64,
    /// A frequency when `flag::FREQ` is set.
    pub sample_period: u64,
    pub sample_type: u64,
    pub read_format: u64,
    pub flags: u64,
    pub wakeup: u32,
    pub bp_type: u32,
    pub config1: u64,
    pub config2: u64,
    pub branch_sample_type: u64,
    pub sample_regs_user: u64,
    pub sample_stack_user: u32,
    pub clockid: u32,
    pub sample_regs_intr: u64,
    pub aux_watermark: u32,
    pub sample_max_stack: u16,
    pub reserved: u16,
}

impl Attr {
    pub const SIZE: usize = size_of::<Self>();

    pub fn new(kind: u32, config: u64) -> Self {
        Self { kind, config, size: Self::SIZE as u32, ..Self::default() }
    }

    pub fn has(&self, flag: u64) -> bool {
        self.flags & flag != 0
    }

    #[inline]
    pub fn samples(&self, field: u64) -> bool {
        self.sample_type & field != 0
    }

    pub fn precision(&self) -> u8 {
        (self.flags >> PRECISION_SHIFT & 3) as u8
    }

    pub fn set_precision(&mut self, level: u8) {
        self.flags = self.flags & !(3 << PRECISION_SHIFT) | u64::from(level & 3) << PRECISION_SHIFT;
    }

    /// The same event at the same privilege levels, whatever its name, rate or precision.
    pub fn counts_the_same_as(&self, other: &Self) -> bool {
        let levels = |attr: &Self| [flag::EXCLUDE_USER, flag::EXCLUDE_KERNEL].map(|level| attr.has(level));
        // A tracepoint's id lasts one boot, and the probes of one PMU share their `config`.
        let is_fixed = matches!(self.kind, kind::HARDWARE | kind::SOFTWARE | kind::CACHE | kind::RAW);
        is_fixed && self.kind == other.kind && self.config == other.config && levels(self) == levels(other)
    }

    /// Whether the event counts nanoseconds.
    pub fn is_clock(&self) -> bool {
        self.kind == kind::SOFTWARE && self.config <= TASK_CLOCK
    }

    /// Whether the event occurs each time a thread leaves the CPU.
    pub fn counts_switches(&self) -> bool {
        self.kind == kind::SOFTWARE && self.config == CONTEXT_SWITCHES
    }

    /// The name of an event whose file gives it none.
    pub fn generic_name(&self) -> String {
        let table: &[&[&str]] = match self.kind {
            kind::HARDWARE => &HARDWARE_NAMES,
            kind::SOFTWARE => &SOFTWARE_NAMES,
            _ => &[],
        };
        // The top half of a generic event's config names a PMU.
        match table.get(self.config as u32 as usize) {
            Some(names) => names[0].to_owned(),
            None if self.kind == kind::RAW => format!("r{:x}", self.config),
            None => format!("type={},config={:#x}", self.kind, self.config),
        }
    }

    /// Reads an attr of any age: missing fields are zero, and newer ones are left out.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let mut padded = bytes[..bytes.len().min(Self::SIZE)].to_vec();
        padded.resize(Self::SIZE, 0);
        let mut c = Cursor(&padded);
        Some(Self {
            kind: c.u32()?,
            size: c.u32().map(|_| Self::SIZE as u32)?,
            config: c.u64()?,
            sample_period: c.u64()?,
            sample_type: c.u64()?,
            read_format: c.u64()?,
            flags: c.u64()?,
            wakeup: c.u32()?,
            bp_type: c.u32()?,
            config1: c.u64()?,
            config2: c.u64()?,
            branch_sample_type: c.u64()?,
            sample_regs_user: c.u64()?,
            sample_stack_user: c.u32()?,
            clockid: c.u32()?,
            sample_regs_intr: c.u64()?,
            aux_watermark: c.u32()?,
            sample_max_stack: c.u16()?,
            reserved: 0,
        })
    }

    pub fn encode(&self, out: &mut Vec<u8>) {
        let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
        let words = [
            pair(self.kind, Self::SIZE as u32),
            self.config,
            self.sample_period,
            self.sample_type,
            self.read_format,
            self.flags,
            pair(self.wakeup, self.bp_type),
            self.config1,
            self.config2,
            self.branch_sample_type,
            self.sample_regs_user,
            pair(self.sample_stack_user, self.clockid),
            self.sample_regs_intr,
            pair(self.aux_watermark, self.sample_max_stack.into()),
        ];
        out.put_words(&words);
    }
}
