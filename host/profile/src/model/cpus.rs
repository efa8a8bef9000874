//! What the CPUs were doing while the target waited for one, and how fast they ran.

use dp_schedule::ThreadId;

/// A CPU has gone from one thread to another. A recording has only those while a target was waiting for a CPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CpuSwitch {
    pub time: u64,
    /// The thread that leaves. `None` if the CPU was idle.
    pub thread: Option<ThreadId>,
    /// As the kernel counts: below 100 is real-time, and 120 is a nice value of 0.
    pub priority: i16,
    pub next_tid: i32,
    pub next_priority: i16,
}

/// From `time` on, a CPU has this frequency.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frequency {
    pub time: u64,
    pub kilohertz: u32,
}

/// One CPU. Its lists are in time order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cpu {
    /// Its speed beside the others, where the fastest has 1024.
    pub capacity: Option<u32>,
    pub switches: Vec<CpuSwitch>,
    pub frequencies: Vec<Frequency>,
}

impl Cpu {
    pub fn kilohertz_at(&self, time: u64) -> Option<u32> {
        let known = self.frequencies.partition_point(|frequency| frequency.time <= time);
        Some(self.frequencies[known.checked_sub(1)?].kilohertz)
    }
}
