//! Takes in one record at a time, and counts its sample at once.

use std::io;

use dp_binaries::{Library, Search};
use dp_perfdata::attr::flag;
use dp_perfdata::record::{kind, misc};
use dp_perfdata::{Events, Header, Raw, Record, Sample};

use super::locator::{Locator, cpu_of};
use super::periods::Periods;
use super::recent::{Recent, Source};
use crate::builder::Builder;
use crate::follow::{Follower, TimedFunctions};
use crate::input::{Order, Recording};
use crate::model::{Detail, Origin, Profile, Weight};

/// Is shown each sample and each stretch as it is counted. It asks the builder for the profile if it wants names.
/// It can rely only on a sample's flags, address of code, task, CPU, time, period and payload.
pub type Observer<'a> = &'a mut Observe<'a>;
type Observe<'a> = dyn FnMut(&mut Builder, &Origin, &Sample<'_>) -> io::Result<()> + 'a;

/// Builds a profile from records, which come from a file or a live stream.
pub struct Reader {
    pub(super) builder: Builder,
    pub(super) events: Events,
    pub(super) locator: Locator,
    /// Waits come from the same few stacks again and again.
    pub(super) recent: Recent<Origin>,
    pub(super) periods: Periods,
    pub(super) timed_functions: Option<TimedFunctions>,
    pub(super) follower: Option<Follower>,
}

impl Reader {
    pub fn new(header: Header, search: Search, detail: Detail) -> Self {
        let events = header.events.clone();
        let periods = Periods::new(&header);
        let mut builder = Builder::new(Library::new(header, search), detail);
        let timed_functions = TimedFunctions::new(&mut builder);
        let follower = Follower::new(&mut builder);
        let locator = Locator::new(&builder.profile);
        Self { builder, events, locator, recent: Recent::default(), periods, timed_functions, follower }
    }

    /// Before any record is read, this tells what the recording can have.
    pub fn so_far(&mut self) -> &Profile {
        self.builder.so_far()
    }

    pub(super) fn read_in_order(
        &mut self,
        recording: &Recording,
        progress: &dyn Fn(u64),
        mut observer: Option<Observer<'_>>,
    ) -> io::Result<bool> {
        if let Some(follower) = &mut self.follower {
            follower.foresee_losses(recording)?;
        }
        let is_whole = recording.replay(Order::Exact, progress, |raw| self.absorb(raw, observer.as_deref_mut()))?;
        self.settle(observer)?;
        Ok(is_whole)
    }

    pub(super) fn absorb(&mut self, raw: Raw<'_>, mut observer: Option<&mut Observe<'_>>) -> io::Result<()> {
        let Some(record) = &self.events.parse(raw) else {
            self.builder.profile.malformed += 1;
            return Ok(());
        };
        if let Some(functions) = &mut self.timed_functions
            && functions.follow(&self.events, raw, record, &mut self.builder)
        {
            return Ok(());
        }
        if let Record::Sample(event, sample) = record {
            self.absorb_sample(*event, sample, observer.as_deref_mut())?;
        } else {
            if raw.kind < kind::FIRST_USER && !matches!(record, Record::Switch(_)) {
                self.recent.forget();
            }
            // What the trace buffer has lost is no sample of the rings.
            if !self.follower.as_ref().is_some_and(|follower| follower.is_loss_of_trace(&self.events, raw)) {
                self.locator.apply(record, &mut self.builder)?;
            }
            if let Some(follower) = &mut self.follower {
                follower.record(&self.events, raw, record, &mut self.builder);
            }
        }
        self.count_stretches(observer)
    }

    #[inline]
    fn absorb_sample(
        &mut self,
        event: usize,
        sample: &Sample<'_>,
        mut observer: Option<&mut Observe<'_>>,
    ) -> io::Result<()> {
        let builder = &mut self.builder;
        builder.reach(sample.time);
        let sample = &Sample { time: builder.time_of(sample.time), ..*sample };
        let attr = &self.events.list[event].attr;
        let is_plain = self.locator.is_plain(attr, event, sample, builder);
        let source = Source::new(event, cpu_of(sample, builder), sample);
        let mut locate = || {
            let (origin, frames) = self.locator.locate(attr, event, sample, builder);
            Origin { stack: builder.profile.stacks.push_all(origin.stack, frames), ..origin }
        };
        let mut origin = if is_plain { self.recent.get_or_insert_with(source, sample, locate) } else { locate() };
        if let Some(functions) = self.timed_functions.as_mut().filter(|_| attr.has(flag::CONTEXT_SWITCH)) {
            functions.see_switch(sample, origin.stack);
        }
        if let Some(follower) = &mut self.follower
            && !follower.sample(event, &mut origin, sample, builder)
        {
            return Ok(());
        }
        for share in self.periods.shares(&self.events, event, sample, self.locator.period(event, sample), builder) {
            let origin = Origin { metric: share.metric, ..origin };
            builder.add(origin, sample.time, Weight { period: share.period, samples: 1 });
            if let Some(observer) = &mut observer {
                observer(builder, &origin, &Sample { period: share.period, ..*sample })?;
            }
        }
        Ok(())
    }

    /// Counts the waits that have not ended, as far as the records have come. More records may follow.
    pub(super) fn settle(&mut self, observer: Option<&mut Observe<'_>>) -> io::Result<()> {
        self.follower.iter_mut().for_each(Follower::settle);
        self.count_stretches(observer)?;
        if let Some(follower) = &self.follower {
            self.builder.profile.caveats = follower.caveats(&self.builder.profile);
        }
        Ok(())
    }

    #[inline]
    fn count_stretches(&mut self, mut observer: Option<&mut Observe<'_>>) -> io::Result<()> {
        let Some(follower) = &mut self.follower else { return Ok(()) };
        follower.count_stretches(&mut self.builder, |builder, origin, stretch| {
            let Some(observer) = &mut observer else { return Ok(()) };
            let sample = Sample {
                misc: misc::USER,
                pid: stretch.start.pid,
                tid: stretch.start.tid,
                time: stretch.start.time,
                period: stretch.length,
                cpu: origin.cpu.map(u32::from),
                ..Sample::default()
            };
            observer(builder, origin, &sample)
        })
    }

    pub(super) fn finish(mut self) -> Profile {
        if let Some(follower) = self.follower {
            follower.finish(&mut self.builder);
        }
        if let Some(functions) = self.timed_functions {
            functions.finish(&mut self.builder);
        }
        self.builder.finish()
    }
}
