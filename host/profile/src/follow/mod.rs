//! Follows threads through a recording, to learn what no single sample says. It records what happened, and rewrites
//! no stack.
//!
//! Each kind of state is pure logic: `dp_schedule` (on or off the CPU, and who woke it), `binder` (whose call it
//! serves), `sections` (its trace markers), `files` (what it is blocked on) and `calls` (the probes of timed functions).
//! `follower` feeds all but the last by the events' roles.

mod binder;
mod calls;
mod caveats;
mod cpus;
mod files;
mod follower;
mod frames;
mod sections;
mod sightings;

pub(crate) use calls::TimedFunctions;
pub(crate) use follower::Follower;
