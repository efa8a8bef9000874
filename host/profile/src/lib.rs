//! From a recording to a [`Profile`], and from there to tables and call trees.
//!
//! `input` opens the file, `reader` replays its records into interned stacks, `binaries` finds the
//! code and names behind them, and `aggregate` sums them up for the views.

pub mod aggregate;
pub mod binaries;
mod functions;
pub mod input;
mod naming;
mod numbering;
mod profile;
mod quality;
mod reader;
mod stacks;
mod tally;
mod weight;

pub use functions::{Function, FunctionId, FunctionKind};
pub use input::Recording;
pub use naming::Frame;
pub use profile::{Origin, Profile, Thread, ThreadId};
pub use quality::Quality;
pub use reader::{Detail, Observer, Reader};
pub use stacks::StackId;
pub use weight::{Weight, percent};
