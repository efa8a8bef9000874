//! Follows each thread on and off the CPU, and cuts its time into stretches.
//!
//! Switch records give the times, which are exact. Samples give the stacks: a wait has that of the
//! sample taken as the thread left, and a sample on the CPU stands for all the running since the last.

use dp_perfdata::record::Direction;
use rustc_hash::FxHashMap;

use super::gaps::Gaps;
use super::stretch::{Stretch, Whereabouts};
use crate::context::{State, Waker};
use crate::stacks::StackId;
use crate::thread::ThreadId;

/// A thread can be woken while it is still on its way off the CPU, which takes no longer than this.
const LEAVING_TIME: u64 = 1_000_000;

/// The thread that a record is about, and when.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Seen {
    pub pid: i32,
    pub tid: i32,
    pub thread: ThreadId,
    pub time: u64,
}

/// What a thread is doing off the CPU.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Wait {
    pub state: Option<State>,
    pub whereabouts: Whereabouts,
}

#[derive(Debug)]
struct Track {
    /// Its `time` is that up to which the thread is accounted for.
    seen: Seen,
    cpu: Option<u16>,
    /// `None` on the CPU.
    wait: Option<Wait>,
    /// Time on the CPU that no sample stands for yet.
    unsampled: u64,
    last_sampled: Option<StackId>,
    /// What the samples taken just before a switch record say of the coming wait.
    next_whereabouts: Option<Whereabouts>,
    next_state: Option<State>,
    /// When it was last woken without having left the CPU.
    woken_early_at: Option<u64>,
    /// A fork is reported also for a thread whose switches are not recorded.
    is_recorded: bool,
    has_exited: bool,
    /// Its state is from /proc, which was read a little after the time that it bears. Its first record may show that
    /// it was doing something else until then.
    is_presumed: bool,
}

impl Track {
    fn new(seen: Seen, wait: Option<Wait>) -> Self {
        Self {
            seen,
            cpu: None,
            wait,
            unsampled: 0,
            last_sampled: None,
            next_whereabouts: None,
            next_state: None,
            woken_early_at: None,
            is_recorded: false,
            has_exited: false,
            is_presumed: false,
        }
    }

    /// A record at `time` shows that the thread is on a CPU.
    #[inline]
    fn confirm_running(&mut self, time: u64) {
        if self.is_presumed && time > self.seen.time {
            self.is_presumed = false;
            self.wait = None;
            self.next_whereabouts = None;
            self.next_state = None;
        }
    }

    fn stretch(&self, start: u64, end: u64, state: Option<State>, whereabouts: Whereabouts) -> Stretch {
        let Seen { tid, thread, .. } = self.seen;
        Stretch { tid, thread, cpu: self.cpu, start, length: end - start, state, whereabouts, waker: None }
    }

    /// Accounts for the thread up to `time`, as it is now.
    #[inline]
    fn advance(&mut self, time: u64, waker: Option<Waker>, gaps: &Gaps, out: &mut Vec<Stretch>) {
        let since = self.seen.time;
        if time <= since {
            return;
        }
        let trusted = gaps.trusted_until(since..time);
        match self.wait {
            None => self.unsampled += trusted - since,
            Some(wait) if trusted > since => {
                let waker = if trusted == time { waker } else { None };
                out.push(Stretch { waker, ..self.stretch(since, trusted, wait.state, wait.whereabouts) });
            }
            Some(_) => {}
        }
        if trusted < time {
            out.push(self.stretch(trusted, time, None, Whereabouts::Lost));
            self.next_whereabouts = None;
            if let Some(wait) = &mut self.wait {
                *wait = Wait { state: None, whereabouts: Whereabouts::Lost };
            }
        }
        self.seen.time = time;
    }

    /// Charges the running that no sample stands for yet to the latest sample.
    fn spend_running(&mut self, out: &mut Vec<Stretch>) {
        let length = std::mem::take(&mut self.unsampled);
        if length != 0 {
            let whereabouts = self.last_sampled.map_or(Whereabouts::NotSampled, Whereabouts::In);
            out.push(self.stretch(self.seen.time - length, self.seen.time, Some(State::Running), whereabouts));
        }
    }

    fn settle(&mut self, time: u64, gaps: &Gaps, out: &mut Vec<Stretch>) {
        if !self.is_recorded || self.has_exited {
            return;
        }
        if self.wait.is_some() {
            self.spend_running(out);
        }
        self.advance(time, None, gaps, out);
        self.spend_running(out);
    }

