//! Cuts a thread's time into pieces, each of which has one cause.
//!
//! Running, and waiting for a CPU, are the thread's own. A wait for another thread is replaced by that thread's time
//! during the wait, and so on. So the pieces cover the time exactly once.

use std::ops::Range;

use dp_profile::{Moment, Operation, ProcessId, State, ThreadId, Waker};
use rustc_hash::{FxHashMap, FxHashSet};

use super::chains::{ChainId, Chains, Hop};
use super::histories::Histories;
use super::retries::{Helpers, Retry, can_be_futile, retries};
use crate::select::cut;
use crate::sums::WaitKind;

/// What the thread at the end of a chain did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum CauseKind {
    Running,
    Runnable,
    /// Its binder call waited for a thread of the server.
    Queued,
    Timer,
    Storage,
    Memory,
    Stopped,
    /// It waited for an interrupt, or for a thread that is not recorded.
    Outside,
    Unknown,
}

/// How a wait stood that had not ended when the recording did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stuck {
    Hang,
    /// It waits for a thread that, in the end, waits for it.
    Deadlock,
}

/// A part of the time, with one cause.
#[derive(Clone, Debug)]
pub(super) struct Piece<'a> {
    pub times: Range<u64>,
    pub chain: ChainId,
    pub thread: ThreadId,
    /// What the recording has of that thread's time.
    pub stretch: Option<Moment<'a>>,
    pub kind: CauseKind,
    pub wait: WaitKind,
    /// The server of a queued call, or the process outside the recording that was waited for.
    pub awaited: Option<ProcessId>,
    pub stuck: Option<Stuck>,
}

/// Time that is still to be cut.
#[derive(Clone, Debug)]
struct Task {
    thread: ThreadId,
    times: Range<u64>,
    /// All the time in which the thread was waited for. At its end, it did what was wanted. Empty if it never did.
    awaited: Range<u64>,
    chain: ChainId,
    depth: usize,
}

/// An operation, or other time of a thread that is explained as a whole.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Errand {
    pub thread: ThreadId,
    pub times: Range<u64>,
    /// Its end is then something that the thread was working towards.
    pub is_operation: bool,
}

/// Walks through one profile.
pub(super) struct Walk<'h, 'a> {
    histories: &'h Histories<'a>,
    pub chains: Chains,
    deadlocked: FxHashSet<ThreadId>,
    errand: Errand,
    helpers: FxHashMap<Errand, Helpers>,
    /// By a task's errand and thread, and the time in which that was awaited.
    retries: FxHashMap<(Errand, ThreadId, Range<u64>), Vec<Retry>>,
    tasks: Vec<Task>,
    pieces: Vec<Piece<'a>>,
}

impl<'h, 'a> Walk<'h, 'a> {
    pub fn new(histories: &'h Histories<'a>) -> Self {
        let deadlocked = histories.deadlocks().into_iter().flatten().collect();
        let (chains, errand, helpers, retries, tasks, pieces) = Default::default();
        Self { histories, chains, deadlocked, errand, helpers, retries, tasks, pieces }
    }

