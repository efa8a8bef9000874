//! What a [`Profile`] is made of.

mod context;
mod cpus;
mod detail;
mod functions;
mod naming;
mod numbering;
mod operations;
mod origin;
mod plumbing;
mod profile;
mod stacks;
mod tally;
mod thread;
mod weight;

pub(crate) use context::ANONYMOUS_MEMORY;
pub use context::{Context, ContextId, Served, Value};
pub use cpus::{Cpu, CpuSwitch, Frequency};
pub use detail::Detail;
pub use dp_art::method_name;
pub(crate) use functions::Functions;
pub use functions::{Function, FunctionId, FunctionKind, Tier};
pub use naming::Frame;
pub(crate) use naming::Names;
pub use numbering::{Firsts, Numbering};
pub use operations::{Ending, Kind, KindId, Method, Operation, Request, Service, Subject, Target, TextId, Undelivered};
pub use origin::{Metric, Origin};
pub use plumbing::ArtRole;
pub use profile::{Profile, Span};
pub(crate) use stacks::Stacks;
pub use stacks::{FrameId, StackNode};
pub use tally::{Moment, Tally};
pub use thread::{Process, ProcessId, Thread};
pub use weight::{Weight, percent};
