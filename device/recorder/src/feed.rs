//! Moves records from the rings into batches, and decides what gives way when the worker falls behind.

use std::ops::Range;

use dp_args::Clock;
use dp_events::trace_buffer::TraceBuffer;
use dp_events::{Attached, Lane, Sampler, Targets, free_memory, read_clock, time_of};
use dp_perfdata::attr::field;
use dp_perfdata::record::{Trailer, encode_lost, kind, misc};
use dp_perfdata::{Events, Raw, Record, Sample};

use crate::batch::{Batch, Queue};
use crate::counters::Readings;
use crate::coverage::Coverage;
use crate::file_watch::FileWatch;
use crate::running::Running;
use crate::stack_tops::StackTops;
use crate::stacks::own_pid;
use crate::traced::Traced;

const LARGEST_BACKLOG: u64 = 24 << 20;
const LARGEST_BATCH: usize = 4 << 20;

/// How much of each sample a batch takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Share {
    Whole,
    /// All but its stack copy, so that times and totals stay right.
    Thinned,
    /// It is only counted, as lost.
    Nothing,
}

/// How far one round got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Emptied,
    /// The batch was full before the rings were empty.
    Partial,
    /// The worker is behind, and the records are better off in their rings for now.
    Postponed,
}

/// The draining thread's end of the queue.
pub struct Feed<'a> {
    queue: &'a Queue,
    clock: Clock,
    /// Stacks are unwound here, so a sample can say that it lacks its own.
    may_thin: bool,
    backlog_limit: usize,
    stack_tops: StackTops,
    readings: Readings,
    /// Each of these only where the plan has events for it.
    pub traced: Option<Traced>,
    pub trace_buffer: Option<TraceBuffer>,
    pub file_watch: Option<FileWatch>,
    pub clock_of_others: Option<usize>,
    /// These go with the next batch.
    pub attached: Vec<Attached>,
    pub bystanders: Vec<i32>,
    pub parties: Vec<Attached>,
    pub described: Running,
    /// The time in which all events are on.
    pub period: Range<u64>,
    pub wants_snapshot: bool,
    pub has_seen_exec: bool,
}

impl<'a> Feed<'a> {
    pub fn new(queue: &'a Queue, clock: Clock, may_thin: bool, is_system_wide: bool) -> Self {
        let backlog_limit = (free_memory() / 8).clamp(1 << 20, LARGEST_BACKLOG) as usize;
        Self {
            queue,
            clock,
            may_thin,
            backlog_limit,
            stack_tops: StackTops::new(),
            readings: Readings::new(is_system_wide),
            traced: None,
            trace_buffer: None,
            file_watch: None,
            clock_of_others: None,
            attached: Vec::new(),
            bystanders: Vec::new(),
            parties: Vec::new(),
            described: Running::default(),
            period: 0..u64::MAX,
            wants_snapshot: false,
            has_seen_exec: false,
        }
    }

