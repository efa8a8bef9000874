//! What there is to explain: the slow operations of each kind, or else a thread's time.

use std::ops::Range;

use anyhow::{Result, bail, ensure};
use dp_args::duration::readable;
use dp_latency::Summary;
use dp_profile::{Ending, Metric, Operation, Subject as Of, ThreadId, Value};
use dp_sections::Form;
use rustc_hash::FxHashMap;

use crate::select::{Criteria, Named, Selection, TimeSet};
use crate::sums::{Calls, Shape, Waits, calls_by_name, saturating_sum, spikes};

const MOST_SUBJECTS: usize = 3;
/// So many ordinary operations are enough to tell what is usual.
const MOST_ORDINARY: usize = 1000;
/// A kind has a tail if its slowest takes this many times as long as its usual.
const TAIL_FACTOR: u64 = 4;

/// How the slow ones were told from the others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Basis {
    /// They took more nanoseconds than this.
    Over(u64),
    /// None stands out, so all are explained.
    #[default]
    All,
    /// It is no operation, but a spike of the timeline.
    Spike,
    /// It is no operation, but the time of some threads.
    Range,
}

/// Operations of one name that are to be explained.
#[derive(Clone, Debug, Default)]
pub struct Subject {
    pub name: String,
    pub is_section: bool,
    /// They belong to no one thread, and are walked on the one that ended them.
    pub is_async: bool,
    pub basis: Basis,
    /// How many there are, and how many of those are explained.
    pub count: usize,
    pub explained: usize,
    /// How many of the explained had not ended.
    pub open: usize,
    /// The median length of those that ended.
    pub usual: Option<u64>,
    pub slow: Vec<(ThreadId, Range<u64>)>,
    /// A sample of the others.
    pub ordinary: Vec<(ThreadId, Range<u64>)>,
}

/// A round length, at least twice the usual, above which lie nine tenths of what the slow ones cost beyond the usual.
/// `lengths` are in order. `None` if there is no tail.
fn start_of_tail(lengths: &[u64], usual: u64) -> Option<u64> {
    lengths.last().filter(|&&worst| worst / TAIL_FACTOR >= usual.max(1))?;
    let excess = |limit: u64| saturating_sum(lengths.iter().rev().take_while(|&&it| it > limit).map(|it| it - usual));
    let mut limits = (Summary::bucket_of(usual)..Summary::bucket_of(u64::MAX))
        .map(Summary::bucket_start)
        .filter(|limit| limit / 2 >= usual);
    let lowest = limits.next().filter(|&limit| excess(limit) != 0).unwrap_or(2 * usual);
    let whole = excess(lowest);
    Some(limits.take_while(|&limit| excess(limit) > whole - whole / 10).last().unwrap_or(lowest))
}

impl Subject {
    pub(crate) fn of_time(name: String, basis: Basis, slow: Vec<(ThreadId, Range<u64>)>) -> Self {
        Self { name, basis, count: 1, explained: 1, slow, ..Self::default() }
    }

    /// `None` if none of them is slow.
    fn of_calls(selection: &Selection<'_>, calls: &Calls<'_>, named: &Named<'_>, limit: Option<u64>) -> Option<Self> {
        let mut lengths: Vec<_> = calls.operations.iter().map(|call| call.duration()).collect();
        lengths.sort_unstable();
        let usual = lengths.get(lengths.len().saturating_sub(1) / 2).copied();
        lengths.extend(calls.unfinished.iter().map(|call| call.duration()));
        lengths.sort_unstable();
        let is_all_named = calls.all().all(|call| named.has(call));
        let limit = limit.or_else(|| start_of_tail(&lengths, usual.filter(|_| is_all_named)?));
        let is_slow = |call: &&Operation| named.has(call) && limit.is_none_or(|limit| call.duration() > limit);
        let (mut slow, others): (Vec<_>, Vec<_>) = calls.all().partition(is_slow);

        // A recursive call lies within one that is explained already.
        slow.sort_by_key(|call| (call.thread, call.times.start, std::cmp::Reverse(call.times.end)));
        if calls.kind.subject != Of::Section(Form::Async) {
            slow.dedup_by(|inner, outer| inner.thread == outer.thread && inner.times.end <= outer.times.end);
        }
        let span_of = |call: &&Operation| (call.thread, selection.recorded_times(call));
        let ordinary: Vec<_> = others.into_iter().filter(|call| call.ending == Ending::Returned).collect();
        (!slow.is_empty()).then(|| Self {
            name: calls.kind.name.clone(),
            is_section: matches!(calls.kind.subject, Of::Section(_)),
            is_async: calls.kind.is_async(),
            basis: limit.map_or(Basis::All, Basis::Over),
            count: lengths.len(),
            explained: slow.len(),
            open: slow.iter().filter(|call| call.ending.fate() == dp_latency::Fate::Open).count(),
            usual,
            slow: slow.iter().map(span_of).collect(),
            ordinary: ordinary.iter().step_by(ordinary.len().div_ceil(MOST_ORDINARY).max(1)).map(span_of).collect(),
        })
    }

