//! Measures what probes cost, by running some of our own code with and without them.

use std::os::fd::AsFd;
use std::time::Instant;

use crate::Spec;
use crate::open::{Place, open};
use crate::sys::EventFd;

const ATTEMPTS: u32 = 3;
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

fn has_counted(event: &EventFd) -> bool {
    let mut count = [0; 8];
    nix::unistd::read(event.as_fd(), &mut count).is_ok() && count != [0; 8]
}

/// `None` unless each of the probes is hit.
fn time_with(probes: &[Spec], exercise: &dyn Fn()) -> Option<u64> {
    let mut events = Vec::new();
    for probe in probes {
        let event = open(probe, 0, Place { tid: Some(0), cpu: None }, None).ok()??;
        event.set_enabled(true);
        events.push(event);
    }
    let time = time_of_one(exercise);
    events.iter().all(has_counted).then_some(time)
}

/// How many nanoseconds longer `exercise` takes while `probes` count in this thread. An open probe has been seen not to
/// fire, and would then seem to be free.
pub fn slowdown(probes: &[Spec], exercise: &dyn Fn()) -> Option<u64> {
    let without = time_of_one(exercise);
    (0..ATTEMPTS).find_map(|_| time_with(probes, exercise)).map(|with| with.saturating_sub(without))
}
