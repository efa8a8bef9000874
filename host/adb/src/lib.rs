//! Devices, through the user's adb server. adb_client has no time-outs, loses exit statuses and
//! quotes nothing, so every call goes through the wrappers here.

mod deploy;
mod device;
mod server;
mod supervised;
mod watchdog;

pub use device::{Device, staged_file};
pub use supervised::{Disconnected, Streams};
