//! What each thread did, arranged so that any part of its time is found at once.

use std::ops::Range;

use dp_profile::{Ending, KindId, Moment, Operation, ProcessId, Profile, StackId, State, ThreadId, Waker};
use dp_sections::Contention;
use rustc_hash::FxHashMap;

use crate::select::innermost;
use crate::sums::WaitKind;

/// One thread's time. Each list is in time order.
#[derive(Default)]
pub(super) struct History<'a> {
    pub stretches: Vec<Moment<'a>>,
    /// The binder call whose reply it waits for. `None` while it serves a call, perhaps inside one of its own.
    pub calls: Vec<(Range<u64>, Option<&'a Operation>)>,
    /// The outermost call that it serves.
    pub services: Vec<(Range<u64>, KindId)>,
    /// Those that it made, but for a lock's.
    pub wakeups: Vec<Wakeup>,
    /// The index of the stretch that only its death ended.
    killed_in: Option<usize>,
    /// When the last of its operations returned.
    last_return: u64,
}

/// A thread has woken another, or started it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Wakeup {
    pub time: u64,
    pub woken: ThreadId,
}

/// On a waker's stack, these show the end of the whole process.
const ENDINGS: [&str; 5] = ["zap_other_threads", "do_coredump", "vfs_coredump", "_exit", "abort"];
/// A dying thread may sleep once more in these, as for a core dump.
const DYING: [&str; 2] = ["do_exit", "coredump_task_exit"];
/// On a waker's stack, this shows a signal. Its handler may post a semaphore, but lets go of no lock.
const SIGNALS: [&str; 1] = ["complete_signal"];

/// A thread has let go of a lock, and woken one that waited for it.
#[derive(Clone, Copy, Debug)]
struct Release {
    time: u64,
    thread: ThreadId,
}

/// The time up to a thread's release of a lock.
#[derive(Clone, Debug)]
pub(super) struct Turn {
    pub holder: ThreadId,
    pub times: Range<u64>,
}

/// The histories of all threads.
pub(super) struct Histories<'a> {
    pub profile: &'a Profile,
    threads: Vec<History<'a>>,
    /// By the lock's process and address.
    releases: FxHashMap<(ProcessId, u64), Vec<Release>>,
    /// The threads that served each process's binder calls.
    pools: FxHashMap<ProcessId, Vec<ThreadId>>,
    kinds: FxHashMap<StackId, WaitKind>,
}

impl<'a> Histories<'a> {
    /// The profile must have been read with times.
    pub fn new(profile: &'a Profile) -> Self {
        let mut kinds = FxHashMap::default();
        for origin in profile.stretches.origins() {
            kinds.entry(origin.stack).or_insert_with(|| WaitKind::of(profile.functions_of(origin.stack)));
        }
        let threads = profile.threads.iter().map(|_| History::default()).collect();
        let mut histories =
            Self { profile, threads, releases: FxHashMap::default(), pools: FxHashMap::default(), kinds };
        for (_, stretch) in profile.stretches.moments() {
            histories.threads[stretch.origin.thread.0 as usize].stretches.push(stretch);
        }
        let has_returned = |it: &&Operation| matches!(it.ending, Ending::Returned | Ending::BegunEarlier);
        for operation in profile.operations.iter().filter(has_returned) {
            let history = &mut histories.threads[operation.thread.0 as usize];
            history.last_return = history.last_return.max(operation.times.end);
        }
        (0..profile.threads.len() as u32).for_each(|thread| histories.add_wakeups(ThreadId(thread)));
        histories.releases.values_mut().for_each(|releases| releases.sort_by_key(|release| release.time));
        histories.threads.iter_mut().for_each(|history| history.wakeups.sort_by_key(|wakeup| wakeup.time));
        histories.add_calls();
        histories
    }