    fn time(&self) -> u64 {
        saturating_sum(self.slow.iter().map(|(_, times)| times.end - times.start))
    }

    /// What the slow ones cost beyond the usual. Where none stands out, a part of their time stands for that, so that
    /// a tail comes first unless it is slight.
    fn cost(&self) -> u64 {
        match (self.basis, self.usual) {
            (Basis::Over(_), Some(usual)) => self.time().saturating_sub(usual.saturating_mul(self.explained as u64)),
            (_, None) => self.time(),
            _ => self.time() / 20,
        }
    }
}

/// The times that the chosen subjects explain, by thread.
#[derive(Default)]
struct Covered {
    spans: Vec<(ThreadId, Range<u64>)>,
    by_thread: FxHashMap<ThreadId, TimeSet>,
}

impl Covered {
    fn length_within(&self, thread: ThreadId, times: &Range<u64>) -> u64 {
        self.by_thread.get(&thread).map_or(0, |set| set.length_within(times.clone()))
    }

    fn holds_most_of(&self, subject: &Subject) -> bool {
        let within = subject.slow.iter().map(|(thread, times)| self.length_within(*thread, times));
        saturating_sum(within) >= subject.time() / 2
    }

    /// With the service of each binder call that is made in that time.
    fn add(&mut self, subject: &Subject, selection: &Selection<'_>) {
        self.add_spans(subject.slow.clone());
        let inside = selection.operations.iter().filter(|call| self.length_within(call.thread, &call.times) != 0);
        self.add_spans(inside.filter_map(Operation::awaited_service).map(|it| (it.thread, it.times.clone())).collect());
    }

    fn add_spans(&mut self, spans: Vec<(ThreadId, Range<u64>)>) {
        self.spans.extend(spans);
        self.by_thread = TimeSet::by_key(self.spans.iter().cloned());
    }
}

/// The kinds whose tails cost most, less those that lie inside one another. Functions that the user timed come first.
fn of_operations(selection: &Selection<'_>, names: &[String], limit: Option<u64>) -> Vec<Subject> {
    let named = Named::new(selection.profile, names);
    let mut found = Vec::new();
    for calls in calls_by_name(selection).iter().filter(|calls| calls.kind.subject != Of::Section(Form::Instant)) {
        let is_function = calls.kind.subject == Of::Function;
        found.extend(Subject::of_calls(selection, calls, &named, limit).map(|subject| (is_function, subject)));
    }
    found.sort_by_cached_key(|(is_function, subject)| std::cmp::Reverse((*is_function, subject.cost())));
    let functions = found.iter().filter(|(is_function, _)| *is_function).count();
    let mut chosen: Vec<Subject> = Vec::new();
    let mut covered = Covered::default();
    for (is_function, subject) in found {
        if names.is_empty() {
            // Users know a frame by its own section, and not by the one inside it that took nearly as long.
            let is_inner = |other: &&mut Subject| {
                other.time() < subject.time() && other.cost() - other.cost() / 10 <= subject.cost()
            };
            if let Some(inner) =
                chosen.iter_mut().skip(functions).find(is_inner).filter(|_| covered.holds_most_of(&subject))
            {
                *inner = subject;
                continue;
            }
            let is_slight = chosen.first().is_some_and(|first| subject.cost() < first.cost() / 10);
            if chosen.len() == MOST_SUBJECTS || !is_function && (is_slight || covered.holds_most_of(&subject)) {
                continue;
            }
            covered.add(&subject, selection);
        }
        chosen.push(subject);
    }
    chosen
}

/// For each of the threads: from the start of its first selected stretch to the end of its last.
fn extents(selection: &Selection<'_>, threads: impl Iterator<Item = ThreadId>) -> FxHashMap<ThreadId, Range<u64>> {
    let mut extents = FxHashMap::<ThreadId, Range<u64>>::from_iter(threads.map(|thread| (thread, u64::MAX..u64::MAX)));
    for stretch in selection.moments(Metric::WallClock) {
        if let Some(extent) = extents.get_mut(&stretch.origin.thread) {
            *extent = extent.start.min(stretch.time)..stretch.times().end;
        }
    }
    extents
}

