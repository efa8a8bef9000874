//! The fields of the scheduler's and the binder driver's tracepoints, found once by name.

use crate::tracing::{Field, Format};

/// In `prev_state` of `sched_switch`: the thread cannot be woken by a signal.
pub const UNINTERRUPTIBLE: u64 = 2;
/// Every state but "runnable" has one of these bits. The mark of a preemption lies above them.
pub const NOT_RUNNABLE: u64 = 0xff;

/// The name under which `record --wall` stores the switches into an uninterruptible wait.
pub const BLOCKED_SWITCHES: &str = "blocked-switches";
/// In `cmd` of `binder_return`: BR_DEAD_REPLY, BR_FAILED_REPLY and BR_FROZEN_REPLY.
pub const NO_REPLY: [u64; 3] = [0x7205, 0x7211, 0x7212];

/// In `common_flags`: a hard interrupt, or an NMI.
const IN_HARD_INTERRUPT: u64 = 0x08 | 0x40;
pub const IN_SOFT_INTERRUPT: u64 = 0x10;
/// In `flags` of `binder_transaction`.
const ONE_WAY: u64 = 1;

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

/// A binder call or reply that a thread has sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transaction {
    /// The receiver's `binder_transaction_received` has the same.
    pub id: u32,
    pub to_pid: i32,
    pub code: u32,
    pub is_reply: bool,
    pub is_one_way: bool,
}

/// Reads the payloads of `binder_transaction`.
#[derive(Clone, Debug)]
pub struct TransactionFields {
    id: Field,
    to_pid: Field,
    code: Field,
    reply: Field,
    flags: Field,
}

/// The field that joins a transaction to its receipt.
pub fn transaction_id(format: &Format) -> Option<Field> {
    format.field("debug_id").cloned()
}

impl TransactionFields {
    pub fn of(format: &Format) -> Option<Self> {
        let field = |name| format.field(name).cloned();
        Some(Self {
            id: transaction_id(format)?,
            to_pid: field("to_proc")?,
            code: field("code")?,
            reply: field("reply")?,
            flags: field("flags")?,
        })
    }

    pub fn read(&self, payload: &[u8]) -> Option<Transaction> {
        Some(Transaction {
            id: self.id.number(payload)? as u32,
            to_pid: self.to_pid.number(payload)? as i32,
            code: self.code.number(payload)? as u32,
            is_reply: self.reply.number(payload)? != 0,
            is_one_way: self.flags.number(payload)? & ONE_WAY != 0,
        })
    }
}
