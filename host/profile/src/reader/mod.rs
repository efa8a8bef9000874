//! Replays records into a [`Profile`]: locates each sample's addresses, and counts it. Frames are only
//! interned here; they are named afterwards.

mod chain;
mod fields;
mod last_stacks;
mod locator;
mod losses;
mod periods;
mod recent;
#[cfg(test)]
mod tests;
mod threads;

use std::io;
use std::sync::mpsc;

use dp_perfdata::record::{kind, misc};
use dp_perfdata::{Damage, Events, Header, Raw, Record, Sample};

use crate::binaries::{Library, Search};
use crate::detail::Detail;
use crate::follow::{Books, Follower, Tasks, TimedFunctions};
use crate::input::Recording;
use crate::origin::Origin;
use crate::profile::Profile;
use crate::tally::{Batch, Tally};
pub use fields::{why_no_field, why_no_weight};
use locator::Locator;
use periods::Periods;

/// How far locating may get ahead of counting.
const BATCHES_AHEAD: usize = 8;
/// How many stacks and callers' stacks may pile up after an observer has seen them.
const STACKS_AFTER_OBSERVING: usize = 300_000;

/// Is told of each sample as it is read. It calls [`Profile::name_frames`] if it wants names.
pub type Observer<'a> = &'a mut dyn FnMut(&mut Profile, &Origin, &Sample<'_>) -> io::Result<()>;

/// Builds a profile from records, which come from a file or a live stream.
pub struct Reader {
    pub profile: Profile,
    events: Events,
    locator: Locator,
    periods: Periods,
    timed_functions: Option<TimedFunctions>,
    follower: Option<Follower>,
}

impl Reader {
    pub fn new(header: Header, search: Search, detail: Detail) -> Self {
        let events = header.events.clone();
        let periods = Periods::new(&header);
        let timed_functions = TimedFunctions::of(&header);
        let mut profile = Profile::new(Library::new(header, search), detail);
        let follower = Follower::new(&mut profile);
        let locator = Locator::new(&mut profile);
        Self { profile, events, locator, periods, timed_functions, follower }
    }

    /// Reads a whole recording. With an observer, the profile that is left may be good for the verdict only.
    pub fn read(
        mut self,
        recording: &Recording,
        progress: &dyn Fn(u64),
        observer: Option<Observer<'_>>,
    ) -> io::Result<Profile> {
        let unread = match observer {
            Some(observer) => self.read_one_by_one(recording, progress, observer)?,
            None if self.follower.is_some() => self.read_one_by_one(recording, progress, &mut |_, _, _| Ok(()))?,
            None => self.read_in_batches(recording, progress)?,
        };
        let mut profile = self.profile;
        profile.calls.extend(self.timed_functions.into_iter().flat_map(TimedFunctions::finish));
        profile.damage = recording.damage.or((unread != 0).then_some(Damage::Truncated));
        profile.lost = profile.lost.saturating_add(losses::lost_by_simpleperf(&recording.header));
        profile.tally.finish();
        profile.name_frames();
        Ok(profile)
    }

    fn read_one_by_one(
        &mut self,
        recording: &Recording,
        progress: &dyn Fn(u64),
        observer: Observer<'_>,
    ) -> io::Result<usize> {
        if let Some(follower) = &mut self.follower {
            follower.foresee_losses(recording)?;
        }
        // A follower holds on to stacks, and the time axis to origins.
        let may_forget = self.follower.is_none() && !self.profile.detail.times;
        let mut most_stacks = STACKS_AFTER_OBSERVING;
        let unread = recording.replay(progress, |raw| {
            if may_forget && self.profile.tally.stacks.count() > most_stacks {
                self.profile.hollow_out_stacks();
                self.locator.forget_stacks();
                most_stacks = STACKS_AFTER_OBSERVING + 2 * self.profile.tally.stacks.count();
            }
            self.absorb(raw, observer)
        })?;
        self.settle(observer)?;
        if let Some(follower) = &mut self.follower {
            follower.finish(&mut Books { profile: &mut self.profile, tasks: &mut self.locator });
        }
        Ok(unread)
    }

    /// Takes in one record, and counts its sample at once.
    pub fn absorb(&mut self, raw: Raw<'_>, observer: Observer<'_>) -> io::Result<()> {
        if self.times_a_call(raw) {
            return Ok(());
        }
        match &self.events.parse(raw) {
            Some(Record::Sample(event, sample)) => self.absorb_sample(*event, sample, observer)?,
            Some(other) => {
                self.locator.apply(other, &mut self.profile)?;
                if let Some(follower) = &mut self.follower {
                    let mut books = Books { profile: &mut self.profile, tasks: &mut self.locator };
                    follower.record(&self.events, raw, other, &mut books);
                }
            }
            None => self.profile.malformed += 1,
        }
        self.count_wall_clock(observer)
    }

    #[inline]
    fn absorb_sample(&mut self, event: usize, sample: &Sample<'_>, observer: Observer<'_>) -> io::Result<()> {
        let profile = &mut self.profile;
        let mut origin = self.locator.origin(&self.events.list[event].attr, event, sample, profile);
        if let Some(follower) = &mut self.follower {
            follower.sample(&mut origin, sample, &mut Books { profile, tasks: &mut self.locator });
            if follower.is_made_up(event, sample) {
                return Ok(());
            }
        }
        self.periods.share_out(&self.events, event, sample, self.locator.period(event, sample), |share| {
            let origin = Origin { event: share.event, ..origin };
            profile.has_stacks[usize::from(share.event)] |= profile.has_stacks[event];
            profile.tally.count_one(&origin, sample.time, share.period);
            observer(profile, &origin, &Sample { period: share.period, ..*sample })
        })
    }

    /// For a live profile: keeps a share of every weight, and frees what only earlier samples needed.
    /// Frames must then be named again.
    pub fn decay(&mut self, kept: f64) {
        self.profile.drop_unused(self.follower.iter_mut().flat_map(Follower::renumber_stacks));
        self.locator.forget_stacks();
        // Only now, or with nothing kept every binary would be closed, and opened again at once.
        self.profile.tally.decay(kept);
    }

    /// Counts the waits that have not ended, as far as the records have come. More records may follow.
    pub fn settle(&mut self, observer: Observer<'_>) -> io::Result<()> {
        if let Some(follower) = &mut self.follower {
            follower.settle(&mut Books { profile: &mut self.profile, tasks: &mut self.locator });
        }
        self.count_wall_clock(observer)
    }

    #[inline]
    fn count_wall_clock(&mut self, observer: Observer<'_>) -> io::Result<()> {
        let Some(follower) = &mut self.follower else { return Ok(()) };
        let profile = &mut self.profile;
        for entry in follower.take_entries() {
            profile.reach(entry.start);
            profile.reach(entry.start + entry.length);
            profile.tally.count_one(&entry.origin, entry.start, entry.length);
            let thread = profile.thread(entry.origin.thread);
            let sample = Sample {
                misc: misc::USER,
                pid: thread.pid,
                tid: thread.tid,
                time: entry.start,
                period: entry.length,
                cpu: entry.origin.cpu.map(u32::from),
                ..Sample::default()
            };
            observer(profile, &entry.origin, &sample)?;
        }
        Ok(())
    }

    /// Returns whether the record only serves to time a function.
    #[inline]
    fn times_a_call(&mut self, raw: Raw<'_>) -> bool {
        let Some(functions) = &mut self.timed_functions else { return false };
        let Some(record) = &self.events.parse(raw) else { return false };
        functions.follow(&self.events, raw, record, |sample| {
            self.profile.reach(sample.time);
            self.locator.thread(sample.pid, sample.tid, &mut self.profile)
        })
    }

    /// This thread locates the samples, and another counts them.
    fn read_in_batches(&mut self, recording: &Recording, progress: &dyn Fn(u64)) -> io::Result<usize> {
        let (to_counter, full_batches) = mpsc::sync_channel::<Batch>(BATCHES_AHEAD);
        let (to_locator, spare_batches) = mpsc::channel();
        let mut tally = std::mem::take(&mut self.profile.tally);
        let counter = std::thread::spawn(move || -> Tally {
            for mut batch in full_batches {
                tally.count(&mut batch);
                let _ = to_locator.send(batch);
            }
            tally
        });
        let mut batch = Batch::default();
        let unread = recording.replay(progress, |raw| {
            self.add_to_batch(raw, &mut batch)?;
            if batch.is_full() {
                let spare = spare_batches.try_recv().unwrap_or_default();
                let _ = to_counter.send(std::mem::replace(&mut batch, spare));
            }
            Ok(())
        });
        let _ = to_counter.send(batch);
        drop(to_counter);
        self.profile.tally = counter.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        unread
    }

    #[inline]
    fn add_to_batch(&mut self, raw: Raw<'_>, batch: &mut Batch) -> io::Result<()> {
        if raw.kind != kind::SAMPLE {
            return self.absorb(raw, &mut |_, _, _| Ok(()));
        }
        if self.times_a_call(raw) {
            return Ok(());
        }
        let profile = &mut self.profile;
        let Some((event, ref sample)) = self.events.parse_sample(raw) else {
            profile.malformed += 1;
            return Ok(());
        };
        let located = self.locator.locate(&self.events.list[event].attr, event, sample, profile);
        self.periods.share_out(&self.events, event, sample, located.period, |share| {
            let origin = Origin { event: share.event, ..located.origin };
            profile.has_stacks[usize::from(share.event)] |= profile.has_stacks[event];
            batch.push(origin, located.frames, sample.time, share.period);
            Ok(())
        })
    }
}
