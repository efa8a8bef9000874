//! The code, names and debug information behind a recording's addresses.
//!
//! A [`Library`] has one [`Module`] for each binary. A module joins what the recording itself says (`stored`)
//! with the [`Files`] that a [`Search`] finds, and reads their DWARF (`debug`) when asked.

mod aidl;
mod bytecode;
mod cache;
mod debug;
mod demangle;
mod diagnosis;
mod files;
mod kernel;
mod library;
mod listed;
mod markers;
mod module;
mod packed;
mod places;
mod proguard;
mod search;
mod stored;
mod twins;

pub use aidl::AidlMethods;
pub use bytecode::Bytecode;
pub use cache::Cache;
pub use debug::{DebugInfo, SourceFile, SourcePlace};
pub use demangle::demangle;
pub use files::{Attempt, Files, Outcome};
pub use library::Library;
pub use markers::Markers;
pub use module::{FunctionCode, Module};
pub use places::on_this_machine;
pub use proguard::ProguardMapping;
pub use search::Search;
