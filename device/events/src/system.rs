//! Facts about the running system, and the two settings that a measurement changes.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use dp_args::{CpuList, note};
use dp_symbols::Arch;
use nix::sys::resource::{Resource, getrlimit, rlim_t, setrlimit};
use nix::sys::signal::{SigSet, SigmaskHow, Signal};
use nix::sys::utsname::uname;
use nix::unistd::{SysconfVar, geteuid, sysconf};

use crate::android::is_android;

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

/// What `uname` says.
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
    static ARCH: OnceLock<Option<Arch>> = OnceLock::new();
    *ARCH.get_or_init(|| Arch::from_name(&identity().machine))
}

/// The limit on open files that we started with, which a workload gets back.
pub(crate) fn original_file_limit() -> Option<(rlim_t, rlim_t)> {
    static LIMIT: OnceLock<Option<(rlim_t, rlim_t)>> = OnceLock::new();
    *LIMIT.get_or_init(|| getrlimit(Resource::RLIMIT_NOFILE).ok())
}

/// Threads times CPUs times events soon passes the usual soft limit. Root may pass the hard one too.
pub(crate) fn raise_file_limit() {
    const KERNELS_LIMIT: rlim_t = 1 << 20;
    let Some((_, hard)) = original_file_limit() else { return };
    let highest = hard.max(KERNELS_LIMIT);
    if setrlimit(Resource::RLIMIT_NOFILE, highest, highest).is_err() {
        let _ = setrlimit(Resource::RLIMIT_NOFILE, hard, hard);
    }
}

/// The path of this binary. If a deploy has replaced it meanwhile, that of its successor.
pub fn own_path() -> String {
    let path = std::env::current_exe().unwrap_or_default().to_string_lossy().into_owned();
    path.trim_end_matches(" (deleted)").to_owned()
}

const KPTR_RESTRICT: &str = "/proc/sys/kernel/kptr_restrict";

/// While the setting is lowered, this file has the boot's id and the value to restore.
fn kptr_marker() -> &'static str {
    if is_android() { "/data/local/tmp/droidperf.kptr" } else { "/run/droidperf.kptr" }
}

/// Without it, a second run could take the lowered value for the one to restore.
fn lock_kptr_restrict() -> Option<File> {
    File::open(KPTR_RESTRICT).ok().filter(|file| is_root() && file.lock().is_ok())
}

/// Returns the value that it has restored.
fn restore_from_marker() -> Option<i64> {
    let marker = read_line(kptr_marker())?;
    let _ = fs::remove_file(kptr_marker());
    // Shell could have written the marker, so it can only ever raise the setting.
    let value: i64 = marker.strip_prefix(&boot_id())?.trim().parse().ok().filter(|&value| value >= 2)?;
    fs::write(KPTR_RESTRICT, value.to_string()).ok().map(|()| value)
}

/// Undoes what a run that was killed inside [`with_kernel_addresses`] has left.
pub fn restore_kptr_restrict() {
    if Path::new(kptr_marker()).exists()
        && let Some(_lock) = lock_kptr_restrict()
        && let Some(value) = restore_from_marker()
    {
        note!("note: restored kptr_restrict to {value}, which a killed run had left lowered");
    }
}

/// Runs `read` while the kernel shows its addresses to root, if we may arrange that.
pub fn with_kernel_addresses<T>(read: impl FnOnce() -> T) -> T {
    // A signal that ends the process must wait until the setting is restored.
    let earlier =
        SigSet::from_iter([Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP]).thread_swap_mask(SigmaskHow::SIG_BLOCK);
    let lowered = LoweredKptrRestrict::arrange();
    let result = read();
    drop(lowered);
    let _ = earlier.and_then(|mask| mask.thread_set_mask());
    result
}

struct LoweredKptrRestrict {
    original: i64,
    _lock: File,
}

impl LoweredKptrRestrict {
    fn arrange() -> Option<Self> {
        let lock = lock_kptr_restrict()?;
        restore_from_marker();
        // Some Android kernels go up to 4.
        let original = kernel_setting("kptr_restrict").filter(|&value| value >= 2)?;
        if let Ok(mut marker) = File::create_new(kptr_marker()) {
            let _ = marker.write_all(format!("{} {original}", boot_id()).as_bytes());
        }
        if fs::write(KPTR_RESTRICT, "1").is_err() {
            let _ = fs::remove_file(kptr_marker());
            return None;
        }
        Some(Self { original, _lock: lock })
    }
}

impl Drop for LoweredKptrRestrict {
    fn drop(&mut self) {
        static HAS_SAID: AtomicBool = AtomicBool::new(false);
        if let Err(error) = fs::write(KPTR_RESTRICT, self.original.to_string()) {
            note!("warning: cannot restore {KPTR_RESTRICT} to {}: {error}", self.original);
            return;
        }
        let _ = fs::remove_file(kptr_marker());
        if !HAS_SAID.swap(true, Ordering::Relaxed) {
            note!("note: lowered kptr_restrict to read the kernel's symbols, and restored it");
        }
    }
}
