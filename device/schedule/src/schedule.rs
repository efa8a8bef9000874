//! Hands each record and sample to the track of its thread.

use dp_perfdata::record::Direction;
use dp_perfdata::scheduling::{NOT_RUNNABLE, UNINTERRUPTIBLE, Waking};
use dp_perfdata::{Record, Sample};
use rustc_hash::FxHashMap;

use crate::gaps::Gaps;
use crate::roles::Role;
use crate::stretch::{Job, Runner, Seen, StackId, State, Stretch, Waker, Whereabouts};
use crate::track::{Track, Wait};

/// The state of every thread that has been seen.
#[derive(Debug, Default)]
pub struct Schedule {
    pub gaps: Gaps,
    /// The stretches that have ended, for the caller to take. Running ends only when its stack is known, so these
    /// are not in time order.
    pub ended: Vec<Stretch>,
    /// Old simpleperf stores no switch records: there, only a thread's next sample shows that it is back.
    infers_switches: bool,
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
    track.seen.runner = seen.runner;
    Some(track)
}

fn state_after_switch(prev_state: u64) -> State {
    if prev_state & NOT_RUNNABLE == 0 {
        State::Runnable
    } else if prev_state & UNINTERRUPTIBLE != 0 {
        State::Blocked
    } else {
        State::Sleeping
    }
}

impl Schedule {
    pub fn new(has_switch_records: bool) -> Self {
        Self { infers_switches: !has_switch_records, ..Self::default() }
    }

    /// Takes in any record but a sample. `runner_of` is given a pid and a tid.
    #[inline]
    pub fn take_record(&mut self, record: &Record<'_>, time: u64, runner_of: impl FnOnce(i32, i32) -> Runner) {
        let seen = |pid, tid| Seen { pid, tid, runner: runner_of(pid, tid), time };
        match record {
            Record::Switch(switch) if switch.tid > 0 => self.switch(seen(switch.pid, switch.tid), switch.direction),
            Record::Fork(task) if !task.is_synthetic => self.fork(seen(task.pid, task.tid)),
            Record::Comm(comm) if comm.is_exec => self.exec(comm.pid, time),
            Record::Exit(task) => self.exit(task.tid, time),
            _ => {}
        }
    }

    /// Takes in a sample, with the id that the caller has for its stack. `waker` says whose doing a wake-up is.
    #[inline]
    pub fn take_sample(
        &mut self,
        role: &Role,
        sample: &Sample<'_>,
        runner: Runner,
        stack: StackId,
        waker: impl FnOnce(Waking) -> Waker,
    ) {
        let seen = Seen { pid: sample.pid, tid: sample.tid, runner, time: sample.time };
        let cpu = sample.cpu.and_then(|cpu| cpu.try_into().ok());
        if self.infers_switches && self.tracks.get(&seen.tid).is_some_and(|it| it.is_followed() && it.wait.is_some()) {
            self.switch(seen, Direction::In);
        }
        match role {
            Role::OnCpu => self.sample(seen, cpu, stack),
            Role::Leaving(_) if role.is_made_up(sample) => self.found(seen, (sample.ip != 0).then_some(stack)),
            Role::Leaving(prev_state) => {
                let state = prev_state.as_ref().and_then(|field| field.number(sample.raw)).map(state_after_switch);
                self.leaving(seen, cpu, Some(stack), state);
                if self.infers_switches {
                    self.switch(seen, Direction::Out);
                }
            }
            Role::Blocking => self.leaving(seen, cpu, None, Some(State::Blocked)),
            Role::Waking(fields) => {
                if let Some(wakeup) = fields.read(sample.raw) {
                    self.wake(wakeup.woken_tid, seen.time, waker(wakeup.by));
                }
            }
            _ => {}
        }
    }

