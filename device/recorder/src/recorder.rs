//! One recording, from the opening of its events to the end of its workload.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::channel;
use std::time::{Duration, Instant};

use dp_args::Selection;
use dp_events::{Error, Kind, Result, Sampler, Session, Supervision, Targets, procfs};
use dp_perfdata::{Event, Events};

use crate::feed::{Feed, STACKS_DROPPED_AT};
use crate::plan::Plan;
use crate::planning::plan;
use crate::sink::Sink;
use crate::wishes::Wishes;
use crate::worker::{Recorded, Worker};

/// The longest time between rounds. A record is in the file two rounds after it was made.
const ROUND: Duration = Duration::from_millis(300);

/// Open events, and the session that they measure.
pub struct Recorder {
    // Dropped in this order: the kernel keeps a probe while an event has it open.
    sampler: Sampler,
    pub session: Session,
    pub plan: Plan,
    duration: Option<Duration>,
}

impl Recorder {
    /// Opens the events. A workload does not run yet.
    pub fn attach(selection: &Selection, wishes: Wishes, supervision: Supervision) -> Result<Self> {
        let targets = Targets::find(selection)?;
        let plan = plan(selection, &targets, wishes)?;
        let mut session = Session::new(targets, supervision)?;
        let mut sampler = Sampler::new(plan.specs.clone(), session.targets.cpus.clone(), plan.wishes.ring)?;
        session.attach(&mut sampler, false)?;
        Ok(Self { sampler, session, plan, duration: selection.duration.map(|seconds| seconds.0) })
    }

    /// Samples until the session ends or the sink has had enough.
    pub fn run<S: Sink + Send>(&mut self, open_sink: impl FnOnce(&[Event]) -> Result<S>) -> Result<Recorded<S>> {
        self.sampler.start_cpu_wide_events()?;
        self.session.start(self.duration)?;
        let sampled = Events::with_stored_ids(self.sampler.events.list.clone());
        let stored: Vec<_> = sampled.list.iter().map(|event| self.plan.stored(event)).collect();
        let worker = Worker::new(&mut self.plan, open_sink(&stored)?, &sampled);
        let ((batches, received), (returned, spare), backlog) = (channel(), channel(), AtomicUsize::new(0));
        let feed = Feed { batches, spare, backlog: &backlog, unwinds: self.plan.unwinds() };
        std::thread::scope(|scope| {
            let recycle = |mut records: Vec<u8>| {
                // Buffers from a burst are freed, so that memory goes back down after it.
                if backlog.fetch_sub(records.len(), Relaxed) < STACKS_DROPPED_AT / 3 {
                    records.clear();
                    let _ = returned.send(records);
                }
            };
            let worker = scope.spawn(move || worker.run(&sampled, received, recycle));
            self.drain(feed);
            worker.join().map_err(|_| Error::new(Kind::Other, "the recorder's worker has failed"))?
        })
    }

    fn drain(&mut self, feed: Feed<'_>) {
        let (session, sampler) = (&mut self.session, &mut self.sampler);
        let mut attached = if session.targets.is_system_wide || sampler.has_cpu_wide_events() {
            procfs::processes()
        } else {
            session.targets.pids()
        };
        while feed.round(sampler, attached) && !session.is_over() {
            let due = Instant::now() + ROUND;
            session.sleep(&sampler.descriptors(), Some(due));
            attached = session.follow(sampler);
        }
        session.set_enabled(sampler, false);
        sampler.stop_cpu_wide_events();
        feed.round(sampler, Vec::new());
        sampler.flush_losses();
        feed.round(sampler, Vec::new());
    }

    /// Ends the workload, and returns its exit status.
    pub fn finish(mut self) -> u8 {
        self.session.finish().map_or(0, |outcome| outcome.status)
    }
}
