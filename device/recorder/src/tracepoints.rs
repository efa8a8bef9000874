//! What the features that record tracepoints of their own have in common.

use dp_events::tracefs::Tracefs;
use dp_events::{Error, Kind, Result, Spec, Targets};
use dp_perfdata::tracing::{self, Format};

use crate::plan::Plan;
use crate::sampling::{Payload, Rate, Sampling};
use crate::traced::FieldTest;

pub const BARE: Sampling = Sampling { rate: Rate::EVERY_EVENT, call_graph: None, payload: Payload::None };
pub const WITH_FIELDS: Sampling = Sampling { payload: Payload::Required, ..BARE };

pub fn tracepoint(name: &str, plan: &mut Plan, targets: &Targets) -> Result<Spec> {
    let spec = plan.resolve(&[(name.to_owned(), None)], targets)?.pop();
    spec.ok_or_else(|| Error::new(Kind::Unsupported, format!("this kernel has no {name}")))
}

/// Finds the fields of a tracepoint with `find`.
pub fn fields<T>(spec: &Spec, find: fn(&Format) -> Option<T>) -> Result<T> {
    let formats = tracing::parse(&Tracefs::find()?.tracing_data(spec.tracepoint.iter())?);
    let found = formats.first().and_then(find);
    found.ok_or_else(|| Error::new(Kind::Other, format!("{} has other fields than droidperf knows", spec.name)))
}

/// Adds a tracepoint with its fields, for every task. Without root, it is taken from the trace buffer, where `test`
/// stands in for its filter.
pub fn add_on_cpus(spec: Spec, test: Option<FieldTest>, plan: &mut Plan, targets: &Targets) -> Result<usize> {
    let spec = Spec { is_cpu_wide: true, is_timing: true, ..spec };
    match plan.add(spec.clone(), WITH_FIELDS, targets) {
        Err(refusal) if refusal.kind == Kind::Denied => plan.add_traced(spec, test),
        added => added,
    }
}