    fn fork(&mut self, child: Seen) {
        // The end of an earlier thread with this id may have gone unseen.
        self.exit(child.tid, child.time);
        let wait = Wait { state: Some(State::Runnable), whereabouts: Whereabouts::NotStarted };
        self.tracks.insert(child.tid, Track::new(child, Some(wait)));
    }

    fn exit(&mut self, tid: i32, time: u64) {
        if let Some(track) = self.tracks.get_mut(&tid) {
            track.settle(time, &self.gaps, &mut self.ended);
            *track = Track::new(track.seen, None);
            track.has_exited = true;
        }
    }

    /// A thread that calls exec takes the id of its main thread, and its own id gets no exit record.
    fn exec(&mut self, pid: i32, time: u64) {
        if self.tracks.get(&pid).is_some_and(|main| main.has_exited) {
            for track in self.tracks.values_mut().filter(|track| track.seen.pid == pid) {
                track.settle(time, &self.gaps, &mut self.ended);
                track.has_exited = true;
            }
            self.tracks.remove(&pid);
        }
    }

    #[inline]
    fn switch(&mut self, seen: Seen, direction: Direction) {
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
    fn found(&mut self, seen: Seen, stack: Option<StackId>) {
        if seen.tid <= 0 {
            return;
        }
        self.start.get_or_insert(seen.time);
        let mut track = Track::new(seen, None);
        track.next_whereabouts = Some(stack.map_or(Whereabouts::BeforeRecording, Whereabouts::In));
        track.is_recorded = true;
        track.is_presumed = true;
        self.tracks.insert(seen.tid, track);
    }

    /// A sample of a thread that is running.
    #[inline]
    fn sample(&mut self, seen: Seen, cpu: Option<u16>, stack: StackId) {
        self.start.get_or_insert(seen.time);
        let Some(track) = track_of(&mut self.tracks, seen) else { return };
        track.confirm_running(seen.time);
        // A counter's interrupt can come just after the switch record.
        if track.wait.is_none() {
            track.cpu = cpu;
            track.sample(seen.time, stack, &self.gaps, &mut self.ended);
        }
    }

    /// A sample of a thread that is about to leave the CPU, with its stack or its next state or both.
    #[inline]
    fn leaving(&mut self, seen: Seen, cpu: Option<u16>, stack: Option<StackId>, state: Option<State>) {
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
    fn wake(&mut self, tid: i32, time: u64, waker: Waker) {
        if let Some(track) = self.tracks.get_mut(&tid).filter(|track| track.is_followed()) {
            track.wake(time, waker, &self.gaps, &mut self.ended);
        }
    }

    /// From `time` on, the thread works for someone else, or no longer.
    pub fn set_job(&mut self, tid: i32, time: u64, job: Option<Job>) {
        if let Some(track) = self.tracks.get_mut(&tid).filter(|track| track.is_followed() && track.job != job) {
            track.advance(time, None, &self.gaps, &mut self.ended);
            track.job = job;
        }
    }

    /// Accounts for every thread up to `time`, though each goes on as it is.
    pub fn settle(&mut self, time: u64) {
        // Without switch records, nothing says how long a thread's last wait went on.
        if !self.infers_switches {
            self.tracks.values_mut().for_each(|track| track.settle(time, &self.gaps, &mut self.ended));
        }
    }

    /// For a caller that numbers its stacks or threads anew. All must have been settled.
    pub fn renumber(&mut self, mut renumber: impl FnMut(&mut Runner, &mut dyn Iterator<Item = &mut StackId>)) {
        for track in self.tracks.values_mut() {
            let mut runner = track.seen.runner;
            renumber(&mut runner, &mut track.stacks_mut());
            track.seen.runner = runner;
        }
    }

    /// Forgets the threads that have exited, but for those of which more records `may_come`.
    pub fn forget_exited(&mut self, may_come: impl Fn(i32) -> bool) {
        self.tracks.retain(|&tid, track| !track.has_exited || may_come(tid));
    }
}

#[cfg(test)]
#[path = "schedule_tests.rs"]
mod tests;
