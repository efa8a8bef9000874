//! One unwinder for arm64, ARM, x86-64 and x86. It reads a copy of the stack, never a process.
//!
//! [`Tables`] turns an address into a rule, [`Unwinder`] caches the rules and applies them, and
//! every stack ends with an [`End`].

mod cfi;
mod end;
mod exidx;
mod frame_pointer;
mod registers;
mod signal;
mod stack;
mod tables;
mod unwinder;

pub use end::End;
pub use registers::{Registers, sample_mask};
pub use tables::Tables;
pub use unwinder::{Frame, MAX_DEPTH, Modules, StackCopy, Unwinder};
