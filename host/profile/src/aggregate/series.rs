//! Which samples have their level over time judged together.

use rustc_hash::FxHashMap;

use super::idle::{Cause, cause_of};
use crate::context::State;
use crate::functions::FunctionId;
use crate::origin::Origin;
use crate::profile::Profile;
use crate::stacks::StackId;

/// The waits that have the same functions outside the kernel. One that was found in /proc may lack the kernel's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct WaitPlace {
    number: usize,
    /// It is for a lock or a reply.
    pub is_hindrance: bool,
}

/// Samples that are judged together. A number stands for all the threads of one name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Series {
    /// All but waits.
    Work,
    WorkOfThreads(u32),
    WorkIn(FunctionId),
    /// Most waits end in the same few functions, so their callers count too.
    Wait(u32, WaitPlace),
    /// A thread is preempted anywhere, so its waits for a CPU go together.
    WaitForCpu(u32),
}

/// Sorts one event's samples into series.
pub(super) struct Sorting<'a> {
    pub profile: &'a Profile,
    pub event: usize,
    places: FxHashMap<StackId, WaitPlace>,
}

impl<'a> Sorting<'a> {
    pub fn new(profile: &'a Profile, event: usize) -> Self {
        let mut by_functions = FxHashMap::default();
        let mut places = FxHashMap::default();
        for origin in profile.tally.origins() {
            if !matches!(profile.context(origin.context).state, Some(State::Sleeping | State::Blocked)) {
                continue;
            }
            let mut functions: Vec<_> = profile.frames(origin.stack).map(|frame| frame.function).collect();
            if functions.iter().any(|&function| !profile.function(function).in_kernel) {
                functions.retain(|&function| !profile.function(function).in_kernel);
            }
            let number = by_functions.len();
            let place = by_functions.entry(functions).or_insert_with_key(|functions| {
                let cause = cause_of(functions.iter().map(|&function| profile.function(function)));
                WaitPlace { number, is_hindrance: cause == Cause::Hindrance }
            });
            places.insert(origin.stack, *place);
        }
        Self { profile, event, places }
    }

    pub fn is_wall_clock(&self) -> bool {
        self.profile.wall_event == Some(self.event)
    }

    /// The narrowest series that a sample belongs to. `None` for wall-clock time in no known state.
    pub fn series_of(&self, origin: &Origin) -> Option<Series> {
        let comm = self.profile.thread(origin.thread).comm_number;
        Some(match self.profile.context(origin.context).state {
            None if self.is_wall_clock() => return None,
            None | Some(State::Running) => Series::WorkIn(self.profile.leaf(origin.stack).function),
            Some(State::Runnable) => Series::WaitForCpu(comm),
            Some(State::Sleeping | State::Blocked) => Series::Wait(comm, *self.places.get(&origin.stack)?),
        })
    }
}
