//! How a Java program's time divides among ART's ways of running it and its collector.

use dp_profile::{ArtRole, Metric, Origin, State, Tier};

use crate::select::Selection;

/// Parts of names, mangled or not.
const OF_COLLECTOR: [&str; 2] = ["3art2gc9collector", "art::gc::collector"];

/// Periods of one metric. Of wall-clock time, only the running counts.
#[derive(Debug, Default)]
pub struct JavaTimes {
    pub running: u64,
    pub interpreted: u64,
    pub jit: u64,
    pub ahead_of_time: u64,
    pub collector: u64,
}

fn is_in_collector(origin: &Origin, selection: &Selection<'_>) -> bool {
    let mut of_art = selection.functions_of(origin.stack).filter(|it| it.art.is_some());
    of_art.any(|it| OF_COLLECTOR.iter().any(|part| it.raw_name.contains(part)))
}

impl JavaTimes {
    /// `None` for a profile with no Java, or with no stacks to tell the collector by.
    pub fn new(selection: &Selection<'_>, metric: Metric) -> Option<Self> {
        if !selection.has_java() || !selection.has_stacks(metric) {
            return None;
        }
        let mut times = Self::default();
        for (origin, weight) in selection.weights(metric) {
            let context = selection.context(origin.context);
            if metric.is_wall_clock() && context.state != Some(State::Running) {
                continue;
            }
            times.running = times.running.saturating_add(weight.period);
            let function = selection.function(selection.running_frame(origin.stack).function);
            let sum = match function.tier {
                Some(Tier::Interpreted) => &mut times.interpreted,
                Some(Tier::Jit) => &mut times.jit,
                Some(Tier::AheadOfTime) => &mut times.ahead_of_time,
                None if function.art == Some(ArtRole::Interpreter) => &mut times.interpreted,
                None if is_in_collector(origin, selection) => &mut times.collector,
                None => continue,
            };
            *sum = sum.saturating_add(weight.period);
        }
        Some(times)
    }
}
