//! The second thread's part: puts records in time order, unwinds stacks, and notes what was hit.

use std::sync::mpsc::Receiver;
use std::time::Instant;

use dp_events::system::kernel_arch;
use dp_events::{Result, procfs};
use dp_perfdata::record::{self, Comm, Trailer, context, kind};
use dp_perfdata::{Event, Events, Put, Raw, Record, Records, Sample, Sorter, Words};
use dp_symbols::{Arch, Location};
use dp_unwind::{End, Frame, Registers, StackCopy, Unwinder};

use super::catalog::Catalog;
use super::drain::Batch;
use super::kernel;
use super::plan::Plan;
use super::snapshot::Snapshots;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Continue,
    Stop,
}

/// Where the records end up.
pub trait Sink {
    fn sample(&mut self, _event: usize, _sample: &Sample<'_>, _location: Location) {}
    fn lost(&mut self, _count: u64) {}
    /// Every sample taken before `moment` has been handed over. That is a round or more ago.
    fn caught_up_to(&mut self, _moment: Instant) {}
    /// Takes the records that are now in order. It is called a few times a second, even with none.
    fn round(&mut self, records: &[u8], catalog: &mut Catalog) -> Result<Flow>;
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    pub samples: u64,
    pub lost: u64,
    pub throttles: u64,
    /// The size limit was reached.
    pub is_full: bool,
}

pub struct Worker<S> {
    sink: S,
    stored: Vec<Event>,
    catalog: Catalog,
    snapshots: Snapshots,
    /// The kernel's architecture, if stacks are to be unwound.
    unwinds_for: Option<Arch>,
    samples_kernel: bool,
    unwinder: Unwinder,
    frames: Vec<Frame>,
    chain: Vec<u8>,
    out: Vec<u8>,
    /// The bytes that the size limit still allows.
    room: u64,
    totals: Totals,
}

impl<S: Sink> Worker<S> {
    pub fn new(plan: &Plan, sink: S, stored: Vec<Event>) -> Self {
        Self {
            sink,
            stored,
            catalog: Catalog::new(std::time::SystemTime::now()),
            snapshots: Snapshots::default(),
            unwinds_for: kernel_arch().filter(|_| plan.unwinds()),
            samples_kernel: plan.samples_kernel(),
            unwinder: Unwinder::default(),
            frames: Vec::new(),
            chain: Vec::new(),
            out: Vec::new(),
            room: plan.wishes.size_limit.unwrap_or(u64::MAX),
            totals: Totals::default(),
        }
    }

    pub fn run(
        mut self,
        sampled: &Events,
        batches: Receiver<Batch>,
        recycle: impl Fn(Vec<u8>),
    ) -> Result<(S, Catalog, Totals)> {
        if self.samples_kernel {
            kernel::maps().into_iter().for_each(|map| self.emit(Record::Mmap(map), 0));
        }
        // A record waits one round at most, so it lies in the latest batch or in the one before.
        let (mut sorter, mut held) = (Sorter::default(), [Batch::default(), Batch::default()]);
        for (round, batch) in batches.iter().chain([Batch::default()]).enumerate() {
            batch.attached.iter().for_each(|&pid| self.snapshots.take(pid));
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
        Ok((self.sink, self.catalog, self.totals))
    }

    fn end_round(&mut self) -> Result<Flow> {
        if !self.out.is_empty() {
            record::encode(&mut self.out, kind::FINISHED_ROUND, 0, |_| {});
        }
        let flow = self.sink.round(&self.out, &mut self.catalog)?;
        self.room = self.room.saturating_sub(self.out.len() as u64);
        self.out.clear();
        Ok(if self.totals.is_full { Flow::Stop } else { flow })
    }

    fn process(&mut self, events: &Events, raw: Raw<'_>, time: u64, lacks_stack: bool) {
        self.totals.is_full |= self.out.len() as u64 >= self.room;
        let Some(record) = events.parse(raw).filter(|_| !self.totals.is_full) else { return };
        for earlier in self.snapshots.needed_before(&record, &self.catalog.machine) {
            self.emit(earlier, time);
        }
        match record {
            Record::Sample(event, sample) => return self.sample(event, sample, lacks_stack),
            Record::Mmap(ref map) if dp_symbols::apk::is_archive(&map.path) => return self.emit(record, time),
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

    fn sample(&mut self, event: usize, sample: Sample<'_>, lacks_stack: bool) {
        let unwound = self.unwind(&sample, lacks_stack);
        let sample = Sample { callchain: if unwound { Words(&self.chain) } else { sample.callchain }, ..sample };
        sample.encode(&self.stored[event].attr, &mut self.out);
        self.sink.sample(event, &sample, self.catalog.note_hits(&sample));
        self.totals.samples += 1;
    }

    /// Builds `self.chain`: the kernel's frames, then the user's. False where there are none of those.
    fn unwind(&mut self, sample: &Sample<'_>, lacks_stack: bool) -> bool {
        let sampled = self.unwinds_for.zip(sample.registers);
        let Some(registers) = sampled.and_then(|(arch, registers)| Registers::from_sample(arch, &registers)) else {
            return false;
        };
        let nothing = Default::default();
        let space = self.catalog.machine.space(sample.pid).map_or(&nothing, |space| &**space);
        let copy = StackCopy { registers, bytes: sample.stack, space };
        let end = match self.unwinder.unwind(&copy, &self.catalog, &mut self.frames) {
            End::Root => End::Root,
            _ if lacks_stack => End::Overload,
            end => end,
        };
        // Readers move every address but the first back into its call, so an exact one is stored one on.
        let addresses = self.frames.iter().enumerate().map(|(depth, frame)| match *frame {
            Frame::At(address) if depth > 0 => address.0.wrapping_add(1),
            Frame::At(address) | Frame::Return(address) => address.0,
        });
        self.chain.clear();
        self.chain.extend_from_slice(sample.callchain.0);
        [context::USER].into_iter().chain(addresses).chain(end.mark()).for_each(|word| self.chain.put_u64(word));
        true
    }
}
