//! Which barrier lies behind a refusal of `perf_event_open`. Its errno alone does not say.

use dp_perfdata::Attr;
use dp_perfdata::attr::{CPU_CLOCK, CPU_CYCLES, field, flag, kind};
use nix::errno::Errno;
use nix::sys::resource::{Resource, getrlimit};

use crate::android::{is_android, root_remedy};
use crate::sys::EventFd;
use crate::system::{is_root, kernel_setting};
use crate::{Error, Kind, Spec, procfs};

/// Whether the mildest form of an event opens on ourselves.
fn opens_on_self(kind: u32, config: u64) -> bool {
    let attr = Attr { flags: flag::DISABLED | flag::EXCLUDE_KERNEL | flag::EXCLUDE_HV, ..Attr::new(kind, config) };
    EventFd::open(&attr, Some(0), None, None).is_ok()
}

fn refusal(spec: &Spec, task: Option<i32>) -> String {
    let (level, remedy) = (kernel_setting("perf_event_paranoid").unwrap_or(-1), root_remedy());
    let lower_to = |needed: i64| {
        let command = match (is_android(), needed) {
            (true, 1..) => "run `setprop security.perf_harden 0`, or ".to_owned(),
            (true, _) => String::new(),
            (false, _) => format!("run `sysctl kernel.perf_event_paranoid={needed}`, or "),
        };
        format!("perf_event_paranoid is {level}, and this needs {needed} or less; {command}{remedy}")
    };
    let uid = nix::unistd::geteuid().as_raw() as i32;
    let owner = task.and_then(|tid| procfs::status_number(tid, "Uid")).filter(|&owner| owner != uid);
    match (task, owner) {
        _ if is_root() => "the kernel's security policy (SELinux, seccomp or lockdown) refuses it even to root".into(),
        (None, _) if level > 0 => lower_to(0),
        (None, _) => format!("the security policy keeps whole CPUs from this user; name a workload, or {remedy}"),
        (Some(tid), Some(owner)) => {
            format!("task {tid} belongs to uid {owner}; for an app use --app PACKAGE, otherwise {remedy}")
        }
        _ if level > 2 && !opens_on_self(kind::SOFTWARE, CPU_CLOCK) => lower_to(2),
        _ if level > -1 && spec.attr.samples(field::RAW) => lower_to(-1),
        _ if level > 1 && !spec.attr.has(flag::EXCLUDE_KERNEL) => lower_to(1),
        _ if spec.attr.kind == kind::TRACEPOINT && spec.attr.samples(field::RAW) => {
            format!("the security policy keeps the fields of tracepoints from this user; {remedy}")
        }
        _ => format!("the security policy refuses it to this user; {remedy}"),
    }
}

/// `task` is `None` for whole CPUs.
pub(crate) fn explain(errno: Errno, spec: &Spec, task: Option<i32>) -> Error {
    let is_invalid = matches!(errno, Errno::ENOENT | Errno::EOPNOTSUPP | Errno::ENODEV | Errno::EINVAL | Errno::ENXIO);
    let unsupported = |reason: &str| (Kind::Unsupported, reason.to_owned());
    let (kind, reason) = match errno {
        Errno::EACCES | Errno::EPERM => (Kind::Denied, format!("permission denied: {}", refusal(spec, task))),
        Errno::EMFILE | Errno::ENFILE => {
            let limit = getrlimit(Resource::RLIMIT_NOFILE).map_or(0, |(soft, _)| soft);
            let remedy = match is_root() {
                true => {
                    "even root may not raise it here; name threads with -t, or use -a, which takes none for threads"
                }
                false => "name fewer events or threads, or run as root, which may pass `ulimit -Hn`",
            };
            let problem = "too many descriptors: each event takes one per thread and CPU";
            (Kind::Other, format!("{problem}, and the limit is {limit}; {remedy}"))
        }
        Errno::ENOSYS => unsupported("this kernel was built without perf events"),
        // The kernel's own ENOTSUPP, which has no name outside it.
        Errno::UnknownErrno if spec.is_probe_or_tracepoint() => {
            unsupported("this kernel cannot probe that instruction")
        }
        _ if !is_invalid => (Kind::Other, errno.desc().to_owned()),
        _ if spec.is_uncore && task.is_some() => unsupported("it counts for the whole chip; use -a"),
        _ if !spec.is_hardware() => unsupported("this kernel does not support it"),
        _ if spec.attr.kind <= kind::RAW && !opens_on_self(kind::HARDWARE, CPU_CYCLES) => unsupported(
            "this device has no PMU (hardware counters), as is usual in an emulator; use cpu-clock or task-clock",
        ),
        _ if spec.attr.precision() > 0 => {
            unsupported("the PMU cannot sample it that precisely; use :P for the best that it can")
        }
        _ if spec.is_member && errno == Errno::EINVAL => {
            unsupported("its group does not fit in the PMU's counters; make the group smaller")
        }
        _ => unsupported("the PMU does not support it in this form; see `droidperf list`"),
    };
    Error::new(kind, format!("cannot open {}: {reason}", spec.name))
}
