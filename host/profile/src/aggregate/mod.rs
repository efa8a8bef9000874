//! Sums over a [`Profile`](crate::Profile): stacks as function paths, tables of rows, and call trees.

mod diff;
mod paths;
mod table;
mod tree;

pub use diff::{Change, compare};
pub use paths::{Shape, Step, folded};
pub use table::{Filter, Key, Query, Row, Table};
pub use tree::{Node, Order};
