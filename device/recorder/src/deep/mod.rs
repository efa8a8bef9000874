//! Stacks that are deeper than their copies: when to take larger copies, and how to get the rest.

mod joiner;
mod live;
mod overflows;

pub use joiner::{Doubts, Sampled, Verdict, confirm};
pub use live::LiveStacks;
pub use overflows::Overflows;
