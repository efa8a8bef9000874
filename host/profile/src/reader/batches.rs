//! Reads samples that nobody looks at one by one: this thread locates them, and another counts them.

use std::io;
use std::sync::mpsc;

use dp_perfdata::Raw;
use dp_perfdata::attr::field;
use dp_perfdata::record::kind;
use dp_symbols::PackedLocation;

use super::in_order::Reader;
use super::recent::Recent;
use crate::input::{Order, Recording};
use crate::model::{Origin, Stacks, Tally, Weight};

/// How far locating may get ahead of counting.
const BATCHES_AHEAD: usize = 3;
/// Counting mostly waits for memory, so that is asked for ahead. This many fit the nearest cache.
const SAMPLES_AT_A_TIME: usize = 128;
const FULL_AT_SAMPLES: usize = 1 << 13;
const FULL_AT_FRAMES: usize = 1 << 15;

/// A sample that has been located and not yet counted, with any later ones that are like it.
#[derive(Clone, Copy, Debug)]
struct Waiting {
    /// Its stack is an empty one.
    origin: Origin,
    /// Its frames end here in the batch, and start where those of the sample before end.
    frames_end: u32,
    time: u64,
    weight: Weight,
}

/// Samples on their way from the thread that locates them to the one that counts them.
#[derive(Debug, Default)]
struct Batch {
    locations: Vec<PackedLocation>,
    samples: Vec<Waiting>,
}

impl Batch {
    /// Leaves the batch empty.
    fn count(&mut self, stacks: &mut Stacks, tally: &mut Tally) {
        let mut frames_start = 0;
        for samples in self.samples.chunks_mut(SAMPLES_AT_A_TIME) {
            let frames_end = samples[samples.len() - 1].frames_end as usize;
            if frames_end - frames_start == samples.len() {
                let leaves = &self.locations[frames_start..frames_end];
                stacks.push_each(samples.iter_mut().map(|sample| &mut sample.origin.stack), leaves);
            } else {
                for sample in &mut *samples {
                    let frames = &self.locations[frames_start..sample.frames_end as usize];
                    sample.origin.stack = stacks.push_all(sample.origin.stack, frames);
                    frames_start = sample.frames_end as usize;
                }
            }
            frames_start = frames_end;
            tally.prefetch(samples.iter().map(|sample| sample.origin));
            samples.iter().for_each(|sample| tally.add(sample.origin, sample.time, sample.weight));
        }
        self.samples.clear();
        self.locations.clear();
    }
}

impl Reader {
    pub(super) fn read_in_batches(&mut self, recording: &Recording, progress: &dyn Fn(u64)) -> io::Result<usize> {
        // The period of a group's member is the step from its last total.
        let has_totals = self.events.list.iter().any(|event| event.attr.samples(field::READ));
        let needs_order = has_totals || self.builder.profile.detail.times;
        let order = if needs_order { Order::Exact } else { Order::SamplesUnsorted };
        let mut stacks = std::mem::take(&mut self.builder.profile.stacks);
        let mut tally = std::mem::take(&mut self.builder.profile.samples);
        std::thread::scope(|scope| {
            let (full, to_count) = mpsc::sync_channel::<Batch>(BATCHES_AHEAD);
            let (to_fill, emptied) = mpsc::channel();
            // It takes the tables with it. Left beside this thread's variables, they would share its cache lines.
            let counter = scope.spawn(move || {
                for mut batch in to_count {
                    batch.count(&mut stacks, &mut tally);
                    let _ = to_fill.send(batch);
                }
                (stacks, tally)
            });
            let mut batch = Batch::default();
            let mut in_batch = Recent::default();
            let unread = recording.replay(order, progress, |raw| {
                if raw.kind != kind::SAMPLE {
                    if raw.kind < kind::FIRST_USER {
                        in_batch.forget();
                    }
                    return self.absorb(raw, None);
                }
                self.add_to_batch(raw, &mut batch, (!needs_order).then_some(&mut in_batch));
                if batch.samples.len() >= FULL_AT_SAMPLES || batch.locations.len() >= FULL_AT_FRAMES {
                    self.builder.profile.library.prepare_names(&batch.locations);
                    let _ = full.send(std::mem::replace(&mut batch, emptied.try_recv().unwrap_or_default()));
                    in_batch.forget();
                }
                Ok(())
            });
            let _ = full.send(batch);
            drop(full);
            let profile = &mut self.builder.profile;
            (profile.stacks, profile.samples) = counter.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            unread
        })
    }

    /// `in_batch` has the index of each sample there, if samples that are alike may be summed at once.
    #[inline(always)]
    fn add_to_batch(&mut self, raw: Raw<'_>, batch: &mut Batch, in_batch: Option<&mut Recent<u32>>) {
        let builder = &mut self.builder;
        let Some((event, ref sample)) = self.events.parse_sample(raw) else {
            builder.profile.malformed += 1;
            return;
        };
        builder.reach(sample.time);
        let period = self.locator.period(event, sample);
        if let Some(in_batch) = in_batch
            && let Some((source, chain)) = self.locator.likeness(event, sample, builder)
        {
            match in_batch.find(source, chain) {
                Ok(index) => return batch.samples[index as usize].weight += Weight { period, samples: 1 },
                Err(vacancy) => in_batch.add(vacancy, source, chain, batch.samples.len() as u32),
            }
        }
        let time = builder.time_of(sample.time);
        let (origin, frames) = self.locator.locate(&self.events.list[event].attr, event, sample, builder);
        // Most samples count for one event, and in a flat view have one frame.
        if let ([leaf], true) = (frames, sample.group.is_empty()) {
            batch.locations.push(*leaf);
            let weight = Weight { period, samples: 1 };
            return batch.samples.push(Waiting { origin, frames_end: batch.locations.len() as u32, time, weight });
        }
        for share in self.periods.shares(&self.events, event, sample, period, builder) {
            batch.locations.extend_from_slice(frames);
            batch.samples.push(Waiting {
                origin: Origin { metric: share.metric, ..origin },
                frames_end: batch.locations.len() as u32,
                time,
                weight: Weight { period: share.period, samples: 1 },
            });
        }
    }
}
