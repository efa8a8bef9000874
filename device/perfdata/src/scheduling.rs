//! The fields of the scheduler's tracepoints, found once by name.

use crate::tracing::{Field, Format};

/// In `prev_state` of `sched_switch`: the thread cannot be woken by a signal.
pub const UNINTERRUPTIBLE: u64 = 2;
/// Every state but "runnable" has one of these bits. The mark of a preemption lies above them.
pub const NOT_RUNNABLE: u64 = 0xff;

/// The name under which `record --wall` stores the switches into an uninterruptible wait.
pub const BLOCKED_SWITCHES: &str = "blocked-switches";
/// Those under which `record --why` stores the switches of all tasks while a target waits for a CPU, the changes of
/// frequency, the page faults that needed storage, and the paths of the files that blocked threads were found in.
pub const CPU_SWITCHES: &str = "cpu-switches";
pub const CPU_FREQUENCIES: &str = "cpu-frequencies";
pub const STORAGE_FAULTS: &str = "storage-faults";
pub const AWAITED_FILES: &str = "awaited-files";

/// In `common_flags`: a hard interrupt, or an NMI.
const IN_HARD_INTERRUPT: u64 = 0x08 | 0x40;
const IN_SOFT_INTERRUPT: u64 = 0x10;
pub const IN_INTERRUPT: u64 = IN_HARD_INTERRUPT | IN_SOFT_INTERRUPT;

/// What the CPU was running when it woke a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Waking {
    Thread,
    /// Only the kernel's stack tells whose work that is. A thread runs one itself to deliver a packet on loopback.
    SoftInterrupt,
    /// The sample's thread and stack are only those that were interrupted.
    HardInterrupt,
}

/// One thread, or an interrupt, has made another thread runnable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wakeup {
    pub woken_tid: i32,
    pub by: Waking,
}

/// Reads the payloads of `sched_waking` and `sched_wakeup`.
#[derive(Clone, Debug)]
pub struct WakeupFields {
    pid: Field,
    flags: Field,
}

impl WakeupFields {
    pub fn of(format: &Format) -> Option<Self> {
        Some(Self { pid: format.field("pid")?.clone(), flags: format.field("common_flags")?.clone() })
    }

    #[inline]
    pub fn read(&self, payload: &[u8]) -> Option<Wakeup> {
        let by = match self.flags.number(payload)? {
            flags if flags & IN_HARD_INTERRUPT != 0 => Waking::HardInterrupt,
            flags if flags & IN_SOFT_INTERRUPT != 0 => Waking::SoftInterrupt,
            _ => Waking::Thread,
        };
        Some(Wakeup { woken_tid: self.pid.number(payload)? as i32, by })
    }
}

/// A CPU has gone from the sample's thread to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Handover {
    /// The thread that leaves could have run on.
    pub is_preemption: bool,
    /// As the kernel counts: below 100 is real-time, and 120 is a nice value of 0.
    pub priority: i16,
    pub next_tid: i32,
    pub next_priority: i16,
}

/// Reads the payloads of `sched_switch`.
#[derive(Clone, Debug)]
pub struct SwitchFields {
    pub comm: Field,
    /// The sample's own is -1 at the last switch of a thread that has ended.
    pub tid: Field,
    state: Field,
    priority: Field,
    next_tid: Field,
    next_priority: Field,
}

impl SwitchFields {
    pub fn of(format: &Format) -> Option<Self> {
        let field = |name| format.field(name).cloned();
        Some(Self {
            comm: field("prev_comm")?,
            tid: field("prev_pid")?,
            state: field("prev_state")?,
            priority: field("prev_prio")?,
            next_tid: field("next_pid")?,
            next_priority: field("next_prio")?,
        })
    }

    #[inline]
    pub fn read(&self, payload: &[u8]) -> Option<Handover> {
        Some(Handover {
            is_preemption: self.state.number(payload)? & NOT_RUNNABLE == 0,
            priority: self.priority.number(payload)? as i16,
            next_tid: self.next_tid.number(payload)? as i32,
            next_priority: self.next_priority.number(payload)? as i16,
        })
    }
}
