//! Whether this user may measure tasks that do not exist yet.

use dp_args::Selection;
use dp_events::android::root_remedy;
use dp_events::system::is_root;
use dp_events::{Result, Targets, fail};

const SHELL_UID: u32 = 2000;

/// A service or app that has yet to start cannot be tried, but it will not run as shell.
pub fn check_future_tasks(selection: &Selection, targets: &Targets) -> Result<()> {
    let is_shell = nix::unistd::geteuid().as_raw() == SHELL_UID;
    if targets.is_waiting() && !is_root() && (is_shell || selection.app.is_none()) {
        fail!(Denied, "only root may measure another user's tasks; {}", root_remedy());
    }
    Ok(())
}
