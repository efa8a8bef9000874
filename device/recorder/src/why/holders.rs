//! Who holds each lock that a thread is still waiting for. Such a wait has no waker, so only the lock's memory tells.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::time::Duration;

use dp_events::procfs;
use dp_perfdata::Cursor;
use dp_perfdata::features::meta;

use crate::late_facts::LateFacts;
use crate::system_call::{FutexWait, SystemCall};

/// The bits of a priority-inheriting futex that hold its owner.
const OWNER_BITS: u32 = 0x3fff_ffff;
/// In the low bits of both C libraries' mutexes.
const CONTENDED: u32 = 2;
const BETWEEN_READINGS: Duration = Duration::from_millis(5);

/// bionic keeps the owner only of a recursive or error-checking mutex. See each library's pthread_mutex_t.
fn owner(call: &SystemCall, memory: &File, is_bionic: bool, threads: &[i32]) -> Option<u32> {
    let wait = call.futex_wait()?;
    let mut bytes = [0; 12];
    memory.read_at(&mut bytes, wait.address).ok()?;
    let mut c = Cursor(&bytes);
    let [state, second, third] = [c.u32()?, c.u32()?, c.u32()?];
    match wait {
        FutexWait { inherits_priority: true, .. } => Some(state & OWNER_BITS),
        // A join waits for the kernel to clear the word that holds the other thread's id.
        FutexWait { is_shared: true, .. } if threads.contains(&(state as i32)) => Some(state),
        _ if !is_bionic => (state == CONTENDED).then_some(third),
        _ if state & 3 != CONTENDED => None,
        _ if call.arch.word_size() == 4 => Some(state >> 16),
        _ => Some(second),
    }
}

/// A thread that waits for a lock which names another of its process's threads.
#[derive(PartialEq, Eq)]
struct Waiter {
    tid: i32,
    holder: i32,
    /// How often it has gone to sleep.
    sleeps: Option<i32>,
}

fn waiters(pid: i32) -> Vec<Waiter> {
    let Ok(memory) = File::open(format!("/proc/{pid}/mem")) else { return Vec::new() };
    let is_bionic = procfs::code_maps(pid).iter().any(|map| map.path.ends_with("/libc.so"));
    let threads = procfs::threads(pid);
    let mut waiters = Vec::new();
    for &tid in &threads {
        let owner = SystemCall::of(tid).and_then(|call| owner(&call, &memory, is_bionic, &threads));
        if let Some(holder) = owner.map(|owner| owner as i32).filter(|owner| threads.contains(owner)) {
            waiters.push(Waiter { tid, holder, sleeps: procfs::status_number(tid, "voluntary_ctxt_switches") });
        }
    }
    waiters
}

/// The threads are read one by one while they run, so a busy lock can look like a cycle. A waiter counts only if a
/// second reading finds it in the same sleep.
pub fn note_holders(pid: i32, facts: &LateFacts) {
    let first = waiters(pid);
    if first.is_empty() {
        return;
    }
    std::thread::sleep(BETWEEN_READINGS);
    for Waiter { tid, holder, .. } in waiters(pid).iter().filter(|waiter| first.contains(waiter)) {
        facts.add_line(meta::HOLDERS, &format!("{tid} {holder}"));
    }
}