    /// Shows `visit` the pieces of some of an errand's time, in no particular order.
    pub fn through(&mut self, errand: Errand, times: Range<u64>, mut visit: impl FnMut(&Piece<'a>, &Chains)) {
        let histories = self.histories;
        let awaited = if errand.is_operation { errand.times.clone() } else { 0..0 };
        self.tasks.push(Task { thread: errand.thread, times, awaited, chain: ChainId::EMPTY, depth: 0 });
        self.errand = errand;
        while let Some(task) = self.tasks.pop() {
            for (times, stretch) in cut(task.times.clone(), &histories.of(task.thread).stretches, Moment::times) {
                self.take(&Task { times, ..task.clone() }, stretch.copied());
                self.pieces.drain(..).for_each(|piece| visit(&piece, &self.chains));
            }
        }
    }

    fn take(&mut self, task: &Task, stretch: Option<Moment<'a>>) {
        let histories = self.histories;
        let wait = stretch.map_or(WaitKind::Other, |stretch| histories.kind_of(&stretch));
        let Task { thread, chain, ref times, .. } = *task;
        let kind = CauseKind::Unknown;
        let piece = Piece { times: times.clone(), chain, thread, stretch, kind, wait, awaited: None, stuck: None };
        match stretch.map(|stretch| histories.profile.state_of(stretch.origin)) {
            Some(Some(State::Running)) if wait.is_for_memory() => self.end(piece, CauseKind::Memory),
            Some(Some(State::Running)) => self.end(piece, CauseKind::Running),
            Some(Some(State::Runnable)) => self.end(piece, CauseKind::Runnable),
            Some(None) => self.end(piece, CauseKind::Unknown),
            _ if wait == WaitKind::Recording => self.end(piece, CauseKind::Running),
            // The threads of a chain all differ, since all but the last are asleep. Only a damaged file goes deeper.
            _ if task.depth > 2 * histories.profile.threads.len() => self.end(piece, CauseKind::Unknown),
            // Whoever waits for a thread that does not exist yet, waits for the one that will start it.
            None if histories.is_recorded(thread) => match histories.starter_after(thread, times.end) {
                Some(starter) if chain != ChainId::EMPTY => {
                    let awaited = times.start..histories.of(thread).stretches[0].time;
                    self.tasks.push(Task { thread: starter, awaited, depth: task.depth + 1, ..task.clone() });
                }
                _ => self.end(piece, CauseKind::Unknown),
            },
            _ => {
                for (times, call) in cut(times.clone(), &histories.of(thread).calls, |(times, _)| times.clone()) {
                    let piece = Piece { times, ..piece.clone() };
                    match (call.and_then(|&(_, call)| call), stretch) {
                        _ if wait == WaitKind::Stopped => self.end(piece, CauseKind::Stopped),
                        (Some(call), _) if wait != WaitKind::Storage && !wait.is_for_memory() => {
                            self.await_reply(Piece { wait: WaitKind::Binder, ..piece }, call, task.depth);
                        }
                        (_, Some(stretch)) => self.wait(piece, &stretch, task),
                        (_, None) => self.leave_recording(piece, thread),
                    }
                }
            }
        }
    }

    fn end(&mut self, piece: Piece<'a>, kind: CauseKind) {
        if !piece.times.is_empty() {
            self.pieces.push(Piece { kind, ..piece });
        }
    }

    fn leave_recording(&mut self, piece: Piece<'a>, awaited: ThreadId) {
        let awaited = Some(self.histories.profile.thread(awaited).process);
        self.end(Piece { awaited, ..piece }, CauseKind::Outside);
    }

    /// The piece is part of a wait for the thread `next`, which lasted for `awaited`.
    fn follow(&mut self, piece: Piece<'a>, next: ThreadId, awaited: Range<u64>, depth: usize) {
        let histories = self.histories;
        if piece.times.is_empty() {
            return;
        } else if !histories.is_recorded(next) {
            return self.leave_recording(piece, next);
        }
        let is_stuck = |thread| {
            self.deadlocked.contains(&thread)
                && histories.last_wait(thread).is_some_and(|it| it.time <= piece.times.start)
        };
        let has_come_round =
            || self.chains.links(piece.chain).any(|link| link.last.thread == next) || next == piece.thread;
        if is_stuck(piece.thread) && is_stuck(next) && (has_come_round() || depth > self.deadlocked.len() + 8) {
            return self.end(Piece { stuck: Some(Stuck::Deadlock), ..piece }, CauseKind::Unknown);
        }
        let contention = piece.stretch.and_then(|stretch| histories.profile.context(stretch.origin.context).contention);
        let stack = piece.stretch.map(|stretch| stretch.origin.stack);
        let chain = self.chains.extend(piece.chain, Hop { thread: piece.thread, wait: piece.wait, stack, contention });
        self.tasks.push(Task { thread: next, times: piece.times, awaited, chain, depth: depth + 1 });
    }

    fn await_reply(&mut self, piece: Piece<'a>, call: &Operation, depth: usize) {
        let server = self.histories.profile.kind(call.kind).method().map(|method| method.server);
        let queued = Piece { awaited: server, ..piece.clone() };
        let Some(service) = &call.service else { return self.end(queued, CauseKind::Queued) };
        let receipt = service.times.start.clamp(piece.times.start, piece.times.end);
        // While the thread that took the call was busy with no other, it was being woken, or had work of its own.
        let others = &self.histories.of(service.thread).services;
        for (times, other) in cut(piece.times.start..receipt, others, |(times, _)| times.clone()) {
            match other {
                Some(_) => self.end(Piece { times, ..queued.clone() }, CauseKind::Queued),
                None => self.follow(Piece { times, ..piece.clone() }, service.thread, 0..0, depth),
            }
        }
        self.follow(Piece { times: receipt..piece.times.end, ..piece }, service.thread, service.times.clone(), depth);
    }

    /// The retry that a wait is part of.
    fn retry_of(&mut self, stretch: &Moment<'a>, task: &Task) -> Option<Retry> {
        let histories = self.histories;
        if !can_be_futile(histories, stretch) {
            return None;
        }
        // Most waits are the last before the thread does what is wanted, and need no search.
        let stretches = &histories.of(task.thread).stretches;
        let later = stretches[stretches.partition_point(|it| it.time <= stretch.time)..].iter();
        later.take_while(|it| it.time < task.awaited.end).find(|it| can_be_futile(histories, it))?;
        let errand = &self.errand;
        let find_helpers = || Helpers::new(histories, errand.thread, errand.times.clone());
        let helpers = self.helpers.entry(errand.clone()).or_insert_with(find_helpers);
        let known = self.retries.entry((errand.clone(), task.thread, task.awaited.clone()));
        let retries = known.or_insert_with(|| retries(histories, task.thread, task.awaited.clone(), helpers));
        let retry = retries.get(retries.partition_point(|retry| retry.times.end <= stretch.time))?;
        retry.times.contains(&stretch.time).then(|| retry.clone())
    }

    fn wait(&mut self, mut piece: Piece<'a>, stretch: &Moment<'a>, task: &Task) {
        let (histories, depth) = (self.histories, task.depth);
        let context = histories.profile.context(stretch.origin.context);
        let is_unexplained_block = context.state == Some(State::Blocked) && piece.wait == WaitKind::Other;
        let is_anonymous = context.file.is_some_and(|file| histories.profile.is_anonymous_memory(file));
        if is_anonymous && !piece.wait.is_for_memory() && !piece.wait.is_lock() {
            piece.wait = WaitKind::Swap;
        } else if context.file.is_some() && is_unexplained_block {
            piece.wait = WaitKind::Storage;
        }
        let is_last = histories.last_wait(piece.thread).is_some_and(|last| last.time == stretch.time);
        // A disk's wait may be ended by any thread that finishes its I/O, and is not that thread's fault.
        if piece.wait.is_for_memory() {
            return self.end(piece, CauseKind::Memory);
        } else if piece.wait == WaitKind::Storage {
            return self.end(piece, CauseKind::Storage);
        } else if piece.wait.is_lock() && histories.profile.may_lack_trace(stretch.times()) {
            return self.end(piece, CauseKind::Unknown);
        }
        for turn in histories.turns(stretch, piece.times.clone()) {
            let end = turn.times.end.min(piece.times.end);
            self.follow(Piece { times: piece.times.start..end, ..piece.clone() }, turn.holder, turn.times, depth);
            piece.times.start = end;
        }
        if piece.times.is_empty() {
            return;
        }
        let since_wanted = |times: Range<u64>| times.start.max(task.awaited.start).min(piece.times.start)..times.end;
        if let Some(retry) = self.retry_of(stretch, task) {
            let awaited = since_wanted(retry.times);
            return match retry.waker {
                Some(waker) => self.follow(piece, waker, awaited, depth),
                None => self.end(piece, CauseKind::Timer),
            };
        }
        let awaited = since_wanted(stretch.times());
        match context.waker.filter(|_| !is_last) {
            Some(Waker::Thread { thread, .. }) => self.follow(piece, thread, awaited, depth),
            Some(Waker::Timer) => self.end(piece, CauseKind::Timer),
            _ if piece.wait == WaitKind::Sleep => self.end(piece, CauseKind::Timer),
            Some(Waker::Interrupt) if histories.is_on_futex(stretch) => self.end(piece, CauseKind::Timer),
            Some(Waker::Interrupt) => self.end(piece, CauseKind::Outside),
            None if !is_last => self.end(piece, CauseKind::Unknown),
            None => match histories.holder_for(piece.thread) {
                Some(holder) => self.follow(piece, holder, 0..0, depth),
                None => self.end(Piece { stuck: Some(Stuck::Hang), ..piece }, CauseKind::Unknown),
            },
        }
    }
}
