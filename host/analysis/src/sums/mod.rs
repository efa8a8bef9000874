//! Sums over a [`Selection`](crate::Selection): stacks as paths of functions, tables of rows, and call trees.

mod amounts;
mod branches;
mod bursts;
mod forest;
mod groups;
mod idle;
mod java;
mod key;
mod latency;
mod methods;
mod paths;
mod queues;
mod running_sums;
mod series;
mod shape;
mod spikes;
mod table;
#[cfg(test)]
mod tests;
mod timeline;
mod tree;
mod wait_kind;
mod waits;

pub use amounts::{Amounts, heaviest_first, saturating_sum};
pub use branches::Branch;
pub use dp_latency::Summary as CallSummary;
pub(crate) use groups::Sums;
pub use java::JavaTimes;
pub use key::{Group, Key};
pub use latency::{Calls, calls_by_name};
pub use paths::{PathId, Paths, Step};
pub use queues::{Backlog, FullPool, Load, backlogs, full_pools};
pub use shape::Shape;
pub use spikes::{Spike, spikes};
pub use table::{Query, Row, Table};
pub use timeline::{Quanta, Strip, Timeline, extent};
pub use tree::{Node, Order};
pub use wait_kind::WaitKind;
pub use waits::{Place, Stay, ThreadTimes, Waits, WokenBy};
