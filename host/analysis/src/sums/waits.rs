//! Each thread's wall-clock time: by state, and by the place where it was spent.

use std::cmp::Reverse;

use dp_profile::{Metric, State, ThreadId, Waker, Weight, percent};
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::idle::{Cause, cause_of};
use super::paths::{PathId, Paths};
use super::shape::Shape;
use crate::select::Selection;

/// A thread that waits for work for this share of its time, in percent, is idle.
const IDLE_SHARE: f64 = 99.0;
/// This many threads that only sleep, and in one place, are a pool, whatever that place is called.
const SMALLEST_POOL: usize = 4;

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
    pub wakers: Sums<WokenBy, u64>,
    /// Some of it was spent in the middle of a binder call.
    is_serving: bool,
}

impl Stay {
    pub fn add(&mut self, other: &Self) {
        self.weight += other.weight;
        for (waker, &time) in &other.wakers {
            let sum = self.wakers.entry(waker.clone()).or_default();
            *sum = sum.saturating_add(time);
        }
    }
}

/// One thread's time.
#[derive(Clone, Debug)]
pub struct ThreadTimes {
    pub thread: ThreadId,
    /// Longest first.
    pub stays: Sums<Place, Stay>,
    /// It does nothing but wait for work.
    pub is_idle: bool,
    waiting_for_work: u64,
    /// Its sleeps that no name explains.
    unexplained: u64,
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
            let certain = known.saturating_sub(times.waiting_for_work).saturating_sub(times.unexplained);
            let hundredths_of_a_second = (certain + times.unexplained / DISCOUNT_OF_UNEXPLAINED) / 10_000_000;
            (times.is_idle, Reverse(hundredths_of_a_second), Reverse(times.in_state(Some(State::Running))))
        });
        Some(waits)
    }

    fn find_idle(&mut self, selection: &Selection<'_>) {
        let mut causes = FxHashMap::default();
        let mut pools = FxHashMap::<PathId, Vec<usize>>::default();
        for (index, times) in self.threads.iter_mut().enumerate() {
            let mut longest_unexplained = 0u64;
            for (place, stay) in &times.stays {
                if !matches!(place.state, Some(State::Sleeping) | None) || stay.is_serving {
                    continue;
                }
                let functions = self.paths.steps(place.path).map(|step| selection.function(step.function));
                match *causes.entry(place.path).or_insert_with(|| cause_of(functions)) {
                    Cause::Work => times.waiting_for_work = times.waiting_for_work.saturating_add(stay.weight.period),
                    Cause::Unknown => {
                        longest_unexplained = longest_unexplained.max(stay.weight.period);
                        if place.state.is_some() {
                            times.unexplained = times.unexplained.saturating_add(stay.weight.period);
                        }
                    }
                    Cause::Hindrance => {}
                }
            }
            // On a busy machine, even the start of a thread that has nothing to do waits for a CPU.
            let waited_for_cpu = times.in_state(Some(State::Runnable)).min(times.total() / 10);
            let judged = times.total() - waited_for_cpu;
            times.is_idle = percent(times.waiting_for_work, judged) >= IDLE_SHARE;
            if percent(longest_unexplained, judged) >= IDLE_SHARE
                && let Some(place) = times.main_place()
            {
                pools.entry(place.path).or_default().push(index);
            }
        }
        for index in pools.into_values().filter(|pool| pool.len() >= SMALLEST_POOL).flatten() {
            self.threads[index].is_idle = true;
        }
        // Inside a slow call, every wait is part of the answer.
        if selection.criteria().slower_than.is_some() {
            self.threads.iter_mut().for_each(|times| times.is_idle = false);
        }
    }
}

fn sum_by_thread(selection: &Selection<'_>, paths: &Paths) -> Vec<ThreadTimes> {
    let mut by_thread = Sums::<ThreadId, ThreadTimes>::default();
    for (origin, weight) in selection.weights(Metric::WallClock) {
        let new = || ThreadTimes {
            thread: origin.thread,
            stays: Sums::default(),
            is_idle: false,
            waiting_for_work: 0,
            unexplained: 0,
        };
        let times = by_thread.entry(origin.thread).or_insert_with(new);
        let context = selection.context(origin.context);
        let stay = times.stays.entry(Place { state: context.state, path: paths.of(origin.stack) }).or_default();
        stay.weight += weight;
        stay.is_serving |= context.served.is_some();
        let woken_by = match context.waker {
            None => continue,
            Some(Waker::Interrupt) => WokenBy::Interrupt,
            Some(Waker::Thread { thread, stack }) => WokenBy::Thread {
                comm: selection.thread(thread).comm.clone(),
                path: stack.map(|stack| paths.of(stack)),
            },
        };
        let ended = stay.wakers.entry(woken_by).or_default();
        *ended = ended.saturating_add(weight.period);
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
        assert_eq!(stay.wakers[&WokenBy::Thread { comm: "one".into(), path: None }], 150 * MS);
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
