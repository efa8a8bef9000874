//! kprobes and uprobes: their syntax, where they go, and their place in tracefs.

mod locate;
mod registry;
pub mod syntax;
mod transient;

pub use locate::{Site, find_file, function_names, sites};
pub use registry::{Defined, Registry};
pub use transient::Transient;