    /// Takes note of all that have woken this thread.
    fn add_wakeups(&mut self, woken: ThreadId) {
        let killed_in = self.find_killing(woken);
        self.threads[woken.0 as usize].killed_in = killed_in;
        if let (Some(starter), Some(first)) = (self.profile.starters.get(&woken), self.of(woken).stretches.first()) {
            let start = Wakeup { time: first.time, woken };
            self.threads[starter.0 as usize].wakeups.push(start);
        }
        for index in 0..killed_in.unwrap_or(self.of(woken).stretches.len()) {
            let stretch = self.of(woken).stretches[index];
            let Some(thread) = self.profile.waker_of(stretch.origin).and_then(Waker::thread) else { continue };
            let time = stretch.times().end;
            if let Some(lock) = self.lock_of(&stretch) {
                self.releases.entry(lock).or_default().push(Release { time, thread });
            } else if !self.kind_of(&stretch).is_lock() {
                self.threads[thread.0 as usize].wakeups.push(Wakeup { time, woken });
            }
        }
    }

    /// A thread's last sleep, if that was on a futex, and what woke it was no release. A watchdog ends a deadlock so.
    fn find_killing(&self, thread: ThreadId) -> Option<usize> {
        let (profile, stretches) = (self.profile, &self.of(thread).stretches);
        let has = |stack, names: &[&str]| profile.functions_of(stack).any(|it| names.contains(&&*it.raw_name));
        let is_own_sleep =
            |it: &Moment<'_>| profile.state_of(it.origin) == Some(State::Sleeping) && !has(it.origin.stack, &DYING);
        let index = stretches.iter().rposition(is_own_sleep)?;
        let wait = &stretches[index];
        let Some(Waker::Thread { thread: waker, stack }) = profile.waker_of(wait.origin) else {
            return None;
        };
        let is_foreign = profile.thread(waker).process != profile.thread(thread).process;
        let is_lock = self.kind_of(wait).is_lock();
        let is_killed = match stack {
            Some(stack) => has(stack, &ENDINGS) || is_lock && has(stack, &SIGNALS),
            None => is_foreign && is_lock && !self.is_recorded(waker),
        };
        (is_killed && self.is_on_futex(wait) && self.of(thread).last_return < wait.times().end).then_some(index)
    }

    /// Whether it is a wait on a futex. No device wakes one.
    pub fn is_on_futex(&self, wait: &Moment<'_>) -> bool {
        let kind = self.kind_of(wait);
        self.profile.context(wait.origin.context).futex.is_some() || kind.is_lock() || kind == WaitKind::Condition
    }

    fn add_calls(&mut self) {
        for operation in self.profile.operations.iter().filter(|operation| operation.request.is_some()) {
            let Some(method) = self.profile.kind(operation.kind).method() else { continue };
            if !method.is_one_way() {
                self.threads[operation.thread.0 as usize].calls.push((operation.times.clone(), Some(operation)));
            }
            if let Some(service) = &operation.service {
                let server = &mut self.threads[service.thread.0 as usize];
                if server.services.is_empty() {
                    self.pools.entry(method.server).or_default().push(service.thread);
                }
                server.calls.push((service.times.clone(), None));
                server.services.push((service.times.clone(), operation.kind));
            }
        }
        for history in &mut self.threads {
            history.calls = innermost(std::mem::take(&mut history.calls));
            history.services.sort_by_key(|(times, _)| times.start);
            history.services.dedup_by(|inner, outer| inner.0.start < outer.0.end);
        }
    }

