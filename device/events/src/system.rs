//! Facts about the running system, and the two settings that a measurement changes.

use std::fs::{self, File};
use std::path::Path;
use std::sync::{Once, OnceLock};

use dp_args::{CpuList, note};
use dp_symbols::Arch;
use nix::sys::resource::{Resource, getrlimit, rlim_t, setrlimit};
use nix::sys::utsname::uname;
use nix::unistd::{SysconfVar, geteuid, sysconf};

pub fn read_line(path: impl AsRef<Path>) -> Option<String> {
    Some(String::from_utf8_lossy(&fs::read(path).ok()?).trim().to_owned())
}

/// The names in a folder, sorted. Empty if it cannot be read.
pub fn names_in(folder: impl AsRef<Path>) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
    names.sort_unstable();
    names
}

pub fn kernel_setting(name: &str) -> Option<i64> {
    read_line(format!("/proc/sys/kernel/{name}"))?.parse().ok()
}

pub fn is_root() -> bool {
    geteuid().is_root()
}

pub fn page_size() -> usize {
    sysconf(SysconfVar::PAGE_SIZE).ok().flatten().map_or(4096, |size| size as usize)
}

pub fn boot_id() -> String {
    read_line("/proc/sys/kernel/random/boot_id").unwrap_or_default()
}

pub fn online_cpus() -> Vec<u32> {
    let listed = read_line("/sys/devices/system/cpu/online").and_then(|list| list.parse::<CpuList>().ok());
    let count = || sysconf(SysconfVar::_NPROCESSORS_CONF).ok().flatten().unwrap_or(1) as u32;
    listed.map_or_else(|| (0..count()).collect(), |list| list.0)
}

#[derive(Debug, Default)]
pub struct Identity {
    pub hostname: String,
    pub release: String,
    pub machine: String,
}

pub fn identity() -> Identity {
    let text = |field: &std::ffi::OsStr| field.to_string_lossy().into_owned();
    uname().map_or_else(
        |_| Identity::default(),
        |it| Identity {
            hostname: text(it.nodename()),
            release: text(it.release()),
            // A 64-bit ARM kernel says `armv8l` to a process with the 32-bit personality.
            machine: text(it.machine()).replace("armv8l", "aarch64"),
        },
    )
}

pub fn kernel_arch() -> Option<Arch> {
    Arch::from_name(&identity().machine)
}

/// The limit on open files that we started with, which a workload gets back.
pub(crate) fn original_file_limit() -> Option<(rlim_t, rlim_t)> {
    static LIMIT: OnceLock<Option<(rlim_t, rlim_t)>> = OnceLock::new();
    *LIMIT.get_or_init(|| getrlimit(Resource::RLIMIT_NOFILE).ok())
}

/// Threads times CPUs times events soon passes the usual soft limit.
pub(crate) fn raise_file_limit() {
    if let Some((_, hard)) = original_file_limit() {
        let _ = setrlimit(Resource::RLIMIT_NOFILE, hard, hard);
    }
}

/// Runs `read` while the kernel shows its addresses to root, if we may arrange that.
pub fn with_kernel_addresses<T>(read: impl FnOnce() -> T) -> T {
    const SETTING: &str = "/proc/sys/kernel/kptr_restrict";
    static SAID: Once = Once::new();
    // Without the lock, a second run could take the lowered value for the one to restore.
    let _lock = File::open(SETTING).ok().filter(|file| is_root() && file.lock().is_ok());
    let is_lowered = kernel_setting("kptr_restrict") == Some(2) && fs::write(SETTING, "1").is_ok();
    let result = read();
    if is_lowered {
        match fs::write(SETTING, "2") {
            Ok(()) => {
                SAID.call_once(|| note!("note: lowered kptr_restrict to read the kernel's symbols, and restored it"))
            }
            Err(error) => note!("warning: cannot restore {SETTING} to 2: {error}"),
        }
    }
    result
}
