//! Follows threads through a recording, to learn what no single sample says. It records what happened, and rewrites
//! no stack.
//!
//! Each kind of state is pure logic: `dp_schedule` (on or off the CPU, and who woke it), `binder` (whose call it
//! serves) and `calls` (the probes of timed functions). `follower` feeds the first two by the events' roles.

mod binder;
mod calls;
mod caveats;
mod follower;
mod frames;
mod sightings;
mod tasks;

pub(crate) use calls::TimedFunctions;
pub(crate) use follower::Follower;
pub(crate) use tasks::Tasks;
