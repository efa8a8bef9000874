//! Finds the stretches in which a series of numbers is far above its usual level.

use std::ops::Range;

/// A burst is judged over this many steps, which evens out work that comes in short, regular pieces.
pub(super) const WINDOW: usize = 5;
/// The usual level is the one that this share of the windows stay under.
const USUAL_QUANTILE: f64 = 0.8;
/// A burst is above this many times the usual level.
const FACTOR: f64 = 2.0;
/// And above this many standard deviations of sampling noise.
const DEVIATIONS: f64 = 5.0;
/// So many like bursts at like intervals are the load's rhythm.
const RHYTHM_LENGTH: usize = 5;
/// How far from their median the intervals of a rhythm may lie, as a part of it.
const RHYTHM_SPREAD: f64 = 0.25;

/// What is too small to matter.
#[derive(Clone, Copy, Debug)]
pub(super) struct Floor {
    /// The least that a window must hold beyond the usual.
    pub excess: f64,
    /// What one sample adds to the series.
    pub sample: f64,
}

/// Steps of a series, and what they hold beyond the usual.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Burst {
    pub steps: Range<usize>,
    pub excess: f64,
}

fn window_sums(series: &[f64]) -> Vec<f64> {
    series.windows(WINDOW).map(|window| window.iter().sum()).collect()
}

fn quantile(mut values: Vec<f64>, share: f64) -> f64 {
    if values.is_empty() {
        return 0.0;
    }
    let rank = ((values.len() - 1) as f64 * share).round() as usize;
    *values.select_nth_unstable_by(rank, f64::total_cmp).1
}

/// What a window usually holds at the most.
pub(super) fn usual_window(series: &[f64]) -> f64 {
    quantile(window_sums(series), USUAL_QUANTILE)
}

/// In time order.
pub(super) fn find(series: &[f64], floor: Floor) -> Vec<Burst> {
    let windows = window_sums(series);
    if windows.iter().all(|&sum| sum < floor.excess) {
        return Vec::new();
    }
    let usual = quantile(windows.clone(), USUAL_QUANTILE);
    let noise = DEVIATIONS * (usual * floor.sample).sqrt();
    let threshold = (FACTOR * usual).max(usual + noise).max(usual + floor.excess);
    let mut runs = Vec::<Range<usize>>::new();
    for (start, _) in windows.iter().enumerate().filter(|&(_, &sum)| sum > threshold) {
        match runs.last_mut() {
            Some(run) if start <= run.end => run.end = start + WINDOW,
            _ => runs.push(start..start + WINDOW),
        }
    }
    let mut bursts = Vec::new();
    for run in runs {
        let steps = strongest_part(series, run, threshold / WINDOW as f64);
        let excess = series[steps.clone()].iter().sum::<f64>() - usual * steps.len() as f64 / WINDOW as f64;
        bursts.push(Burst { steps, excess });
    }
    drop_rhythm(&mut bursts);
    bursts
}

/// `run` without the ends in which the series stays under `level` on average.
fn strongest_part(series: &[f64], run: Range<usize>, level: f64) -> Range<usize> {
    let mut best = run.clone();
    let mut best_sum = 0.0;
    let mut start = run.start;
    let mut sum = 0.0;
    for step in run {
        if sum <= 0.0 {
            start = step;
            sum = 0.0;
        }
        sum += series[step] - level;
        if sum > best_sum {
            best = start..step + 1;
            best_sum = sum;
        }
    }
    best
}

/// Work that comes at regular intervals is steady too. Only what is far above that is left.
fn drop_rhythm(bursts: &mut Vec<Burst>) {
    if bursts.len() < RHYTHM_LENGTH {
        return;
    }
    let intervals: Vec<_> = bursts.windows(2).map(|pair| (pair[1].steps.start - pair[0].steps.start) as f64).collect();
    let beat = quantile(intervals.clone(), 0.5);
    let on_beat = intervals.iter().filter(|&&interval| (interval - beat).abs() <= RHYTHM_SPREAD * beat).count();
    if 3 * on_beat >= 2 * intervals.len() {
        let usual = quantile(bursts.iter().map(|burst| burst.excess).collect(), 0.5);
        bursts.retain(|burst| burst.excess > FACTOR * usual);
    }
}
