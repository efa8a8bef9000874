//! The confidence interval of the change between two means.

use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

/// The mean of two or more runs.
#[derive(Clone, Copy, Debug)]
pub struct Mean {
    pub value: f64,
    /// That of the mean, and not of one run.
    pub variance: f64,
    pub runs: usize,
}

impl Mean {
    /// Runs that happen to agree are still taken to vary by `least_variance`.
    pub(super) fn of(values: &[f64], least_variance: f64) -> Self {
        let runs = values.len();
        Self { value: values.mean(), variance: values.variance().max(least_variance) / runs as f64, runs }
    }

    /// Yuen's: the highest and the lowest tenth of the runs count only for the spread, and there as their neighbours do.
    /// One interruption falls wholly on the function that was running, and would otherwise hide any change in it.
    pub(super) fn trimmed(values: &[f64], least_variance: f64) -> Self {
        let mut sorted = values.to_vec();
        sorted.sort_by(f64::total_cmp);
        let cut = (values.len() + 2) / 10;
        let kept = &sorted[cut..values.len() - cut];
        let winsorized = values.iter().map(|value| value.max(kept[0]).min(kept[kept.len() - 1]));
        let variance = winsorized.variance() * (values.len() - 1) as f64 / (kept.len() - 1) as f64;
        Self { value: kept.mean(), variance: variance.max(least_variance) / kept.len() as f64, runs: kept.len() }
    }

    /// The means of two sides' `values` at an equal `covariate`, by an analysis of covariance.
    pub(super) fn at_equal(
        covariate: &[Vec<f64>; 2],
        values: &[Vec<f64>; 2],
        mean_of: impl Fn(&[f64]) -> Self,
    ) -> [Self; 2] {
        let within = |of_side: &dyn Fn(usize) -> f64| {
            (0..2).map(|side| of_side(side) * (values[side].len() - 1) as f64).sum::<f64>()
        };
        let squares = within(&|side| covariate[side].iter().variance()).max(f64::MIN_POSITIVE);
        let slope = within(&|side| covariate[side].iter().covariance(values[side].iter())) / squares;
        let usual = covariate.iter().flatten().mean();
        let gap = covariate[1].iter().mean() - covariate[0].iter().mean();
        [0, 1].map(|side| {
            let evened =
                values[side].iter().zip(&covariate[side]).map(|(value, x)| (value - slope * (x - usual)).max(0.0));
            let mean = mean_of(&Vec::from_iter(evened));
            // Each side bears half of what the slope costs: a degree of freedom, and its own error across the gap.
            let runs = values[side].len() as f64;
            let inflation = (runs - 1.0) / (runs - 1.5) * (1.0 + runs * gap * gap / squares / 2.0);
            Self { variance: mean.variance * inflation, ..mean }
        })
    }

    /// As it would be from `factor` times as many runs.
    pub(super) fn with_more_runs(self, factor: f64) -> Self {
        Self { variance: self.variance / factor, runs: (self.runs as f64 * factor).round() as usize, ..self }
    }
}

/// A way to average runs, given the least variance that they are taken to have.
pub(super) type MeanOf = fn(&[f64], f64) -> Mean;

/// A change, in percent of what was before. It is infinite where that may have been nothing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    pub percent: f64,
    pub low: f64,
    pub high: f64,
    /// How large a difference noise could explain, in the unit of the means.
    pub noise: f64,
}

fn change(ratio: f64) -> f64 {
    100.0 * (ratio - 1.0)
}

impl Interval {
    /// Fieller's interval for the ratio, with Welch's degrees of freedom. It misses the truth with a chance of `risk`, and
    /// leaves out 0 just when Welch's test is significant.
    pub(super) fn between(before: Mean, after: Mean, risk: f64) -> Self {
        let variance = before.variance + after.variance;
        if variance == 0.0 {
            return Self::around(before.value, after.value, 0.0);
        }
        let part = |mean: Mean| mean.variance.powi(2) / (mean.runs as f64 - 1.0);
        let freedom = variance.powi(2) / (part(before) + part(after));
        let t =
            StudentsT::new(0.0, 1.0, freedom).map_or(f64::INFINITY, |student| student.inverse_cdf(1.0 - risk / 2.0));
        let beyond_noise = |mean: Mean| mean.value.powi(2) - t * t * mean.variance;
        let product = before.value * after.value;
        let sum = product + (product.powi(2) - beyond_noise(before) * beyond_noise(after)).max(0.0).sqrt();
        Self {
            percent: if after.value == before.value { 0.0 } else { change(after.value / before.value) },
            low: change(if beyond_noise(after) > 0.0 { beyond_noise(after) / sum } else { 0.0 }),
            high: if beyond_noise(before) > 0.0 { change(sum / beyond_noise(before)) } else { f64::INFINITY },
            noise: t * variance.sqrt(),
        }
    }

    /// Where only the `noise` of the difference is known.
    pub(super) fn around(before: f64, after: f64, noise: f64) -> Self {
        let of = |after: f64| {
            if after == before {
                0.0
            } else if after <= 0.0 {
                -100.0
            } else {
                change(after / before)
            }
        };
        Self { percent: of(after), low: of(after - noise), high: of(after + noise), noise }
    }

    pub fn is_significant(&self) -> bool {
        self.low > 0.0 || self.high < 0.0
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    /// A run's value, a little skewed as times are. Its mean is `mean`.
    pub fn draw(random: &mut fastrand::Rng, mean: f64, spread: f64) -> f64 {
        let normal = (0..12).map(|_| random.f64()).sum::<f64>() - 6.0;
        mean * (spread * normal - spread * spread / 2.0).exp()
    }

    #[test]
    fn intervals_cover_the_truth_as_often_as_they_claim() {
        const TRIALS: usize = 2000;
        let mut random = fastrand::Rng::with_seed(29);
        for (runs, spreads, truth) in
            [([10, 10], [0.05, 0.05], 8.0), ([5, 20], [0.02, 0.1], 0.0), ([4, 4], [0.03, 0.01], 50.0)]
        {
            for (risk, mean_of) in
                [(0.01, Mean::of as MeanOf), (0.1, Mean::of), (0.01, Mean::trimmed), (0.1, Mean::trimmed)]
            {
                let mut misses = 0;
                for _ in 0..TRIALS {
                    let mut mean = |side: usize, value| {
                        mean_of(&Vec::from_iter((0..runs[side]).map(|_| draw(&mut random, value, spreads[side]))), 0.0)
                    };
                    let interval = Interval::between(mean(0, 100.0), mean(1, 100.0 + truth), risk);
                    misses += usize::from(!(interval.low..=interval.high).contains(&truth));
                }
                // Four standard deviations of that many trials.
                let expected = risk * TRIALS as f64;
                assert!((misses as f64 - expected).abs() < 4.0 * expected.sqrt(), "{misses} with {runs:?} at {risk}");
            }
        }
    }

    #[test]
    fn the_noise_is_that_of_a_table_of_students_t() {
        // With 18 degrees of freedom, the two-sided 5% point is 2.101.
        let mean = |value| Mean { value, variance: 0.5, runs: 10 };
        assert!((Interval::between(mean(100.0), mean(110.0), 0.05).noise - 2.101).abs() < 0.001);
    }
}
