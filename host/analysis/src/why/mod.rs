//! Why operations were slow.
//!
//! `subjects` picks the slow ones and the ordinary ones. `walk` goes through each, and replaces every wait by what the
//! thread that it waited for did meanwhile, using the `histories` of the threads. `retries` tells which wake-ups were beside the
//! point. `causes` sums the pieces up, with `cpus` telling who kept a thread from running. `critical_path` makes stacks of the same pieces.

mod causes;
mod chains;
mod cpus;
mod critical_path;
mod histories;
mod monitors;
mod retries;
mod subjects;
#[cfg(test)]
mod tests;
mod walk;

pub use causes::{Behind, Cause, Episode, Explainer, Explanation, Link};
pub use cpus::Speed;
pub use critical_path::critical_path;
pub use monitors::monitor_waits;
pub use subjects::{Basis, Subject, subjects};
pub use walk::{CauseKind, Stuck};