    fn switch_in(&mut self, time: u64, gaps: &Gaps, out: &mut Vec<Stretch>) {
        self.is_presumed = false;
        let left_at = self.seen.time;
        let was_woken_early = self.woken_early_at.take().is_some_and(|at| left_at.saturating_sub(at) <= LEAVING_TIME);
        // /proc does not tell a thread that runs from one that waits for a CPU.
        let wait =
            self.wait.get_or_insert(Wait { state: Some(State::Runnable), whereabouts: Whereabouts::BeforeRecording });
        if was_woken_early {
            wait.state = Some(State::Runnable);
        }
        self.advance(time, None, gaps, out);
        self.wait = None;
    }

    fn switch_out(&mut self, time: u64, is_preempted: bool, gaps: &Gaps, out: &mut Vec<Stretch>) {
        self.confirm_running(time);
        let whereabouts = self.next_whereabouts.take().unwrap_or(Whereabouts::StackNotKept);
        let stated = self.next_state.take();
        if self.wait.is_some() {
            self.wait = Some(Wait { state: None, whereabouts: Whereabouts::Lost });
        }
        self.advance(time, None, gaps, out);
        let state = if is_preempted { State::Runnable } else { stated.unwrap_or(State::Sleeping) };
        self.wait = Some(Wait { state: Some(state), whereabouts });
    }
}

/// The state of every thread that has been seen.
#[derive(Debug, Default)]
pub(crate) struct Schedule {
    pub gaps: Gaps,
    /// The stretches that have ended, for the caller to take.
    pub ended: Vec<Stretch>,
    tracks: FxHashMap<i32, Track>,
    /// When the first thread was seen.
    start: Option<u64>,
}

/// The track of a recorded thread. There is none for a CPU's idle task, or for a thread on its way out.
#[inline]
fn track_of(tracks: &mut FxHashMap<i32, Track>, seen: Seen) -> Option<&mut Track> {
    if seen.tid <= 0 {
        return None;
    }
    let track = tracks.entry(seen.tid).or_insert_with(|| Track::new(seen, None));
    if track.has_exited {
        return None;
    }
    track.is_recorded = true;
    track.seen.thread = seen.thread;
    Some(track)
}

impl Schedule {
    pub fn fork(&mut self, child: Seen) {
        let wait = Wait { state: Some(State::Runnable), whereabouts: Whereabouts::NotStarted };
        self.tracks.insert(child.tid, Track::new(child, Some(wait)));
    }

    pub fn exit(&mut self, tid: i32, time: u64) {
        if let Some(track) = self.tracks.get_mut(&tid) {
            track.settle(time, &self.gaps, &mut self.ended);
            *track = Track { has_exited: true, is_recorded: track.is_recorded, ..Track::new(track.seen, None) };
        }
    }

    /// A thread that calls exec takes the id of its main thread, and its own id gets no exit record.
    pub fn exec(&mut self, pid: i32, time: u64) {
        if self.tracks.get(&pid).is_some_and(|main| main.has_exited) {
            for track in self.tracks.values_mut().filter(|track| track.seen.pid == pid) {
                track.settle(time, &self.gaps, &mut self.ended);
                track.has_exited = true;
            }
            self.tracks.remove(&pid);
        }
    }

    #[inline]
    pub fn switch(&mut self, seen: Seen, direction: Direction) {
        let start = *self.start.get_or_insert(seen.time);
        if direction == Direction::In && seen.tid > 0 {
            let wait = Wait { state: None, whereabouts: Whereabouts::BeforeRecording };
            self.tracks.entry(seen.tid).or_insert_with(|| Track::new(Seen { time: start, ..seen }, Some(wait)));
        }
        let Some(track) = track_of(&mut self.tracks, seen) else { return };
        match direction {
            Direction::In => track.switch_in(seen.time, &self.gaps, &mut self.ended),
            _ => track.switch_out(seen.time, direction == Direction::Preempted, &self.gaps, &mut self.ended),
        }
    }

    /// The recorder begins to watch a thread. If that is asleep, a switch record follows.
    pub fn found(&mut self, seen: Seen, stack: Option<StackId>) {
        if seen.tid <= 0 {
            return;
        }
        self.start.get_or_insert(seen.time);
        let next_whereabouts = Some(stack.map_or(Whereabouts::BeforeRecording, Whereabouts::In));
        self.tracks.insert(
            seen.tid,
            Track { next_whereabouts, is_recorded: true, is_presumed: true, ..Track::new(seen, None) },
        );
    }

