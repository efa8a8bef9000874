//! Reads samples that nobody looks at one by one: this thread locates them, and a [`Counter`] counts them.

use std::io;

use dp_perfdata::Raw;
use dp_perfdata::attr::field;
use dp_perfdata::record::kind;

use super::Reader;
use super::counter::Counter;
use super::locator::Locator;
use super::recent::Recent;
use crate::input::{Order, Recording};
use crate::leaves::Leaves;
use crate::tally::{Batch, Tally};

impl Reader {
    pub(super) fn read_in_batches(&mut self, recording: &Recording, progress: &dyn Fn(u64)) -> io::Result<usize> {
        // The period of a group's member is the step from its last total.
        let has_totals = self.events.list.iter().any(|event| event.attr.samples(field::READ));
        if has_totals || self.profile.detail.times || self.timed_functions.is_some() {
            self.read_stacks(recording, progress, Order::Exact)
        } else if self.profile.detail.stacks {
            self.read_stacks(recording, progress, Order::SamplesUnsorted)
        } else {
            self.read_leaves(recording, progress)
        }
    }

    /// Samples whose order does not matter are summed as soon as they are seen to be alike.
    fn read_stacks(&mut self, recording: &Recording, progress: &dyn Fn(u64), order: Order) -> io::Result<usize> {
        let count = |tally: &mut Tally, batch: &mut Batch| {
            tally.count(batch);
            batch.clear();
        };
        let mut counter = Counter::start(std::mem::take(&mut self.profile.tally), count);
        let mut in_batch = Recent::default();
        let unread = recording.replay(order, progress, |raw| {
            if raw.kind != kind::SAMPLE {
                if raw.kind < kind::FIRST_USER {
                    in_batch.forget();
                }
                return self.absorb(raw, &mut |_, _, _| Ok(()));
            }
            match order {
                Order::Exact => self.add_to_batch(raw, &mut counter.batch, |_| {}),
                Order::SamplesUnsorted => self.sum_in_batch(raw, &mut counter.batch, &mut in_batch),
            }
            if counter.batch.is_full() {
                self.profile.library.prepare_names(counter.batch.locations());
                counter.send();
                in_batch.forget();
            }
            Ok(())
        });
        self.profile.tally = counter.finish();
        unread
    }

    /// `in_batch` has the index of each sample there. One that is like another need not be located.
    #[inline(always)]
    fn sum_in_batch(&mut self, raw: Raw<'_>, batch: &mut Batch, in_batch: &mut Recent<u32>) {
        let profile = &mut self.profile;
        let Some((event, ref sample)) = self.events.parse_sample(raw) else {
            profile.malformed += 1;
            return;
        };
        let period = self.locator.period(event, sample);
        if self.locator.is_told_by_chain(event, sample) {
            let source = Locator::source(event, sample, profile);
            match in_batch.find(source, sample.callchain.0) {
                Ok(index) => {
                    profile.reach(sample.time);
                    return batch.add_to(index, period);
                }
                Err(vacancy) => in_batch.add(vacancy, source, sample.callchain.0, batch.sample_count()),
            }
        }
        let located = self.locator.locate(&self.events.list[event].attr, event, sample, profile);
        batch.push(located.origin, located.frames, sample.time, period);
    }

    fn read_leaves(&mut self, recording: &Recording, progress: &dyn Fn(u64)) -> io::Result<usize> {
        let mut counter = Counter::start(Leaves::new(std::mem::take(&mut self.profile.tally)), Leaves::count);
        let unread = recording.replay(Order::SamplesUnsorted, progress, |raw| {
            if raw.kind != kind::SAMPLE {
                return self.absorb(raw, &mut |_, _, _| Ok(()));
            }
            let Some((event, ref sample)) = self.events.parse_sample(raw) else {
                self.profile.malformed += 1;
                return Ok(());
            };
            let (origin, location) = self.locator.locate_leaf(event, sample, &mut self.profile);
            counter.batch.push(origin, location, self.locator.period(event, sample));
            if counter.batch.is_full() {
                self.profile.library.prepare_names(&counter.batch.locations);
                counter.send();
            }
            Ok(())
        });
        self.profile.tally = counter.finish().finish();
        unread
    }
}
