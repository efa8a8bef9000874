//! Hands each record to the kind of state that it changes, and passes the results on.

use std::cmp::Reverse;
use std::io;

use dp_perfdata::attr::{TASK_CLOCK, field, flag, kind};
use dp_perfdata::features::meta;
use dp_perfdata::record::Direction;
use dp_perfdata::scheduling::{NO_REPLY, NOT_RUNNABLE, UNINTERRUPTIBLE, Waking};
use dp_perfdata::{Attr, Event, Events, Raw, Record, Sample};

use super::binder::Binder;
use super::frames::Frames;
use super::handover::{self, Handover};
use super::ledger::{Books, Entry, Ledger};
use super::losses::LossWatch;
use super::roles::{Role, Roles};
use super::schedule::{Schedule, Seen};
use crate::context::{Context, State, Waker};
use crate::input::{Order, Recording};
use crate::origin::Origin;
use crate::profile::Profile;
use crate::stacks::StackId;
use crate::thread::ThreadId;

/// The state of every thread, as far as the records have come.
#[derive(Debug)]
pub(crate) struct Follower {
    roles: Roles,
    schedule: Schedule,
    binder: Binder,
    has_binder: bool,
    ledger: Ledger,
    losses: LossWatch,
    /// The gaps were found beforehand, as they can be in a file.
    knows_gaps: bool,
    /// The time of the latest sample or switch.
    now: u64,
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

/// It is described as a clock, so that views show its periods as time.
fn add_wall_event(profile: &mut Profile) {
    let recorded_fields = profile.events.iter().fold(0, |fields, event| fields | event.attr.sample_type);
    let sample_type = recorded_fields & (field::IP | field::TID | field::TIME | field::CPU | field::CALLCHAIN);
    // No recorded event has both flags, so none is taken to count the same.
    let flags = flag::EXCLUDE_USER | flag::EXCLUDE_KERNEL;
    let attr = Attr { sample_type: sample_type | field::PERIOD, flags, ..Attr::new(kind::SOFTWARE, TASK_CLOCK) };
    // Each thread is accounted for by itself.
    profile.detail.thread_ids = true;
    profile.wall_event = Some(profile.events.len());
    profile.events.push(Event { name: "wall-clock".into(), attr });
    profile.has_stacks.push(profile.detail.stacks && recorded_fields & (field::CALLCHAIN | field::STACK_USER) != 0);
}

impl Follower {
    /// Adds the `wall-clock` event to a profile that can have one. `None` if there is nothing to follow.
    pub fn new(profile: &mut Profile) -> Option<Self> {
        let roles = Roles::of(&profile.library.header);
        let has_binder = roles.has_binder();
        if roles.has_wall_clock {
            add_wall_event(profile);
        } else if !has_binder {
            return None;
        }
        profile.has_binder = has_binder;
        profile.bookkeeping_events = roles.bookkeeping_events(&profile.library.header);
        let mut ledger = Ledger::default();
        ledger.handover = (profile.detail.follows_binder && has_binder).then(Handover::default);
        Some(Self {
            roles,
            schedule: Schedule::default(),
            binder: Binder::default(),
            has_binder,
            ledger,
            losses: LossWatch::new(&profile.library.header),
            knows_gaps: false,
            now: 0,
        })
    }

    /// A loss is reported after the records that it makes doubtful, so in a file the gaps are found first.
    pub fn foresee_losses(&mut self, recording: &Recording) -> io::Result<()> {
        let events = &recording.header.events;
        let mut has_losses = false;
        if !recording.header.meta.contains_key(meta::LOSSLESS) {
            recording.replay(Order::SamplesUnsorted, &|_| {}, |raw| {
                has_losses |= self.losses.is_loss_of_times(events, raw);
                Ok(())
            })?;
        }
        if has_losses {
            recording.replay(Order::Exact, &|_| {}, |raw| {
                self.losses.watch(events, raw, &mut self.schedule.gaps);
                Ok(())
            })?;
        }
        self.knows_gaps = true;
        Ok(())
    }