    /// A sample of a thread that is running.
    #[inline]
    pub fn sample(&mut self, seen: Seen, cpu: Option<u16>, stack: StackId) {
        self.start.get_or_insert(seen.time);
        let Some(track) = track_of(&mut self.tracks, seen) else { return };
        track.confirm_running(seen.time);
        // A counter's interrupt can come just after the switch record.
        if track.wait.is_none() {
            track.cpu = cpu;
            track.last_sampled = Some(stack);
            track.advance(seen.time, None, &self.gaps, &mut self.ended);
            track.spend_running(&mut self.ended);
        }
    }

    /// A sample of a thread that is about to leave the CPU, with its stack or its next state or both.
    #[inline]
    pub fn leaving(&mut self, seen: Seen, cpu: Option<u16>, stack: Option<StackId>, state: Option<State>) {
        let Some(track) = track_of(&mut self.tracks, seen) else { return };
        track.confirm_running(seen.time);
        track.cpu = cpu;
        match &mut track.wait {
            // On a coarse clock it has the time of its switch record, and may be sorted after that.
            Some(wait) if track.seen.time == seen.time => {
                wait.whereabouts = stack.map_or(wait.whereabouts, Whereabouts::In);
                wait.state = state.or(wait.state);
            }
            _ => {
                track.next_whereabouts = stack.map(Whereabouts::In).or(track.next_whereabouts);
                track.next_state = state.or(track.next_state);
            }
        }
    }

    #[inline]
    pub fn wake(&mut self, tid: i32, time: u64, waker: Waker) {
        let Some(track) = self.tracks.get_mut(&tid).filter(|track| track.is_recorded && !track.has_exited) else {
            return;
        };
        if std::mem::take(&mut track.is_presumed) {
            track.wait.get_or_insert(Wait { state: Some(State::Sleeping), whereabouts: Whereabouts::BeforeRecording });
        }
        match track.wait {
            None => track.woken_early_at = Some(time),
            Some(Wait { state: Some(State::Runnable), .. }) => {}
            Some(_) => {
                track.advance(time, Some(waker), &self.gaps, &mut self.ended);
                track.wait = track.wait.map(|wait| Wait { state: Some(State::Runnable), ..wait });
            }
        }
    }

    /// Accounts for one thread up to `time`, though it goes on as it is.
    pub fn settle(&mut self, tid: i32, time: u64) {
        if let Some(track) = self.tracks.get_mut(&tid) {
            track.settle(time, &self.gaps, &mut self.ended);
        }
    }

    /// Every stack that a thread may yet be counted under.
    pub fn stacks_mut(&mut self) -> impl Iterator<Item = &mut StackId> {
        self.tracks.values_mut().flat_map(|track| {
            let waiting = track.wait.as_mut().and_then(|wait| wait.whereabouts.stack_mut());
            let leaving = track.next_whereabouts.as_mut().and_then(Whereabouts::stack_mut);
            [waiting, leaving, track.last_sampled.as_mut()].into_iter().flatten()
        })
    }

    pub fn forget_exited(&mut self, may_come: impl Fn(i32) -> bool) {
        self.tracks.retain(|&tid, track| !track.has_exited || may_come(tid));
    }

    pub fn threads(&self) -> impl Iterator<Item = ThreadId> {
        self.tracks.values().map(|track| track.seen.thread)
    }

    /// In no order.
    pub fn live_threads(&self) -> Vec<i32> {
        self.tracks.values().filter(|track| !track.has_exited).map(|track| track.seen.tid).collect()
    }

    pub fn is_recorded(&self, tid: i32) -> bool {
        self.tracks.get(&tid).is_some_and(|track| track.is_recorded)
    }

    /// The wait that a thread is in, as a stretch of no length. `None` if it is on the CPU, or not recorded.
    #[inline]
    pub fn wait_of(&self, tid: i32) -> Option<Stretch> {
        let track = self.tracks.get(&tid).filter(|track| track.is_recorded && !track.has_exited)?;
        let wait = track.wait?;
        Some(track.stretch(track.seen.time, track.seen.time, wait.state, wait.whereabouts))
    }
}

#[cfg(test)]
#[path = "schedule_tests.rs"]
mod tests;
