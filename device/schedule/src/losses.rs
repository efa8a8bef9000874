//! Tells the losses that may have cost a switch record from those that cost only stacks.

use dp_perfdata::attr::flag;
use dp_perfdata::record::kind;
use dp_perfdata::{Events, Header, Raw};

use crate::gaps::Gaps;

/// Reads from records where the gaps are.
#[derive(Debug)]
pub struct LossWatch {
    has_timing_rings: bool,
    traced_events: Vec<usize>,
}

impl LossWatch {
    pub fn new(header: &Header) -> Self {
        let has_switches = header.events.list.iter().any(|event| event.attr.has(flag::CONTEXT_SWITCH));
        Self {
            has_timing_rings: has_switches && header.conventions().keeps_switches_apart,
            traced_events: header.traced_events(),
        }
    }

    /// Whether the record reports a loss that switches, probes or transactions may be among.
    #[inline]
    pub fn is_loss_of_times(&self, events: &Events, raw: Raw<'_>) -> bool {
        // A timing ring's losses bear the id of the event that asks for switch records.
        let is_in_timing_ring =
            || events.event_of(raw).is_some_and(|event| events.list[event].attr.has(flag::CONTEXT_SWITCH));
        raw.kind == kind::LOST && (!self.has_timing_rings || is_in_timing_ring()) && !self.is_loss_of_trace(events, raw)
    }

    /// Whether it reports a loss in the kernel's trace buffer. Such a record stands where the loss begins.
    #[inline]
    pub fn is_loss_of_trace(&self, events: &Events, raw: Raw<'_>) -> bool {
        raw.kind == kind::LOST && events.event_of(raw).is_some_and(|event| self.is_traced(event))
    }

    /// Whether the event was taken from the trace buffer.
    pub fn is_traced(&self, event: usize) -> bool {
        self.traced_events.contains(&event)
    }

    pub fn watch(&self, events: &Events, raw: Raw<'_>, gaps: &mut Gaps) {
        let Some(stamp) = events.stamp_of(raw) else { return };
        let is_switch = matches!(raw.kind, kind::SWITCH | kind::SWITCH_CPU_WIDE) && stamp.tid != -1;
        if self.is_loss_of_times(events, raw) {
            gaps.lost(stamp.cpu, stamp.time);
        } else if is_switch || !self.has_timing_rings && !self.is_traced(stamp.event) {
            gaps.saw(stamp.cpu, stamp.time);
        }
    }
}
