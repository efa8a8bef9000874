//! Just enough of each instruction set to find the ways out of a function.
//!
//! The kernel's own return probes overwrite the return address, which kills a process when an exception passes
//! through, or when the caller is Thumb code. A probe on the return instruction itself changes nothing.

mod arm;
mod exits;
mod step;
mod x86;

pub use exits::{Exits, Import, Return};
