//! What has changed between two sets of runs, and whether that is more than noise.
//!
//! Each run is summed into a `side`. `comparison` matches their rows, and gives each change an `interval`: from the spread
//! of the runs or, with one run, from the `noise` of sampling. The `gate` turns intervals into a verdict.

mod comparison;
mod conditions;
mod gate;
mod growth;
mod interval;
mod names;
mod noise;
mod side;
#[cfg(test)]
mod tests;

pub use comparison::{Change, Comparison};
pub use conditions::Conditions;
pub use gate::{Judgement, Verdict, judge};
pub use growth::{CauseTimes, Grown, Percentile};
pub use interval::{Interval, Mean};
pub use names::stable_name;
pub use noise::{Measure, noise};
pub use side::{Nature, Side};
