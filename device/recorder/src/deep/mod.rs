//! How large the copies of stacks are, and how to get the rest of a stack that is deeper.

mod joiner;
mod live;
mod sizing;

pub use joiner::{Doubts, Sampled, Verdict, confirm};
pub use live::LiveStacks;
pub use sizing::{Fit, SMALL_COPY, Sizing};
