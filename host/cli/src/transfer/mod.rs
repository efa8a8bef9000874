//! Brings a recording and its libraries from the device to the host.

mod libraries;
mod origin;
mod output;
mod repair;

pub use libraries::{Wanted, cache_libraries};
pub use origin::Origin;
pub use output::Output;
