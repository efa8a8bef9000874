//! Snapshots of a recording that is still running: passes SIGUSR2 on, and pulls each file that comes of it.

use std::path::Path;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use anyhow::Result;
use dp_adb::Device;
use dp_args::note;
use dp_args::protocol::snapshot_name;

use super::libraries::cache_libraries;
use super::origin::Origin;
use super::output::Output;

/// A snapshot may also be caused on the device, so the host has to look.
const INTERVAL: Duration = Duration::from_millis(500);

/// Moves the snapshots of one recording from the device to the host, in order.
pub struct Snapshots<'a> {
    pub device: &'a Device,
    pub origin: &'a Origin,
    /// The recording's names there and here.
    pub remote: &'a str,
    pub local: &'a str,
    pub symfs: &'a [String],
}

impl Snapshots<'_> {
    /// Pulls snapshots while `record` runs, and those that are left when it has ended.
    pub fn pull_during<T>(&self, record: impl FnOnce() -> T) -> T {
        let (is_recording, ended) = channel::<()>();
        std::thread::scope(|scope| {
            scope.spawn(move || {
                let mut number = 1;
                let mut has_ended = false;
                while !has_ended {
                    has_ended = ended.recv_timeout(INTERVAL) != Err(RecvTimeoutError::Timeout);
                    while self.device.has_content(&snapshot_name(self.remote, number)).unwrap_or(false) {
                        self.pull_or_warn(number);
                        number += 1;
                    }
                }
            });
            let result = record();
            drop(is_recording);
            result
        })
    }

    fn pull_or_warn(&self, number: u32) {
        let remote = snapshot_name(self.remote, number);
        // A Ctrl-C that ends the recording breaks off a transfer, so each gets a second try.
        if let Err(error) = self.pull(&remote, number).or_else(|_| self.pull(&remote, number)) {
            note!("warning: {error:#}. The snapshot stays on the device; get it with: droidperf pull {remote}");
        }
    }

    fn pull(&self, remote: &str, number: u32) -> Result<()> {
        let output = Output::create(Path::new(&snapshot_name(self.local, number)))?;
        let recording = self.origin.pull_recording(remote, output)?;
        cache_libraries(self.origin, &recording.header, self.symfs)?;
        self.device.remove(remote)
    }
}
