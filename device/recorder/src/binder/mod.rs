//! What `--binder` adds to a recording. The host follows the calls; this gathers them, and what can name them.

mod events;
mod interfaces;
mod own;
mod parcel;
mod pending;
mod planning;

pub use pending::PendingCalls;
pub use planning::add_events;
