//! The fields of the scheduler's tracepoints, found once by name.

use crate::tracing::{Field, Format};

/// In `prev_state` of `sched_switch`: the thread cannot be woken by a signal.
pub const UNINTERRUPTIBLE: u64 = 2;
/// Every state but "runnable" has one of these bits. The mark of a preemption lies above them.
pub const NOT_RUNNABLE: u64 = 0xff;

/// The name under which `record --wall` stores the switches into an uninterruptible wait.
pub const BLOCKED_SWITCHES: &str = "blocked-switches";

/// In `common_flags`: a hard interrupt, or an NMI.
const IN_HARD_INTERRUPT: u64 = 0x08 | 0x40;
pub const IN_SOFT_INTERRUPT: u64 = 0x10;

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
