//! Tells from its functions what a thread waits for.

use dp_profile::{Function, FunctionKind};

use super::wait_kind::{BINDER_REPLIES, CONDITIONS, JOINS, LOCKS, MONITORS};

/// What a wait is for, as far as names tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// Something to do. A thread that has a job in hand may wait in the same functions.
    Work,
    /// A lock, or a reply. The thread has a job, and is kept from it.
    Hindrance,
    Unknown,
}

/// Parts of names, mangled or not.
const HINDRANCES: [&[&str]; 5] = [
    &LOCKS,
    &MONITORS,
    &BINDER_REPLIES,
    &["[binder to ", "ReentrantLock", "WaitForGcToComplete", "CountDownLatch.await", "FutureTask.get"],
    // A fence, the render thread, and a free graphics buffer.
    &["sync_wait", "Fence4wait", "postAndWait", "waitForFreeSlot"],
];

const WAITS_FOR_WORK: [&[&str]; 4] = [
    &CONDITIONS,
    &JOINS,
    &["poll", "select", "accept", "sigwait", "sigtimedwait", "getAndExecuteCommand", "joinThreadPool"],
    &["rescuer_thread", "smpboot_thread_fn", "kthreadd"],
];

/// Further out, a name says what the thread is for, and not what it is doing now.
const USER_FUNCTIONS_READ: usize = 6;

/// `functions` are those of a wait's stack, innermost first.
pub fn cause_of<'a>(functions: impl Iterator<Item = &'a Function>) -> Cause {
    let mut names = Vec::new();
    let mut in_kernel = 0;
    for function in functions.filter(|function| function.kind != FunctionKind::Inlined) {
        in_kernel += usize::from(function.in_kernel && in_kernel == names.len());
        names.push(&*function.raw_name);
    }
    cause(&names, in_kernel + USER_FUNCTIONS_READ)
}

/// A lock or a reply counts anywhere among `names`, and a wait for work only among the `innermost`.
fn cause(names: &[&str], innermost: usize) -> Cause {
    let is_hindrance = |name: &&str| HINDRANCES.iter().copied().flatten().any(|part| name.contains(part));
    let waits_for_work = |name: &&str| WAITS_FOR_WORK.iter().copied().flatten().any(|part| is_word_of(part, name));
    if names.iter().any(is_hindrance) {
        Cause::Hindrance
    } else if names.iter().take(innermost).any(waits_for_work) {
        Cause::Work
    } else {
        Cause::Unknown
    }
}

/// The short names of system calls also start those of programs' own functions, such as `select_rows`.
fn is_word_of(part: &str, name: &str) -> bool {
    match part {
        "poll" | "select" | "accept" => {
            let bare = name.trim_start_matches("__GI_").trim_start_matches("__libc").trim_start_matches('_');
            let bare = bare.trim_end_matches(|it: char| it.is_ascii_digit());
            bare.ends_with(part) && bare.len() <= part.len() + 1 || part == "poll" && bare.starts_with("epoll_")
        }
        _ => name.contains(part),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cause_of(stack: &str) -> Cause {
        cause(&Vec::from_iter(stack.split(", ")), USER_FUNCTIONS_READ)
    }

    #[test]
    fn pools_wait_for_work() {
        for stack in [
            "futex_wait, syscall, __futex_wait_ex, pthread_cond_wait, next_job",
            "__epoll_pwait, _ZN7android6Looper9pollInnerEi",
            "__GI___poll, serve",
            "__ppoll, serve",
            "accept4, serve",
            "__ioctl, ioctl, _ZN7android14IPCThreadState14talkWithDriverEb, _ZN7android14IPCThreadState20getAndExecuteCommandEv",
        ] {
            assert_eq!(cause_of(stack), Cause::Work, "{stack}");
        }
    }

    #[test]
    fn a_lock_or_a_reply_is_never_a_wait_for_work() {
        for stack in [
            "__lll_lock_wait, __pthread_mutex_cond_lock, pthread_cond_wait",
            "syscall, __futex_wait_ex, _ZN14NonPI20MutexLockWithTimeoutE, pthread_mutex_lock",
            "__ppoll, serve, [binder to hal], ioctl, transact, main",
            "syscall, Wait, Park, Unsafe_park, trampoline, LockSupport.park, acquire, ReentrantLock.lock",
            "ioctl, talkWithDriver, waitForResponse, transact, getAndExecuteCommand",
            "binder_wait_for_work, ioctl, _ZN7android14IPCThreadState8transactEijRKNS_6ParcelEPS1_j, joinThreadPool",
            "__ppoll, poll, sync_wait, _ZN7android5Fence4waitEi",
        ] {
            assert_eq!(cause_of(stack), Cause::Hindrance, "{stack}");
        }
    }

    #[test]
    fn other_waits_are_not_guessed_at() {
        assert_eq!(cause_of("pipe_read, read, select_rows, accept_order, main"), Cause::Unknown);
    }
}
