//! The second thread's part: unwinds stacks, notes what was hit, and hands the records to the sink.

use std::cell::Cell;
use std::sync::Arc;

use dp_args::Clock;
use dp_events::system::identity;
use dp_events::{Attached, Channel, Result, procfs, read_clock, time_of};
use dp_perfdata::attr::{field, flag};
use dp_perfdata::record::{self, Comm, Trailer, kind, misc};
use dp_perfdata::scheduling::CPU_SWITCHES;
use dp_perfdata::{Attr, ChainStyle, Events, Raw, Record, Records, Sample, Words};

use crate::batch::{Batch, Closer, Queue};
use crate::catalog::{Catalog, WallTime, kernel_maps};
use crate::plan::Plan;
use crate::running::{Running, process_name};
use crate::screen::{Screen, Verdict};
use crate::sink::{Flow, Sink};
use crate::stacks::Stacks;
use crate::system_call::SystemCall;
use crate::wall::{Lookahead, Sleepers};
use crate::why::DataMaps;

/// What a recording came to.
#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    pub samples: u64,
    pub lost: u64,
    /// The events that the trace buffer has lost, which are not among those.
    pub lost_from_trace: u64,
    /// Samples that went without their user stack, because the recorder could not keep up.
    pub thinned: u64,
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
    is_traced: bool,
    /// Its samples only say who ran, so they need the names of their tasks and not their maps.
    needs_only_names: bool,
}

impl Storage {
    fn has_user_stack(&self) -> bool {
        self.attr.samples(field::CALLCHAIN) && !self.attr.has(flag::EXCLUDE_CALLCHAIN_USER)
    }
}

/// The state of the second thread.
pub struct Worker<S> {
    sink: S,
    /// The events as their samples arrive.
    sampled: Arc<Events>,
    /// By event.
    storage: Vec<Storage>,
    screens: Vec<Box<dyn Screen>>,
    catalog: Catalog,
    clock: Clock,
    /// Added to a record's time, it gives the wall clock's. That may be set at any moment.
    wall_offset: u64,
    running: Running,
    stacks: Stacks,
    /// Only with `--wall`.
    sleepers: Option<Sleepers>,
    /// Only with `-d`.
    data_maps: Option<DataMaps>,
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
    pub fn new(plan: &mut Plan, sink: S, sampled: Events) -> Self {
        let chain_style = if plan.unwinds() { ChainStyle::UNWOUND } else { ChainStyle::of_kernel(&identity().machine) };
        let mut catalog = Catalog::new(WallTime(read_clock(Clock::Realtime)), chain_style);
        catalog.symfs = plan.options.symfs.clone();
        catalog.late_facts = plan.late_facts.clone();
        catalog.java.start(plan.options.clock);
        let storage_of = |(event, spec): (_, &dp_events::Spec)| Storage {
            attr: plan.stored(event).attr,
            is_unwound: plan.unwinds_event(&event.attr),
            is_traced: spec.channel == Channel::TraceBuffer,
            needs_only_names: spec.name == CPU_SWITCHES || spec.channel == Channel::TraceBuffer,
        };
        Self {
            sink,
            storage: sampled.list.iter().zip(&plan.specs).map(storage_of).collect(),
            sampled: Arc::new(sampled),
            screens: std::mem::take(&mut plan.screens),
            catalog,
            clock: plan.options.clock,
            wall_offset: 0,
            running: Running::default(),
            stacks: Stacks::new(plan),
            sleepers: plan.sleepers.take(),
            data_maps: plan.options.names_data.then(DataMaps::default),
            samples_kernel: plan.samples_kernel(),
            out: Vec::new(),
            room: plan.options.size_limit.unwrap_or(u64::MAX),
            has_stopped: false,
            totals: Totals::default(),
        }
    }

    pub fn run(mut self, queue: &Queue) -> Result<Recorded<S>> {
        let _closer = Closer(queue);
        if self.samples_kernel {
            kernel_maps().into_iter().for_each(|map| self.store(&Record::Mmap(map), 0));
        }
        let readings = Cell::new(0);
        while let Some(mut batch) = queue.pop() {
            self.running.add_all(std::mem::take(&mut batch.described));
            if self.process_batch(&batch, queue, &readings)? == Flow::Stop {
                break;
            }
            queue.ask_for_resizes(&mut self.stacks.sizing.changes);
            queue.recycle(batch.records);
        }
        Ok(Recorded { sink: self.sink, catalog: self.catalog, totals: self.totals })
    }

