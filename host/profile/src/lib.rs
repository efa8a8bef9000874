//! From a recording to a [`Profile`].
//!
//! `input` opens the file, `reader` replays its records, `follow` learns from them what each thread did, and all that
//! goes through a [`Builder`] into the `model`.

mod builder;
mod follow;
pub mod input;
mod model;
mod reader;

pub use builder::Builder;
pub use dp_schedule::{CommId, Runner, StackId, State, ThreadId, Waker};
pub use input::Recording;
pub use model::*;
pub use reader::{LiveReader, Observer, Reader, why_no_field, why_no_weight};