    /// Whether the recorder made the sample up, to say how it found a thread. No event has occurred then.
    #[inline]
    pub fn is_made_up(&self, event: usize, sample: &Sample<'_>) -> bool {
        sample.period == 0 && matches!(self.roles.get(event), Some(Role::Leaving(_) | Role::Blocking))
    }

    /// Takes in any record but a sample.
    #[inline]
    pub fn record(&mut self, events: &Events, raw: Raw<'_>, record: &Record<'_>, books: &mut Books<'_>) {
        if !self.knows_gaps {
            self.losses.watch(events, raw, &mut self.schedule.gaps);
        }
        let time = match record {
            Record::Switch(switch) => {
                self.now = self.now.max(switch.time);
                switch.time
            }
            _ => events.time_of(raw),
        };
        let mut seen = |pid, tid| Seen { pid, tid, thread: books.tasks.thread(pid, tid, books.profile), time };
        match record {
            Record::Switch(switch) if switch.tid > 0 => {
                self.schedule.switch(seen(switch.pid, switch.tid), switch.direction)
            }
            Record::Fork(task) if !task.is_synthetic => self.schedule.fork(seen(task.pid, task.tid)),
            Record::Comm(comm) if comm.is_exec => self.schedule.exec(comm.pid, time),
            Record::Exit(task) => {
                self.schedule.exit(task.tid, time);
                self.pass_on(books);
                self.binder.abandon(task.tid);
            }
            Record::Lost(_) if self.losses.is_loss_of_times(events, raw) => self.binder.abandon_all(),
            _ => {}
        }
        self.pass_on(books);
    }

    /// Takes in a sample, and adds to its origin what is known of its thread.
    #[inline]
    pub fn sample(&mut self, origin: &mut Origin, sample: &Sample<'_>, books: &mut Books<'_>) {
        self.now = self.now.max(sample.time);
        let seen = Seen { pid: sample.pid, tid: sample.tid, thread: origin.thread, time: sample.time };
        if self.roles.has_wall_clock {
            self.follow_schedule(seen, origin, sample, books);
        }
        if self.has_binder {
            self.follow_binder(seen, origin, sample, books);
            if let Some(served) = self.ledger.served_by(seen.tid, &self.binder, books) {
                let context = Context { served: Some(served), ..books.profile.context(origin.context).clone() };
                origin.context = books.profile.intern_context(context);
            }
        }
        self.pass_on(books);
    }

    #[inline]
    fn follow_schedule(&mut self, seen: Seen, origin: &Origin, sample: &Sample<'_>, books: &Books<'_>) {
        let Some(role) = self.roles.get(origin.event.into()) else { return };
        let infers_switches = !self.roles.has_switch_records;
        if infers_switches && self.schedule.wait_of(seen.tid).is_some() {
            self.schedule.switch(seen, Direction::In);
        }
        match role {
            Role::OnCpu => self.schedule.sample(seen, origin.cpu, origin.stack),
            Role::Leaving(prev_state) => {
                let stack = self.ledger.frames.of_wait(origin.stack, books.profile);
                if sample.period == 0 {
                    return self.schedule.found(seen, (sample.ip != 0).then_some(stack));
                }
                let state = prev_state.as_ref().and_then(|field| field.number(sample.raw)).map(state_after_switch);
                self.schedule.leaving(seen, origin.cpu, Some(stack), state);
                if infers_switches {
                    self.schedule.switch(seen, Direction::Out);
                }
            }
            Role::Blocking => self.schedule.leaving(seen, origin.cpu, None, Some(State::Blocked)),
            Role::Waking(fields) => {
                let Some(wakeup) = fields.read(sample.raw) else { return };
                let is_by_thread = match wakeup.by {
                    Waking::Thread => true,
                    Waking::SoftInterrupt => self.ledger.frames.delivers_own_packet(origin.stack, books.profile),
                    Waking::HardInterrupt => false,
                };
                let waker = if is_by_thread && seen.tid != 0 {
                    let event = usize::from(origin.event);
                    let attr = &books.profile.events[event].attr;
                    let has_user_frames = attr.samples(field::STACK_USER) || !attr.has(flag::EXCLUDE_CALLCHAIN_USER);
                    let stack = (books.profile.has_stacks[event] && has_user_frames).then_some(origin.stack);
                    Waker::Thread { thread: seen.thread, stack }
                } else {
                    Waker::Interrupt
                };
                self.schedule.wake(wakeup.woken_tid, seen.time, waker);
            }
            _ => {}
        }
    }

