//! `security.perf_harden`, which on kernels without SELinux hooks keeps all but root from perf events.

use std::fs::File;
use std::time::{Duration, Instant};

use dp_args::note;
use dp_args::protocol::WORK_FOLDER;
use dp_events::android::{property, set_property};
use dp_events::system::kernel_setting;

const PROPERTY: &str = "security.perf_harden";

/// Keeps the property at 0. Runs share a lock on a marker file, and the last to leave restores it.
/// The marker of a run that was killed makes the next one do so.
pub struct Unhardened(File);

fn marker() -> String {
    format!("{WORK_FOLDER}/droidperf.unhardened")
}

fn is_hardened() -> bool {
    kernel_setting("perf_event_paranoid").is_some_and(|level| level > 2)
}

impl Unhardened {
    /// Joins the runs that rely on a changed property, if there are any.
    pub fn join() -> Option<Self> {
        File::open(marker()).ok().filter(|file| file.lock_shared().is_ok()).map(Self)
    }

    pub fn arrange() -> Option<Self> {
        if !is_hardened() || property(PROPERTY).as_deref() == Some("0") {
            return None;
        }
        let guard = File::create(marker()).ok().and_then(|_| Self::join())?;
        if set_property(PROPERTY, "0") {
            note!("note: set {PROPERTY} to 0, so that shell may use perf events");
            // init changes the kernel's setting a little later.
            let limit = Instant::now() + Duration::from_secs(3);
            while is_hardened() && Instant::now() < limit {
                std::thread::sleep(Duration::from_millis(20));
            }
        }
        Some(guard)
    }
}

impl Drop for Unhardened {
    fn drop(&mut self) {
        if self.0.unlock().is_ok() && self.0.try_lock().is_ok() && std::fs::remove_file(marker()).is_ok() {
            let was_changed = property(PROPERTY).as_deref() == Some("0");
            if was_changed && set_property(PROPERTY, "1") {
                note!("note: restored {PROPERTY} to 1");
            }
        }
    }
}
