//! Takes back the joins that the rest of a recording has put in doubt.
//!
//! The recorder completes a deep stack by what it knows at that moment. If a second route to one of the
//! borrowed frames shows only later, it notes that frame in the file's header.

use dp_perfdata::features::meta;
use dp_perfdata::{Header, Sample};
use dp_symbols::{Machine, PackedLocation, RuntimeAddress};
use dp_unwind::{Doubt, End};
use rustc_hash::FxHashMap;

/// By thread.
#[derive(Default)]
pub(super) struct Doubts(FxHashMap<i32, Vec<Doubt>>);

fn parse(entry: &str) -> Option<(i32, Doubt)> {
    let mut fields = entry.split(':');
    let thread = fields.next()?.parse().ok()?;
    let callers = fields.next()?.parse().ok()?;
    let address = RuntimeAddress(fields.next()?.parse().ok()?);
    Some((thread, Doubt { address, callers }))
}

impl Doubts {
    pub fn of(header: &Header) -> Self {
        let mut doubts = Self::default();
        let entries = header.meta.get(meta::DOUBTS).map_or("", String::as_str).split(' ');
        for (thread, doubt) in entries.filter_map(parse) {
            doubts.0.entry(thread).or_default().push(doubt);
        }
        doubts
    }

    /// Cuts a joined stack where its route is in doubt, and returns how it then ends.
    pub fn review(&self, sample: &Sample<'_>, frames: &mut Vec<PackedLocation>, machine: &mut Machine) -> End {
        let mut certain: Option<usize> = None;
        for doubt in self.0.get(&sample.tid).into_iter().flatten() {
            if let Some(index) = frames.len().checked_sub(usize::from(doubt.callers) + 1)
                && frames[index].unpack() == machine.locate(sample.pid, doubt.address, false)
            {
                certain = Some(certain.map_or(index, |other| other.min(index)));
            }
        }
        let Some(outermost) = certain else { return End::Joined };
        frames.truncate(outermost + 1);
        End::StackCopy
    }
}
