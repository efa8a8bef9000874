//! The far end of the pipeline.

use dp_events::Result;
use dp_perfdata::{Events, Raw, Record, Sample};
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
    fn sample(&mut self, _event: usize, _sample: &Sample<'_>, _location: Location, _catalog: &mut Catalog) {}
    /// Any other record of the kernel's.
    fn record(&mut self, _events: &Events, _raw: Raw<'_>, _record: &Record<'_>, _catalog: &mut Catalog) {}
    /// The coming round completes the records up to `time`, on the recording's clock.
    fn caught_up_to(&mut self, _time: u64) {}
    /// Operations that began at these times may yet end the recording or, if it `has_stopped`, have done so.
    fn keep_since(&mut self, _starts: Vec<u64>, _has_stopped: bool) {}
    /// Takes the next records. It is called a few times a second, even with none.
    fn round(&mut self, records: &[u8], catalog: &mut Catalog) -> Result<Flow>;
    /// The user has sent SIGUSR2.
    fn snapshot(&mut self, _catalog: &mut Catalog) -> Result<()> {
        Ok(())
    }
}
