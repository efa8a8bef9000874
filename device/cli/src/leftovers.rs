//! What a run that was killed has left in the device's work folder.

use std::fs;
use std::time::Duration;

use dp_args::note;
use dp_args::protocol::{TRACEFS_SUFFIX, WORK_FOLDER, is_staged_recording, staged_suffix};
use dp_events::procfs;
use dp_events::system::{names_in, read_line};

/// After this time, no host is still pushing or fetching a file.
const STALE: Duration = Duration::from_secs(600);

fn is_in_use(path: &str) -> bool {
    let names_it = |pid| read_line(format!("/proc/{pid}/cmdline")).is_some_and(|line| line.contains(path));
    procfs::processes().into_iter().any(names_it)
}

/// Removes temporary files. A recording is the user's, so it is only offered, if we `may_speak`.
pub fn tidy(may_speak: bool) {
    for name in names_in(WORK_FOLDER) {
        let Some(suffix) = staged_suffix(&name) else { continue };
        let path = format!("{WORK_FOLDER}/{name}");
        let Ok(metadata) = fs::symlink_metadata(&path) else { continue };
        let is_stale = metadata.modified().ok().and_then(|time| time.elapsed().ok()).is_some_and(|age| age > STALE);
        if is_staged_recording(&path) && metadata.len() > 0 {
            if may_speak && !is_in_use(&path) {
                note!("note: an earlier run has left a recording on the device; fetch it with: droidperf pull {path}");
            }
        } else if is_stale && !is_in_use(&path) {
            let _ = if suffix == TRACEFS_SUFFIX { fs::remove_dir_all(&path) } else { fs::remove_file(&path) };
        }
    }
}
