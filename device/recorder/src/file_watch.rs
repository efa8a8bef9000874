//! Names the file that a thread is blocked on.
//!
//! A descriptor may be closed and used again a moment after a read, so it is looked up while the thread still waits:
//! the kernel wakes the recorder as the thread blocks.

use std::time::{Duration, Instant};

use dp_args::Clock;
use dp_events::read_clock;
use dp_symbols::Arch;

use crate::system_call::SystemCall;
use crate::traced::Traced;

/// Asking /proc about a thread can take a scheduler's tick, and the rings wait meanwhile.
const LONGEST_LOOK: Duration = Duration::from_millis(5);

/// The recorder rests this many times as long as a round took, so as not to take the target's CPU.
const REST_FACTOR: u32 = 10;
const SHORTEST_REST: Duration = Duration::from_millis(2);

/// The system calls that move a file's data, and take its descriptor first: each form of read, write and fsync, and
/// ftruncate, fallocate, getdents64 and readahead.
fn takes_descriptor(call: &SystemCall) -> bool {
    let numbers: &[i16] = match call.arch {
        Arch::Arm64 => &[46, 47, 61, 63, 64, 65, 66, 67, 68, 69, 70, 82, 83, 84, 213, 286, 287],
        Arch::X86_64 => &[0, 1, 17, 18, 19, 20, 74, 75, 77, 187, 217, 277, 285, 295, 296, 327, 328],
        Arch::Arm => &[3, 4, 93, 118, 145, 146, 148, 180, 181, 194, 217, 225, 341, 352, 361, 362, 392, 393],
        Arch::X86 => &[3, 4, 93, 118, 145, 146, 148, 180, 181, 194, 220, 225, 314, 324, 333, 334, 378, 379],
        Arch::Ppc64le => &[],
    };
    numbers.iter().any(|&number| i64::from(number) == call.number)
}

/// The threads that have blocked since the last round.
#[derive(Debug)]
pub struct FileWatch {
    pub blocked_event: usize,
    event: usize,
    clock: Clock,
    /// Their tids, the latest last.
    blocked: Vec<i32>,
    /// Until then, a thread that blocks is no reason for a round.
    pub next_look: Instant,
}

impl FileWatch {
    /// Its samples are of `event`.
    pub fn new(blocked_event: usize, event: usize, clock: Clock) -> Self {
        Self { blocked_event, event, clock, blocked: Vec::new(), next_look: Instant::now() }
    }

    pub fn note_blocked(&mut self, tid: i32) {
        self.blocked.retain(|&other| other != tid);
        self.blocked.push(tid);
    }

    pub fn rest_after(&mut self, round: Duration) {
        self.next_look = Instant::now() + (round * REST_FACTOR).max(SHORTEST_REST);
    }

    /// The path, and a time at which the thread was waiting for it.
    fn awaited_by(&self, tid: i32) -> Option<(String, u64)> {
        let call = SystemCall::of(tid).filter(takes_descriptor)?;
        let path = std::fs::read_link(format!("/proc/{tid}/fd/{}", call.arguments[0] as i32)).ok()?;
        let time = read_clock(self.clock);
        (path.has_root() && SystemCall::of(tid)? == call).then(|| (path.to_string_lossy().into_owned(), time))
    }

    /// Adds a sample for each of those threads that is still waiting for a file.
    pub fn look(&mut self, out: &mut Traced) {
        let limit = Instant::now() + LONGEST_LOOK;
        for tid in std::mem::take(&mut self.blocked).into_iter().rev().take_while(|_| Instant::now() < limit) {
            if let Some((path, time)) = self.awaited_by(tid) {
                out.add_own(self.event, tid, time, format!("{path}\0").as_bytes());
            }
        }
    }
}
