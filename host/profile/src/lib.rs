//! From a recording to a [`Profile`], and from there to tables and call trees.
//!
//! `input` opens the file, `reader` replays its records into interned stacks, `binaries` finds the
//! code and names behind them, `select` narrows the result, and `aggregate` sums it up for the views.

pub mod aggregate;
pub mod binaries;
mod calls;
mod context;
mod demangle;
mod detail;
mod follow;
mod functions;
pub mod input;
mod leaves;
mod naming;
mod numbering;
mod origin;
mod profile;
mod proguard;
mod quality;
mod reader;
mod select;
#[cfg(test)]
mod sketch;
mod stacks;
mod tally;
mod thread;
mod weight;

pub use calls::{Calls, Service, TimedCall};
pub use context::{Context, ContextId, Served, State, Value, Waker};
pub use demangle::demangle;
pub use detail::Detail;
pub use functions::{Function, FunctionId, FunctionKind, Tier};
pub use input::Recording;
pub use naming::Frame;
pub use origin::Origin;
pub use profile::Profile;
pub use proguard::ProguardMapping;
pub use quality::Quality;
pub use reader::{Observer, Reader, why_no_field, why_no_weight};
pub use select::filter::Filter;
pub use select::ranges::{Span, TimeRanges};
pub use select::selection::{Selection, Windows};
pub use stacks::{FrameId, StackId};
pub use tally::Moment;
pub use thread::{Thread, ThreadId};
pub use weight::{Weight, percent};
