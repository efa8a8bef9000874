//! Gets the thread that drains the rings onto a CPU soon, however busy the target is.
#![allow(unsafe_code)]

use nix::libc;

const HIGHEST_NICE: i32 = -20;
const RESET_ON_FORK: u64 = 1;
/// From Linux 6.12, a thread that asks for short turns gets them sooner. That needs no privilege.
const SHORT_TURN_NANOSECONDS: u64 = 500_000;

/// The kernel's `sched_attr`, as first published.
#[repr(C, align(8))]
#[derive(Clone, Copy, Debug, Default)]
struct Scheduling {
    size: u32,
    policy: u32,
    flags: u64,
    nice: i32,
    priority: u32,
    runtime: u64,
    deadline: u64,
    period: u64,
}

impl Scheduling {
    fn of_this_thread() -> Option<Self> {
        let mut current = Self::default();
        // SAFETY: the kernel writes no more than the size that it is given.
        let status = unsafe { libc::syscall(libc::SYS_sched_getattr, 0, &raw mut current, size_of::<Self>(), 0) };
        (status == 0).then_some(current)
    }

    fn apply(mut self) -> bool {
        self.size = size_of::<Self>() as u32;
        // SAFETY: the kernel reads `size` bytes.
        unsafe { libc::syscall(libc::SYS_sched_setattr, 0, &raw mut self, 0) == 0 }
    }
}

/// While it lives, this thread and those that it starts are favoured. Fork a workload before.
#[derive(Debug)]
pub(crate) struct Priority {
    original: Option<Scheduling>,
    pub is_high: bool,
    is_urgent: bool,
}

impl Priority {
    pub fn raise() -> Self {
        let original = Scheduling::of_this_thread();
        let mut is_high = false;
        if let Some(original) = original {
            let eager = Scheduling { runtime: SHORT_TURN_NANOSECONDS, ..original };
            is_high = Scheduling { nice: HIGHEST_NICE, ..eager }.apply();
            if !is_high {
                eager.apply();
            }
        }
        Self { original, is_high, is_urgent: false }
    }

    /// Puts this thread ahead of any number of ordinary ones, if that is allowed. It then interrupts the
    /// target even while another CPU is idle, so this is for when a high priority has not been enough.
    pub fn make_urgent(&mut self) {
        if !std::mem::replace(&mut self.is_urgent, true) {
            let policy = libc::SCHED_FIFO as u32;
            Scheduling { policy, priority: 1, flags: RESET_ON_FORK, ..Scheduling::default() }.apply();
        }
    }
}

impl Drop for Priority {
    fn drop(&mut self) {
        if let Some(original) = self.original {
            original.apply();
        }
    }
}
