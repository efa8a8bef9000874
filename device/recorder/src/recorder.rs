//! One recording, from the opening of its events to the end of its workload.

use std::time::{Duration, Instant};

use dp_args::Selection;
use dp_events::{
    Error, Instrument, Kind, Result, Sampler, Session, Supervision, Targets, TruncationGuard, procfs, read_clock,
};
use dp_perfdata::{Event, Events};

use crate::batch::{Closer, Queue};
use crate::feed::{Feed, Progress};
use crate::plan::{Plan, without_readings};
use crate::planning::plan;
use crate::sink::Sink;
use crate::wishes::Wishes;
use crate::worker::{Recorded, Worker};

/// The time between rounds doubles from the first of these to the second, and starts again with each
/// exec: short-lived processes come in runs, and their files must be read before they change.
const FIRST_ROUND: Duration = Duration::from_millis(25);
const LONGEST_ROUND: Duration = Duration::from_millis(300);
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
    pub fn attach(selection: &Selection, wishes: Wishes, supervision: Supervision) -> Result<Self> {
        let targets = Targets::find(selection)?;
        let mut plan = plan(selection, &targets, wishes)?;
        if targets.is_system_wide
            && let Some(sleepers) = &mut plan.sleepers
        {
            sleepers.learn_kernel_functions();
        }
        let mut session = Session::new(targets, supervision)?;
        let wait = session.raise_priority();
        // If memory runs out, let it be us that the kernel kills, and not adbd or the target.
        let _ = std::fs::write("/proc/self/oom_score_adj", "900");
        let mut sampler = Sampler::new(plan.specs.clone(), &session.targets, plan.wishes.ring, wait)?;
        session.attach(&mut sampler, !plan.wishes.delay.is_zero())?;
        let duration = selection.duration.map(|seconds| plan.wishes.delay + seconds.0);
        Ok(Self { sampler, session, plan, duration })
    }

    /// Samples until the session ends or the sink has had enough.
    pub fn run<S: Sink + Send>(&mut self, open_sink: impl FnOnce(&[Event]) -> Result<S>) -> Result<Recorded<S>> {
        self.sampler.set_cpus_enabled(self.plan.wishes.delay.is_zero());
        self.session.start(self.duration)?;
        let mut sampled = Events::with_stored_ids(self.sampler.events.list.clone());
        sampled.list.iter_mut().for_each(|event| event.attr = without_readings(event.attr));
        let stored: Vec<_> = sampled.list.iter().map(|event| self.plan.stored(event)).collect();
        let worker = Worker::new(&mut self.plan, open_sink(&stored)?, sampled);
        let queue = Queue::default();
        let _guard = TruncationGuard::install();
        std::thread::scope(|scope| {
            let worker = scope.spawn(|| worker.run(&queue));
            self.drain(&queue);
            worker.join().map_err(|_| Error::new(Kind::Other, "the recorder's worker has failed"))?
        })
    }

    fn drain(&mut self, queue: &Queue) {
        let _closer = Closer(queue);
        let mut feed =
            Feed::new(queue, self.plan.wishes.clock, self.plan.unwinds(), self.session.targets.is_system_wide);
        feed.attached = if self.plan.wishes.delay.is_zero() {
            self.running_processes()
        } else {
            self.sit_out_delay();
            self.session.processes()
        };
        let starts_with_exec = self.session.targets.is_workload() && self.plan.wishes.delay.is_zero();
        if self.plan.wishes.wall && !starts_with_exec {
            feed.targets = self.session.processes();
        }
        self.drain_while_running(&mut feed, queue);
        feed.stopped_at = Some(read_clock(self.plan.wishes.clock));
        self.set_enabled(false);
        self.drain_the_rest(&mut feed, queue);
        self.sampler.rings.flush_losses();
        self.drain_the_rest(&mut feed, queue);
    }

    fn running_processes(&self) -> Vec<i32> {
        // Few processes ever wake a target, and describing all of them would hold up the first stacks.
        let is_for_wakers = self.plan.wishes.wall && !self.session.targets.is_system_wide;
        if self.sampler.watches_cpus() && !is_for_wakers { procfs::processes() } else { self.session.targets.pids() }
    }

    fn set_enabled(&mut self, is_enabled: bool) {
        self.session.set_enabled(&mut self.sampler, is_enabled);
        self.sampler.set_cpus_enabled(is_enabled);
    }

    fn sit_out_delay(&mut self) {
        let end = Instant::now() + self.plan.wishes.delay;
        while !self.session.is_over() && Instant::now() < end {
            self.session.sleep(&[], Some(end));
            self.session.follow(&mut self.sampler);
        }
        self.set_enabled(!self.session.is_over());
    }

    fn drain_while_running(&mut self, feed: &mut Feed<'_>, queue: &Queue) {
        let mut interval = FIRST_ROUND;
        let mut due = Instant::now();
        while !self.session.is_over() && !queue.is_closed() {
            if queue.wants_deeper_copies() {
                self.sampler.deepen_stack_copies();
            }
            let has_errand = !feed.attached.is_empty() || feed.wants_snapshot;
            if has_errand || Instant::now() >= due || self.sampler.rings.needs_draining() {
                if self.sampler.rings.is_reader_late() {
                    self.session.make_urgent();
                }
                let progress = feed.round(&mut self.sampler, true);
                interval = if std::mem::take(&mut feed.has_seen_exec) {
                    FIRST_ROUND
                } else {
                    (interval * 2).min(LONGEST_ROUND)
                };
                due = Instant::now()
                    + match progress {
                        Progress::Emptied => interval,
                        Progress::Partial => Duration::ZERO,
                        Progress::Postponed => POSTPONEMENT,
                    };
            }
            self.session.sleep(&self.sampler.rings.descriptors(), Some(due));
            let started = self.session.follow(&mut self.sampler);
            feed.attached.extend(&started);
            feed.targets.extend(started);
            feed.wants_snapshot |= self.session.take_snapshot_request();
        }
    }

    /// With the events stopped, nothing is lost by waiting for the worker.
    fn drain_the_rest(&mut self, feed: &mut Feed<'_>, queue: &Queue) {
        while !queue.is_closed() {
            match feed.round(&mut self.sampler, false) {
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
