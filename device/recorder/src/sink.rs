//! The far end of the pipeline.

use std::time::Instant;

use dp_events::Result;
use dp_perfdata::Sample;
use dp_symbols::Location;

use crate::catalog::Catalog;

/// Whether a sink wants more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Continue,
    Stop,
}

/// Where the records end up.
pub trait Sink {
    fn sample(&mut self, _event: usize, _sample: &Sample<'_>, _location: Location) {}
    fn lost(&mut self, _count: u64) {}
    /// Every sample taken before `moment` has been handed over. That is a round or more ago.
    fn caught_up_to(&mut self, _moment: Instant) {}
    /// Takes the records that are now in order. It is called a few times a second, even with none.
    fn round(&mut self, records: &[u8], catalog: &mut Catalog) -> Result<Flow>;
}
