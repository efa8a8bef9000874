//! Which samples have their level over time judged together.

use dp_profile::{CommId, FunctionId, Metric, Origin, StackId, State};
use rustc_hash::FxHashMap;

use super::idle::{Cause, cause_of};
use crate::select::Selection;

/// The waits that have the same functions outside the kernel. One that was found in /proc may lack the kernel's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct WaitPlace {
    number: usize,
    /// It is for a lock or a reply.
    pub is_hindrance: bool,
}

/// Samples that are judged together. All the threads of one name count as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Series {
    /// All but waits.
    Work,
    WorkOfThreads(CommId),
    WorkIn(FunctionId),
    /// Most waits end in the same few functions, so their callers count too.
    Wait(CommId, WaitPlace),
    /// A thread is preempted anywhere, so its waits for a CPU go together.
    WaitForCpu(CommId),
}

/// Sorts one event's samples into series.
pub(super) struct Sorting<'a> {
    pub selection: &'a Selection<'a>,
    pub metric: Metric,
    places: FxHashMap<StackId, WaitPlace>,
}

impl<'a> Sorting<'a> {
    pub fn new(selection: &'a Selection<'a>, metric: Metric) -> Self {
        let mut by_functions = FxHashMap::default();
        let mut places = FxHashMap::default();
        for origin in selection.stretches.origins() {
            if !matches!(selection.state_of(origin), Some(State::Sleeping | State::Blocked)) {
                continue;
            }
            let mut functions: Vec<_> = selection.frames(origin.stack).map(|frame| frame.function).collect();
            if functions.iter().any(|&function| !selection.function(function).in_kernel) {
                functions.retain(|&function| !selection.function(function).in_kernel);
            }
            let number = by_functions.len();
            let place = by_functions.entry(functions).or_insert_with_key(|functions| {
                let cause = cause_of(functions.iter().map(|&function| selection.function(function)));
                WaitPlace { number, is_hindrance: cause == Cause::Hindrance }
            });
            places.insert(origin.stack, *place);
        }
        Self { selection, metric, places }
    }

    /// The narrowest series that a sample belongs to. `None` for wall-clock time in no known state.
    pub fn series_of(&self, origin: &Origin) -> Option<Series> {
        let comm = origin.comm;
        Some(match self.selection.state_of(origin) {
            None if self.metric.is_wall_clock() => return None,
            None | Some(State::Running) => Series::WorkIn(self.selection.running_frame(origin.stack).function),
            Some(State::Runnable) => Series::WaitForCpu(comm),
            Some(State::Sleeping | State::Blocked) => Series::Wait(comm, *self.places.get(&origin.stack)?),
        })
    }
}
