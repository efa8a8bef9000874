//! From flags to a [`Plan`].

use dp_args::Selection;
use dp_events::{Result, Targets};
use dp_perfdata::attr::flag;
use dp_perfdata::features::meta;

use crate::options::Options;
use crate::plan::Plan;
use crate::{binder, chosen, conditions, counters, latency, sections, wall, why};

pub fn plan(asked: &Selection, targets: &Targets, options: Options) -> Result<Plan> {
    let selection = &wall::with_clock(asked, &options);
    let mut plan = Plan::new(options);
    if plan.options.timings.is_none() {
        chosen::add_events(&mut plan, selection, targets)?;
        counters::add_events(&mut plan, selection, targets)?;
    }
    // A feature that needs events of its own adds them here, after the user's, with `Plan::add`.
    wall::add_events(&mut plan, asked, targets)?;
    binder::add_events(&mut plan, targets)?;
    latency::add_events(&mut plan, targets)?;
    sections::add_events(&mut plan, selection, targets)?;
    why::add_events(&mut plan, targets)?;
    if plan.options.is_one_run {
        plan.facts.push((meta::CONDITIONS, conditions::describe(targets)));
    }
    if plan.options.names_data {
        plan.specs[0].attr.flags |= flag::MMAP_DATA;
    }
    Ok(plan)
}
