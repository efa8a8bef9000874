//! Which events a sample counts for, and how much.

use dp_perfdata::{Events, Header, Sample};
use rustc_hash::FxHashMap;

use crate::builder::Builder;
use crate::model::Metric;

/// What a sample adds to one event.
#[derive(Clone, Copy, Debug)]
pub(super) struct Share {
    pub metric: Metric,
    pub period: u64,
}

/// Under perf's `:S`, the leader's sample stands for each member of its group, weighted by how far
/// that member has counted since the last.
#[derive(Debug)]
pub(super) struct Periods {
    samples_stand_for_groups: bool,
    /// The latest total of each counter in a sampled group, by id.
    totals: FxHashMap<u64, u64>,
    /// Of the latest sample.
    shares: Vec<Share>,
}

impl Periods {
    pub fn new(header: &Header) -> Self {
        let samples_stand_for_groups = header.conventions().samples_stand_for_groups;
        Self { samples_stand_for_groups, totals: FxHashMap::default(), shares: Vec::new() }
    }

    /// One for each event that the sample counts for.
    #[inline(always)]
    pub fn shares(
        &mut self,
        events: &Events,
        event: usize,
        sample: &Sample<'_>,
        own_period: u64,
        builder: &mut Builder,
    ) -> &[Share] {
        self.shares.clear();
        if sample.group.is_empty() || !self.samples_stand_for_groups {
            self.shares.push(Share { metric: Metric::Event(event as u16), period: own_period });
        } else {
            self.share_among_group(events, sample.group_counts(&events.list[event].attr));
            if builder.profile.has_stacks(Metric::Event(event as u16)) {
                self.shares.iter().for_each(|share| builder.note_stacks(share.metric));
            }
        }
        &self.shares
    }

    fn share_among_group(&mut self, events: &Events, totals: impl Iterator<Item = (u64, u64)>) {
        for (id, total) in totals {
            let Some(member) = events.index_of(id) else { continue };
            let period = total.saturating_sub(self.totals.insert(id, total).unwrap_or(0));
            if period != 0 {
                self.shares.push(Share { metric: Metric::Event(member as u16), period });
            }
        }
    }
}
