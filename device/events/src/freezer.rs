//! Tells when a process cannot run at all. Android freezes the apps that are in the background.

use crate::procfs;
use crate::system::read_line;

/// Where the kernel parks a frozen thread, in cgroup v2 and v1.
const FREEZER_FUNCTIONS: [&str; 2] = ["do_freezer_trap", "__refrigerator"];

fn is_frozen(pid: i32) -> bool {
    let by_cgroup = || {
        let groups = read_line(format!("/proc/{pid}/cgroup"))?;
        let group = groups.lines().find_map(|line| line.strip_prefix("0::"))?;
        Some(read_line(format!("/sys/fs/cgroup{group}/cgroup.events"))?.lines().any(|line| line == "frozen 1"))
    };
    let is_parked = |place: String| FREEZER_FUNCTIONS.iter().any(|function| place.starts_with(function));
    by_cgroup() == Some(true) || read_line(format!("/proc/{pid}/wchan")).is_some_and(is_parked)
}

/// A sentence with the cause and the remedy, if the process is frozen or stopped.
pub(crate) fn standstill(pid: i32) -> Option<String> {
    let cause = if is_frozen(pid) {
        "is frozen, as Android's apps are in the background; bring it to the foreground, or run `am unfreeze PACKAGE`"
    } else if procfs::state(pid)? == 'T' {
        "is stopped by a signal; `kill -CONT` lets it run"
    } else {
        return None;
    };
    let comm = procfs::comm(pid)?;
    Some(format!("{} (pid {pid}) {cause}", procfs::long_name(pid, &comm).unwrap_or(comm)))
}
