//! Timing the calls of a function. The same code runs on device and host.
//!
//! [`code`] finds the instructions by which a function ends, which is where the recorder puts probes. A
//! [`Timed`] function says what each probe means, and is stored in the recording. [`Pairing`] turns the probes'
//! hits into calls, and a [`Tally`] sums those up into a [`Summary`].

pub mod code;
mod inlining;
mod pairing;
mod probes;
mod summary;
mod symbols;
mod tally;
mod unpaired;

pub use pairing::{Call, Hit, Pairing};
pub use probes::{FACT, Probe, Role, Timed, decode, encode};
pub use summary::{Fate, Percentiles, SlowCall, Summary, Unfinished, nearest_rank};
pub use symbols::{TimedSymbol, is_only_inlined, split_point};
pub use tally::Tally;
pub use unpaired::{Cause, HAD_NOT_RETURNED, Unpaired};