    /// Sends one batch, unless it can wait. While the events run, it can only until a ring is half full.
    pub fn round(&mut self, sampler: &mut Sampler, targets: &mut Targets) -> Progress {
        let are_events_running = self.period.end == u64::MAX;
        let backlog = self.queue.backlog();
        let share = if backlog < self.backlog_limit {
            Share::Whole
        } else if !are_events_running || !sampler.rings.is_any_half_full() {
            return Progress::Postponed;
        } else if backlog >= self.backlog_limit * 3 / 2 {
            Share::Nothing
        } else if self.may_thin {
            Share::Thinned
        } else {
            Share::Whole
        };

        let now = read_clock(self.clock);
        // Records from after the buffer was read must wait for its events of that time.
        let until = self.traced.as_mut().map_or(u64::MAX, |traced| {
            traced.read(self.trace_buffer.as_mut(), now);
            now
        });
        let mut copier = Copier {
            events: &sampler.events,
            timing_id: Events::stored_id(sampler.switch_event.unwrap_or(0)),
            share,
            own_pid: self.may_thin.then(own_pid),
            clock_of_others: self.clock_of_others,
            stack_tops: &mut self.stack_tops,
            readings: &mut self.readings,
            out: self.queue.empty_buffer(),
            dropped: 0,
            dropped_in: None,
        };
        let mut coverage = Coverage {
            period: self.period.clone(),
            events: &sampler.events,
            sources: &sampler.sources,
            targets,
            attached: &mut self.attached,
        };
        let budget = LARGEST_BATCH.min(self.backlog_limit / 4);
        let is_emptied = sampler.rings.drain(budget, until, |lane, raw| {
            if let Some(traced) = &mut self.traced {
                traced.pass_on(time_of(raw), &self.period, &mut copier.out);
                watch_threads(raw, copier.events, traced, self.file_watch.as_mut());
            }
            if coverage.admits(raw) {
                self.has_seen_exec |= raw.kind == kind::COMM && raw.misc & misc::EXEC != 0;
                copier.add(lane, raw);
            }
        });
        if let Some(traced) = self.traced.as_mut().filter(|_| is_emptied) {
            traced.pass_on(now, &self.period, &mut copier.out);
            self.file_watch.iter_mut().for_each(|watch| watch.look(traced));
        }
        // What has a timing ring is never dropped here.
        let dropped_from = copier.dropped_in.as_ref().filter(|_| sampler.switch_event.is_none()).map(|time| time.start);
        let lost_from = sampler.rings.take_overflow().into_iter().chain(dropped_from).min();
        self.queue.push(Batch {
            records: copier.finish(),
            attached: std::mem::take(&mut self.attached),
            bystanders: std::mem::take(&mut self.bystanders),
            parties: std::mem::take(&mut self.parties),
            described: std::mem::take(&mut self.described),
            gap: lost_from.map(|start| start..read_clock(self.clock)),
            made_at: now.min(self.period.end),
            is_thinned: share == Share::Thinned,
            complete_until: is_emptied.then_some(now),
            wants_snapshot: is_emptied && std::mem::take(&mut self.wants_snapshot),
        });
        if is_emptied { Progress::Emptied } else { Progress::Partial }
    }

    /// Gives each added counter one last sample, of no thread and no place, which makes its total exact.
    pub fn close_counters(&mut self, sampler: &Sampler) {
        let mut rests = vec![0; sampler.events.list.len()];
        for total in sampler.read_counters() {
            if let Some(event) = sampler.events.index_of(total.id) {
                rests[event] += self.readings.rest(total);
            }
        }
        let time = self.period.end;
        let mut records = Vec::new();
        for (event, period) in rests.into_iter().enumerate().filter(|&(_, rest)| rest > 0) {
            let id = Events::stored_id(event);
            let sample = Sample { misc: misc::USER, id, pid: -1, tid: -1, time, period, ..Sample::default() };
            sample.encode(&sampler.events.list[event].attr, &mut records);
        }
        if !records.is_empty() {
            self.queue.push(Batch { records, made_at: time, ..Batch::default() });
        }
    }
}

/// Takes note of a thread that starts, or that blocks.
#[inline]
fn watch_threads(raw: Raw<'_>, events: &Events, traced: &mut Traced, file_watch: Option<&mut FileWatch>) {
    if raw.kind == kind::FORK
        && let Some(Record::Fork(task)) = events.parse(raw)
    {
        traced.learn_thread(task.pid, task.tid);
    } else if let Some(watch) = file_watch
        && raw.kind == kind::SAMPLE
        && let Some(stamp) = events.stamp_of(raw).filter(|stamp| stamp.event == watch.blocked_event)
    {
        watch.note_blocked(stamp.tid);
    }
}

/// Copies records into one batch, and gives them the ids that the file will have.
struct Copier<'a> {
    events: &'a Events,
    /// Records that came through the timing ring carry this id, so a reader can tell lost times from lost stacks.
    timing_id: u64,
    share: Share,
    /// Where stacks are unwound here, the recorder's own are not.
    own_pid: Option<i32>,
    clock_of_others: Option<usize>,
    stack_tops: &'a mut StackTops,
    readings: &'a mut Readings,
    out: Vec<u8>,
    dropped: u64,
    /// From the first of those to the last.
    dropped_in: Option<Range<u64>>,
}

