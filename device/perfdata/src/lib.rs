//! The perf.data format, as Linux perf, simpleperf and droidperf write it. No system calls: the
//! reader borrows from a byte slice, and the writer takes any seekable stream.

pub mod attr;
pub mod binder;
mod bytes;
mod chain;
mod conventions;
mod error;
mod events;
pub mod features;
mod file;
mod header;
mod prefetch;
mod protobuf;
mod raw;
pub mod record;
mod sample;
pub mod scheduling;
pub mod stream;
mod trace_page;
pub mod tracing;
mod writer;

pub use attr::Attr;
pub use bytes::{Cursor, Put, Words};
pub use chain::{Callers, ChainStyle, Link};
pub use conventions::Conventions;
pub use error::Error;
pub use events::{Event, Events, Stamp};
pub use file::{Damage, PerfFile};
pub use header::Header;
pub use prefetch::{CACHE_LINE, prefetch, prefetch_address};
pub use raw::{Raw, Records};
pub use record::Record;
pub use sample::{Sample, UserRegisters};
pub use trace_page::{TraceEvent, TracePage};
pub use writer::Writer;
