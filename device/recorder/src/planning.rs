//! From flags to a [`Plan`].

use dp_args::Selection;
use dp_events::{Result, Targets};

use crate::chosen;
use crate::plan::Plan;
use crate::wishes::Wishes;

pub fn plan(selection: &Selection, targets: &Targets, wishes: Wishes) -> Result<Plan> {
    let mut plan = Plan::new(wishes);
    chosen::add_events(&mut plan, selection, targets)?;
    // A feature that needs events of its own adds them here, after the user's, with `Plan::add`.
    Ok(plan)
}
