//! Criteria, worked out for one profile.

use std::ops::{Deref, Range};

use anyhow::Result;
use dp_args::duration::readable;
use dp_profile::{FunctionId, Metric, Moment, Operation, Origin, Profile, Tally, ThreadId, Undelivered, Value, Weight};

use super::criteria::Criteria;
use super::filter::Sieve;
use super::operations::Named;
use super::time_set::TimeSet;
use super::windows::Windows;

/// The part of a profile that a view shows. It is a pointer to the whole too, which has the names.
#[derive(Debug)]
pub struct Selection<'a> {
    pub profile: &'a Profile,
    criteria: Criteria,
    windows: Windows,
    sieve: Sieve,
    /// What each origin weighs within the windows, by its number. `None` where every time is selected.
    of_samples: Option<Vec<Weight>>,
    of_stretches: Option<Vec<Weight>>,
}

impl Deref for Selection<'_> {
    type Target = Profile;

    fn deref(&self) -> &Profile {
        self.profile
    }
}

impl<'a> Selection<'a> {
    /// The profile must have been read with what [`Criteria::widen`] asks for.
    pub fn new(profile: &'a Profile, criteria: Criteria) -> Result<Self> {
        criteria.check(profile)?;
        Named::check(profile, &criteria.inside)?;
        Ok(Self::unchecked(profile, criteria))
    }

    pub fn all(profile: &'a Profile) -> Self {
        Self::unchecked(profile, Criteria::default())
    }

    fn unchecked(profile: &'a Profile, criteria: Criteria) -> Self {
        let mut sieve = Sieve::default();
        sieve.catch_up(profile, &criteria.filter);
        let windows = Windows::new(profile, &criteria);
        let mut selection = Self { profile, criteria, windows, sieve, of_samples: None, of_stretches: None };
        if selection.criteria.needs_times() {
            selection.of_samples = Some(selection.weigh(&profile.samples));
            selection.of_stretches = Some(selection.weigh(&profile.stretches));
        }
        selection
    }

    /// Another selection of the same profile.
    pub fn with(&self, criteria: Criteria) -> Result<Self> {
        Self::new(self.profile, criteria)
    }

    fn weigh(&self, tally: &Tally) -> Vec<Weight> {
        let mut weights = vec![Weight::default(); tally.origins().len()];
        for (number, moment) in tally.moments() {
            let mut parts = self.parts_of(moment).peekable();
            if parts.peek().is_some() {
                weights[number] += Weight { period: parts.map(|part| part.period).sum(), ..moment.weight() };
            }
        }
        weights
    }

    /// What the windows hold of a moment. They may cut a stretch up.
    #[inline]
    fn parts_of<'m>(&'m self, moment: Moment<'m>) -> impl Iterator<Item = Moment<'m>> {
        let windows = self.windows_of(moment.origin.thread);
        windows.within(moment.times()).map(move |part| match moment.duration() {
            0 => moment,
            _ => Moment { time: part.start, period: part.end - part.start, ..moment },
        })
    }

    pub fn criteria(&self) -> &Criteria {
        &self.criteria
    }

    /// What to tell the user if the selected times hold no sample, though the recording has some.
    pub fn why_empty(&self) -> Option<String> {
        let span = self.span?;
        if !self.criteria.needs_times() || self.all_unfiltered_weights().next().is_some() {
            return None;
        }
        if !self.criteria.selects_operations() {
            let first = Value::Time(span.first);
            let last = Value::Time(span.last);
            return Some(format!(
                "no sample lies in that time; they run from {first} to {last}, and +1.5,+2 counts from the first"
            ));
        }
        let named = Named::new(self.profile, &self.criteria.inside);
        let slowest =
            self.profile.operations.iter().filter(|it| named.has(it)).map(Operation::duration).max().unwrap_or(0);
        Some(match self.criteria.slower_than {
            Some(limit) if slowest <= limit => {
                format!("no call took longer than {}; the slowest took {}", readable(limit), readable(slowest))
            }
            Some(_) => "no sample fell inside the slow calls; if they were waiting, record with --wall".into(),
            None => "no sample fell inside those operations; if they were waiting, record with --wall".into(),
        })
    }

    #[inline]
    pub fn has_function(&self, function: FunctionId) -> bool {
        self.sieve.has_function(function)
    }

    /// An operation is selected by its thread, its start and its length. One from before the recording starts with it.
    /// With `--in`, the length is that of the named one around it.
    pub fn has_operation(&self, operation: &Operation) -> bool {
        let thread = self.thread(operation.thread);
        let is_slow = self.criteria.slower_than.is_none_or(|limit| operation.duration() > limit);
        (is_slow || !self.criteria.inside.is_empty())
            && self.criteria.filter.allows_thread(thread)
            && self.windows.holds(thread.tid, self.recorded_times(operation).start)
    }

