//! Reads samples that no follower needs one by one: this thread locates them, and a [`Counter`] counts them on another.

use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};

use dp_perfdata::attr::field;
use dp_perfdata::record::kind;
use dp_perfdata::{Raw, Sample};

use super::chain::sampled_location;
use super::counter::{Batch, Counter, StemId};
use super::in_order::{Observer, Reader};
use super::locator::cpu_of;
use super::recent::{Recent, Source};
use crate::builder::Builder;
use crate::input::{Order, Recording};
use crate::model::{Numbering, Origin};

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
struct Filling {
    batch: Batch,
    is_observed: bool,
    stems: Numbering<Origin>,
    /// By [`slot_of`].
    latest: [Latest; SLOTS],
    /// With stacks: the index of each sample in the batch, for those that are like it.
    alike: Recent<u32>,
}

impl Filling {
    fn forget(&mut self) {
        self.latest.iter_mut().for_each(|latest| latest.source = None);
        self.alike.forget();
    }
}

fn lock(counter: &Mutex<Counter>) -> MutexGuard<'_, Counter> {
    counter.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Trades full batches for counted ones.
struct Exchange<'c, 'o> {
    counter: &'c Mutex<Counter>,
    full: mpsc::SyncSender<Batch>,
    counted: mpsc::Receiver<Batch>,
    observer: Option<Observer<'o>>,
    has_sent: bool,
}

impl Exchange<'_, '_> {
    fn send(&mut self, filling: &mut Filling, builder: &mut Builder) -> io::Result<()> {
        let empty = self.take_back(builder)?;
        builder.profile.library.prepare_names(&filling.batch.locations);
        self.has_sent = self.full.send(std::mem::replace(&mut filling.batch, empty)).is_ok();
        filling.forget();
        Ok(())
    }

    /// An observer needs the tables, so this waits for the last batch and shows it. After failing, it is shown no more.
    fn take_back(&mut self, builder: &mut Builder) -> io::Result<Batch> {
        let Some(observer) = self.observer.take_if(|_| self.has_sent) else {
            return Ok(self.counted.try_recv().unwrap_or_default());
        };
        let mut batch = self.counted.recv().unwrap_or_default();
        lock(self.counter).show(&mut batch, builder, observer)?;
        self.observer = Some(observer);
        Ok(batch)
    }
}

impl Reader {
    pub(super) fn read_in_batches(
        &mut self,
        recording: &Recording,
        progress: &dyn Fn(u64),
        observer: Option<Observer<'_>>,
    ) -> io::Result<bool> {
        // The period of a group's member is the step from its last total.
        let has_totals = self.events.list.iter().any(|event| event.attr.samples(field::READ));
        let needs_order = has_totals || self.builder.profile.detail.times || observer.is_some();
        let order = if needs_order { Order::Exact } else { Order::SamplesUnsorted };
        let mut filling = Filling { is_observed: observer.is_some(), ..Filling::default() };
        // Left beside this thread's variables, it would share their cache lines.
        let counter = Box::new(Mutex::new(Counter::default()));
        lock(&counter).swap_tables(&mut self.builder.profile);
        let is_whole = std::thread::scope(|scope| {
            let (full, to_count) = mpsc::sync_channel(BATCHES_AHEAD);
            let (to_fill, counted) = mpsc::channel();
            let counter = &*counter;
            scope.spawn(move || {
                for batch in to_count {
                    let batch = lock(counter).count(batch);
                    // The last few need not be taken back.
                    let _ = to_fill.send(batch);
                }
            });
            let mut exchange = Exchange { counter, full, counted, observer, has_sent: false };
            let is_whole = recording.replay(order, progress, |raw| {
                if raw.kind != kind::SAMPLE {
                    if raw.kind < kind::FIRST_USER {
                        filling.forget();
                    }
                    return self.absorb(raw, None);
                }
                self.add_to_batch(raw, order, &mut filling);
                if filling.batch.is_full() { exchange.send(&mut filling, &mut self.builder) } else { Ok(()) }
            });
            // Also after an error, so that an observer sees all that came before it.
            exchange.send(&mut filling, &mut self.builder)?;
            exchange.take_back(&mut self.builder)?;
            is_whole
        });
        lock(&counter).swap_tables(&mut self.builder.profile);
        is_whole
    }

    #[inline(always)]
    fn add_to_batch(&mut self, raw: Raw<'_>, order: Order, filling: &mut Filling) {
        let builder = &mut self.builder;
        let Some((event, ref sample)) = self.events.parse_sample(raw) else {
            builder.profile.malformed += 1;
            return;
        };
        builder.reach(sample.time);
        let (source, batch) = (Source::new(event, cpu_of(sample, builder), sample), &mut filling.batch);
        let latest = &filling.latest[slot_of(sample)];
        if latest.source == Some(source) {
            let location = sampled_location(sample, &mut builder.machine);
            builder.profile.library.keep_up(&builder.machine.binaries);
            return batch.push(latest.stem, &[location], sample.period);
        }
        let attr = &self.events.list[event].attr;
        let is_plain = order == Order::SamplesUnsorted && self.locator.is_plain(attr, event, sample, builder);
        if is_plain && builder.profile.detail.stacks {
            let like = filling.alike.get_or_insert_with(source, sample, || batch.samples.len() as u32);
            if let Some(like) = batch.samples.get_mut(like as usize).filter(|it| it.samples < u16::MAX) {
                like.samples += 1;
                like.period = like.period.saturating_add(sample.period);
                return;
            }
        }
        let is_leaf = is_plain && !builder.profile.detail.stacks;
        self.locate_into(filling, event, *sample, is_leaf.then_some(source));
    }

    /// The sample is a copy, so that the quick ways above need not put it in memory at all.
    #[inline(always)]
    fn locate_into(&mut self, filling: &mut Filling, event: usize, sample: Sample<'_>, source: Option<Source>) {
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
            batch.push(latest.stem, frames, share.period);
            if builder.profile.detail.times {
                batch.times.push(time);
            }
            if filling.is_observed {
                let Sample { misc, ip, pid, tid, cpu, .. } = sample;
                let shown = Sample { misc, ip, pid, tid, cpu, time, period: share.period, ..Sample::default() };
                batch.observed.push((shown, sample.raw.into()));
            }
        }
    }
}
