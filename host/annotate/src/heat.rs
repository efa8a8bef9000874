//! One event's samples on the instructions of a function.

use std::cmp::Reverse;

use dp_profile::{Metric, Weight};

use crate::blame::Model;
use crate::skid::Skid;

/// One event's samples on a function. The lists go by instruction.
#[derive(Clone, Debug)]
pub struct Heat {
    pub metric: Metric,
    pub skid: Skid,
    pub total: Weight,
    /// Of the whole recording.
    pub metric_total: Weight,
    pub raw: Vec<Weight>,
    pub blamed_samples: Vec<f64>,
    pub blamed_period: Vec<f64>,
    /// Samples that were caused in a function that this one called, and arrived after its return. They stay
    /// on the instruction after the call.
    pub from_callees: f64,
}

impl Heat {
    /// `raw` are all the samples, and `skidded` those of them that the hardware did not mark as exact.
    pub(crate) fn new(
        metric: Metric,
        metric_total: Weight,
        raw: Vec<Weight>,
        skidded: &[Weight],
        model: &Model<'_>,
    ) -> Self {
        let exact = || raw.iter().zip(skidded).map(|(&all, &late)| all - late);
        let mut heat = Self {
            metric,
            skid: model.skid,
            total: raw.iter().copied().sum(),
            metric_total,
            blamed_samples: exact().map(|weight| weight.samples as f64).collect(),
            blamed_period: exact().map(|weight| weight.period as f64).collect(),
            from_callees: 0.0,
            raw,
        };
        for (sampled, weight) in skidded.iter().enumerate().filter(|(_, weight)| weight.samples != 0) {
            for cause in model.causes(sampled) {
                heat.blamed_samples[cause.instruction] += cause.share * weight.samples as f64;
                heat.blamed_period[cause.instruction] += cause.share * weight.period as f64;
                if cause.is_in_callee {
                    heat.from_callees += cause.share * weight.samples as f64;
                }
            }
        }
        heat
    }

    /// The share of the samples, in percent, that blame puts on other instructions than the kernel did.
    pub fn moved(&self) -> f64 {
        let gains =
            self.raw.iter().zip(&self.blamed_samples).map(|(raw, blamed)| (blamed - raw.samples as f64).max(0.0));
        100.0 * gains.sum::<f64>() / self.total.samples.max(1) as f64
    }

    pub fn most_sampled(&self) -> usize {
        (0..self.raw.len()).min_by_key(|&index| Reverse(self.raw[index])).unwrap_or(0)
    }

    pub fn most_blamed(&self) -> usize {
        (0..self.raw.len()).min_by(|&a, &b| self.blamed_period[b].total_cmp(&self.blamed_period[a])).unwrap_or(0)
    }
}
