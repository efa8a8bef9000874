//! One recording, from the opening of its events to the end of its workload.

use std::time::{Duration, Instant};

use dp_args::{Selection, note};
use dp_events::trace_buffer::TraceBuffer;
use dp_events::{Attached, CopySize, Error, Kind, Result, Sampler, Session, Supervision, Targets, procfs, read_clock};
use dp_perfdata::features::meta;
use dp_perfdata::{Event, Events};

use crate::batch::{Closer, Queue};
use crate::binder::PendingCalls;
use crate::feed::{Feed, Progress};
use crate::options::Options;
use crate::plan::{Plan, without_readings};
use crate::planning::plan;
use crate::sink::Sink;
use crate::traced::Traced;
use crate::why::note_holders;
use crate::worker::{Recorded, Worker};

/// The time between rounds doubles from the first of these to the second, and starts again with each
/// exec: short-lived processes come in runs, and their files must be read before they change.
const FIRST_ROUND: Duration = Duration::from_millis(25);
const LONGEST_ROUND: Duration = Duration::from_millis(300);
/// While stack copies are small, a wait that outgrows one must be noticed before it ends.
const ROUND_OF_SMALL_COPIES: Duration = Duration::from_millis(10);
/// How soon to look again whether the worker has caught up.
const POSTPONEMENT: Duration = Duration::from_millis(2);

/// Open events, and the session that they measure.
pub struct Recorder {
    // Dropped in this order: the kernel keeps a probe while an event has it open.
    pub sampler: Sampler,
    pub session: Session,
    pub plan: Plan,
    duration: Option<Duration>,
}

impl Recorder {
    /// Opens the events. A workload does not run yet.
    pub fn attach(selection: &Selection, options: Options, supervision: Supervision) -> Result<Self> {
        let targets = Targets::find(selection)?;
        let mut plan = plan(selection, &targets, options)?;
        if targets.is_system_wide
            && let Some(sleepers) = &mut plan.sleepers
        {
            sleepers.learn_kernel_functions();
        }
        let mut session = Session::new(targets, supervision)?;
        let wait = session.raise_priority();
        // If memory runs out, let it be us that the kernel kills, and not adbd or the target.
        let _ = std::fs::write("/proc/self/oom_score_adj", "900");
        let mut sampler =
            Sampler::new(plan.specs.clone(), &session.targets, plan.options.clock, plan.options.ring, wait)?;
        session.attach(&mut sampler, !plan.options.delay.is_zero())?;
        plan.trials.clear();
        for (planned, opened) in plan.specs.iter_mut().zip(sampler.specs()) {
            planned.shallower_stack = opened.shallower_stack;
        }
        if !session.standstills.is_empty() {
            plan.facts.push((meta::STANDSTILLS, session.standstills.join("\n")));
        }
        let duration = selection.duration.map(|seconds| plan.options.delay + seconds.0);
        Ok(Self { sampler, session, plan, duration })
    }

    /// Samples until the session ends or the sink has had enough.
    pub fn run<S: Sink + Send>(&mut self, open_sink: impl FnOnce(&[Event]) -> Result<S>) -> Result<Recorded<S>> {
        let queue = Queue::default();
        let mut feed =
            Feed::new(&queue, self.plan.options.clock, self.plan.unwinds(), self.session.targets.is_system_wide);
        feed.traced = Traced::new(&self.plan.specs, &self.plan.trace_tests);
        feed.file_watch = self.plan.file_watch.take();
        feed.clock_of_others = self.plan.clock_of_others;
        if !self.plan.trace_request.tracepoints.is_empty() {
            let claimed = TraceBuffer::claim(&self.plan.trace_request);
            feed.trace_buffer =
                claimed.inspect_err(|problem| note!("warning: the trace buffer is not recorded: {problem}")).ok();
        }
        if self.plan.options.delay.is_zero() {
            self.begin(&mut feed);
        }
        self.session.start(self.duration)?;
        let mut sampled = Events::with_stored_ids(self.sampler.events.list.clone());
        sampled.list.iter_mut().for_each(|event| event.attr = without_readings(event.attr));
        let stored: Vec<_> = sampled.list.iter().map(|event| self.plan.stored(event)).collect();
        let worker = Worker::new(&mut self.plan, open_sink(&stored)?, sampled);
        std::thread::scope(|scope| {
            let worker = scope.spawn(|| worker.run(&queue));
            self.drain(&mut feed, &queue);
            worker.join().map_err(|_| Error::new(Kind::Other, "the recorder's worker has failed"))?
        })
    }

    fn drain(&mut self, feed: &mut Feed<'_>, queue: &Queue) {
        let _closer = Closer(queue);
        if !self.plan.options.delay.is_zero() {
            self.sit_out_delay();
            if !self.session.is_over() {
                self.session.set_enabled(&mut self.sampler, true);
                self.begin(feed);
            }
        }
        self.drain_while_running(feed, queue);
        feed.period.end = read_clock(self.plan.options.clock);
        self.session.set_enabled(&mut self.sampler, false);
        self.sampler.set_cpus_enabled(false);
        if self.plan.options.why {
            self.session.processes().into_iter().for_each(|pid| note_holders(pid, &self.plan.late_facts));
        }
        self.drain_the_rest(feed, queue);
        self.sampler.rings.flush_losses();
        self.drain_the_rest(feed, queue);
        feed.close_counters(&self.sampler);
        feed.trace_buffer = None;
    }

