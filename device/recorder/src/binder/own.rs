//! Keeps, of all the system's binder traffic, that to and from the targets.

use dp_perfdata::{Record, Sample};
use rustc_hash::FxHashSet;

use super::events::BinderEvents;
use super::pending;
use crate::late_facts::LateFacts;
use crate::screen::{Screen, Verdict};
use crate::target_tasks::TargetTasks;

/// The transactions and threads that concern the targets.
pub struct OwnTransactions {
    events: BinderEvents,
    targets: TargetTasks,
    /// Those that were kept, and have not been received yet.
    in_flight: FxHashSet<i32>,
    /// The threads that have had a part in a kept transaction since they last asked for work.
    busy_tids: FxHashSet<i32>,
    /// They list the calls from before the recording. `None` once those have been taken in.
    facts: Option<LateFacts>,
}

impl OwnTransactions {
    pub fn new(events: BinderEvents, targets: TargetTasks, facts: LateFacts) -> Self {
        Self { events, targets, in_flight: FxHashSet::default(), busy_tids: FxHashSet::default(), facts: Some(facts) }
    }

    fn is_wanted(&mut self, event: usize, sample: &Sample<'_>) -> bool {
        for call in self.facts.take().iter().flat_map(pending::stored) {
            self.in_flight.insert(call.sent.id as i32);
            self.busy_tids.extend([call.from_tid, call.to_tid]);
        }
        let events = &self.events;
        let is_target = self.targets.has_process(sample.pid);
        let takes_part = if event == events.send {
            let sent = events.send_fields.read(sample.raw);
            let own = sent.filter(|sent| is_target || self.targets.has_process(sent.to_pid));
            own.is_some_and(|sent| self.in_flight.insert(sent.id as i32))
        } else if event == events.receive {
            let id = events.received_id.number(sample.raw);
            id.is_some_and(|id| self.in_flight.remove(&(id as i32))) || is_target
        } else if Some(event) == events.rest {
            return self.busy_tids.remove(&sample.tid) || is_target;
        } else if Some(event) == events.callers {
            let sent = events.send_fields.read(sample.raw);
            return is_target || sent.is_some_and(|sent| self.targets.has_process(sent.to_pid));
        } else if event == events.failure
            || Some(event) == events.free
            || events.is_release(event)
            || events.is_probe(event)
        {
            return is_target || self.busy_tids.contains(&sample.tid);
        } else {
            return true;
        };
        if takes_part {
            self.busy_tids.insert(sample.tid);
        }
        takes_part
    }
}

impl Screen for OwnTransactions {
    fn judge(&mut self, record: &Record<'_>, _time: u64) -> Verdict {
        self.targets.follow(record);
        let is_wanted = match record {
            Record::Sample(event, sample) => self.is_wanted(*event, sample),
            // Forks come with the names that the events on whole CPUs ask for.
            Record::Fork(task) => self.targets.has_process(task.parent_pid),
            _ => true,
        };
        if is_wanted { Verdict::Keep } else { Verdict::Drop }
    }

    fn attached(&mut self, pid: i32) {
        self.targets.add_process(pid);
    }
}
