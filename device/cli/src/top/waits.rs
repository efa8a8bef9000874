//! For `top --wall`: turns samples and switches into hits whose periods are nanoseconds.

use dp_perfdata::{Events, Header, Raw, Record, Sample};
use dp_schedule::{LossWatch, Role, Roles, Runner, Schedule, StackId, State, Waker, Whereabouts};
use dp_symbols::{BinaryId, Location, Position, RuntimeAddress};
use rustc_hash::FxHashMap;

use super::weights::Hit;

/// Stands for the stack of time that has none.
const NOWHERE: Location = Location { binary: BinaryId::KERNEL, position: Position::InMemory(RuntimeAddress(0)) };

/// The stacks that threads have been seen in since the last refresh.
#[derive(Default)]
struct Stacks {
    by_id: Vec<Vec<Location>>,
    ids: FxHashMap<Vec<Location>, StackId>,
}

impl Stacks {
    fn intern(&mut self, stack: Vec<Location>) -> StackId {
        *self.ids.entry(stack).or_insert_with_key(|stack| {
            self.by_id.push(stack.clone());
            StackId(self.by_id.len() as u32 - 1)
        })
    }
}

/// What every thread is doing.
pub struct Waits {
    roles: Roles,
    losses: LossWatch,
    schedule: Schedule,
    stacks: Stacks,
}

impl Waits {
    pub fn new(header: &Header) -> Self {
        let roles = Roles::of(header);
        let schedule = Schedule::new(roles.has_switch_records);
        Self { roles, losses: LossWatch::new(header), schedule, stacks: Stacks::default() }
    }

    pub fn is_running(&self, event: usize) -> bool {
        matches!(self.roles.get(event), Some(Role::OnCpu))
    }

    pub fn sample(&mut self, event: usize, sample: &Sample<'_>, stack: Vec<Location>) {
        if let Some(role) = self.roles.get(event) {
            // The table has no column of wakers.
            self.schedule.take_sample(role, sample, Runner::default(), self.stacks.intern(stack), |_| Waker::Interrupt);
        }
    }

    pub fn record(&mut self, events: &Events, raw: Raw<'_>, record: &Record<'_>) {
        self.losses.watch(events, raw, &mut self.schedule.gaps);
        self.schedule.take_record(record, events.time_of(raw), |_, _| Runner::default());
    }

    /// The time that has been accounted for since the last call.
    pub fn take_hits(&mut self) -> Vec<Hit> {
        let mut hits = Vec::new();
        for stretch in self.schedule.ended.drain(..) {
            hits.push(Hit {
                pid: stretch.start.pid,
                tid: stretch.start.tid,
                cpu: stretch.cpu.unwrap_or(0).into(),
                state: State::name_or_unknown(stretch.state),
                stack: match stretch.whereabouts {
                    Whereabouts::In(stack) => self.stacks.by_id[stack.index()].clone(),
                    _ => vec![NOWHERE],
                },
                period: stretch.length,
            });
        }
        hits
    }

    /// Also counts the waits that go on, up to `time`. Only the threads of which more `may_come` are remembered.
    pub fn take_hits_until(&mut self, time: u64, may_come: impl Fn(i32) -> bool) -> Vec<Hit> {
        self.schedule.settle(time);
        let hits = self.take_hits();
        self.schedule.forget_exited(may_come);
        let old = std::mem::take(&mut self.stacks);
        self.schedule.renumber(|_, stacks| {
            stacks.for_each(|stack| *stack = self.stacks.intern(old.by_id[stack.index()].clone()));
        });
        hits
    }
}

#[cfg(test)]
mod tests {
    use dp_perfdata::attr::{CONTEXT_SWITCHES, field, flag, kind};
    use dp_perfdata::record::{Direction, Switch};
    use dp_perfdata::{Attr, Event, Records};

    use super::*;

    #[test]
    fn a_long_wait_is_counted_a_refresh_at_a_time_and_keeps_its_stack() {
        let sample_type = field::IDENTIFIER | field::TID | field::TIME | field::CPU;
        let flags = flag::SAMPLE_ID_ALL | flag::CONTEXT_SWITCH;
        let attr = Attr { sample_type, flags, sample_period: 1, ..Attr::new(kind::SOFTWARE, CONTEXT_SWITCHES) };
        let mut header = Header::default();
        header.events = Events::with_stored_ids(vec![Event { name: "context-switches".into(), attr }]);
        let mut waits = Waits::new(&header);
        let place = Location { position: Position::InMemory(RuntimeAddress(0x77)), ..NOWHERE };
        let mut records = Vec::new();
        for (tid, direction) in [(7, Direction::Out), (8, Direction::Preempted)] {
            waits.sample(0, &Sample { pid: 7, tid, time: 100, period: 1, ..Sample::default() }, vec![place]);
            Switch { pid: 7, tid, time: 100, direction }.encode(Events::stored_id(0), &mut records);
        }
        for raw in Records::new(&records, false) {
            waits.record(&header.events, raw, &header.events.parse(raw).unwrap());
        }
        for (time, period) in [(400, 300), (450, 50)] {
            let mut hits = waits.take_hits_until(time, |_| true);
            hits.sort_by_key(|hit| hit.tid);
            let found: Vec<_> = hits.iter().map(|hit| (hit.state, hit.period, hit.stack[0])).collect();
            assert_eq!(found, [("sleeping", period, place), ("runnable", period, place)]);
        }
    }
}
