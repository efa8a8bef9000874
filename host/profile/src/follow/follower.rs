//! Hands each record to the kind of state that it changes, and passes the results on.

use std::io;
use std::num::NonZeroU64;

use dp_perfdata::attr::{field, flag};
use dp_perfdata::binder::CALLERS;
use dp_perfdata::features::meta;
use dp_perfdata::scheduling::Waking;
use dp_perfdata::{Cursor, Events, Raw, Record, Sample};
use dp_schedule::{LossWatch, Role, Roles, Runner, Schedule, Seen, State, Stretch, ThreadId, Waker};
use dp_sections::Ending;
use rustc_hash::FxHashMap;

use super::binder::BinderCalls;
use super::caveats::Caveats;
use super::cpus;
use super::files::AwaitedFiles;
use super::frames::{Frames, stack_of};
use super::sections::Sections;
use crate::builder::Builder;
use crate::input::{Order, Recording};
use crate::model::{Context, Metric, Origin, Profile, Served, Weight};

/// The state of every thread, as far as the records have come.
#[derive(Debug)]
pub(crate) struct Follower {
    roles: Roles,
    schedule: Schedule,
    binder: Option<BinderCalls>,
    sections: Option<Sections>,
    files: Option<AwaitedFiles>,
    /// By tid: the address that the thread last went to sleep on. Empty unless times are kept.
    futexes: FxHashMap<i32, u64>,
    frames: Frames,
    caveats: Caveats,
    losses: LossWatch,
    /// The gaps were found beforehand, as they can be in a file.
    knows_gaps: bool,
    /// The records have come to an end, so no stretch may be held back.
    is_settled: bool,
    /// The time of the latest sample or switch.
    now: u64,
}

