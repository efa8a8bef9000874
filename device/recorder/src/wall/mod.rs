//! What `--wall` adds to a recording. The host works out the times; this only gathers.

mod events;
mod lookahead;
mod sleepers;
mod snapshot;
mod wakeups;

pub use events::{add_events, with_clock};
pub use lookahead::Lookahead;
pub use sleepers::Sleepers;
