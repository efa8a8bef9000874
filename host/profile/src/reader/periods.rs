//! Which events a sample counts for, and how much.

use std::io;

use dp_perfdata::{Events, Header, Sample};
use rustc_hash::FxHashMap;

/// What a sample adds to one event.
#[derive(Clone, Copy, Debug)]
pub(super) struct Share {
    pub event: u16,
    pub period: u64,
}

/// Under perf's `:S`, the leader's sample stands for each member of its group, weighted by how far
/// that member has counted since the last.
#[derive(Debug)]
pub(super) struct Periods {
    samples_stand_for_groups: bool,
    /// The latest total of each counter in a sampled group, by id.
    totals: FxHashMap<u64, u64>,
}

impl Periods {
    pub fn new(header: &Header) -> Self {
        let samples_stand_for_groups = header.conventions().samples_stand_for_groups;
        Self { samples_stand_for_groups, totals: FxHashMap::default() }
    }

    /// Calls `count` for each event that the sample counts for.
    #[inline(always)]
    pub fn share_out(
        &mut self,
        events: &Events,
        event: usize,
        sample: &Sample<'_>,
        own_period: u64,
        mut count: impl FnMut(Share) -> io::Result<()>,
    ) -> io::Result<()> {
        if sample.group.is_empty() || !self.samples_stand_for_groups {
            return count(Share { event: event as u16, period: own_period });
        }
        self.shares_of_group(events, event, sample).into_iter().try_for_each(count)
    }

    fn shares_of_group(&mut self, events: &Events, leader: usize, sample: &Sample<'_>) -> Vec<Share> {
        let mut shares = Vec::new();
        for (id, total) in sample.group_counts(&events.list[leader].attr) {
            let Some(member) = events.index_of(id) else { continue };
            let period = total.saturating_sub(self.totals.insert(id, total).unwrap_or(0));
            if period != 0 {
                shares.push(Share { event: member as u16, period });
            }
        }
        shares
    }
}
