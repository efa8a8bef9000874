//! Counting events, in threads or on whole CPUs.

mod counters;
mod descriptor;
mod heirs;
mod lineage;
mod scaling;
mod site;

pub use counters::{Counters, Detail};
pub use scaling::Count;
pub use site::Tally;
