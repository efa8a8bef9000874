//! The perf.data format, as Linux perf, simpleperf and droidperf write it. No system calls: the
//! reader borrows from a byte slice, and the writer takes any seekable stream.

pub mod attr;
mod bytes;
mod error;
mod events;
pub mod features;
mod file;
mod header;
mod order;
mod protobuf;
pub mod record;
mod sample;
pub mod stream;
pub mod tracing;
mod writer;

pub use attr::Attr;
pub use bytes::{Cursor, Put, Words};
pub use error::Error;
pub use events::{Event, Events};
pub use file::{Damage, PerfFile, Records};
pub use header::{Dialect, Header};
pub use order::Sorter;
pub use record::{Raw, Record};
pub use sample::{Sample, UserRegisters};
pub use writer::Writer;
