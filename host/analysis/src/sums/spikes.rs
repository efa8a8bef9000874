//! The stretches in which the target did far more than usual: in all, in one thread, or in one function.

use std::ops::Range;

use dp_profile::{FunctionId, Metric, Origin, State, ThreadId};
use rustc_hash::FxHashMap;

use super::bursts::{self, Burst, Floor, WINDOW};
use super::series::{Series, Sorting};
use super::timeline::{Quanta, extent};
use crate::select::Selection;

/// Spikes are found to this many nanoseconds, whatever quantum the timeline is shown in.
const STEP: u64 = 10_000_000;
const FEWEST_STEPS: u64 = 100;
const MOST_STEPS: u64 = 50_000;
const FEWEST_SAMPLES: f64 = 10.0;

/// A stretch of time that stands out.
#[derive(Clone, Debug)]
pub struct Spike {
    /// In nanoseconds, on the recording's clock.
    pub times: Range<u64>,
    /// The period beyond what is usual for so long a stretch.
    pub excess: u64,
    /// The function that grew most. For a wait, it is the innermost outside the kernel and the C library.
    pub function: FunctionId,
    /// For a wait: the function of the C library that `function` called.
    pub callee: Option<FunctionId>,
    /// The thread that did most of that.
    pub thread: ThreadId,
    /// For wall-clock time: what that thread was doing.
    pub state: Option<State>,
    /// Other work outweighs the function even here, so that it leads only its own thread's report.
    pub is_outweighed: bool,
}

/// The periods of each series, by step, where there are any.
struct Levels {
    steps: Quanta,
    by_series: FxHashMap<Series, Vec<(usize, u64)>>,
}

impl Levels {
    fn new(sorting: &Sorting<'_>, steps: Quanta) -> Self {
        let Sorting { selection, metric, .. } = *sorting;
        let mut levels = Self { steps, by_series: FxHashMap::default() };
        for moment in selection.moments(metric) {
            let Some(series) = sorting.series_of(moment.origin) else { continue };
            steps.share_out(&moment, |step, period| {
                levels.add(series, step, period);
                if let Series::WorkIn(_) = series {
                    levels.add(Series::Work, step, period);
                    levels.add(Series::WorkOfThreads(moment.origin.comm), step, period);
                }
            });
        }
        levels
    }

    fn add(&mut self, series: Series, step: usize, period: u64) {
        let periods = self.by_series.entry(series).or_default();
        match periods.last_mut() {
            Some((last_step, sum)) if *last_step == step => *sum = sum.saturating_add(period),
            _ => periods.push((step, period)),
        }
    }

    fn sum(&self, series: Series) -> f64 {
        self.by_series.get(&series).into_iter().flatten().map(|&(_, period)| period as f64).sum()
    }

    fn dense(&self, series: Series) -> Vec<f64> {
        let mut dense = vec![0.0; self.steps.count];
        for &(step, period) in self.by_series.get(&series).into_iter().flatten() {
            dense[step] += period as f64;
        }
        dense
    }
}

/// A burst in one series.
struct Candidate {
    series: Series,
    burst: Burst,
}

fn floor(selection: &Selection<'_>, metric: Metric, steps: Quanta, work: &[f64]) -> Floor {
    let total = selection.total(metric);
    // Wall-clock time is measured and not sampled.
    let sample = if metric.is_wall_clock() { 0.0 } else { total.period as f64 / total.samples.max(1) as f64 };
    let half_the_usual_work = bursts::usual_window(work) / 2.0;
    let excess = if selection.counts_time(metric) {
        let one_cpu = (steps.quantum.max(STEP / 2) * WINDOW as u64) as f64;
        half_the_usual_work.clamp(one_cpu / 4.0, one_cpu / 2.0)
    } else {
        half_the_usual_work
    };
    Floor { excess: excess.max(FEWEST_SAMPLES * sample), sample }
}

fn candidates(selection: &Selection<'_>, metric: Metric, levels: &Levels) -> Vec<Candidate> {
    let work = levels.dense(Series::Work);
    let floor = floor(selection, metric, levels.steps, &work);
    let mean_work = work.iter().sum::<f64>() / work.len() as f64;
    let mut candidates = Vec::new();
    for &series in levels.by_series.keys().filter(|&&series| levels.sum(series) >= floor.excess) {
        for burst in bursts::find(&levels.dense(series), floor) {
            // A pool's threads take turns, which is no news unless there is more work in all.
            let more_work = work[burst.steps.clone()].iter().map(|level| level - mean_work).sum::<f64>();
            if !matches!(series, Series::WorkOfThreads(_)) || more_work >= burst.excess / 2.0 {
                candidates.push(Candidate { series, burst });
            }
        }
    }
    candidates
}

