//! Replays records into a [`Profile`]: locates each sample's addresses, and counts it. Frames are only
//! interned here; they are named afterwards.

mod batches;
mod chain;
mod counter;
mod fields;
mod locator;
mod losses;
mod observing;
mod periods;
mod recent;
#[cfg(test)]
mod tests;
mod threads;

use std::io;

use dp_perfdata::record::misc;
use dp_perfdata::{Damage, Events, Header, Raw, Record, Sample};

use crate::binaries::{Library, Search};
use crate::detail::Detail;
use crate::follow::{Books, Follower, Tasks, TimedFunctions};
use crate::input::{Order, Recording};
use crate::origin::Origin;
use crate::profile::Profile;
use crate::tally::Batch;
use crate::thread::ThreadId;
pub use fields::{why_no_field, why_no_weight};
use locator::Locator;
use periods::Periods;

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
            _ if self.follower.is_some() => {
                self.read_one_by_one(recording, progress, observer.unwrap_or(&mut |_, _, _| Ok(())))?
            }
            Some(observer) => self.read_for_observer(recording, progress, observer)?,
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

    /// A follower needs each sample's stack at once.
    fn read_one_by_one(
        &mut self,
        recording: &Recording,
        progress: &dyn Fn(u64),
        observer: Observer<'_>,
    ) -> io::Result<usize> {
        if let Some(follower) = &mut self.follower {
            follower.foresee_losses(recording)?;
        }
        let unread = recording.replay(Order::Exact, progress, |raw| self.absorb(raw, observer))?;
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
        let sample = &Sample { time: profile.time_of(sample.time), ..*sample };
        let mut origin = self.locator.origin(&self.events.list[event].attr, event, sample, profile);
        if let Some(follower) = &mut self.follower {
            follower.sample(&mut origin, sample, &mut Books { profile, tasks: &mut self.locator });
            if follower.is_made_up(event, sample) {
                return Ok(());
            }
        }
        for share in self.periods.shares(&self.events, event, sample, self.locator.period(event, sample)) {
            let origin = Origin { event: share.event, ..origin };
            profile.has_stacks[usize::from(share.event)] |= profile.has_stacks[event];
            profile.tally.count_one(&origin, sample.time, share.period);
            observer(profile, &origin, &Sample { period: share.period, ..*sample })?;
        }
        Ok(())
    }

    /// For a live profile: keeps a share of every weight, and frees what only earlier samples needed.
    /// Frames must then be named again.
    pub fn decay(&mut self, kept: f64) {
        self.profile.drop_unused(self.follower.iter_mut().flat_map(Follower::renumber_stacks));
        self.locator.forget_stacks();
        self.locator.pool_unmapped_addresses();
        // Binder calls and timed ones hold on to their threads.
        if !self.profile.has_binder && self.timed_functions.is_none() {
            self.release_threads();
        }
        // Only now, or with nothing kept every binary would be closed, and opened again at once.
        self.profile.tally.decay(kept, self.profile.wall_event);
    }

    fn release_threads(&mut self) {
        let mut is_used = vec![false; self.profile.threads.len()];
        let mut keep = |thread: ThreadId| is_used[thread.0 as usize] = true;
        self.profile.threads_of_samples().for_each(&mut keep);
        if let Some(follower) = &mut self.follower {
            follower.forget_exited(|tid| self.locator.remembers(tid)).for_each(keep);
        }
        self.locator.release_threads(&is_used, &mut self.profile);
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
    #[inline(always)]
    fn times_a_call(&mut self, raw: Raw<'_>) -> bool {
        self.timed_functions.is_some() && self.follow_calls(raw)
    }

    fn follow_calls(&mut self, raw: Raw<'_>) -> bool {
        let Some(functions) = &mut self.timed_functions else { return false };
        let Some(record) = &self.events.parse(raw) else { return false };
        functions.follow(&self.events, raw, record, |sample| {
            self.profile.reach(sample.time);
            self.locator.thread(sample.pid, sample.tid, &mut self.profile)
        })
    }

    /// Locates a sample. `keep` gets it once for each entry that this adds to the batch, with that entry's period.
    #[inline]
    fn add_to_batch<'a>(&mut self, raw: Raw<'a>, batch: &mut Batch, mut keep: impl FnMut(Sample<'a>)) {
        if self.times_a_call(raw) {
            return;
        }
        let profile = &mut self.profile;
        let Some((event, ref sample)) = self.events.parse_sample(raw) else {
            profile.malformed += 1;
            return;
        };
        let time = profile.time_of(sample.time);
        let period = self.locator.period(event, sample);
        let located = self.locator.locate(&self.events.list[event].attr, event, sample, profile);
        for share in self.periods.shares(&self.events, event, sample, period) {
            profile.has_stacks[usize::from(share.event)] |= profile.has_stacks[event];
            batch.push(Origin { event: share.event, ..located.origin }, located.frames, time, share.period);
            keep(Sample { period: share.period, time, ..*sample });
        }
    }
}
