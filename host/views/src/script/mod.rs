//! `script`: each sample as `perf script` prints it.

mod evaluate;
mod expression;
mod fields;
mod frames;
mod printf;
mod samples;
mod trace;

pub use fields::Fields;
pub use samples::{Script, ScriptStyle, TimeBase};
pub use trace::Decoder;
