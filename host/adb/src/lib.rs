//! Devices, through the user's adb server. adb_client has no time-outs, loses exit statuses and
//! quotes nothing, so every call goes through the wrappers here.

mod deploy;
mod device;
mod server;
mod supervised;
mod watchdog;

pub use device::Device;
pub use supervised::{Disconnected, Streams};

/// A name that no other run of droidperf uses, here or on another host.
pub fn unique_name() -> String {
    format!("droidperf-{:012x}", fastrand::u64(..1 << 48))
}