/// Where several series burst at once, the strongest stands for them. In time order.
fn strongest(mut candidates: Vec<Candidate>, steps: Quanta) -> Vec<Candidate> {
    // One thread's work makes others wait for as long, or longer, and is the cause. A wait for a lock makes
    // others sleep for as long too, and leads to the cause.
    let strength = |it: &Candidate| match it.series {
        Series::Wait(_, place) if place.is_hindrance => it.burst.excess * 0.75,
        Series::Wait(..) | Series::WaitForCpu(_) => it.burst.excess * 0.5,
        _ => it.burst.excess,
    };
    candidates.sort_by(|a, b| strength(b).total_cmp(&strength(a)).then(a.series.cmp(&b.series)));
    let mut is_taken = vec![false; steps.count];
    candidates.retain(|candidate| {
        let own_steps = &mut is_taken[candidate.burst.steps.clone()];
        let is_free = !own_steps.contains(&true);
        if is_free {
            own_steps.fill(true);
        }
        is_free
    });
    candidates.sort_by_key(|candidate| candidate.burst.steps.start);
    candidates
}

/// The period of each origin within each of the candidates, which are in time order.
fn contents(
    selection: &Selection<'_>,
    metric: Metric,
    steps: Quanta,
    candidates: &[Candidate],
) -> Vec<FxHashMap<Origin, f64>> {
    let mut contents = vec![FxHashMap::default(); candidates.len()];
    for moment in selection.moments(metric) {
        steps.share_out(&moment, |step, period| {
            let index = candidates.partition_point(|candidate| candidate.burst.steps.end <= step);
            if candidates.get(index).is_some_and(|candidate| candidate.burst.steps.start <= step) {
                *contents[index].entry(*moment.origin).or_default() += period as f64;
            }
        });
    }
    contents
}

fn heaviest<K: Copy + Ord>(weights: impl Iterator<Item = (K, f64)>) -> Option<K> {
    weights.max_by(|a, b| a.1.total_cmp(&b.1).then(b.0.cmp(&a.0))).map(|(key, _)| key)
}

/// The function of the C library that `caller` is calling.
fn library_call(selection: &Selection<'_>, origin: &Origin, caller: FunctionId) -> Option<FunctionId> {
    let functions = selection.frames(origin.stack).map(|frame| frame.function);
    let callee = functions.take_while(|&function| function != caller).last()?;
    selection.function(callee).in_c_library.then_some(callee)
}

fn describe(
    sorting: &Sorting<'_>,
    levels: &Levels,
    found: &Candidate,
    content: &FxHashMap<Origin, f64>,
) -> Option<Spike> {
    let selection = sorting.selection;
    let mut by_series = FxHashMap::<Series, f64>::default();
    for (origin, period) in content {
        if let Some(series) = sorting.series_of(origin) {
            *by_series.entry(series).or_default() += period;
        }
    }
    let work = || by_series.iter().map(|(&series, &sum)| (series, sum)).filter(|it| matches!(it.0, Series::WorkIn(_)));
    let share_of_time = found.burst.steps.len() as f64 / levels.steps.count as f64;
    let series = match found.series {
        Series::Work | Series::WorkOfThreads(_) => {
            heaviest(work().map(|(series, sum)| (series, sum - share_of_time * levels.sum(series))))?
        }
        narrow => narrow,
    };
    let own = content.iter().filter(|(origin, _)| sorting.series_of(origin) == Some(series));
    let origin = heaviest(own.map(|(&origin, &period)| (origin, period)))?;
    let (function, callee) = match series {
        Series::WorkIn(function) => (function, None),
        _ => {
            let function = selection.own_frame(origin.stack).function;
            (function, library_call(selection, &origin, function))
        }
    };
    Some(Spike {
        times: levels.steps.times(found.burst.steps.clone()),
        excess: found.burst.excess as u64,
        function,
        callee,
        thread: origin.thread,
        state: selection.state_of(&origin),
        is_outweighed: heaviest(by_series.iter().map(|(&series, &sum)| (series, sum))) != Some(series),
    })
}

/// The strongest first. A steady load has none. The profile must have been read with times.
pub fn spikes(selection: &Selection<'_>, metric: Metric) -> Vec<Spike> {
    let Some(mut extent) = extent(selection, metric) else { return Vec::new() };
    // A target that sleeps but for one burst has no samples around it, and its calm counts too.
    if let Some(span) = selection.span
        && selection.criteria().time.is_none()
    {
        extent = span.first..extent.end.max(span.last);
    }
    let length = extent.end - extent.start;
    let steps = Quanta::over(&extent, STEP.min(length / FEWEST_STEPS).max(length / MOST_STEPS));
    let sorting = Sorting::new(selection, metric);
    let levels = Levels::new(&sorting, steps);
    let found = strongest(candidates(selection, metric, &levels), steps);
    let contents = contents(selection, metric, steps, &found);
    let described =
        found.iter().zip(&contents).filter_map(|(found, content)| describe(&sorting, &levels, found, content));
    let mut spikes: Vec<_> = described.collect();
    spikes.sort_by_key(|spike| std::cmp::Reverse(spike.excess));
    spikes
}

