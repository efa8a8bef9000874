//! Follows each thread through the records, to find what no single record says.

mod calls;

pub(crate) use calls::TimedFunctions;
