//! Each thread's wall-clock time: by state, and by the place where it was spent.

use std::cmp::Reverse;

use dp_profile::{Metric, State, TextId, ThreadId, Waker, Weight, percent};
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::amounts::{Amounts, saturating_sum};
use super::idle::{Cause, cause_of};
use super::paths::{PathId, Paths};
use super::shape::Shape;
use crate::select::Selection;

/// A thread that waits for work for this share of its time, in percent, is idle.
const IDLE_SHARE: f64 = 99.0;
/// This many threads that only sleep, and in one place, are a pool, whatever that place is called.
const SMALLEST_POOL: usize = 4;
/// A thread waits for another if that one ends waits of this share of its time, in percent.
const AWAITED_SHARE: f64 = 5.0;

/// A sleep that may as well be a wait for work counts this many times less in the order of threads.
const DISCOUNT_OF_UNEXPLAINED: u64 = 10;

/// Sums in the order in which their keys first came, so that ties fall the same way in every run.
type Sums<K, V> = IndexMap<K, V, FxBuildHasher>;

/// Who ended a wait.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum WokenBy {
    Interrupt,
    Thread { comm: String, path: Option<PathId> },
}

/// A state and a stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub state: Option<State>,
    pub path: PathId,
}

/// The time spent in one place.
#[derive(Clone, Debug, Default)]
pub struct Stay {
    pub weight: Weight,
    /// The part of it that each waker ended.
    pub wakers: Amounts<WokenBy>,
    /// The part of it in each of the sections that ART puts around a wait for a lock.
    pub contentions: Amounts<TextId>,
    /// The part of it that was for each file.
    pub files: Amounts<TextId>,
}

impl Stay {
    pub fn add(&mut self, other: &Self) {
        self.weight += other.weight;
        self.wakers.add_all(other.wakers.iter());
        self.contentions.add_all(other.contentions.iter());
        self.files.add_all(other.files.iter());
    }
}

/// One thread's time.
#[derive(Clone, Debug, Default)]
pub struct ThreadTimes {
    pub thread: ThreadId,
    /// Longest first.
    pub stays: Sums<Place, Stay>,
    /// It does nothing but wait for work.
    pub is_idle: bool,
    waiting_for_work: u64,
    /// Its sleeps that no name explains, by place.
    unexplained: Amounts<PathId>,
    /// The time that it may have kept another thread waiting, whose own sleep is unexplained.
    perhaps_awaited: u64,
    /// By the thread that ended them: the waits that were for work, and the others.
    ended_for_work: Amounts<ThreadId>,
    ended_otherwise: FxHashMap<ThreadId, Awaiting>,
}

/// How long one thread has waited for another.
#[derive(Clone, Copy, Debug, Default)]
struct Awaiting {
    time: u64,
    /// The part of it that is known to have held up a job.
    certain: u64,
}

impl ThreadTimes {
    fn sum(&self, is_wanted: impl Fn(&Place) -> bool) -> u64 {
        let wanted = self.stays.iter().filter(|(place, _)| is_wanted(place));
        wanted.map(|(_, stay)| stay.weight).sum::<Weight>().period
    }

    pub fn total(&self) -> u64 {
        self.sum(|_| true)
    }

    /// `None` stands for time in no known state.
    pub fn in_state(&self, state: Option<State>) -> u64 {
        self.sum(|place| place.state == state)
    }

    /// Where it spent the most time.
    pub fn main_place(&self) -> Option<Place> {
        self.stays.first().map(|(&place, _)| place)
    }
}

/// The selected wall-clock time of every thread.
#[derive(Debug)]
pub struct Waits {
    /// Those that worked the longest, or were kept from it, come first.
    pub threads: Vec<ThreadTimes>,
    pub paths: Paths,
}

impl Waits {
    /// `None` for a profile with no stretches.
    pub fn new(selection: &Selection<'_>, shape: Shape) -> Option<Self> {
        if !selection.has_wall_clock {
            return None;
        }
        let paths = Paths::new(selection, shape);
        let mut waits = Self { threads: sum_by_thread(selection, &paths), paths };
        waits.find_idle(selection);
        waits.threads.sort_by_cached_key(|times| {
            // Threads that lived equally long differ by microseconds, which must not decide their order.
            let known = times.total().saturating_sub(times.in_state(None));
            let unexplained =
                saturating_sum(times.unexplained.iter().map(|(_, time)| time).chain([times.perhaps_awaited]));
            let certain = known.saturating_sub(times.waiting_for_work).saturating_sub(unexplained);
            let hundredths_of_a_second = (certain + unexplained / DISCOUNT_OF_UNEXPLAINED) / 10_000_000;
            let is_recorder = selection.process_of(times.thread).is_recorder();
            (times.is_idle, is_recorder, Reverse(hundredths_of_a_second), Reverse(times.in_state(Some(State::Running))))
        });
        Some(waits)
    }

