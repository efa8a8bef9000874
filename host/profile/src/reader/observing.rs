//! Reads samples that an observer is shown. They are counted and named a few at a time, which is far quicker than
//! one by one.

use std::io;

use dp_perfdata::Sample;
use dp_perfdata::record::kind;

use super::{Observer, Reader};
use crate::input::{Order, Recording};
use crate::numbering::KEYS_AT_A_TIME;
use crate::tally::Batch;

/// How many stacks and callers' stacks may pile up after the observer has seen them.
const STACKS_AFTER_OBSERVING: usize = 300_000;

/// Samples that the observer has yet to see.
#[derive(Default)]
struct Unseen<'a> {
    batch: Batch,
    /// One for each in the batch.
    samples: Vec<Sample<'a>>,
}

impl Reader {
    pub(super) fn read_for_observer(
        &mut self,
        recording: &Recording,
        progress: &dyn Fn(u64),
        observer: Observer<'_>,
    ) -> io::Result<usize> {
        let mut unseen = Unseen::default();
        let mut most_stacks = STACKS_AFTER_OBSERVING;
        let unread = recording.replay(Order::Exact, progress, |raw| {
            if raw.kind != kind::SAMPLE {
                return self.absorb(raw, &mut |_, _, _| Ok(()));
            }
            self.add_to_batch(raw, &mut unseen.batch, |sample| unseen.samples.push(sample));
            if unseen.samples.len() < KEYS_AT_A_TIME {
                return Ok(());
            }
            self.show(&mut unseen, observer)?;
            // The time axis holds on to origins.
            if !self.profile.detail.times && self.profile.tally.stacks.count() > most_stacks {
                self.profile.hollow_out_stacks();
                most_stacks = STACKS_AFTER_OBSERVING + 2 * self.profile.tally.stacks.count();
            }
            Ok(())
        })?;
        self.show(&mut unseen, observer)?;
        Ok(unread)
    }

    fn show(&mut self, unseen: &mut Unseen<'_>, observer: Observer<'_>) -> io::Result<()> {
        self.profile.tally.count(&mut unseen.batch);
        for (counted, sample) in unseen.batch.samples().iter().zip(unseen.samples.drain(..)) {
            observer(&mut self.profile, &counted.origin, &sample)?;
        }
        unseen.batch.clear();
        Ok(())
    }
}