    fn follow_binder(&mut self, seen: Seen, origin: &Origin, sample: &Sample<'_>, books: &mut Books<'_>) -> Option<()> {
        match self.roles.get(origin.event.into())? {
            Role::BinderSend(fields) => {
                let sent = fields.read(sample.raw)?;
                let is_unfollowed = self.ledger.handover.is_some()
                    && sent.is_reply
                    && !self.schedule.is_recorded(seen.tid)
                    && self.binder.served_by(seen.tid).is_some_and(|call| self.schedule.is_recorded(call.client.tid));
                if is_unfollowed {
                    let server = self.ledger.process_name(seen.pid, books);
                    *self.ledger.caveats.unfollowed.entry(server.to_string()).or_default() += 1;
                }
                self.binder.send(seen, sent);
            }
            Role::BinderReceive(id) => self.binder.receive(seen, id.number(sample.raw)? as u32),
            Role::BinderRest(is_free) if is_free.number(sample.raw)? != 0 => self.binder.rest(seen.tid, seen.time),
            Role::BinderReturn(answer) if NO_REPLY.contains(&answer.number(sample.raw)?) => self.binder.fail(seen.tid),
            _ => {}
        }
        Some(())
    }

    #[inline]
    fn pass_on(&mut self, books: &mut Books<'_>) {
        for index in 0..self.schedule.ended.len() {
            self.ledger.enter(self.schedule.ended[index], &self.binder, &self.schedule, books);
        }
        self.schedule.ended.clear();
        for outcome in self.binder.outcomes.drain(..) {
            self.ledger.enter_call(outcome, books);
        }
    }

    /// The samples of the `wall-clock` event that are new since the last call.
    #[inline]
    pub fn take_entries(&mut self) -> impl Iterator<Item = Entry> {
        self.ledger.entries.drain(..)
    }

    /// Forgets the stacks that it can derive again, and yields the others, for the caller to give them new ids.
    pub fn renumber_stacks(&mut self) -> impl Iterator<Item = &mut StackId> {
        self.ledger.frames = Frames::default();
        self.schedule.stacks_mut()
    }

    /// Forgets the threads that have exited, but for those of which more `may_come`. Yields the threads that it holds.
    pub fn forget_exited(&mut self, may_come: impl Fn(i32) -> bool) -> impl Iterator<Item = ThreadId> {
        self.schedule.forget_exited(may_come);
        self.schedule.threads()
    }

    /// Accounts for every thread up to the latest record. More records may follow.
    pub fn settle(&mut self, books: &mut Books<'_>) {
        if !self.roles.has_wall_clock {
            return;
        }
        let mut threads = self.schedule.live_threads();
        threads.sort_by_cached_key(|&tid| (Reverse(handover::depth(tid, &self.binder)), tid));
        // Without switch records, nothing says how long a thread's last wait went on.
        if !self.roles.has_switch_records {
            threads.clear();
        }
        for tid in threads {
            self.schedule.settle(tid, self.now);
            self.pass_on(books);
        }
        let profile = &mut *books.profile;
        profile.caveats = self.ledger.caveats.lines(&self.roles, &profile.library.header, profile.lost != 0);
    }

    /// Counts the calls that are still open as unpaired.
    pub fn finish(&mut self, books: &mut Books<'_>) {
        self.binder.abandon_all();
        self.pass_on(books);
    }
}
