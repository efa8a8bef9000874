//! Turns the events of the trace buffer into samples, in step with the records of the rings. From there on, nothing
//! tells them from the samples of a perf event. The few samples that the recorder makes while it drains go the same way.

use std::ops::Range;

use dp_events::trace_buffer::TraceBuffer;
use dp_events::{Channel, Spec, procfs};
use dp_perfdata::attr::kind;
use dp_perfdata::record::{Trailer, encode_lost, misc};
use dp_perfdata::tracing::Field;
use dp_perfdata::{Attr, Events, Sample, TracePage};
use rustc_hash::FxHashMap;

/// Beyond this many, what is known of threads is read again.
const MOST_THREADS: usize = 1 << 16;

/// Stands in for the kernel's filter, which shell may not set in the trace buffer.
#[derive(Clone, Debug)]
pub struct FieldTest {
    pub field: Field,
    pub passes: fn(u64) -> bool,
}

/// An event of the recording that is taken from the buffer.
struct Wanted {
    index: usize,
    attr: Attr,
    test: Option<FieldTest>,
}

/// What waits for the rings to reach its time.
#[derive(Clone, Debug)]
enum Content {
    /// An index into the wanted events, and where the payload is.
    Event(usize, Range<usize>),
    Lost(u64),
}

#[derive(Clone, Debug)]
struct Entry {
    time: u64,
    cpu: u32,
    tid: i32,
    content: Content,
}

/// The events that have been read from the buffer, and not yet passed on.
pub struct Traced {
    wanted: Vec<Wanted>,
    /// In time order.
    entries: Vec<Entry>,
    /// How many of those have been passed on.
    passed: usize,
    payloads: Vec<u8>,
    /// Every event up to this time has been read.
    horizon: u64,
    /// By tid, since the buffer does not say which process a thread is in.
    pids: FxHashMap<i32, i32>,
}

/// Returns where it is. With its length, a sample's payload must fill whole words.
fn store(payload: &[u8], payloads: &mut Vec<u8>) -> Range<usize> {
    let start = payloads.len();
    payloads.extend_from_slice(payload);
    payloads.resize(start + (payload.len() + 4).next_multiple_of(8) - 4, 0);
    start..payloads.len()
}

impl Traced {
    /// `tests` are by the index of their event. `None` if all samples come through the rings.
    pub fn new(specs: &[Spec], tests: &[(usize, FieldTest)]) -> Option<Self> {
        let mut wanted = Vec::new();
        for (index, spec) in specs.iter().enumerate().filter(|(_, spec)| spec.channel != Channel::Perf) {
            let test = tests.iter().find(|(tested, _)| *tested == index).map(|(_, test)| test.clone());
            wanted.push(Wanted { index, attr: spec.attr, test });
        }
        let pids = FxHashMap::default();
        (!wanted.is_empty()).then_some(Self {
            wanted,
            entries: Vec::new(),
            passed: 0,
            payloads: Vec::new(),
            horizon: 0,
            pids,
        })
    }

    /// A thread may be gone before /proc can be asked.
    pub fn learn_thread(&mut self, pid: i32, tid: i32) {
        if self.pids.len() >= MOST_THREADS {
            self.pids.clear();
        }
        self.pids.insert(tid, pid);
    }

    /// `now` is from just before the call.
    pub fn read(&mut self, buffer: Option<&mut TraceBuffer>, now: u64) {
        self.take_pages(buffer.into_iter().flat_map(TraceBuffer::read), now);
    }

    /// Adds a sample that the recorder has made, for the next round.
    pub fn add_own(&mut self, event: usize, tid: i32, time: u64, payload: &[u8]) {
        if let Some(number) = self.wanted.iter().position(|wanted| wanted.index == event) {
            let content = Content::Event(number, store(payload, &mut self.payloads));
            self.entries.push(Entry { time, cpu: 0, tid, content });
        }
    }

