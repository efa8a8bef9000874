//! The command lines of the commands that run on a device. The host reads them too, so that a wrong
//! call fails before any device is touched; nothing here needs Linux.

mod atrace;
mod commands;
pub mod csv;
pub mod decimal;
pub mod duration;
mod flags;
mod help;
pub mod message;
mod parse;
pub mod protocol;
mod recording_values;
pub mod shell;
pub mod spelling;
mod values;

pub use atrace::{Atrace, CATEGORIES};
pub use commands::{COMMANDS, Command, Doctor, List, Probe, Record, Selection, Stat, Top};
pub use flags::Spelling;
pub use parse::{Exit, normalize, parse, without_options};
pub use recording_values::{Clock, SwitchOutput, ZstdLevel};
pub use values::{ByteSize, CallGraph, CpuList, Frequency, Recorder, RingSize, Seconds};