/// The selected time of the selected threads, as one operation.
fn of_threads(selection: &Selection<'_>, threads: impl Iterator<Item = ThreadId>) -> Option<Subject> {
    let mut slow = Vec::new();
    for (thread, extent) in extents(selection, threads) {
        slow.extend(
            selection.windows_of(thread).within(extent).filter(|it| !it.is_empty()).map(|times| (thread, times)),
        );
    }
    slow.sort_by_key(|(thread, times)| (*thread, times.start));
    let (start, end) = (slow.iter().map(|it| it.1.start).min()?, slow.iter().map(|it| it.1.end).max()?);
    let first = selection.thread(slow[0].0);
    let others = slow.chunk_by(|a, b| a.0 == b.0).count() - 1;
    let who = if others == 0 {
        format!("{} ({})", first.comm, first.tid)
    } else {
        format!("{} and {others} more", first.comm)
    };
    Some(Subject::of_time(format!("{who} from {} to {}", Value::Time(start), Value::Time(end)), Basis::Range, slow))
}

/// The strongest spikes or, failing those, the thread that worked longest or was kept from it.
fn without_operations(selection: &Selection<'_>) -> Vec<Subject> {
    let mut spikes = spikes(selection, Metric::WallClock);
    spikes.truncate(MOST_SUBJECTS);
    let lives = extents(selection, spikes.iter().map(|spike| spike.thread));
    let describe = |spike: &crate::sums::Spike| {
        // A spike is of whole columns of the timeline, which may begin before its thread does.
        let (thread, life) = (selection.thread(spike.thread), &lives[&spike.thread]);
        let times = spike.times.start.max(life.start)..spike.times.end.min(life.end);
        let name =
            format!("{} ({}) from {} to {}", thread.comm, thread.tid, Value::Time(times.start), Value::Time(times.end));
        (!times.is_empty()).then(|| Subject::of_time(name, Basis::Spike, vec![(spike.thread, times)]))
    };
    let subjects: Vec<_> = spikes.iter().filter_map(describe).collect();
    if !subjects.is_empty() {
        return subjects;
    }
    let busiest = Waits::new(selection, Shape::default()).and_then(|waits| Some(waits.threads.first()?.thread));
    Vec::from_iter(of_threads(selection, busiest.into_iter()))
}

/// What `why` explains, given the names and the criteria of its command line.
pub fn subjects(whole: &Selection<'_>, names: &[String], criteria: &Criteria) -> Result<Vec<Subject>> {
    Named::check(whole.profile, names)?;
    let limit = criteria.slower_than;
    let selection = &whole.with(Criteria { slower_than: None, ..criteria.clone() })?;
    let filter = &criteria.filter;
    let names_threads = !filter.tids.is_empty() || !filter.comms.is_empty();
    let wants_operations = !names.is_empty() || limit.is_some();
    if wants_operations || !(names_threads && criteria.time.is_some()) {
        let subjects = of_operations(selection, names, limit);
        if !subjects.is_empty() {
            return Ok(subjects);
        }
    }
    if wants_operations {
        let named = Named::new(selection.profile, names);
        let calls = selection.operations.iter().filter(|call| named.has(call) && selection.has_operation(call));
        match (calls.map(Operation::duration).max(), limit) {
            (Some(slowest), Some(limit)) => {
                bail!("none took longer than {}; the slowest took {}", readable(limit), readable(slowest))
            }
            _ => bail!("no such operation is selected that has a length; `droidperf latency` lists them"),
        }
    }
    let subjects = match names_threads {
        true => Vec::from_iter(of_threads(selection, (0..selection.threads.len() as u32).map(ThreadId))),
        false => without_operations(selection),
    };
    ensure!(!subjects.is_empty(), "no recorded thread has any time in that selection; `droidperf timeline` shows them");
    Ok(subjects)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tail_starts_at_a_round_length_that_leaves_out_the_slightly_slow() {
        let lengths =
            |parts: &[(u64, usize)]| parts.iter().flat_map(|&(length, count)| vec![length; count]).collect::<Vec<_>>();
        assert_eq!(start_of_tail(&lengths(&[(21, 280), (70, 8), (1090, 12)]), 21), Some(1000));
        assert_eq!(start_of_tail(&lengths(&[(21, 280), (700, 8), (1090, 12)]), 21), Some(500));
        assert_eq!(start_of_tail(&lengths(&[(21, 280), (70, 8)]), 21), None);
        assert_eq!(start_of_tail(&lengths(&[(11, 280), (45, 1)]), 11), Some(22));
    }
}
