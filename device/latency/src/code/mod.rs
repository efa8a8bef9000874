//! Just enough of each instruction set to find where the calls of a function start and end.
//!
//! The kernel's own return probes overwrite the return address. That kills or corrupts a process when an exception
//! passes through, when it changes stacks, or when the caller is Thumb code. A probe on an instruction changes
//! nothing, as long as it really is an instruction. So only what control flow is shown to reach is ever reported.

mod a32;
mod a64;
mod callers;
mod exits;
mod file;
mod handlers;
mod step;
mod switches;
mod walk;
mod x86;

pub use callers::CallSite;
pub use exits::{Exits, Import, Return, Transfer};
pub use file::Code;
pub use step::Saved;
pub use walk::{Obstacle, Obstruction};