    pub fn of(&self, thread: ThreadId) -> &History<'a> {
        &self.threads[thread.0 as usize]
    }

    pub fn is_recorded(&self, thread: ThreadId) -> bool {
        !self.of(thread).stretches.is_empty()
    }

    /// The thread that started this one, if that was not before `time`.
    pub fn starter_after(&self, thread: ThreadId, time: u64) -> Option<ThreadId> {
        self.of(thread).stretches.first().filter(|first| first.time >= time)?;
        self.profile.starters.get(&thread).copied().filter(|&starter| self.is_recorded(starter))
    }

    pub fn pool_of(&self, server: ProcessId) -> &[ThreadId] {
        self.pools.get(&server).map_or(&[], Vec::as_slice)
    }

    /// Cuts a part of a lock's wait into the turns of its holders. Each release ends one, so a convoy is charged to all of
    /// them, and not to the last.
    pub fn turns(&self, wait: &Moment<'_>, times: Range<u64>) -> Vec<Turn> {
        let releases = self.lock_of(wait).and_then(|lock| self.releases.get(&lock)).map_or(&[][..], Vec::as_slice);
        let mut turns = Vec::new();
        let mut start = times.start;
        for release in &releases[releases.partition_point(|release| release.time <= start)..] {
            if start >= times.end || release.time > wait.times().end {
                break;
            }
            turns.push(Turn { holder: release.thread, times: start..release.time });
            start = release.time;
        }
        turns
    }

    /// Whether the same functions are on both stacks, perhaps at other lines.
    pub fn are_one_place(&self, a: StackId, b: StackId) -> bool {
        let functions = |stack| self.profile.frames(stack).map(|frame| frame.function);
        a == b || functions(a).eq(functions(b))
    }

    pub fn kind_of(&self, stretch: &Moment<'_>) -> WaitKind {
        if self.profile.context(stretch.origin.context).contention.is_some() {
            return WaitKind::Monitor;
        }
        self.kinds[&stretch.origin.stack]
    }

    fn lock_of(&self, stretch: &Moment<'_>) -> Option<(ProcessId, u64)> {
        let address = self.profile.context(stretch.origin.context).futex.filter(|_| self.kind_of(stretch).is_lock())?;
        Some((self.profile.thread(stretch.origin.thread).process, address.get()))
    }

    /// The wait that a thread was still in when the recording ended, or when it was killed.
    pub fn last_wait(&self, thread: ThreadId) -> Option<&Moment<'a>> {
        if let Some(index) = self.of(thread).killed_in {
            return self.of(thread).stretches.get(index);
        }
        let last = self.of(thread).stretches.last()?;
        let context = self.profile.context(last.origin.context);
        let is_wait = matches!(context.state, Some(State::Sleeping | State::Blocked)) && context.waker.is_none();
        (is_wait && last.times().end >= self.profile.span?.last).then_some(last)
    }

    /// The holder of the lock that a thread was still waiting for, from the lock's memory or from ART's section. For a
    /// join, the thread that was to end.
    pub fn holder_for(&self, thread: ThreadId) -> Option<ThreadId> {
        // A C library with no symbols shows no sign of a join.
        let has_holder = |kind: WaitKind| kind.is_lock() || matches!(kind, WaitKind::Join | WaitKind::Other);
        let wait = self.last_wait(thread).filter(|wait| has_holder(self.kind_of(wait)))?;
        let by_section = || {
            let section = self.profile.context(wait.origin.context).contention?;
            self.profile.thread_with_tid(Contention::parse(self.profile.text(section))?.owner_tid?)
        };
        self.profile.holders.get(&thread).copied().or_else(by_section)
    }

    /// Whom a thread was still waiting for when the recording ended, where that is known.
    fn awaited_at_end(&self, thread: ThreadId) -> Option<ThreadId> {
        let end = self.last_wait(thread)?.times().end;
        match self.of(thread).calls.last() {
            Some((times, Some(call))) if times.end >= end => Some(call.service.as_ref()?.thread),
            _ => self.holder_for(thread),
        }
    }

    /// Each is threads that wait for the next, and the last for the first.
    pub fn deadlocks(&self) -> Vec<Vec<ThreadId>> {
        let mut is_visited = vec![false; self.threads.len()];
        let mut cycles = Vec::new();
        for start in (0..self.threads.len() as u32).map(ThreadId) {
            let mut path = Vec::new();
            let mut next = Some(start);
            while let Some(thread) = next.filter(|thread| !std::mem::replace(&mut is_visited[thread.0 as usize], true))
            {
                path.push(thread);
                next = self.awaited_at_end(thread);
            }
            if let Some(first) = path.iter().position(|&thread| Some(thread) == next) {
                cycles.push(path.split_off(first));
            }
        }
        cycles
    }
}