    fn take_pages<'a>(&mut self, pages: impl Iterator<Item = (u32, TracePage<'a>)>, now: u64) {
        self.forget_passed();
        let mut gaps = Vec::new();
        let mut latest = (u32::MAX, 0);
        for (cpu, page) in pages {
            if page.missed != 0 {
                let start = if latest.0 == cpu { self.horizon.max(latest.1) } else { self.horizon };
                gaps.push(start..page.time);
                self.entries.push(Entry { time: start, cpu, tid: -1, content: Content::Lost(page.missed) });
            }
            for event in page {
                latest = (cpu, event.time);
                for (number, Wanted { attr, test, .. }) in self.wanted.iter().enumerate() {
                    let passes = |test: &FieldTest| test.field.number(event.payload).is_some_and(test.passes);
                    let is_of_event = attr.kind == kind::TRACEPOINT && attr.config == event.tracepoint_id.into();
                    if is_of_event && test.as_ref().is_none_or(passes) {
                        let content = Content::Event(number, store(event.payload, &mut self.payloads));
                        self.entries.push(Entry { time: event.time, cpu, tid: event.tid, content });
                    }
                }
            }
        }
        // Any thread may have been on that CPU for a part of a gap, so what the others have of that time cannot be paired.
        let is_in_gap = |entry: &Entry| gaps.iter().any(|gap| gap.contains(&entry.time));
        self.entries.retain(|entry| matches!(entry.content, Content::Lost(_)) || !is_in_gap(entry));
        self.entries.sort_by_key(|entry| entry.time);
        self.horizon = now;
    }

    fn forget_passed(&mut self) {
        self.entries.drain(..std::mem::take(&mut self.passed));
        let old = std::mem::take(&mut self.payloads);
        for entry in &mut self.entries {
            if let Content::Event(_, place) = &mut entry.content {
                *place = store(&old[place.clone()], &mut self.payloads);
            }
        }
    }

    /// Appends the records up to `time`, as far as they lie in the recording's `period`.
    #[inline]
    pub fn pass_on(&mut self, time: u64, period: &Range<u64>, out: &mut Vec<u8>) {
        while let Some(entry) = self.entries.get(self.passed).filter(|entry| entry.time <= time) {
            self.passed += 1;
            match &entry.content {
                Content::Lost(count) if entry.time < period.end => {
                    let time = entry.time.max(period.start);
                    let event = self.wanted.iter().find(|it| it.attr.kind == kind::TRACEPOINT).map_or(0, |it| it.index);
                    encode_lost(*count, Trailer { time, id: Events::stored_id(event) }, out);
                }
                Content::Event(number, place) if period.contains(&entry.time) => {
                    let Entry { time, cpu, tid, .. } = *entry;
                    let pid =
                        *self.pids.entry(tid).or_insert_with(|| procfs::status_number(tid, "Tgid").unwrap_or(tid));
                    let Wanted { index, attr, .. } = &self.wanted[*number];
                    let (id, raw) = (Events::stored_id(*index), &self.payloads[place.clone()]);
                    let stamp = Sample { misc: misc::USER, id, pid, tid, time, cpu: Some(cpu), ..Sample::default() };
                    Sample { period: 1, raw, ..stamp }.encode(attr, out);
                }
                _ => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use dp_perfdata::attr::{field, flag};
    use dp_perfdata::{Event, Put, Record, Records};

    use super::*;

    /// Its events are 10 ns apart, the first at `time`.
    fn page(time: u64, events: u32, has_missed: bool) -> Vec<u8> {
        let mut page = Vec::new();
        page.put_words(&[time, u64::from(12 * events) | u64::from(has_missed) << 31]);
        for delta in (0..events).map(|number| number.min(1) * 10) {
            [delta << 5 | 2, 5, 77].into_iter().for_each(|word| page.put_u32(word));
        }
        page
    }

    #[test]
    fn cpus_are_merged_by_time_and_a_lost_page_leaves_one_gap_on_all() {
        let sample_type = field::IDENTIFIER | field::IP | field::TID | field::TIME | field::CPU | field::RAW;
        let attr = Attr { sample_type, flags: flag::SAMPLE_ID_ALL, ..Attr::new(kind::TRACEPOINT, 5) };
        let events = Events::with_stored_ids(vec![Event { name: "markers".into(), attr }]);
        let mut traced =
            Traced::new(&[Spec { channel: Channel::TraceBuffer, ..Spec::new("markers", attr) }], &[]).unwrap();
        traced.learn_thread(70, 77);
        let mut round = |pages: &[(u32, Vec<u8>)], now| {
            let mut out = Vec::new();
            traced.take_pages(pages.iter().map(|(cpu, page)| (*cpu, TracePage::parse(page, 8).unwrap())), now);
            traced.pass_on(now, &(101..u64::MAX), &mut out);
            let tell = |raw| match events.parse(raw) {
                Some(Record::Sample(_, sample)) if sample.pid == 70 => sample.time.to_string(),
                other => format!("{:?} at {}", other.unwrap(), events.time_of(raw)),
            };
            Vec::from_iter(Records::new(&out, false).map(tell)).join(", ")
        };
        assert_eq!(round(&[(0, page(100, 3, false)), (1, page(105, 2, false))], 117), "105, 110, 115");
        let after_loss = [(0, page(125, 1, false)), (0, page(150, 1, true)), (1, page(131, 3, false))];
        assert_eq!(round(&after_loss, 200), "120, Lost(1) at 125, 150, 151");
    }
}
