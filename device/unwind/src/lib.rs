//! One unwinder for arm64, ARM, x86-64 and x86. It reads a copy of the stack, never a process.
//!
//! [`Tables`] turns an address into a rule, `step` applies one, and [`Unwinder`] goes from frame to frame.
//! Every stack ends with an [`End`].

mod bare;
mod cfi;
mod code;
mod end;
mod exidx;
mod expression;
mod frame;
mod frame_sections;
mod instructions;
mod last_stack;
mod registers;
mod return_probes;
mod rules;
mod signal;
mod sleeper;
mod stack;
mod step;
mod tables;
mod thumb;
mod unwinder;

pub use code::Modules;
pub use end::{Doubt, End};
pub use frame::{Frame, FrameKind};
pub use frame_sections::{FrameDescription, unpack as unpack_section};
pub use registers::{FRAME_REGISTERS_MASK, LINK_REGISTER_MASK, Registers, sample_mask};
pub use return_probes::ProbedCalls;
pub use sleeper::unwind_sleeper;
pub use tables::Tables;
pub use unwinder::{MAX_DEPTH, SkippedCaller, StackCopy, Unwinder};
