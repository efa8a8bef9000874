//! What the commands' flags share. A command's own flags are beside it, in `commands`.

mod groups;
mod values;

pub(crate) use groups::command;
pub use groups::{CODE, FILTER, PLACES, STACKS};
pub use values::{
    duration, duration_flag, ids, input_flag, percentage, prefix_pair, quantum, split_lists, states, symbols,
};