    /// The one-way calls that were never delivered, selected by their sender and their wait.
    pub fn undelivered_calls(&self) -> impl Iterator<Item = &'a Undelivered> {
        self.profile.undelivered.iter().filter(|call| {
            let is_in_time = match self.criteria.slower_than.filter(|_| self.criteria.inside.is_empty()) {
                Some(limit) => call.waited > limit,
                None => self.windows_of(call.sender).within(call.queued()).next().is_some(),
            };
            is_in_time && self.criteria.filter.allows_thread(self.thread(call.sender))
        })
    }

    /// When a thread's samples are selected.
    pub(crate) fn windows_of(&self, thread: ThreadId) -> &TimeSet {
        self.windows.of(self.thread(thread).tid)
    }

    /// The part of an operation that lies in the recording.
    pub fn recorded_times(&self, operation: &Operation) -> Range<u64> {
        let first = self.span.map_or(0, |span| span.first);
        operation.times.start.max(first).min(operation.times.end)..operation.times.end
    }

    #[inline]
    fn weights_in(&self, of_stretches: bool) -> impl Iterator<Item = (&'a Origin, Weight)> {
        let (tally, weights) = match of_stretches {
            true => (&self.profile.stretches, &self.of_stretches),
            false => (&self.profile.samples, &self.of_samples),
        };
        let sums = tally.origins().iter().zip(weights.as_deref().unwrap_or(tally.weights()).iter().copied());
        sums.filter(|(origin, weight)| *weight != Weight::default() && self.criteria.allows_state_and_cpu(self, origin))
    }

    /// Of every metric.
    pub fn all_unfiltered_weights(&self) -> impl Iterator<Item = (&'a Origin, Weight)> {
        self.weights_in(false).chain(self.weights_in(true))
    }

    /// Of every metric.
    pub fn all_weights(&self) -> impl Iterator<Item = (&'a Origin, Weight)> {
        self.all_unfiltered_weights().filter(|(origin, _)| self.sieve.passes(self, origin))
    }

    /// What the selected times and states hold, whatever the filter says. Percentages are of this.
    #[inline]
    pub fn unfiltered_weights(&self, metric: Metric) -> impl Iterator<Item = (&'a Origin, Weight)> {
        self.weights_in(metric.is_wall_clock()).filter(move |(origin, _)| origin.metric == metric)
    }

    /// The selected samples or stretches, summed by origin.
    #[inline]
    pub fn weights(&self, metric: Metric) -> impl Iterator<Item = (&'a Origin, Weight)> {
        self.unfiltered_weights(metric).filter(|(origin, _)| self.sieve.passes(self, origin))
    }

    /// With those outside the selected functions too, for views that look at callers or follow calls.
    pub fn weights_in_any_function(&self, metric: Metric) -> impl Iterator<Item = (&'a Origin, Weight)> {
        self.unfiltered_weights(metric).filter(|(origin, _)| self.sieve.has_thread_of(origin))
    }

    /// The selected samples or stretches one by one, in time order, if the profile has kept their times.
    pub fn moments(&self, metric: Metric) -> impl Iterator<Item = Moment<'_>> {
        self.moments_in_any_function(metric).filter(|moment| self.sieve.passes(self, moment.origin))
    }

    /// See [`Selection::weights_in_any_function`].
    pub fn moments_in_any_function(&self, metric: Metric) -> impl Iterator<Item = Moment<'_>> {
        let tally = if metric.is_wall_clock() { &self.stretches } else { &self.samples };
        let is_wanted = move |&Moment { origin, .. }: &Moment<'_>| {
            origin.metric == metric
                && self.sieve.has_thread_of(origin)
                && self.criteria.allows_state_and_cpu(self, origin)
        };
        tally.moments().map(|(_, moment)| moment).filter(is_wanted).flat_map(|moment| self.parts_of(moment))
    }

    /// What a metric's percentages are of.
    pub fn total(&self, metric: Metric) -> Weight {
        self.unfiltered_weights(metric).map(|(_, weight)| weight).sum()
    }

    /// Wall-clock time, then the events that have samples, but for the bookkeeping. There is always one, and views
    /// open on the first.
    pub fn shown_metrics(&self) -> Vec<Metric> {
        let mut has_samples = vec![false; self.events().len()];
        for (origin, _) in self.weights_in(false) {
            if let Metric::Event(event) = origin.metric {
                has_samples[usize::from(event)] = true;
            }
        }
        let mut shown = Vec::from_iter(self.has_wall_clock.then_some(Metric::WallClock));
        for (metric, has_samples) in self.metrics().zip(has_samples) {
            if has_samples && !self.bookkeeping.contains(&metric) {
                shown.push(metric);
            }
        }
        if shown.is_empty() { vec![Metric::FIRST_EVENT] } else { shown }
    }
}
