//! `--latency`: puts probes on a function's entry and on its ways out, and follows their hits.

mod cost;
mod files;
mod placing;
mod setup;
mod shape;
mod timer;

pub(crate) use setup::add_events;
