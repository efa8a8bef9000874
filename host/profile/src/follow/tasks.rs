//! How a follower learns whom an id stands for.

use dp_schedule::Runner;

use crate::builder::Builder;
use crate::model::ProcessId;

/// Knows the threads and processes of the recorded machine, as they are at the latest record.
pub(crate) trait Tasks {
    fn runner(&mut self, pid: i32, tid: i32, builder: &mut Builder) -> Runner;
    fn process(&mut self, pid: i32, builder: &mut Builder) -> ProcessId;
}
