//! The second thread's part: puts records in time order, unwinds stacks, and notes what was hit.

use std::sync::mpsc::Receiver;
use std::time::SystemTime;

use dp_events::{Result, procfs};
use dp_perfdata::record::{self, Comm, Trailer, kind};
use dp_perfdata::{Attr, Events, Raw, Record, Records, Sample, Sorter};
use dp_symbols::apk;

use crate::batch::Batch;
use crate::catalog::{Catalog, kernel_maps};
use crate::plan::Plan;
use crate::running::Running;
use crate::screen::{Screen, Verdict};
use crate::sink::{Flow, Sink};
use crate::stacks::Stacks;

/// What a recording came to.
#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    pub samples: u64,
    pub lost: u64,
    pub throttles: u64,
    /// The size limit was reached.
    pub is_full: bool,
}

/// What the worker leaves when the recording is over.
pub struct Recorded<S> {
    pub sink: S,
    pub catalog: Catalog,
    pub totals: Totals,
}

/// How one event's samples are stored.
struct Storage {
    attr: Attr,
    is_unwound: bool,
}

/// The state of the second thread.
pub struct Worker<S> {
    sink: S,
    /// By event.
    storage: Vec<Storage>,
    screens: Vec<Box<dyn Screen>>,
    catalog: Catalog,
    running: Running,
    stacks: Stacks,
    samples_kernel: bool,
    /// The records of this round, as they are stored.
    out: Vec<u8>,
    /// The bytes that the size limit still allows.
    room: u64,
    /// No later record is wanted.
    has_stopped: bool,
    totals: Totals,
}

impl<S: Sink> Worker<S> {
    /// Takes the plan's screens.
    pub fn new(plan: &mut Plan, sink: S, sampled: &Events) -> Self {
        let storage_of = |event| Storage { attr: plan.stored(event).attr, is_unwound: plan.unwinds_event(&event.attr) };
        Self {
            sink,
            storage: sampled.list.iter().map(storage_of).collect(),
            screens: std::mem::take(&mut plan.screens),
            catalog: Catalog::new(SystemTime::now()),
            running: Running::default(),
            stacks: Stacks::new(),
            samples_kernel: plan.samples_kernel(),
            out: Vec::new(),
            room: plan.wishes.size_limit.unwrap_or(u64::MAX),
            has_stopped: false,
            totals: Totals::default(),
        }
    }

    pub fn run(mut self, sampled: &Events, batches: Receiver<Batch>, recycle: impl Fn(Vec<u8>)) -> Result<Recorded<S>> {
        if self.samples_kernel {
            kernel_maps().into_iter().for_each(|map| self.emit(Record::Mmap(map), 0));
        }
        // A record waits one round at most, so it lies in the latest batch or in the one before.
        let (mut sorter, mut held) = (Sorter::default(), [Batch::default(), Batch::default()]);
        for (round, batch) in batches.iter().chain([Batch::default()]).enumerate() {
            batch.attached.iter().for_each(|&pid| self.running.add(pid));
            let mut offset = 0;
            for raw in Records::new(&batch.records, false) {
                sorter.push(sampled.time_of(raw), (round % 2, offset));
                offset += raw.bytes.len();
            }
            held[round % 2] = batch;
            for (time, (slot, offset)) in sorter.end_round() {
                if let Some(raw) = Raw::first(&held[slot].records[offset..]) {
                    self.process(sampled, raw, time, held[slot].lacks_stacks);
                }
            }
            held[(round + 1) % 2].drained_at.into_iter().for_each(|moment| self.sink.caught_up_to(moment));
            recycle(std::mem::take(&mut held[(round + 1) % 2].records));
            if self.end_round()? == Flow::Stop {
                break;
            }
        }
        Ok(Recorded { sink: self.sink, catalog: self.catalog, totals: self.totals })
    }

    fn end_round(&mut self) -> Result<Flow> {
        if !self.out.is_empty() {
            record::encode(&mut self.out, kind::FINISHED_ROUND, 0, |_| {});
        }
        let flow = self.sink.round(&self.out, &mut self.catalog)?;
        self.room = self.room.saturating_sub(self.out.len() as u64);
        self.out.clear();
        Ok(if self.has_stopped { Flow::Stop } else { flow })
    }

    fn process(&mut self, events: &Events, raw: Raw<'_>, time: u64, is_thinned: bool) {
        if !self.has_stopped && self.out.len() as u64 >= self.room {
            self.totals.is_full = true;
            self.has_stopped = true;
        }
        let Some(record) = events.parse(raw) else { return };
        if self.has_stopped || !self.passes_screens(&record, time) {
            return;
        }
        for earlier in self.running.needed_before(&record, &self.catalog.machine) {
            self.emit(earlier, time);
        }
        match record {
            Record::Sample(event, sample) => return self.store_sample(event, sample, is_thinned),
            Record::Mmap(ref map) if apk::is_archive(&map.path) => return self.emit(record, time),
            Record::Comm(ref comm) if comm.pid == comm.tid && !comm.is_exec => {
                if let Some(name) = procfs::long_name(comm.pid, &comm.name) {
                    return self.emit(Record::Comm(Comm { name: name.into(), ..*comm }), time);
                }
            }
            Record::Lost(count) => {
                self.totals.lost += count;
                self.sink.lost(count);
            }
            Record::Throttle => self.totals.throttles += 1,
            _ => {}
        }
        self.catalog.apply(&record);
        self.out.extend_from_slice(raw.bytes);
    }

    fn passes_screens(&mut self, record: &Record<'_>, time: u64) -> bool {
        for screen in &mut self.screens {
            match screen.judge(record, time) {
                Verdict::Keep => {}
                Verdict::Drop => return false,
                Verdict::Stop => self.has_stopped = true,
            }
        }
        true
    }

    /// Stores a record that was made or changed here.
    fn emit(&mut self, mut record: Record<'_>, time: u64) {
        let trailer = Trailer { time, id: Events::stored_id(0) };
        match &mut record {
            Record::Mmap(map) => {
                self.catalog.narrow_to_library(map);
                map.encode(trailer, &mut self.out);
            }
            Record::Comm(comm) => comm.encode(trailer, &mut self.out),
            _ => {}
        }
        self.catalog.apply(&record);
    }

    fn store_sample(&mut self, event: usize, sample: Sample<'_>, is_thinned: bool) {
        let storage = &self.storage[event];
        let unwound =
            if storage.is_unwound { self.stacks.unwind(&sample, is_thinned, &mut self.catalog) } else { None };
        let sample = Sample { callchain: unwound.unwrap_or(sample.callchain), ..sample };
        sample.encode(&storage.attr, &mut self.out);
        self.sink.sample(event, &sample, self.catalog.note_hits(&sample));
        self.totals.samples += 1;
    }
}
