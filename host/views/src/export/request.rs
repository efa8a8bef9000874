//! What every format is written from.

use dp_analysis::{Criteria, Selection, Shape};
use dp_annotate::{Sources, Syntax};
use dp_profile::{Metric, State};

/// The selected samples or stretches of one metric, and how their stacks and code are to be shown.
pub struct Request<'a> {
    pub selection: &'a Selection<'a>,
    pub metric: Metric,
    pub shape: Shape,
    pub syntax: Syntax,
    pub sources: &'a mut Sources,
}

impl Request<'_> {
    pub(super) fn event_name(&self) -> &str {
        self.selection.name_of(self.metric)
    }
}

/// Wall-clock time is in one of the states or, where records were lost, in none that is known.
pub(super) const STATES: [Option<State>; 5] =
    [Some(State::Running), Some(State::Runnable), Some(State::Sleeping), Some(State::Blocked), None];

/// The place of `state` in [`STATES`].
pub(super) fn state_index(state: Option<State>) -> usize {
    state.map_or(State::ALL.len(), |state| state as usize)
}

pub(super) fn is_filtered(selection: &Selection<'_>) -> bool {
    *selection.criteria() != Criteria::default()
}
