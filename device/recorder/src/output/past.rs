//! What a file needs to know of the records that came before its first.

use dp_events::procfs;
use dp_perfdata::attr::flag;
use dp_perfdata::record::{Direction, PROT_DATA, Switch, Trailer};
use dp_perfdata::scheduling::BLOCKED_SWITCHES;
use dp_perfdata::{Event, Events, Raw, Record, Sample};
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
    /// Switch records have been lost since its last, so only a sample shows that it is running.
    is_in_doubt: bool,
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
    /// There is none for a CPU's idle task, or for a thread that switches on its way out.
    fn standing(&mut self, tid: i32) -> Option<&mut Standing> {
        (tid > 0 && !self.machine.has_exited(tid)).then(|| self.standings.entry(tid).or_default())
    }

    fn absorb_sample(&mut self, event: &Event, tid: i32, raw: Raw<'_>) -> Option<()> {
        if event.attr.has(flag::CONTEXT_SWITCH) {
            raw.bytes.clone_into(&mut self.standing(tid)?.sample);
        } else if event.name == BLOCKED_SWITCHES {
            raw.bytes.clone_into(&mut self.standing(tid)?.blocked);
        } else {
            let standing = self.standings.get_mut(&tid).filter(|standing| standing.is_in_doubt)?;
            standing.switch.as_mut()?.direction = Direction::In;
        }
        Some(())
    }

    fn absorb_switch(&mut self, switch: Switch) {
        let Some(standing) = self.standing(switch.tid) else { return };
        standing.switch = Some(switch);
        standing.is_in_doubt = false;
        if switch.direction == Direction::In {
            standing.sample.clear();
            standing.blocked.clear();
        }
    }

    /// Any thread may have moved on unseen. One that shows no sign of life from here on is asleep, though nothing
    /// says where.
    fn doubt_all(&mut self) {
        for standing in self.standings.values_mut() {
            let switch = standing.switch.map(|switch| Switch { direction: Direction::Out, ..switch });
            *standing = Standing { switch, is_in_doubt: true, ..Standing::default() };
        }
    }

    pub fn absorb(&mut self, raw: Raw<'_>, events: &Events) {
        match events.parse(raw) {
            Some(Record::Sample(event, sample)) => _ = self.absorb_sample(&events.list[event], sample.tid, raw),
            Some(Record::Switch(switch)) => self.absorb_switch(switch),
            Some(Record::Lost(_)) if events.event_of(raw) == switch_event(events) => self.doubt_all(),
            Some(Record::Mmap(map)) if map.prot == PROT_DATA => {}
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
        self.machine.describe(&mut |record| record.encode_description(trailer, &mut out));
        let Some(event) = switch_event(events) else { return out };
        for (&tid, standing) in &self.standings {
            // Its exit may be among what was lost.
            if standing.is_in_doubt && procfs::comm(tid).is_none() {
                continue;
            }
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

#[cfg(test)]
mod tests {
    use dp_perfdata::attr::field;
    use dp_perfdata::record::{Comm, Task, encode_lost};
    use dp_perfdata::{Attr, Records};

    use super::*;

    struct Trial {
        events: Events,
        past: Past,
    }

    impl Trial {
        fn new() -> Self {
            let sample_type = field::IDENTIFIER | field::IP | field::TID | field::TIME | field::CPU;
            let attr = Attr { sample_type, flags: flag::CONTEXT_SWITCH | flag::SAMPLE_ID_ALL, ..Attr::default() };
            Self {
                events: Events::with_stored_ids(vec![Event { name: "switches".into(), attr }]),
                past: Past::default(),
            }
        }

        fn absorb(&mut self, records: &[u8]) {
            Records::new(records, false).for_each(|raw| self.past.absorb(raw, &self.events));
        }

        fn sleep(&mut self, tid: i32) {
            let mut records = Vec::new();
            Sample { id: 1, pid: tid, tid, ..Sample::default() }.encode(&self.events.list[0].attr, &mut records);
            Switch { pid: tid, tid, time: 1, direction: Direction::Out }.encode(1, &mut records);
            self.absorb(&records);
        }

        fn told(&self) -> Vec<String> {
            let describe = |raw| match self.events.parse(raw)? {
                Record::Sample(_, sample) => Some(format!("stack {}", sample.tid)),
                Record::Switch(switch) => Some(format!("{:?} {}", switch.direction, switch.tid)),
                _ => None,
            };
            Records::new(&self.past.encode(9, &self.events), false).filter_map(describe).collect()
        }
    }

    #[test]
    fn idle_tasks_and_threads_that_have_exited_are_not_carried_on() {
        let mut trial = Trial::new();
        let task = Task { pid: 7, tid: 7, parent_pid: 1, parent_tid: 1, is_synthetic: false };
        trial.past.machine.apply(&Record::Comm(Comm { pid: 7, tid: 7, name: "gone".into(), is_exec: false }));
        trial.past.machine.apply(&Record::Exit(task));
        [0, -1, 7, 8].into_iter().for_each(|tid| trial.sleep(tid));
        assert_eq!(trial.told(), ["stack 8", "Out 8"]);
    }

    #[test]
    fn a_loss_costs_a_hung_thread_its_stack_and_not_its_place() {
        let mut trial = Trial::new();
        let living = std::process::id() as i32;
        [living, i32::MAX].into_iter().for_each(|tid| trial.sleep(tid));
        let mut loss = Vec::new();
        encode_lost(5, Trailer { time: 2, id: 1 }, &mut loss);
        trial.absorb(&loss);
        assert_eq!(trial.told(), [format!("Out {living}")]);
    }
}