    /// Turns on the events on whole CPUs, and starts the recording's period. The targets' own events are on by now.
    fn begin(&mut self, feed: &mut Feed<'_>) {
        let clock = self.plan.options.clock;
        let targets = &self.session.targets;
        // Any process may be sampled and then exit, so all are described before the first sample.
        let _task_watch = targets.is_system_wide.then(|| self.sampler.watch_tasks());
        if targets.is_system_wide {
            procfs::processes().into_iter().for_each(|pid| feed.described.add(pid, read_clock(clock)));
        } else if self.plan.options.binder && !self.plan.options.wall {
            // With --wall they are described when first seen, as all of them would hold up the first stacks.
            feed.bystanders = procfs::processes();
        }
        // The flight recorder would forget how such a call ended, and so make it hang.
        let pending = (self.plan.options.binder && !self.plan.options.forgets).then(|| PendingCalls::read(clock));
        self.sampler.set_cpus_enabled(true);
        if !targets.is_workload() || !self.plan.options.delay.is_zero() {
            let since = read_clock(clock);
            feed.period.start = since;
            feed.attached = self.session.processes().into_iter().map(|pid| Attached { pid, since }).collect();
        }
        if let Some(traced) = &mut feed.traced {
            for pid in self.session.processes() {
                procfs::threads(pid).into_iter().for_each(|tid| traced.learn_thread(pid, tid));
            }
        }
        if let Some(pending) = pending {
            let pids = (!targets.is_system_wide).then(|| targets.pids());
            feed.parties = pending.store_those_still_open(pids.as_deref(), &self.plan.late_facts);
            feed.parties.iter().for_each(|party| feed.described.add(party.pid, party.since));
        }
    }

    fn sit_out_delay(&mut self) {
        let end = Instant::now() + self.plan.options.delay;
        while !self.session.is_over() && Instant::now() < end {
            self.session.sleep(&[], Some(end));
            self.session.follow(&mut self.sampler);
        }
    }

    fn drain_while_running(&mut self, feed: &mut Feed<'_>, queue: &Queue) {
        let mut interval = FIRST_ROUND;
        let mut due = Instant::now();
        let mut small_events = Vec::new();
        while !self.session.is_over() && !queue.is_closed() {
            for (event, size) in queue.take_resizes() {
                self.sampler.resize_stack_copies(event, size);
                small_events.retain(|&other| other != event);
                small_events.extend((size == CopySize::Small).then_some(event));
                // Copies of the old size are still on their way.
                (due, interval) = (Instant::now(), ROUND_OF_SMALL_COPIES / 2);
            }
            let woken_at = Instant::now();
            // While files are watched, any wake-up may be for a thread that has blocked.
            due = feed.file_watch.as_ref().map_or(due, |watch| due.min(watch.next_look));
            let has_errand = !feed.attached.is_empty() || feed.wants_snapshot;
            if has_errand || Instant::now() >= due || self.sampler.rings.needs_draining() {
                if self.sampler.rings.is_reader_late() {
                    self.session.make_urgent();
                }
                let progress = feed.round(&mut self.sampler, &mut self.session.targets);
                interval = if std::mem::take(&mut feed.has_seen_exec) {
                    FIRST_ROUND
                } else {
                    (interval * 2).min(LONGEST_ROUND)
                };
                due = Instant::now()
                    + match progress {
                        Progress::Emptied if small_events.is_empty() => interval,
                        Progress::Emptied => ROUND_OF_SMALL_COPIES,
                        Progress::Partial => Duration::ZERO,
                        Progress::Postponed => POSTPONEMENT,
                    };
                feed.file_watch.iter_mut().for_each(|watch| watch.rest_after(woken_at.elapsed()));
            } else if feed.file_watch.is_some() {
                // Or a thread that blocks all the time would wake us all the time.
                std::thread::sleep(POSTPONEMENT);
            }
            self.session.sleep(&self.sampler.rings.descriptors(), Some(due));
            feed.attached.extend(self.session.follow(&mut self.sampler));
            feed.wants_snapshot |= self.session.take_snapshot_request();
        }
    }

    /// With the events stopped, nothing is lost by waiting for the worker.
    fn drain_the_rest(&mut self, feed: &mut Feed<'_>, queue: &Queue) {
        while !queue.is_closed() {
            match feed.round(&mut self.sampler, &mut self.session.targets) {
                Progress::Emptied => break,
                Progress::Partial => {}
                Progress::Postponed => std::thread::sleep(POSTPONEMENT),
            }
        }
    }

    /// Ends the workload, and returns its exit status.
    pub fn finish(mut self) -> u8 {
        self.session.finish().map_or(0, |outcome| outcome.status)
    }
}