    fn find_idle(&mut self, selection: &Selection<'_>) {
        let mut pools = FxHashMap::<PathId, Vec<usize>>::default();
        for (index, times) in self.threads.iter_mut().enumerate() {
            // On a busy machine, even the start of a thread that has nothing to do waits for a CPU.
            let waited_for_cpu = times.in_state(Some(State::Runnable)).min(times.total() / 10);
            let judged = times.total() - waited_for_cpu;
            times.is_idle = percent(times.waiting_for_work, judged) >= IDLE_SHARE;
            if let Some((path, _)) = times.unexplained.iter().find(|&(_, time)| percent(time, judged) >= IDLE_SHARE) {
                pools.entry(path).or_default().push(index);
            }
        }
        // Nobody has said that such a thread matters, so in a recording of the whole system it is a daemon's.
        let words = selection.library.header.cmdline.get(2..).unwrap_or_default();
        let command = dp_args::Command::parse("record", words).and_then(Result::ok);
        let is_system_wide = command.is_some_and(|command| command.selection().is_some_and(|it| it.all_cpus));
        for index in pools.into_values().filter(|pool| is_system_wide || pool.len() >= SMALLEST_POOL).flatten() {
            self.threads[index].is_idle = true;
        }
        // Inside a slow call, every wait is part of the answer.
        if selection.criteria().selects_operations() {
            self.threads.iter_mut().for_each(|times| times.is_idle = false);
        }
        self.keep_threads_in_operations(selection);
        self.keep_awaited_threads();
    }

    fn keep_threads_in_operations(&mut self, selection: &Selection<'_>) {
        let mut inside = FxHashMap::<ThreadId, u64>::default();
        for operation in selection.operations.iter().filter(|it| !selection.kind(it.kind).is_async()) {
            let windows = selection.windows_of(operation.thread);
            let time = inside.entry(operation.thread).or_default();
            *time = time.saturating_add(windows.length_within(selection.recorded_times(operation)));
        }
        for times in &mut self.threads {
            let inside = inside.get(&times.thread).copied().unwrap_or(0);
            if percent(inside, times.total()) > 100.0 - IDLE_SHARE {
                times.is_idle = false;
                times.waiting_for_work = times.waiting_for_work.min(times.total().saturating_sub(inside));
            }
        }
    }

    /// A thread that a busy one waits for, such as a lock's holder, has a job, whatever it waits in itself.
    fn keep_awaited_threads(&mut self) {
        let places: FxHashMap<_, _> = self.threads.iter().enumerate().map(|(index, it)| (it.thread, index)).collect();
        let mut busy: Vec<_> = (0..self.threads.len()).filter(|&index| !self.threads[index].is_idle).collect();
        while let Some(index) = busy.pop() {
            let total = self.threads[index].total();
            for (waker, Awaiting { time, certain }) in std::mem::take(&mut self.threads[index].ended_otherwise) {
                let Some(&place) = places.get(&waker).filter(|_| percent(time, total) >= AWAITED_SHARE) else {
                    continue;
                };
                let awaited = &mut self.threads[place];
                if awaited.is_idle {
                    awaited.is_idle = false;
                    awaited.waiting_for_work = awaited.waiting_for_work.saturating_sub(time);
                    awaited.perhaps_awaited = time.saturating_sub(certain);
                    for (next, time) in awaited.ended_for_work.iter() {
                        awaited.ended_otherwise.entry(next).or_default().add(time, time.min(certain));
                    }
                    busy.push(place);
                }
            }
        }
    }
}

impl Awaiting {
    fn add(&mut self, time: u64, certain: u64) {
        self.time = self.time.saturating_add(time);
        self.certain = self.certain.saturating_add(certain);
    }
}

impl ThreadTimes {
    fn judge_sleep(&mut self, cause: Cause, path: PathId, waker: Option<Waker>, time: u64) {
        match cause {
            Cause::Work => self.waiting_for_work = self.waiting_for_work.saturating_add(time),
            Cause::Unknown => self.unexplained.add(path, time),
            Cause::Hindrance => {}
        }
        let Some(Waker::Thread { thread, .. }) = waker else { return };
        match cause {
            Cause::Work => self.ended_for_work.add(thread, time),
            Cause::Unknown => self.ended_otherwise.entry(thread).or_default().add(time, 0),
            Cause::Hindrance => self.ended_otherwise.entry(thread).or_default().add(time, time),
        }
    }
}

