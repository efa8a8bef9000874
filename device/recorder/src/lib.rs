//! The sampling pipeline that `record` and `top` share.
//!
//! `planning` turns flags into a [`Plan`]. The main thread then only drains the rings, in time order
//! (`recorder`, `feed`). A second thread (`worker`) unwinds the samples (`stacks`), notes the
//! binaries that they hit (`catalog`), and hands them to a [`Sink`].
#![cfg(target_os = "linux")]

mod batch;
mod binder;
mod catalog;
mod chosen;
mod conditions;
mod counters;
mod coverage;
mod deep;
mod feed;
mod file_watch;
mod header;
mod java;
mod late_facts;
mod latency;
mod options;
mod output;
mod plan;
mod planning;
mod probe_hits;
mod recorder;
mod recover;
mod running;
mod sampling;
mod screen;
mod sections;
mod sink;
mod stack_tops;
mod stacks;
mod system_call;
mod target_tasks;
mod timings;
mod traced;
mod tracepoints;
mod wall;
mod why;
mod worker;

pub use catalog::{Catalog, PerfMaps, kernel_text_start};
pub use dp_latency::Summary;
pub use header::{early_features, mark_as_local};
pub use options::{Options, Stop};
pub use output::{FileSink, Written};
pub use plan::Plan;
pub use planning::plan;
pub use recorder::Recorder;
pub use recover::describe_unfinished;
pub use sampling::{Payload, Rate, Sampling};
pub use screen::{Screen, Verdict};
pub use sink::{Flow, Sink};
pub use timings::Timings;
pub use worker::{Recorded, Totals};
