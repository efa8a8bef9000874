//! kprobes and uprobes: their syntax, where they go, and their place in tracefs.

mod files;
mod locate;
mod registry;
mod slowdown;
pub mod syntax;
mod transient;

pub use files::{find_file, mapped_files};
pub use locate::{ProbedFile, Site, function_names, no_such_function, sites};
pub use registry::{Defined, Registry};
pub use slowdown::slowdown;
pub use transient::Transient;