fn sum_by_thread(selection: &Selection<'_>, paths: &Paths) -> Vec<ThreadTimes> {
    let mut by_thread = Sums::<ThreadId, ThreadTimes>::default();
    let mut causes = FxHashMap::default();
    for (origin, weight) in selection.weights(Metric::WallClock) {
        let times = by_thread.entry(origin.thread).or_default();
        times.thread = origin.thread;
        let context = selection.context(origin.context);
        let path = paths.of(origin.stack);
        if matches!(context.state, Some(State::Sleeping) | None) {
            // The whole stack is judged, and not its path, which may hide the frames that tell.
            let by_names =
                *causes.entry(origin.stack).or_insert_with(|| cause_of(selection.functions_of(origin.stack)));
            let cause = if context.served.is_some() { Cause::Hindrance } else { by_names };
            times.judge_sleep(cause, path, context.waker, weight.period);
        }
        let stay = times.stays.entry(Place { state: context.state, path }).or_default();
        stay.weight += weight;
        stay.contentions.add_all(context.contention.map(|name| (name, weight.period)));
        stay.files.add_all(context.file.map(|file| (file, weight.period)));
        let woken_by = match context.waker {
            None => continue,
            Some(Waker::Interrupt | Waker::Timer) => WokenBy::Interrupt,
            Some(Waker::Thread { thread, stack }) => WokenBy::Thread {
                comm: selection.thread(thread).comm.clone(),
                path: stack.map(|stack| paths.of(stack)),
            },
        };
        stay.wakers.add(woken_by, weight.period);
    }
    for times in by_thread.values_mut() {
        times.stays.sort_by(|_, a, _, b| b.weight.period.cmp(&a.weight.period));
    }
    by_thread.into_values().collect()
}

#[cfg(test)]
mod tests {
    use dp_profile::Context;

    use super::*;
    use crate::sketch::Sketch;

    const MS: u64 = 1_000_000;

    #[test]
    fn each_threads_time_is_summed_by_state_place_and_waker_and_the_busiest_comes_first() {
        let mut sketch = Sketch::new();
        sketch.stretch(0, "mw", State::Sleeping, 0, 400 * MS);
        for (start, waker) in [(0, Waker::Interrupt), (200, Waker::Thread { thread: ThreadId(0), stack: None })] {
            let woken = Context { state: Some(State::Blocked), waker: Some(waker), ..Context::default() };
            sketch.stretch_in(woken, 1, "mr", start * MS..(start + 150) * MS);
            sketch.stretch(1, "mc", State::Running, (start + 150) * MS, 50 * MS);
        }
        let profile = sketch.finish();
        let waits = Waits::new(&Selection::all(&profile), Shape::default()).unwrap();
        let [busy, _] = &waits.threads[..] else { panic!() };
        assert_eq!((busy.thread, busy.total(), busy.in_state(Some(State::Running))), (ThreadId(1), 400 * MS, 100 * MS));
        let stay = &busy.stays[0];
        assert_eq!(stay.weight, Weight { period: 300 * MS, samples: 2 });
        let by_one = WokenBy::Thread { comm: "one".into(), path: None };
        assert_eq!(Vec::from_iter(stay.wakers.iter()), [(WokenBy::Interrupt, 150 * MS), (by_one, 150 * MS)]);
    }

    #[test]
    fn one_of_a_pool_is_not_idle_if_a_busy_thread_waits_for_it_or_it_is_in_a_call() {
        let mut sketch = Sketch::new();
        (0..4).for_each(|thread| sketch.stretch(thread, "mw", State::Sleeping, 0, 400 * MS));
        sketch.binder_call(0, 3, 0..400 * MS);
        let waker = Some(Waker::Thread { thread: ThreadId(1), stack: None });
        sketch.stretch_in(
            Context { state: Some(State::Sleeping), waker, ..Context::default() },
            0,
            "mw",
            400 * MS..500 * MS,
        );
        let profile = sketch.finish();
        let waits = Waits::new(&Selection::all(&profile), Shape::default()).unwrap();
        let idle: Vec<_> = waits.threads.iter().filter(|times| times.is_idle).map(|times| times.thread.0).collect();
        assert_eq!(idle, [2, 3]);
    }

    #[test]
    fn an_unexplained_sleep_does_not_put_its_waker_ahead_of_a_thread_that_works() {
        let mut sketch = Sketch::new();
        (0..4).for_each(|thread| sketch.stretch(thread, "mw", State::Sleeping, 0, 400 * MS));
        let waker = Some(Waker::Thread { thread: ThreadId(1), stack: None });
        let woken = Context { state: Some(State::Sleeping), waker, ..Context::default() };
        sketch.stretch_in(woken, 4, "mr", 0..400 * MS);
        sketch.stretch(5, "mc", State::Running, 0, 380 * MS);
        let profile = sketch.finish();
        let waits = Waits::new(&Selection::all(&profile), Shape::default()).unwrap();
        assert_eq!(waits.threads[0].thread, ThreadId(5));
    }

    #[test]
    fn four_threads_that_only_sleep_in_one_place_are_idle_and_three_are_not() {
        for (count, is_idle) in [(3, false), (4, true)] {
            let mut sketch = Sketch::new();
            (0..count).for_each(|thread| sketch.stretch(thread, "mw", State::Sleeping, 0, 400 * MS));
            let profile = sketch.finish();
            let waits = Waits::new(&Selection::all(&profile), Shape::default()).unwrap();
            assert!(waits.threads.iter().all(|times| times.is_idle == is_idle));
        }
    }
}
