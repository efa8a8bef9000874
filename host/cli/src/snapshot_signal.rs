//! How a user asks for a snapshot: with SIGUSR2, or on Windows with Ctrl-Break.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

static HAS_COME: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

#[cfg(unix)]
pub fn listen() -> io::Result<()> {
    signal_hook::flag::register(signal_hook::consts::SIGUSR2, HAS_COME.clone()).map(drop)
}

/// Windows asks the latest handler first, so this must come after that of Ctrl-C, which takes both keys.
#[cfg(windows)]
#[allow(unsafe_code)]
pub fn listen() -> io::Result<()> {
    use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, SetConsoleCtrlHandler};

    extern "system" fn take_key(event: u32) -> i32 {
        HAS_COME.fetch_or(event == CTRL_BREAK_EVENT, Ordering::Relaxed);
        (event == CTRL_BREAK_EVENT).into()
    }
    // SAFETY: the handler only sets a flag, and lives as long as the program.
    if unsafe { SetConsoleCtrlHandler(Some(take_key), 1) } == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// Whether it has come since the last call.
pub fn has_come() -> bool {
    HAS_COME.swap(false, Ordering::Relaxed)
}