impl Follower {
    /// `None` if there is nothing to follow.
    pub fn new(builder: &mut Builder) -> Option<Self> {
        let profile = &mut builder.profile;
        let header = &profile.library.header;
        let roles = Roles::of(header);
        if !roles.has_wall_clock && !roles.has_binder() && !roles.has_markers() {
            return None;
        }
        profile.has_wall_clock = roles.has_wall_clock;
        profile.has_binder = roles.has_binder();
        profile.has_markers = roles.has_markers();
        profile.detail.thread_ids = true;
        profile.bookkeeping = roles.bookkeeping_events(header).into_iter().map(|it| Metric::Event(it as u16)).collect();
        let mut events = header.events.list.iter().filter(|event| event.name != CALLERS);
        let has_stacks = events.any(|event| event.attr.samples(field::CALLCHAIN | field::STACK_USER));
        profile.stretches_have_stacks = has_stacks && profile.detail.stacks;
        let losses = LossWatch::new(header);
        cpus::begin(profile);
        if roles.has_wall_clock {
            builder.allow_markers();
        }
        Some(Self {
            sections: roles.has_markers().then(Sections::default),
            files: (roles.has_files() && builder.profile.detail.files).then(AwaitedFiles::default),
            futexes: FxHashMap::default(),
            schedule: Schedule::new(roles.has_switch_records),
            binder: roles.has_binder().then(BinderCalls::default),
            frames: Frames::default(),
            caveats: Caveats::default(),
            losses,
            knows_gaps: false,
            is_settled: false,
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

    #[inline]
    pub fn is_loss_of_trace(&self, events: &Events, raw: Raw<'_>) -> bool {
        self.losses.is_loss_of_trace(events, raw)
    }

    /// Takes in any record but a sample.
    #[inline]
    pub fn record(&mut self, events: &Events, raw: Raw<'_>, record: &Record<'_>, builder: &mut Builder) {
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
            self.schedule.take_record(record, time, |pid, tid| builder.runner(pid, tid));
            if let Record::Fork(task) = record
                && !task.is_synthetic
                && builder.profile.detail.times
            {
                let starter = builder.runner(task.parent_pid, task.parent_tid).thread;
                let thread = builder.runner(task.pid, task.tid).thread;
                builder.add_starter(thread, starter);
            }
        }
        let is_loss_of_trace = self.losses.is_loss_of_trace(events, raw);
        builder.profile.trace_losses.extend(is_loss_of_trace.then_some(time));
        if let Some(sections) = &mut self.sections {
            match record {
                Record::Exit(task) => sections.pairing.leave(task.tid, time),
                Record::Comm(comm) if comm.is_exec => sections.pairing.leave(comm.tid, time),
                _ if is_loss_of_trace => sections.pairing.end_all(time, Ending::Lost),
                _ => {}
            }
        }
        let Some(binder) = &mut self.binder else { return };
        let is_traced = || self.roles.binder_sends().is_some_and(|event| self.losses.is_traced(event));
        binder.sightings.note(record, time);
        match record {
            Record::Exit(task) => binder.exit(task.tid, time, builder),
            Record::Lost(_) if self.losses.is_loss_of_times(events, raw) || is_loss_of_trace && is_traced() => {
                for tid in binder.lose_track(builder) {
                    self.schedule.set_job(tid, time, None);
                }
            }
            _ => {}
        }
    }

    /// Takes in a sample, and adds to its origin what is known of its thread. Returns whether an event has occurred.
    #[inline]
    pub fn sample(&mut self, event: usize, origin: &mut Origin, sample: &Sample<'_>, builder: &mut Builder) -> bool {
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
        let seen = Seen { pid: sample.pid, tid: sample.tid, runner, time: sample.time };
        match (role, &mut self.sections, &mut self.files) {
            (Some(Role::Leaving(_)), ..) if builder.profile.detail.times => {
                _ = self.futexes.insert(seen.tid, sample.address)
            }
            (Some(Role::Handover(fields)), ..) => {
                let ended = fields.tid.number(sample.raw).filter(|_| sample.tid == -1);
                let thread = ended.map_or(origin.thread, |tid| builder.runner(sample.pid, tid as i32).thread);
                cpus::switch(fields, sample, thread, &mut builder.profile);
            }
            (Some(Role::Frequency(fields)), ..) => _ = cpus::frequency(fields, sample, &mut builder.profile),
            (Some(Role::AwaitedFile), _, Some(files)) => {
                files.see(seen.tid, builder.intern_text(&Cursor(sample.raw).text()), seen.time)
            }
            (Some(Role::MajorFault), _, Some(files)) => {
                files.end_fault(seen.tid, origin.stack, builder.context(origin.context).file, &builder.profile);
            }
            (Some(Role::Marker(field)), Some(sections), _) => {
                let text = field.text(sample.raw).unwrap_or_default();
                let aidl = sections.take(&text, seen, builder).filter(|section| section.is_server);
                self.binder.iter_mut().zip(aidl).for_each(|(binder, section)| binder.note_section(seen.tid, section));
            }
            _ => {}
        }
        if let Some(binder) = &mut self.binder {
            binder.take_sample(role, seen, origin.stack, sample, builder);
            if let (Some(Role::BinderSend(_)), Some(sections)) = (role, &self.sections)
                && let Some(section) = sections.aidl_around(seen.tid).filter(|section| !section.is_server)
            {
                binder.note_section(seen.tid, section);
            }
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
        let mut ended = std::mem::take(&mut self.schedule.ended);
        let files = match &mut self.files {
            Some(files) => files.settle(&mut ended, self.is_settled, &builder.profile),
            None => Vec::new(),
        };
        for (index, stretch) in ended.iter().enumerate() {
            self.caveats.note(stretch);
            let served = stretch.job.map(Served::of_job);
            let file = files.get(index).copied().flatten();
            let mut context =
                Context { state: stretch.state, waker: stretch.waker, served, file, ..Context::default() };
            // A sleep is counted as it ends, so its thread is still where it slept.
            if stretch.state == Some(State::Sleeping) {
                let tid = stretch.start.tid;
                context.futex = self.futexes.remove(&tid).and_then(NonZeroU64::new);
                let section = self.sections.as_ref().and_then(|sections| sections.contention_around(tid));
                context.contention = section.map(|name| builder.intern_text(name));
            }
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
        ended.clear();
        self.schedule.ended = ended;
        Ok(())
    }

    /// Accounts for every thread up to the latest record. More records may follow.
    pub fn settle(&mut self) {
        self.schedule.settle(self.now);
        self.is_settled = true;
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

    pub fn finish(self, builder: &mut Builder) {
        if let Some(binder) = self.binder {
            binder.finish(self.now, builder);
        }
        if let Some(sections) = self.sections {
            sections.finish(self.now, builder);
        }
        let profile = &builder.profile;
        let by_tid: FxHashMap<_, _> = profile.threads.iter().zip(0..).map(|(it, id)| (it.tid, ThreadId(id))).collect();
        let thread = |tid: &str| by_tid.get(&tid.parse().ok()?).copied();
        let text = profile.library.header.meta.get(meta::HOLDERS).cloned().unwrap_or_default();
        for (waiter, holder) in text.lines().filter_map(|line| line.split_once(' ')) {
            if let (Some(waiter), Some(holder)) = (thread(waiter), thread(holder)) {
                builder.add_holder(waiter, holder);
            }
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
        return if frames.is_of_timer(origin.stack, profile) { Waker::Timer } else { Waker::Interrupt };
    }
    let has_user_frames = profile
        .event(origin.metric)
        .is_some_and(|event| event.attr.samples(field::STACK_USER) || !event.attr.has(flag::EXCLUDE_CALLCHAIN_USER));
    let stack = (profile.has_stacks(origin.metric) && has_user_frames).then_some(origin.stack);
    Waker::Thread { thread: origin.thread, stack }
}