impl Copier<'_> {
    #[inline]
    fn add(&mut self, lane: Lane, raw: Raw<'_>) {
        if raw.kind == kind::SAMPLE {
            return self.add_sample(lane, raw);
        }
        let id = if lane == Lane::Timing { self.timing_id } else { Events::stored_id(0) };
        if matches!(raw.kind, kind::LOST | kind::LOST_SAMPLES | kind::COMM | kind::EXIT) {
            match self.events.parse(raw) {
                Some(Record::Lost(count) | Record::LostSamples(count)) => {
                    encode_lost(count, Trailer { time: time_of(raw), id }, &mut self.out);
                    // The CPU, which comes just before the id, tells a reader how far back the loss reaches.
                    let cpu_at = self.out.len() - 16;
                    return self.out[cpu_at..][..8].copy_from_slice(&raw.bytes[raw.bytes.len() - 16..][..8]);
                }
                Some(Record::Comm(comm)) if comm.is_exec => self.stack_tops.forget(comm.pid),
                Some(Record::Exit(task)) => self.stack_tops.forget(task.tid),
                _ => {}
            }
        }
        self.out.extend_from_slice(&raw.bytes[..raw.bytes.len() - 8]);
        self.out.extend_from_slice(&id.to_le_bytes());
    }

    fn add_sample(&mut self, lane: Lane, raw: Raw<'_>) {
        let is_wanted = self.share != Share::Nothing || lane == Lane::Timing;
        let event = if is_wanted { self.events.event_of(raw) } else { None };
        let Some(index) = event else {
            self.dropped += 1;
            self.dropped_in.get_or_insert(time_of(raw)..0).end = time_of(raw);
            return;
        };
        let attr = &self.events.list[index].attr;
        if !attr.samples(field::STACK_USER | field::READ) {
            // Only its id changes, which follows the header.
            let id_at = self.out.len() + 8;
            self.out.extend_from_slice(raw.bytes);
            self.out[id_at..id_at + 8].copy_from_slice(&Events::stored_id(index).to_le_bytes());
            return;
        }
        let Some(mut sample) = Sample::parse(attr, raw.misc, raw.body()) else { return };
        let is_own = Some(sample.pid) == self.own_pid;
        if is_own && Some(index) == self.clock_of_others {
            return;
        }
        sample.stack = if is_own || self.share == Share::Thinned { &[] } else { self.stack_tops.trim(&sample) };
        self.encode(index, sample);
        for (id, total) in sample.group_counts(attr).skip(1) {
            let period = self.readings.advance(id, &sample, total);
            if let Some(counter) = self.events.index_of(id)
                && period > 0
            {
                self.encode(counter, Sample { period, ..sample });
            }
        }
    }

    fn encode(&mut self, event: usize, sample: Sample<'_>) {
        Sample { id: Events::stored_id(event), ..sample }.encode(&self.events.list[event].attr, &mut self.out);
    }

    fn finish(mut self) -> Vec<u8> {
        if let Some(time) = self.dropped_in {
            let trailer = Trailer { time: time.end, id: Events::stored_id(0) };
            encode_lost(self.dropped, trailer, &mut self.out);
        }
        self.out
    }
}

#[cfg(test)]
mod tests {
    use dp_perfdata::attr::flag;
    use dp_perfdata::{Attr, Event, Records};

    use super::*;

    /// What a batch keeps of two samples with stacks, of which the second came through the timing ring.
    fn copied(share: Share) -> Vec<String> {
        let sample_type = field::IDENTIFIER | field::IP | field::TID | field::TIME | field::CPU | field::STACK_USER;
        let attr = Attr { sample_type, flags: flag::SAMPLE_ID_ALL, sample_stack_user: 16, ..Attr::default() };
        let events = Events::with_stored_ids(vec![Event { name: "event".into(), attr }]);
        let mut ring = Vec::new();
        Sample { id: Events::stored_id(0), stack: &[1; 16], ..Sample::default() }.encode(&attr, &mut ring);
        let mut copier = Copier {
            events: &events,
            timing_id: Events::stored_id(0),
            share,
            own_pid: None,
            clock_of_others: None,
            stack_tops: &mut StackTops::new(),
            readings: &mut Readings::new(false),
            out: Vec::new(),
            dropped: 0,
            dropped_in: None,
        };
        for lane in [Lane::Samples, Lane::Timing] {
            Records::new(&ring, false).for_each(|raw| copier.add(lane, raw));
        }
        let tell = |raw| match events.parse(raw) {
            Some(Record::Sample(_, sample)) => format!("{} bytes", sample.stack.len()),
            other => format!("{other:?}"),
        };
        Records::new(&copier.finish(), false).map(tell).collect()
    }

    #[test]
    fn under_load_stacks_go_first_then_samples_are_counted_as_lost_and_times_stay() {
        assert_eq!(copied(Share::Whole), ["16 bytes", "16 bytes"]);
        assert_eq!(copied(Share::Thinned), ["0 bytes", "0 bytes"]);
        assert_eq!(copied(Share::Nothing), ["16 bytes", "Some(Lost(1))"]);
    }
}