    fn process_batch(&mut self, batch: &Batch, queue: &Queue, readings: &Cell<u32>) -> Result<Flow> {
        self.wall_offset = read_clock(Clock::Realtime).wrapping_sub(read_clock(self.clock));
        let sampled = self.sampled.clone();
        for &pid in batch.attached.iter().map(|attached| &attached.pid).chain(&batch.bystanders) {
            self.running.add(pid, read_clock(self.clock));
        }
        for screen in &mut self.screens {
            batch.attached.iter().for_each(|attached| screen.attached(attached.pid));
        }
        if let Some(mut sleepers) = self.sleepers.take() {
            for &Attached { pid, since } in &batch.attached {
                self.store_sleepers(&mut sleepers, &sampled, pid, since);
            }
            self.sleepers = Some(sleepers);
        }
        for &Attached { pid, since } in &batch.parties {
            self.store_description(Sample { pid, tid: pid, time: since, ..Sample::default() });
        }
        if let Some(gap) = &batch.gap {
            self.screens.iter_mut().for_each(|screen| screen.doubt(gap));
        }
        let mut complete_until = batch.complete_until;
        let lookahead = Lookahead { batch, queue, events: &sampled, clock: self.clock, readings };
        for raw in Records::new(&batch.records, false) {
            self.process(&sampled, raw, time_of(raw), Some(&lookahead));
            if self.has_stopped {
                complete_until = Some(time_of(raw));
                break;
            }
        }
        if let Some(time) = complete_until {
            self.stacks.sizing.caught_up_to(time);
            self.sink.caught_up_to(time);
            self.screens.iter_mut().for_each(|screen| screen.caught_up_to(time.min(batch.made_at)));
            if let Some(sleepers) = &self.sleepers {
                sleepers.tick(time.min(batch.made_at), &mut self.out);
            }
        }
        let flow = self.end_round()?;
        if batch.wants_snapshot {
            self.sink.snapshot(&mut self.catalog)?;
        }
        Ok(flow)
    }

    /// Stores what a reader would need ahead of such a sample.
    fn store_description(&mut self, stamp: Sample<'_>) {
        for earlier in self.running.needed_before(&Record::Sample(0, stamp), stamp.time, &self.catalog.machine) {
            self.emit(earlier, stamp.time);
        }
    }

    /// Stores how each thread of a process was found.
    fn store_sleepers(&mut self, sleepers: &mut Sleepers, events: &Events, pid: i32, time: u64) {
        for snapshot in sleepers.snapshots(pid) {
            let stamp = Sample { pid, tid: snapshot.tid, time, ..Sample::default() };
            self.store_description(stamp);
            let user_chain = match &snapshot.user {
                Some(user) => {
                    let stack = Sample { stack: &user.stack, ..stamp };
                    self.stacks.unwind_asleep(&stack, user.pc, user.stack_pointer, &mut self.catalog, &mut self.out)
                }
                None => Words::default(),
            };
            let records = sleepers.records(&snapshot, stamp, user_chain, events);
            for raw in Records::new(&records, false) {
                self.process(events, raw, time, None);
            }
        }
    }

    fn end_round(&mut self) -> Result<Flow> {
        if !self.out.is_empty() {
            record::encode(&mut self.out, kind::FINISHED_ROUND, 0, |_| {});
        }
        let mut starts = Vec::new();
        self.screens.iter().for_each(|screen| screen.awaited_since(&mut starts));
        self.sink.keep_since(starts, self.has_stopped);
        let flow = self.sink.round(&self.out, &mut self.catalog)?;
        self.room = self.room.saturating_sub(self.out.len() as u64);
        self.out.clear();
        self.data_maps.iter_mut().for_each(DataMaps::end_round);
        Ok(if self.has_stopped { Flow::Stop } else { flow })
    }

