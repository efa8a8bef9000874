//! What a file needs to know of the records that came before its first.

use dp_perfdata::attr::flag;
use dp_perfdata::record::{Direction, Switch, Trailer};
use dp_perfdata::scheduling::BLOCKED_SWITCHES;
use dp_perfdata::{Events, Raw, Record, Sample};
use dp_symbols::Machine;
use rustc_hash::FxHashMap;

/// Where one thread stands, in a recording with switch records.
#[derive(Debug, Default)]
struct Standing {
    /// The sample that it left the CPU with, unless it has come back.
    sample: Vec<u8>,
    /// The sample that says that its wait is uninterruptible, if it is.
    blocked: Vec<u8>,
    switch: Option<Switch>,
}

/// The tasks, maps and waits that earlier records have left behind. It grows with those, and not with time.
#[derive(Debug, Default)]
pub struct Past {
    machine: Machine,
    /// The kernel's maps, as they were stored.
    kernel: Vec<u8>,
    /// By tid.
    standings: FxHashMap<i32, Standing>,
}

fn switch_event(events: &Events) -> Option<usize> {
    events.list.iter().position(|event| event.attr.has(flag::CONTEXT_SWITCH))
}

impl Past {
    pub fn absorb(&mut self, raw: Raw<'_>, events: &Events) {
        match events.parse(raw) {
            Some(Record::Sample(event, sample)) if events.list[event].attr.has(flag::CONTEXT_SWITCH) => {
                raw.bytes.clone_into(&mut self.standings.entry(sample.tid).or_default().sample);
            }
            Some(Record::Sample(event, sample)) if events.list[event].name == BLOCKED_SWITCHES => {
                raw.bytes.clone_into(&mut self.standings.entry(sample.tid).or_default().blocked);
            }
            Some(Record::Switch(switch)) if switch.tid > 0 => {
                let standing = self.standings.entry(switch.tid).or_default();
                standing.switch = Some(switch);
                if switch.direction == Direction::In {
                    standing.sample.clear();
                    standing.blocked.clear();
                }
            }
            // A wait may have ended unseen, and must not be carried on for ever.
            Some(Record::Lost(_)) if events.event_of(raw) == switch_event(events) => self.standings.clear(),
            Some(Record::Mmap(map)) if map.pid == -1 => self.kernel.extend_from_slice(raw.bytes),
            Some(record) => {
                if let Record::Exit(task) = record {
                    self.standings.remove(&task.tid);
                }
                self.machine.apply(&record);
            }
            None => {}
        }
    }

    /// Records that describe it all, as if it had come about at `time`.
    pub fn encode(&self, time: u64, events: &Events) -> Vec<u8> {
        let trailer = Trailer { time, id: Events::stored_id(0) };
        let mut out = self.kernel.clone();
        self.machine.describe(&mut |record| match record {
            Record::Comm(comm) => comm.encode(trailer, &mut out),
            Record::Mmap(map) => map.encode(trailer, &mut out),
            _ => {}
        });
        let Some(event) = switch_event(events) else { return out };
        for standing in self.standings.values() {
            for stored in [&standing.sample, &standing.blocked] {
                if let Some(Record::Sample(event, sample)) = Raw::first(stored).and_then(|raw| events.parse(raw)) {
                    Sample { time, period: 0, ..sample }.encode(&events.list[event].attr, &mut out);
                }
            }
            if let Some(switch) = standing.switch {
                Switch { time, ..switch }.encode(Events::stored_id(event), &mut out);
            }
        }
        out
    }
}
