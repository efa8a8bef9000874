//! `security.perf_harden`. Setting it to 0 makes init open perf events to shell, on kernels without SELinux
//! hooks, and copy two `debug.` properties to the kernel's limits.

use std::fs::File;
use std::io::Write;
use std::time::{Duration, Instant};

use dp_args::note;
use dp_events::android::{property, set_property};
use dp_events::system::{kernel_setting, read_line};

const PROPERTY: &str = "security.perf_harden";
/// Has a line `NAME=VALUE` for each property, as it was before the first of the runs that rely on it.
const MARKER: &str = "/data/local/tmp/droidperf.unhardened";
/// Android 10 brought the `debug.` properties.
const FIRST_SDK_WITH_LIMITS: u32 = 29;

/// A limit of the kernel's, and the least that a job needs it to be.
#[derive(Clone, Copy, Debug)]
pub struct Limit {
    pub setting: &'static str,
    pub least: u64,
}

impl Limit {
    fn is_too_low(&self) -> bool {
        kernel_setting(self.setting).is_some_and(|value| (value as u64) < self.least)
    }

    fn property(&self) -> String {
        format!("debug.{}", self.setting)
    }
}

pub fn is_hardened() -> bool {
    kernel_setting("perf_event_paranoid").is_some_and(|level| level > 2)
}

/// init changes the kernel's settings a little later.
fn wait_for_init(has_reacted: &dyn Fn() -> bool) {
    let limit = Instant::now() + Duration::from_secs(3);
    while !has_reacted() && Instant::now() < limit {
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Keeps the properties changed. Runs share a lock on the marker, and the last to leave restores them.
/// The marker of a run that was killed makes the next one do so.
pub struct Unhardened {
    marker: File,
    was_hardened: bool,
}

impl Unhardened {
    /// Joins the runs that rely on changed properties, if there are any.
    pub fn join() -> Option<Self> {
        let marker = File::options().append(true).open(MARKER).ok()?;
        marker.lock_shared().ok()?;
        Some(Self { marker, was_hardened: false })
    }

    /// `None` if nothing needs to change, or if this Android cannot change it.
    pub fn arrange(limits: &[Limit]) -> Option<Self> {
        let mut too_low: Vec<_> = limits.iter().filter(|limit| limit.is_too_low()).collect();
        let was_hardened = is_hardened();
        let sdk = || property("ro.build.version.sdk").and_then(|level| level.parse().ok()).unwrap_or(0);
        if !too_low.is_empty() && sdk() < FIRST_SDK_WITH_LIMITS {
            too_low.clear();
        }
        if !was_hardened && too_low.is_empty() {
            return None;
        }
        let mut changes: Vec<_> = too_low.iter().map(|limit| (limit.property(), limit.least.to_string())).collect();
        changes.push((PROPERTY.to_owned(), "0".to_owned()));
        let mut before = String::new();
        for (name, _) in &changes {
            before += &format!("{name}={}\n", property(name).unwrap_or_default());
        }
        File::options().append(true).create(true).open(MARKER).ok()?;
        let mut guard = Self::join()?;
        guard.marker.write_all(before.as_bytes()).ok()?;
        if changes.iter().all(|(name, value)| set_property(name, value)) {
            let purpose = if was_hardened { "use perf events" } else { "sample at this rate, with large rings" };
            note!("note: set {PROPERTY} to 0, so that shell may {purpose}");
            guard.was_hardened = was_hardened;
            wait_for_init(&|| !is_hardened() && !too_low.iter().any(|limit| limit.is_too_low()));
        }
        Some(guard)
    }

    fn restore(&self, before: &str) {
        let mut hardening = "1";
        // The earliest line for a property is the true one, so it must win.
        for (name, value) in before.lines().rev().filter_map(|line| line.split_once('=')) {
            if name == PROPERTY {
                hardening = if value == "0" { "0" } else { "1" };
            } else if name.starts_with("debug.perf_") {
                set_property(name, value);
            }
        }
        if property(PROPERTY).as_deref() == Some("0") && set_property(PROPERTY, hardening) {
            note!("note: restored {PROPERTY} to {hardening}");
            if self.was_hardened && hardening == "1" {
                // Otherwise init could shut out a run that starts right now.
                wait_for_init(&is_hardened);
            }
        }
    }
}

impl Drop for Unhardened {
    fn drop(&mut self) {
        let is_last = self.marker.unlock().is_ok() && self.marker.try_lock().is_ok();
        if is_last && let Some(before) = read_line(MARKER) {
            self.restore(&before);
            let _ = std::fs::remove_file(MARKER);
        }
    }
}
