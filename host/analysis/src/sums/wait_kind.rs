//! Tells from the functions on a stack what sort of wait it is. The names are parts of names, mangled or not.

use dp_profile::{Function, FunctionKind};

/// What a thread waits for. It is displayed as in JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum WaitKind {
    Lock,
    /// A lock that it wants for writing, and that several readers may hold at once.
    #[strum(to_string = "lock")]
    WriteLock,
    /// Java's `synchronized`.
    #[strum(to_string = "lock")]
    Monitor,
    Condition,
    /// A reply.
    Binder,
    Pipe,
    Socket,
    /// Any of several descriptors.
    Poll,
    /// The end of a thread or a process.
    Join,
    /// A set time.
    Sleep,
    Storage,
    Reclaim,
    Compaction,
    Swap,
    /// It is frozen, or stopped by a signal or a debugger.
    Stopped,
    /// The kernel gives a new thread its copies of the recorder's events, or takes them from one that ends.
    Recording,
    Other,
}

pub(super) const MONITORS: [&str; 4] = ["7Monitor4Lock", "Monitor::Lock", "MonitorEnter", "LockObject"];
pub(super) const LOCKS: [&str; 12] = [
    "mutex_lock",
    "mutex_timedlock",
    "mutex_clocklock",
    "mutex4lock",
    "MutexLock",
    "lll_lock_wait",
    "lock_contended",
    "rwlock",
    "rwsem",
    "flock",
    "ExclusiveLock",
    "PIMutexTimedLock",
];
/// Builds with link-time optimisation have no frame for the first.
pub(super) const BINDER_REPLIES: [&str; 7] = [
    "waitForResponse",
    "IPCThreadState8transact",
    "IPCThreadState::transact",
    "BpBinder8transact",
    "BpBinder::transact",
    "BpHwBinder8transact",
    "BinderProxy.transact",
];
pub(super) const CONDITIONS: [&str; 10] = [
    "cond_wait",
    "cond_timedwait",
    "cond_clockwait",
    "Condvar",
    "ConditionVariable",
    "sem_wait",
    "Thread4Park",
    "Object.wait",
    "LockSupport.park",
    "thread4park",
];
pub(super) const JOINS: [&str; 5] = ["pthread_join", "pthread_clockjoin", "wait4", "waitpid", "waitid"];

/// These are functions of the kernel. The first list that has one of a stack's tells its kind.
const IN_KERNEL: [(WaitKind, &[&str]); 12] = [
    (WaitKind::Recording, &["perf_event_init_task", "perf_event_exit_task"]),
    (WaitKind::Stopped, &["do_signal_stop", "do_freezer_trap", "__refrigerator", "ptrace_stop"]),
    (WaitKind::Compaction, &["compact_zone", "try_to_compact_pages"]),
    (WaitKind::Reclaim, &["try_to_free_", "shrink_node", "reclaim_throttle", "mem_cgroup_handle_over_high"]),
    (WaitKind::Swap, &["do_swap_page", "swapin_readahead", "shmem_swapin", "swap_read"]),
    (WaitKind::WriteLock, &["rwsem_down_write"]),
    (WaitKind::Lock, &["mutex_lock", "rwsem_down", "locks_lock_inode_wait", "fcntl_setlk"]),
    (
        WaitKind::Storage,
        &[
            "io_schedule",
            "folio_wait",
            "wait_on_page",
            "lock_page",
            "wait_on_buffer",
            "submit_bio_wait",
            "blk_io_schedule",
            "wait_for_completion_io",
            "balance_dirty_pages",
            "jbd2_",
            "vfs_fsync",
            "_sync_file",
            "filemap_fault",
            "filemap_read",
            "_dio_",
            "fuse_",
        ],
    ),
    (WaitKind::Pipe, &["pipe_read", "pipe_write"]),
    (
        WaitKind::Socket,
        &["unix_stream_", "unix_dgram_", "sk_wait_data", "sk_stream_wait", "wait_for_more_packets", "_accept"],
    ),
    (WaitKind::Poll, &["ep_poll", "do_epoll_wait", "do_sys_poll", "do_select"]),
    (WaitKind::Sleep, &["do_nanosleep", "hrtimer_nanosleep", "timerfd_read"]),
];

/// Java builds these on conditions, so they tell from wherever they are among the libraries' functions.
const OF_JAVA: [(WaitKind, &[&str]); 4] = [
    (WaitKind::Monitor, &MONITORS),
    (WaitKind::WriteLock, &["ReadWriteLock$WriteLock.lock"]),
    (WaitKind::Lock, &["ReentrantLock.lock", "ReadWriteLock$ReadLock.lock"]),
    (WaitKind::Sleep, &["java.lang.Thread.sleep"]),
];

/// These are of the program's libraries. The innermost function that is in any list tells.
const IN_LIBRARIES: [(WaitKind, &[&str]); 8] = [
    (WaitKind::WriteLock, &["wrlock", "RwLock15write_contended", "RwLock::write_contended"]),
    (WaitKind::Lock, &LOCKS),
    (WaitKind::Condition, &CONDITIONS),
    (WaitKind::Condition, &["sem_timedwait", "sem_clockwait", "barrier_wait"]),
    (WaitKind::Binder, &BINDER_REPLIES),
    (WaitKind::Join, &JOINS),
    (WaitKind::Sleep, &["nanosleep", "usleep"]),
    (WaitKind::Poll, &["epoll_", "poll", "select"]),
];

impl WaitKind {
    /// `functions` are innermost first.
    pub(crate) fn of<'a>(functions: impl Iterator<Item = &'a Function>) -> Self {
        let (kernel, user): (Vec<_>, Vec<_>) =
            functions.filter(|it| it.kind != FunctionKind::Marker).partition(|it| it.in_kernel);
        let is_among = |parts: &[&str], function: &Function| parts.iter().any(|part| function.raw_name.contains(part));
        if let Some((kind, _)) = IN_KERNEL.iter().find(|(_, parts)| kernel.iter().any(|it| is_among(parts, it))) {
            return *kind;
        }
        // A program with its own copy of the C library has the call as its innermost function.
        let own =
            user.iter().position(|function| function.is_own()).map_or(user.len(), |own| own.max(2).min(user.len()));
        let libraries = &user[..own];
        if let Some((kind, _)) = OF_JAVA.iter().find(|(_, parts)| libraries.iter().any(|it| is_among(parts, it))) {
            return *kind;
        }
        let kind_of = |it: &&Function| {
            IN_LIBRARIES.iter().find(|(kind, parts)| is_among(parts, it) && (*kind != Self::Poll || it.in_c_library))
        };
        libraries.iter().find_map(kind_of).map_or(Self::Other, |&(kind, _)| kind)
    }

    pub fn is_lock(self) -> bool {
        matches!(self, Self::Lock | Self::WriteLock | Self::Monitor)
    }

    pub fn is_for_memory(self) -> bool {
        matches!(self, Self::Reclaim | Self::Compaction | Self::Swap)
    }
}
