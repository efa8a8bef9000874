//! What every format is written from.

use dp_annotate::{Sources, Syntax};
use dp_profile::aggregate::Shape;
use dp_profile::{Calls, Origin, Profile, Selection, State, TimedCall, Waker};

/// The selected samples of one event, and how their stacks and code are to be shown.
pub struct Request<'a> {
    pub profile: &'a Profile,
    pub event: usize,
    pub shape: Shape,
    pub syntax: Syntax,
    pub sources: &'a mut Sources,
}

impl Request<'_> {
    pub(super) fn event_name(&self) -> &str {
        &self.profile.events()[self.event].name
    }

    pub(super) fn is_wall_clock(&self) -> bool {
        self.profile.wall_event == Some(self.event)
    }
}

/// Whether an event's periods are nanoseconds.
pub(super) fn counts_time(profile: &Profile, event: usize) -> bool {
    profile.wall_event == Some(event) || profile.events()[event].attr.is_clock()
}

/// Wall-clock time is in one of the states or, where records were lost, in none that is known.
pub(super) const STATES: [Option<State>; 5] =
    [Some(State::Running), Some(State::Runnable), Some(State::Sleeping), Some(State::Blocked), None];

/// The place of `state` in [`STATES`].
pub(super) fn state_index(state: Option<State>) -> usize {
    state.map_or(State::ALL.len(), |state| state as usize)
}

pub(super) fn state_name(state: Option<State>) -> &'static str {
    state.map_or("unknown", State::name)
}

/// Only samples of wall-clock time have one.
pub(super) fn state_of(profile: &Profile, origin: &Origin) -> Option<State> {
    profile.context(origin.context).state
}

pub(super) fn is_filtered(profile: &Profile) -> bool {
    *profile.selection() != Selection::default()
}

pub(super) fn waker_name(profile: &Profile, waker: Waker) -> &str {
    match waker {
        Waker::Interrupt => "[interrupt]",
        Waker::Thread { thread, .. } => &profile.thread(thread).comm,
    }
}

/// The selected calls, by thread and then by start.
pub(super) fn calls_by_thread(profile: &Profile, calls: &Calls) -> Vec<TimedCall> {
    let mut selected: Vec<_> = calls.selected_in(profile).copied().collect();
    selected.sort_by_key(|call| (profile.thread(call.thread).tid, call.start));
    selected
}
