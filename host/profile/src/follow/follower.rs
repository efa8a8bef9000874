//! Hands each record to the kind of state that it changes, and passes the results on.

use std::io;

use dp_perfdata::attr::{field, flag};
use dp_perfdata::binder::CALLERS;
use dp_perfdata::features::meta;
use dp_perfdata::scheduling::Waking;
use dp_perfdata::{Events, Raw, Record, Sample};
use dp_schedule::{LossWatch, Role, Roles, Runner, Schedule, Seen, Stretch, Waker};

use super::binder::BinderCalls;
use super::caveats::Caveats;
use super::frames::{Frames, stack_of};
use super::tasks::Tasks;
use crate::builder::Builder;
use crate::input::{Order, Recording};
use crate::model::{Context, Metric, Origin, Profile, Served, Weight};

/// The state of every thread, as far as the records have come.
#[derive(Debug)]
pub(crate) struct Follower {
    roles: Roles,
    schedule: Schedule,
    binder: Option<BinderCalls>,
    frames: Frames,
    caveats: Caveats,
    losses: LossWatch,
    /// The gaps were found beforehand, as they can be in a file.
    knows_gaps: bool,
    /// The time of the latest sample or switch.
    now: u64,
}

impl Follower {
    /// `None` if there is nothing to follow.
    pub fn new(builder: &mut Builder) -> Option<Self> {
        let profile = &mut builder.profile;
        let header = &profile.library.header;
        let roles = Roles::of(header);
        if !roles.has_wall_clock && !roles.has_binder() {
            return None;
        }
        profile.has_wall_clock = roles.has_wall_clock;
        profile.has_binder = roles.has_binder();
        profile.detail.thread_ids = true;
        profile.bookkeeping = roles.bookkeeping_events(header).into_iter().map(|it| Metric::Event(it as u16)).collect();
        let has_stacks = header
            .events
            .list
            .iter()
            .any(|it| it.name != CALLERS && it.attr.samples(field::CALLCHAIN | field::STACK_USER));
        profile.stretches_have_stacks = has_stacks && profile.detail.stacks;
        Some(Self {
            schedule: Schedule::new(roles.has_switch_records),
            binder: roles.has_binder().then(BinderCalls::default),
            frames: Frames::default(),
            caveats: Caveats::default(),
            losses: LossWatch::new(header),
            knows_gaps: false,
            now: 0,
            roles,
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

    /// Takes in any record but a sample.
    #[inline]
    pub fn record(
        &mut self,
        events: &Events,
        raw: Raw<'_>,
        record: &Record<'_>,
        tasks: &mut impl Tasks,
        builder: &mut Builder,
    ) {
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
        if self.roles.has_wall_clock {
            self.schedule.take_record(record, time, |pid, tid| tasks.runner(pid, tid, builder));
        }
        let Some(binder) = &mut self.binder else { return };
        binder.sightings.note(record, time);
        match record {
            Record::Exit(task) => binder.exit(task.tid, time, tasks, builder),
            Record::Lost(_) if self.losses.is_loss_of_times(events, raw) => {
                for tid in binder.lose_track(tasks, builder) {
                    self.schedule.set_job(tid, time, None);
                }
            }
            _ => {}
        }
    }

    /// Takes in a sample, and adds to its origin what is known of its thread. Returns whether an event has occurred.
    #[inline]
    pub fn sample(
        &mut self,
        event: usize,
        origin: &mut Origin,
        sample: &Sample<'_>,
        tasks: &mut impl Tasks,
        builder: &mut Builder,
    ) -> bool {
        self.now = self.now.max(sample.time);
        let runner = Runner { thread: origin.thread, comm: origin.comm };
        let role = self.roles.get(event);
        if let Some(role) = role.filter(|_| self.roles.has_wall_clock) {
            let profile = &builder.profile;
            let is_wait = matches!(role, Role::Leaving(_));
            let stack = if is_wait { self.frames.of_wait(origin.stack, profile) } else { origin.stack };
            let waker = |waking| waker_of(waking, origin, sample, &mut self.frames, profile);
            self.schedule.take_sample(role, sample, runner, stack, waker);
        }
        if let Some(binder) = &mut self.binder {
            let seen = Seen { pid: sample.pid, tid: sample.tid, runner, time: sample.time };
            binder.take_sample(role, seen, origin.stack, sample, tasks, builder);
            let served = binder.served_by(sample.tid);
            self.schedule.set_job(sample.tid, sample.time, served.map(Served::as_job));
            if served.is_some() {
                origin.context =
                    builder.intern_context(Context { served, ..builder.profile.context(origin.context).clone() });
            }
        }
        !role.is_some_and(|role| role.is_made_up(sample))
    }

    /// Adds the stretches that have ended since the last call to the profile, and shows each to `observe`.
    #[inline]
    pub fn count_stretches(
        &mut self,
        builder: &mut Builder,
        mut observe: impl FnMut(&mut Builder, &Origin, &Stretch) -> io::Result<()>,
    ) -> io::Result<()> {
        for stretch in &self.schedule.ended {
            self.caveats.note(stretch);
            let served = stretch.job.map(Served::of_job);
            let context = Context { state: stretch.state, waker: stretch.waker, served, ..Context::default() };
            let origin = Origin {
                metric: Metric::WallClock,
                thread: stretch.start.runner.thread,
                comm: stretch.start.runner.comm,
                cpu: stretch.cpu.filter(|_| builder.profile.detail.cpus),
                stack: stack_of(stretch.whereabouts, builder),
                context: builder.intern_context(context),
                is_exact: false,
            };
            let weight = Weight { period: stretch.length, samples: (!stretch.borrows_stack).into() };
            builder.add(origin, stretch.start.time, weight);
            observe(builder, &origin, stretch)?;
        }
        self.schedule.ended.clear();
        Ok(())
    }

    /// Accounts for every thread up to the latest record. More records may follow.
    pub fn settle(&mut self) {
        self.schedule.settle(self.now);
    }

    pub fn caveats(&self, profile: &Profile) -> Vec<String> {
        if !self.roles.has_wall_clock {
            return Vec::new();
        }
        self.caveats.lines(&self.roles, &profile.library.header, profile.lost != 0)
    }

    /// For when stacks get new ids: forgets those that it can derive again, and returns what holds the others.
    pub fn forget_stacks(&mut self) -> &mut Schedule {
        self.frames = Frames::default();
        self.binder.iter_mut().for_each(|binder| binder.witnesses = Default::default());
        &mut self.schedule
    }

    pub fn finish(self, tasks: &mut dyn Tasks, builder: &mut Builder) {
        if let Some(binder) = self.binder {
            binder.finish(self.now, tasks, builder);
        }
    }
}

/// `origin` and `sample` are those of a wake-up.
fn waker_of(waking: Waking, origin: &Origin, sample: &Sample<'_>, frames: &mut Frames, profile: &Profile) -> Waker {
    let is_by_thread = match waking {
        Waking::Thread => true,
        Waking::SoftInterrupt => frames.delivers_own_packet(origin.stack, profile),
        Waking::HardInterrupt => false,
    };
    if !is_by_thread || sample.tid == 0 {
        return Waker::Interrupt;
    }
    let has_user_frames = profile
        .event(origin.metric)
        .is_some_and(|event| event.attr.samples(field::STACK_USER) || !event.attr.has(flag::EXCLUDE_CALLCHAIN_USER));
    let stack = (profile.has_stacks(origin.metric) && has_user_frames).then_some(origin.stack);
    Waker::Thread { thread: origin.thread, stack }
}
