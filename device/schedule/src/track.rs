//! One thread's way on and off the CPU.
//!
//! Switch records give the times, which are exact. Samples give the stacks: a wait has that of the sample taken as
//! the thread left, and a sample on the CPU lends its stack to all the running since the last.

use crate::gaps::Gaps;
use crate::stretch::{Job, Seen, StackId, State, Stretch, Waker, Whereabouts};

/// A thread can be woken while it is still on its way off the CPU, which takes no longer than this.
const LEAVING_TIME: u64 = 1_000_000;
/// In a recording with no samples on the CPU, running would otherwise wait for one until the end.
const MAX_UNSAMPLED: usize = 4096;

/// What a thread is doing off the CPU.
#[derive(Clone, Copy, Debug)]
pub struct Wait {
    pub state: Option<State>,
    pub whereabouts: Whereabouts,
}

/// A thread's running in one kind of job, or outside any.
#[derive(Debug)]
struct Running {
    kind: Option<u32>,
    /// These wait for a sample to give them a stack.
    unsampled: Vec<Stretch>,
    last_sampled: Option<StackId>,
}

impl Running {
    /// Gives the stretches that wait the stack of the latest sample.
    fn flush(&mut self, out: &mut Vec<Stretch>) {
        let whereabouts = self.last_sampled.map_or(Whereabouts::NotSampled, Whereabouts::In);
        if let Some(last) = self.unsampled.last_mut() {
            last.borrows_stack = false;
        }
        out.extend(self.unsampled.drain(..).map(|stretch| Stretch { whereabouts, ..stretch }));
    }
}

/// The state of one thread, as far as the records have come.
#[derive(Debug)]
pub struct Track {
    /// Its `time` is that up to which the thread is accounted for.
    pub seen: Seen,
    pub cpu: Option<u16>,
    /// `None` on the CPU.
    pub wait: Option<Wait>,
    pub job: Option<Job>,
    running: Vec<Running>,
    /// What the samples taken just before a switch record say of the coming wait.
    pub next_whereabouts: Option<Whereabouts>,
    pub next_state: Option<State>,
    /// When it was last woken without having left the CPU.
    woken_early_at: Option<u64>,
    /// A fork is reported also for a thread whose switches are not recorded.
    pub is_recorded: bool,
    pub has_exited: bool,
    /// Its state is from /proc, which was read a little after the time that it bears. Its first record may show that
    /// it was doing something else until then.
    pub is_presumed: bool,
}

impl Track {
    pub fn new(seen: Seen, wait: Option<Wait>) -> Self {
        Self {
            seen,
            cpu: None,
            wait,
            job: None,
            running: Vec::new(),
            next_whereabouts: None,
            next_state: None,
            woken_early_at: None,
            is_recorded: false,
            has_exited: false,
            is_presumed: false,
        }
    }

    pub fn is_followed(&self) -> bool {
        self.is_recorded && !self.has_exited
    }

    /// A record at `time` shows that the thread is on a CPU.
    #[inline]
    pub fn confirm_running(&mut self, time: u64) {
        if self.is_presumed && time > self.seen.time {
            self.is_presumed = false;
            self.wait = None;
            self.next_whereabouts = None;
            self.next_state = None;
        }
    }

    fn stretch(&self, start: u64, end: u64, state: Option<State>, whereabouts: Whereabouts) -> Stretch {
        Stretch {
            start: Seen { time: start, ..self.seen },
            length: end - start,
            cpu: self.cpu,
            state,
            whereabouts,
            waker: None,
            job: self.job,
            borrows_stack: state == Some(State::Running),
        }
    }

    /// That in the kind of job that it has now.
    #[inline]
    fn running(&mut self) -> &mut Running {
        let kind = self.job.map(|job| job.kind);
        let index = self.running.iter().position(|running| running.kind == kind).unwrap_or(self.running.len());
        if index == self.running.len() {
            self.running.push(Running { kind, unsampled: Vec::new(), last_sampled: None });
        }
        &mut self.running[index]
    }

    /// Accounts for the thread up to `time`, as it is now.
    #[inline]
    pub fn advance(&mut self, time: u64, waker: Option<Waker>, gaps: &Gaps, out: &mut Vec<Stretch>) {
        let since = self.seen.time;
        if time <= since {
            return;
        }
        let trusted = gaps.trusted_until(since..time);
        match self.wait {
            _ if trusted == since => {}
            None => {
                let stretch = self.stretch(since, trusted, Some(State::Running), Whereabouts::NotSampled);
                let running = self.running();
                running.unsampled.push(stretch);
                if running.unsampled.len() == MAX_UNSAMPLED {
                    running.flush(out);
                }
            }
            Some(wait) => {
                let waker = if trusted == time { waker } else { None };
                out.push(Stretch { waker, ..self.stretch(since, trusted, wait.state, wait.whereabouts) });
            }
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

    #[inline]
    pub fn sample(&mut self, time: u64, stack: StackId, gaps: &Gaps, out: &mut Vec<Stretch>) {
        self.advance(time, None, gaps, out);
        let running = self.running();
        running.last_sampled = Some(stack);
        running.flush(out);
    }

    /// Accounts for all up to `time`, without waiting for another sample.
    pub fn settle(&mut self, time: u64, gaps: &Gaps, out: &mut Vec<Stretch>) {
        if self.is_followed() {
            self.advance(time, None, gaps, out);
            self.running.iter_mut().for_each(|running| running.flush(out));
        }
    }

    pub fn switch_in(&mut self, time: u64, gaps: &Gaps, out: &mut Vec<Stretch>) {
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

    pub fn switch_out(&mut self, time: u64, is_preempted: bool, gaps: &Gaps, out: &mut Vec<Stretch>) {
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

    #[inline]
    pub fn wake(&mut self, time: u64, waker: Waker, gaps: &Gaps, out: &mut Vec<Stretch>) {
        if std::mem::take(&mut self.is_presumed) {
            self.wait.get_or_insert(Wait { state: Some(State::Sleeping), whereabouts: Whereabouts::BeforeRecording });
        }
        match self.wait {
            None => self.woken_early_at = Some(time),
            Some(Wait { state: Some(State::Runnable), .. }) => {}
            Some(_) => {
                self.advance(time, Some(waker), gaps, out);
                self.wait = self.wait.map(|wait| Wait { state: Some(State::Runnable), ..wait });
            }
        }
    }

    /// Every stack that the thread may yet be counted under.
    pub fn stacks_mut(&mut self) -> impl Iterator<Item = &mut StackId> {
        let waiting = self.wait.as_mut().and_then(|wait| wait.whereabouts.stack_mut());
        let leaving = self.next_whereabouts.as_mut().and_then(Whereabouts::stack_mut);
        let sampled = self.running.iter_mut().filter_map(|running| running.last_sampled.as_mut());
        waiting.into_iter().chain(leaving).chain(sampled)
    }
}
