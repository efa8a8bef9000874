//! Decides which of the kernel's records belong to the recording.
//!
//! Events are turned on and off one at a time, which for many threads takes long. So that all of them cover the same
//! time, what they measure is kept only from when the last was on until the first goes off.

use std::ops::Range;

use dp_events::{Admission, Attached, Source, Targets, time_of};
use dp_perfdata::record::kind;
use dp_perfdata::{Events, Raw, Record, Words};
use rustc_hash::FxHashMap;

/// All that the decision takes.
pub struct Coverage<'a> {
    pub period: Range<u64>,
    pub events: &'a Events,
    pub sources: &'a FxHashMap<u64, Source>,
    pub targets: &'a mut Targets,
    /// Gains the processes that the standby events have caught after their exec.
    pub attached: &'a mut Vec<Attached>,
}

impl Coverage<'_> {
    #[inline]
    pub fn admits(&mut self, raw: Raw<'_>) -> bool {
        let time = time_of(raw);
        let is_in_period = match raw.kind {
            kind::LOST | kind::LOST_SAMPLES => return true,
            kind::SAMPLE | kind::SWITCH | kind::SWITCH_CPU_WIDE => self.period.contains(&time),
            _ => time < self.period.end,
        };
        is_in_period && (self.sources.is_empty() || self.is_from_right_source(raw, time))
    }

    fn is_from_right_source(&mut self, raw: Raw<'_>, time: u64) -> bool {
        let words = Words(raw.body());
        let id = if raw.kind == kind::SAMPLE { words.get(0) } else { words.iter().next_back() };
        match id.and_then(|id| self.sources.get(&id)) {
            None => true,
            Some(&Source::Since(start)) => time >= start,
            Some(Source::Standby) => {
                let Some(pid) = self.events.stamp_of(raw).map(|stamp| stamp.pid) else { return false };
                let record = if matches!(raw.kind, kind::COMM | kind::FORK) { self.events.parse(raw) } else { None };
                let admission = self.targets.admit(&record.unwrap_or(Record::Other), pid, time);
                if admission == Admission::KeepAndDescribe {
                    self.attached.push(Attached { pid, since: time });
                }
                admission != Admission::Drop
            }
        }
    }
}
