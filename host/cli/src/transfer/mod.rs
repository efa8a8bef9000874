//! Brings a recording and its libraries from the device to the host.

mod claim;
mod libraries;
mod origin;
mod output;
mod repair;
mod snapshots;

pub use claim::Claim;
pub use libraries::{Wanted, cache_libraries};
pub use origin::Origin;
pub use output::Output;
pub use snapshots::Snapshots;
