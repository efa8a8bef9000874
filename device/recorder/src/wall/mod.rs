//! What `--wall` and `--binder` add to a recording. The host works out the times; this only gathers.

mod binder;
mod events;
mod sleepers;
mod snapshot;
mod wakeups;

pub use events::{add_events, with_clock};
pub use sleepers::Sleepers;