    /// A record that was made up here has no `lookahead`.
    fn process(&mut self, events: &Events, raw: Raw<'_>, time: u64, lookahead: Option<&Lookahead<'_>>) {
        if self.out.len() as u64 >= self.room {
            self.totals.is_full = true;
            self.has_stopped = true;
        }
        let Some(record) = events.parse(raw) else { return };
        if let Record::Sample(event, sample) = &record {
            self.stacks.probe_hits.note(*event, sample);
        }
        self.data_maps.iter_mut().for_each(|maps| maps.follow(&record));
        let is_map_of_data = raw.kind == kind::MMAP2 && raw.misc & misc::EXEC != 0;
        if self.has_stopped || is_map_of_data || !self.passes_screens(&record, time) {
            return;
        }
        let needed = match &record {
            Record::Sample(event, sample) if self.storage[*event].needs_only_names => {
                self.running.names_needed_before(sample, &self.catalog.machine)
            }
            _ => self.running.needed_before(&record, time, &self.catalog.machine),
        };
        needed.into_iter().for_each(|earlier| self.emit(earlier, time));
        match record {
            Record::Sample(event, sample) => return self.store_sample(event, sample, lookahead),
            Record::Mmap(ref map) => {
                let mut refined = map.clone();
                if self.catalog.refine_map(&mut refined, self.wall_time(time)) {
                    return self.store(&Record::Mmap(refined), time);
                }
            }
            Record::Comm(ref comm) if comm.pid == comm.tid && !comm.is_exec => {
                if let Some(name) = process_name(comm.pid) {
                    self.store(&name, time);
                }
                if let Some(name) = procfs::long_name(comm.pid, &comm.name) {
                    return self.emit(Record::Comm(Comm { name: name.into(), ..*comm }), time);
                }
            }
            Record::Lost(count) if events.event_of(raw).is_some_and(|event| self.storage[event].is_traced) => {
                self.totals.lost_from_trace += count;
                self.screens.iter_mut().for_each(|screen| screen.lose_trace(time));
            }
            Record::Lost(count) => self.totals.lost += count,
            Record::Throttle => self.totals.throttles += 1,
            _ => {}
        }
        self.sink.record(events, raw, &record, &mut self.catalog);
        self.stacks.apply(&record);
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

    fn wall_time(&self, time: u64) -> WallTime {
        WallTime(time.wrapping_add(self.wall_offset))
    }

    /// Stores a record that was made here.
    fn emit(&mut self, mut record: Record<'_>, time: u64) {
        if let Record::Mmap(map) = &mut record {
            self.catalog.refine_map(map, self.wall_time(time));
        }
        self.store(&record, time);
    }

    fn store(&mut self, record: &Record<'_>, time: u64) {
        record.encode_description(Trailer { time, id: Events::stored_id(0) }, &mut self.out);
        self.catalog.apply(record);
    }

    fn store_sample(&mut self, event: usize, sample: Sample<'_>, lookahead: Option<&Lookahead<'_>>) {
        let is_thinned = lookahead.is_some_and(|it| it.batch.is_thinned);
        // A process that is no target reports no maps, so it has none if it has started a program since it was described.
        let has_no_maps = || self.catalog.machine.space(sample.pid).is_none_or(|space| space.is_empty());
        if self.stacks.sees_bystanders[event] && self.storage[event].has_user_stack() && has_no_maps() {
            procfs::code_maps(sample.pid).into_iter().for_each(|map| self.emit(Record::Mmap(map), sample.time));
        }
        let storage = &self.storage[event];
        let mut address = sample.address;
        if storage.attr.has(flag::CONTEXT_SWITCH) {
            let call = sample.registers.as_ref().and_then(SystemCall::in_registers);
            address = call.and_then(|call| call.futex_wait()).map_or(0, |wait| wait.address);
        } else if address != 0
            && let Some(map) = self.data_maps.as_mut().and_then(|maps| maps.needed_before(&sample))
        {
            map.encode(Trailer { time: sample.time, id: Events::stored_id(0) }, &mut self.out);
        }
        let ip = self.stacks.own_address(&sample, &self.catalog);
        let chain = if storage.is_unwound {
            let read_whole = |stack_pointer| lookahead?.whole_stack(&sample, stack_pointer);
            let of_wait = storage.attr.has(flag::CONTEXT_SWITCH).then_some(&read_whole as _);
            self.stacks.unwind(event, &sample, is_thinned, of_wait, &mut self.catalog, &mut self.out)
        } else {
            self.catalog.map_java_code_in_chain(&sample, &mut self.out);
            self.stacks.mend(&sample, &self.catalog)
        };
        let sample = Sample { ip, address, callchain: chain.unwrap_or(sample.callchain), ..sample };
        sample.encode(&storage.attr, &mut self.out);
        let location = self.catalog.note_hits(&sample);
        self.sink.sample(event, &sample, location, &mut self.catalog);
        self.totals.samples += 1;
        self.totals.thinned += u64::from(is_thinned && storage.is_unwound && chain.is_some());
    }
}
