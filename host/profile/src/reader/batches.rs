//! Reads samples that no follower needs one by one: this thread locates them, and a [`Counter`] counts them on another.

use std::io;
use std::sync::{Mutex, PoisonError, mpsc};

use dp_perfdata::attr::field;
use dp_perfdata::record::kind;
use dp_perfdata::{Raw, Sample};

use super::chain::sampled_location;
use super::counter::{Batch, Counter, StemId};
use super::in_order::{Observer, Reader};
use super::locator::cpu_of;
use super::recent::{Recent, Source};
use crate::input::{Order, Recording};
use crate::model::{Numbering, Origin, Weight};

/// How far locating may get ahead of counting, which is slow at first, while all is new.
const BATCHES_AHEAD: usize = 12;
const SLOTS: usize = 32;

/// The few threads that run at one time mostly get a slot each.
fn slot_of(sample: &Sample<'_>) -> usize {
    (2 * sample.tid as u32 as usize + usize::from(sample.in_kernel())) % SLOTS
}

/// What the last sample of a thread came to.
#[derive(Clone, Copy, Default)]
struct Latest {
    stem: StemId,
    /// Only in a flat view, where the next sample of that source needs only its address located.
    source: Option<Source>,
}

/// The batch that is being filled, and what spares work on the next sample.
#[derive(Default)]
struct Filling<'a> {
    batch: Batch<'a>,
    is_observed: bool,
    stems: Numbering<Origin>,
    /// By [`slot_of`].
    latest: [Latest; SLOTS],
    /// With stacks: the index of each sample in the batch, for those that are like it.
    alike: Recent<u32>,
}

impl Filling<'_> {
    fn forget(&mut self) {
        self.latest.iter_mut().for_each(|latest| latest.source = None);
        self.alike.forget();
    }
}

impl Reader {
    pub(super) fn read_in_batches<'a>(
        &mut self,
        recording: &'a Recording,
        progress: &dyn Fn(u64),
        mut observer: Option<Observer<'_>>,
    ) -> io::Result<usize> {
        // The period of a group's member is the step from its last total.
        let has_totals = self.events.list.iter().any(|event| event.attr.samples(field::READ));
        let needs_order = has_totals || self.builder.profile.detail.times || observer.is_some();
        let order = if needs_order { Order::Exact } else { Order::SamplesUnsorted };
        let mut filling = Filling { is_observed: observer.is_some(), ..Filling::default() };
        // Left beside this thread's variables, it would share their cache lines.
        let counter = Box::new(Mutex::new(Counter::default()));
        let lock = || counter.lock().unwrap_or_else(PoisonError::into_inner);
        lock().swap_tables(&mut self.builder.profile);
        let unread = std::thread::scope(|scope| {
            let (full, to_count) = mpsc::sync_channel(BATCHES_AHEAD);
            let (to_fill, counted) = mpsc::channel();
            let _ = to_fill.send(Batch::default());
            scope.spawn(move || {
                for batch in to_count {
                    let batch = lock().count(batch);
                    // Nobody waits for the last few.
                    let _ = to_fill.send(batch);
                }
            });
            let mut pass_on = |reader: &mut Self, filling: &mut Filling<'a>| {
                // An observer needs the tables, so the next batch is not counted until it has seen the last.
                let last = if observer.is_some() { counted.recv().ok() } else { counted.try_recv().ok() };
                let mut last = last.unwrap_or_default();
                if let Some(observer) = &mut observer {
                    lock().show(&mut last, &mut reader.builder, observer)?;
                }
                reader.builder.profile.library.prepare_names(&filling.batch.locations);
                let _ = full.send(std::mem::replace(&mut filling.batch, last));
                filling.forget();
                io::Result::Ok(())
            };
            let unread = recording.replay(order, progress, |raw| {
                if raw.kind != kind::SAMPLE {
                    if raw.kind < kind::FIRST_USER {
                        filling.forget();
                    }
                    return self.absorb(raw, None);
                }
                self.add_to_batch(raw, order, &mut filling);
                if filling.batch.is_full() { pass_on(self, &mut filling) } else { Ok(()) }
            })?;
            // The second time, the last batch comes back.
            pass_on(self, &mut filling).and_then(|()| pass_on(self, &mut filling)).map(|()| unread)
        });
        lock().swap_tables(&mut self.builder.profile);
        unread
    }

    #[inline(always)]
    fn add_to_batch<'a>(&mut self, raw: Raw<'a>, order: Order, filling: &mut Filling<'a>) {
        let builder = &mut self.builder;
        let Some((event, ref sample)) = self.events.parse_sample(raw) else {
            builder.profile.malformed += 1;
            return;
        };
        builder.reach(sample.time);
        let (source, batch) = (Source::new(event, cpu_of(sample, builder), sample), &mut filling.batch);
        let latest = &filling.latest[slot_of(sample)];
        if latest.source == Some(source) {
            batch.locations.push(sampled_location(sample, &mut builder.machine));
            builder.profile.library.keep_up(&builder.machine.binaries);
            return batch.push(latest.stem, sample.period);
        }
        let is_plain = order == Order::SamplesUnsorted && self.locator.is_plain(event, sample, builder);
        if is_plain && builder.profile.detail.stacks {
            let next = batch.samples.len() as u32;
            let like = filling.alike.get_or_insert_with(source, sample, || next);
            if like != next {
                return batch.samples[like as usize].weight += Weight { period: sample.period, samples: 1 };
            }
        }
        let is_leaf = is_plain && !builder.profile.detail.stacks;
        self.locate_into(filling, event, *sample, is_leaf.then_some(source));
    }

    /// The sample is a copy, so that the quick ways above need not put it in memory at all.
    #[inline(always)]
    fn locate_into<'a>(&mut self, filling: &mut Filling<'a>, event: usize, sample: Sample<'a>, source: Option<Source>) {
        let (builder, batch) = (&mut self.builder, &mut filling.batch);
        let (time, period) = (builder.time_of(sample.time), self.locator.period(event, &sample));
        let (origin, frames) = self.locator.locate(&self.events.list[event].attr, event, &sample, builder);
        for share in self.periods.shares(&self.events, event, &sample, period, builder) {
            let (origin, latest) = (Origin { metric: share.metric, ..origin }, &mut filling.latest[slot_of(&sample)]);
            let known = filling.stems.keys().len();
            if filling.stems.keys().get(latest.stem.0 as usize) != Some(&origin) {
                latest.stem = StemId(filling.stems.number(origin));
                batch.new_stems.extend_from_slice(&filling.stems.keys()[known..]);
            }
            latest.source = source;
            batch.locations.extend_from_slice(frames);
            batch.push(latest.stem, share.period);
            if builder.profile.detail.times {
                batch.times.push(time);
            }
            if filling.is_observed {
                batch.observed.push(Sample { time, period: share.period, ..sample });
            }
        }
    }
}
