//! Reads the clock that records are stamped with.

use dp_args::Clock;
use nix::time::{ClockId, clock_gettime};

/// The clock's time now, in nanoseconds.
pub fn read_clock(clock: Clock) -> u64 {
    let Ok(time) = clock_gettime(ClockId::from_raw(clock.id() as _)) else { return 0 };
    time.tv_sec() as u64 * 1_000_000_000 + time.tv_nsec() as u64
}
