//! Everything that talks to the kernel: from an event's name to its counts or its ring of samples.
#![cfg(target_os = "linux")]

pub mod android;
mod barrier;
pub mod catalogue;
mod clock;
mod counters;
mod error;
mod hotplug;
mod merge;
mod open;
pub mod pmu;
mod priority;
pub mod probe;
mod process;
pub mod procfs;
mod resolve;
mod ring;
mod ring_size;
mod rings;
mod sampler;
pub mod scaling;
mod session;
mod signals;
mod spec;
pub mod syntax;
mod sys;
pub mod system;
mod targets;
mod terms;
pub mod tracefs;
mod workload;

pub use clock::read_clock;
pub use counters::{Counters, Tally};
pub use error::{Error, Kind, Result};
pub use open::{Place, try_open};
pub use process::{inherited_file, pass_to_children, spawn_with_signals, terminal_size};
pub use resolve::{Resolved, resolve};
pub use ring_size::{Wait, free_memory};
pub use rings::{Lane, Rings, time_of};
pub use sampler::Sampler;
pub use session::{Session, Supervision};
pub use signals::{Signals, Wake};
pub use spec::{Spec, highest_precision};
pub use targets::{Instrument, Targets, Task};
pub use workload::Outcome;