#[cfg(test)]
mod tests {
    use dp_profile::Profile;

    use super::*;
    use crate::sketch::Sketch;

    const MS: u64 = 1_000_000;

    /// Twenty seconds at 1000 Hz, where `stack_at` says what a thread runs in a millisecond, if anything.
    fn spikes_of(stack_at: impl Fn(u32, u64) -> Option<&'static str>) -> Vec<String> {
        let mut sketch = Sketch::new();
        for ms in 0..20_000 {
            for thread in 0..3 {
                stack_at(thread, ms).into_iter().for_each(|stack| sketch.sample(thread, stack, ms * MS, MS));
            }
        }
        summaries(&sketch.finish())
    }

    fn summaries(profile: &Profile) -> Vec<String> {
        let summary = |it: Spike| {
            format!("{} {}..{}", profile.function(it.function).name(), it.times.start / MS, it.times.end / MS)
        };
        let selection = Selection::all(profile);
        spikes(&selection, selection.shown_metrics()[0]).into_iter().map(summary).collect()
    }

    const BURST: Range<u64> = 12_000..12_150;

    #[test]
    fn a_burst_is_found_whatever_the_load_around_it() {
        let in_burst = |ms| BURST.contains(&ms);
        let light = |thread, ms| (thread == 0 && (in_burst(ms) || ms % 10 < 2)).then_some("ms");
        assert_eq!(spikes_of(light), ["s 12000..12150"]);
        let in_place_of_other_work = |thread, ms| (thread == 0).then_some(if in_burst(ms) { "mb" } else { "ms" });
        assert_eq!(spikes_of(in_place_of_other_work), ["b 12000..12150"]);
        let beside_busy_threads = |thread, ms| if thread < 2 { Some("ms") } else { in_burst(ms).then_some("mb") };
        assert_eq!(spikes_of(beside_busy_threads), ["b 12000..12150"]);
    }

    #[test]
    fn the_strongest_comes_first() {
        let stack_at = |thread, ms| match (thread, ms) {
            (0, 3000..3060) => Some("ma"),
            (0, 9000..9300) => Some("mb"),
            _ => (thread == 0 && ms % 16 < 3).then_some("ms"),
        };
        assert_eq!(spikes_of(stack_at), ["b 9000..9300", "a 3000..3060"]);
    }

    #[test]
    fn a_steady_load_has_none() {
        let random = std::cell::RefCell::new(fastrand::Rng::with_seed(1));
        let any_function = || ["ma", "mb", "mc", "md"][random.borrow_mut().usize(..4)];
        let none: [&str; 0] = [];
        assert_eq!(spikes_of(|_, _| Some(any_function())), none);
        assert_eq!(spikes_of(|_, _| (random.borrow_mut().u32(..20) == 0).then_some("ms")), none);
        assert_eq!(spikes_of(|thread, ms| (thread == 0 && ms % 1000 < 60).then_some("ms")), none);
        assert_eq!(spikes_of(|thread, ms| (thread == 0).then_some(["ma", "mb"][ms as usize / 700 % 2])), none);
        assert_eq!(spikes_of(|thread, ms| (ms / 40 % 3 == thread.into()).then_some("ms")), none);
    }

    #[test]
    fn an_unusual_wait_is_a_spike_of_wall_clock_time() {
        let mut sketch = Sketch::new();
        for frame in 0..500 {
            let start = frame * 20 * MS + if frame > 300 { 200 * MS } else { 0 };
            sketch.stretch(0, "md", State::Running, start, 4 * MS);
            sketch.stretch(0, "mv", State::Sleeping, start + 4 * MS, 16 * MS);
        }
        sketch.stretch(0, "mdl", State::Sleeping, 6020 * MS, 200 * MS);
        assert_eq!(summaries(&sketch.finish()), ["l 6020..6220"]);
    }

    #[test]
    fn time_in_no_known_state_is_no_work() {
        let mut sketch = Sketch::new();
        for frame in 0..500 {
            sketch.stretch(0, "md", State::Running, frame * 20 * MS, 4 * MS);
        }
        sketch.stretch_in(dp_profile::Context::default(), 1, "u", 3000 * MS..4000 * MS);
        assert!(summaries(&sketch.finish()).is_empty());
    }
}
