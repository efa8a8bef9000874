//! What the commands' flags share. A command's own flags are beside it, in `commands`.

mod groups;
mod values;

pub(crate) use groups::command;
pub use values::{ids, percentage, prefix_pair, split_lists};
