//! The main thread's part: empties the rings into batches, and never waits for the worker.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use dp_args::Selection;
use dp_events::{Error, Kind, Result, Sampler, Session, Targets, procfs};
use dp_perfdata::record::{Trailer, encode_lost};
use dp_perfdata::{Event, Events, Raw, Record};

use super::catalog::Catalog;
use super::plan::{Plan, Wishes};
use super::worker::{Sink, Totals, Worker};
use crate::job::Context;

/// The longest time between rounds. A record is in the file two rounds after it was made.
const ROUND: Duration = Duration::from_millis(300);
/// With this many bytes waiting for the worker, samples go without their stack copies.
const STACKS_DROPPED_AT: usize = 24 << 20;
/// With this many, they are only counted, as lost.
const SAMPLES_DROPPED_AT: usize = 32 << 20;

/// The records of one round, with the ids that the file will have.
#[derive(Debug, Default)]
pub struct Batch {
    pub drained_at: Option<Instant>,
    pub records: Vec<u8>,
    /// Processes that were running before their events were opened.
    pub attached: Vec<i32>,
    pub lacks_stacks: bool,
}

impl Batch {
    /// Returns false for a sample that is left out.
    fn add(&mut self, events: &Events, raw: Raw<'_>, has_room: bool) -> bool {
        let trailer = || Trailer { time: events.time_of(raw), id: Events::stored_id(0) };
        match events.parse(raw) {
            Some(Record::Sample(index, mut sample)) if has_room => {
                sample.id = Events::stored_id(index);
                sample.stack = if self.lacks_stacks { &[] } else { sample.stack };
                sample.encode(&events.list[index].attr, &mut self.records);
            }
            Some(Record::Sample(..)) | None => return false,
            Some(Record::Lost(count) | Record::LostSamples(count)) => encode_lost(count, trailer(), &mut self.records),
            Some(_) => {
                self.records.extend_from_slice(&raw.bytes[..raw.bytes.len() - 8]);
                self.records.extend_from_slice(&Events::stored_id(0).to_le_bytes());
            }
        }
        true
    }
}

/// The main thread's end of the connection to the worker.
struct Feed<'a> {
    batches: Sender<Batch>,
    spare: Receiver<Vec<u8>>,
    backlog: &'a AtomicUsize,
    unwinds: bool,
}

impl Feed<'_> {
    /// Returns false once the worker has stopped.
    fn round(&self, sampler: &mut Sampler, attached: Vec<i32>) -> bool {
        let backlog = self.backlog.load(Relaxed);
        let mut batch = Batch {
            drained_at: Some(Instant::now()),
            records: self.spare.try_recv().unwrap_or_default(),
            attached,
            lacks_stacks: self.unwinds && backlog > STACKS_DROPPED_AT,
        };
        let (mut dropped, mut time) = (0, 0);
        sampler.drain(|events, raw| {
            if !batch.add(events, raw, backlog < SAMPLES_DROPPED_AT) {
                (dropped, time) = (dropped + 1, events.time_of(raw).max(time));
            }
        });
        if dropped > 0 {
            encode_lost(dropped, Trailer { time, id: Events::stored_id(0) }, &mut batch.records);
        }
        self.backlog.fetch_add(batch.records.len(), Relaxed);
        self.batches.send(batch).is_ok()
    }
}

#[derive(Debug)]
pub struct Recorder {
    // Dropped in this order: the kernel keeps a probe while an event has it open.
    sampler: Sampler,
    pub session: Session,
    pub plan: Plan,
    duration: Option<Duration>,
}

impl Recorder {
    /// Opens the events. A workload does not run yet.
    pub fn attach(selection: &Selection, wishes: Wishes, context: Context) -> Result<Self> {
        let targets = Targets::find(selection)?;
        let plan = Plan::new(selection, &targets, &wishes)?;
        let mut session = Session::new(targets, context.supervision())?;
        let mut sampler = Sampler::new(plan.specs.clone(), session.targets.cpus.clone(), wishes.ring)?;
        session.attach(&mut sampler, false)?;
        Ok(Self { sampler, session, plan, duration: selection.duration.map(|seconds| seconds.0) })
    }

    /// Samples until the session ends or the sink has had enough.
    pub fn run<S: Sink + Send>(
        &mut self,
        open_sink: impl FnOnce(&[Event]) -> Result<S>,
    ) -> Result<(S, Catalog, Totals)> {
        self.session.start(self.duration)?;
        let sampled = Events::with_stored_ids(self.sampler.events.list.clone());
        let stored: Vec<_> = sampled.list.iter().map(|event| self.plan.stored(event)).collect();
        let worker = Worker::new(&self.plan, open_sink(&stored)?, stored);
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
        let mut attached = if session.targets.is_system_wide { procfs::processes() } else { session.targets.pids() };
        while feed.round(sampler, attached) && !session.is_over() {
            let due = Instant::now() + ROUND;
            session.sleep(&sampler.descriptors(), Some(due));
            attached = session.follow(sampler);
        }
        session.set_enabled(sampler, false);
        feed.round(sampler, Vec::new());
        sampler.flush_losses();
        feed.round(sampler, Vec::new());
    }

    /// Ends the workload, and returns its exit status.
    pub fn finish(mut self) -> u8 {
        self.session.finish().map_or(0, |outcome| outcome.status)
    }
}
