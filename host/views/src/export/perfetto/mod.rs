//! A trace for Perfetto. Samples become callstack samples, as its own profiler writes them. Those have no
//! length, so wall-clock time becomes nested slices on each thread. Operations are slices too.

mod messages;
mod samples;
mod slices;
mod trace;

use std::io::{self, Write};

use super::request::Request;
use trace::Trace;

pub(super) fn write(request: &mut Request<'_>, out: &mut dyn Write) -> io::Result<()> {
    let mut trace = Trace::begin(request.selection, request.event_name(), out)?;
    if request.metric.is_wall_clock() {
        slices::write_wall_clock(request, &mut trace)?;
    } else {
        samples::write(request, &mut trace)?;
    }
    slices::write_operations(request.selection, &mut trace)
}
