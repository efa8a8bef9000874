//! Follows threads through a recording, to learn what no single sample says.
//!
//! Each kind of state is pure logic in a file of its own: `schedule` (on or off the CPU, and who woke
//! it), `binder` (whose call it serves), `handover` (who waits for its work) and `gaps` (when records
//! were lost). `follower` feeds them by the events' `roles`, and `ledger` enters what comes out. `calls`
//! pairs the probes of timed functions.

mod binder;
mod calls;
mod caveats;
mod follower;
mod frames;
mod gaps;
mod handover;
mod ledger;
mod losses;
mod roles;
mod schedule;
mod stretch;

pub(crate) use calls::TimedFunctions;
pub(crate) use follower::Follower;
pub(crate) use ledger::{Books, Tasks};
