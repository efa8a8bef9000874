//! Measures what probes cost, by running some of our own code with and without them.

use std::time::Instant;

use crate::Spec;
use crate::open::{Place, open};

const TRIALS: u32 = 5;
const CALLS_A_TRIAL: u32 = 20;

/// In nanoseconds. The quickest trial is the one that nothing else disturbed.
fn time_of_one(exercise: &dyn Fn()) -> u64 {
    let trial = |_| {
        let start = Instant::now();
        (0..CALLS_A_TRIAL).for_each(|_| exercise());
        start.elapsed().as_nanos() as u64 / u64::from(CALLS_A_TRIAL)
    };
    (0..TRIALS).map(trial).min().unwrap_or(0)
}

/// How many nanoseconds longer `exercise` takes while `probes` count in this thread.
pub fn slowdown(probes: &[Spec], exercise: &dyn Fn()) -> Option<u64> {
    let without = time_of_one(exercise);
    let mut events = Vec::new();
    for probe in probes {
        let event = open(probe, 0, Place { tid: Some(0), cpu: None }, None).ok()??;
        event.set_enabled(true);
        events.push(event);
    }
    Some(time_of_one(exercise).saturating_sub(without))
}
