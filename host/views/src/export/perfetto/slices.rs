//! What lasts for a time: the functions on a thread's stack with its state below them, and operations.

use std::io;

use dp_analysis::{Paths, Selection};
use dp_profile::{Moment, Profile, State, Subject};
use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxBuildHasher;

use super::messages::{
    InternedData, InternedString, TYPE_SLICE_BEGIN, TYPE_SLICE_END, TracePacket, TrackDescriptor, TrackEvent,
};
use super::trace::{Trace, TrackId};
use crate::export::request::{Request, STATES, state_index};

/// Perfetto drops slices that are deeper, and their ends would close outer ones.
const DEEPEST: usize = 500;

/// The `iid` of a slice's name. The states come first, then the functions, then the operations.
#[derive(Clone, Copy, PartialEq, Eq)]
struct NameId(u64);

impl NameId {
    fn of_state(state: Option<State>) -> Self {
        Self(1 + state_index(state) as u64)
    }

    fn of_function(number: usize) -> Self {
        Self((1 + STATES.len() + number) as u64)
    }

    fn of_operations(profile: &Profile, number: usize) -> Self {
        Self::of_function(profile.functions().len() + number)
    }
}

fn define(trace: &mut Trace<'_>, name: NameId, text: String) -> io::Result<()> {
    let names = InternedData { event_names: vec![InternedString { iid: name.0, text }], ..InternedData::default() };
    trace.write(TracePacket { interned_data: Some(names), ..TracePacket::default() })
}

fn begin(trace: &mut Trace<'_>, track: TrackId, time: u64, name: NameId) -> io::Result<()> {
    let event = TrackEvent { r#type: TYPE_SLICE_BEGIN, name_iid: name.0, track_uuid: track.0 };
    trace.write(TracePacket { timestamp: Some(time), track_event: Some(event), ..TracePacket::default() })
}

fn end(trace: &mut Trace<'_>, track: TrackId, time: u64) -> io::Result<()> {
    let event = TrackEvent { r#type: TYPE_SLICE_END, name_iid: 0, track_uuid: track.0 };
    trace.write(TracePacket { timestamp: Some(time), track_event: Some(event), ..TracePacket::default() })
}

/// The slices of one thread that have begun and not ended.
struct OpenSlices {
    track: TrackId,
    /// Outermost first.
    names: Vec<NameId>,
    /// They last at least until then.
    until: u64,
}

impl OpenSlices {
    fn count_shared(&self, names: &[NameId]) -> usize {
        self.names.iter().zip(names).take_while(|(open, next)| open == next).count()
    }

    fn end_all_but(&mut self, kept: usize, trace: &mut Trace<'_>) -> io::Result<()> {
        self.names.drain(kept..).try_for_each(|_| end(trace, self.track, self.until))
    }

    /// Goes on until `time` with these slices, keeping those that are open already.
    fn go_on(&mut self, names: &[NameId], time: u64, trace: &mut Trace<'_>) -> io::Result<()> {
        if time <= self.until {
            return Ok(());
        }
        let shared = self.count_shared(names);
        self.end_all_but(shared, trace)?;
        for &name in &names[shared..] {
            begin(trace, self.track, self.until, name)?;
            self.names.push(name);
        }
        self.until = time;
        Ok(())
    }
}

pub(super) fn write_wall_clock(request: &Request<'_>, trace: &mut Trace<'_>) -> io::Result<()> {
    let selection = request.selection;
    for state in STATES {
        define(trace, NameId::of_state(state), format!("[{}]", State::name_or_unknown(state)))?;
    }
    let paths = Paths::new(selection, request.shape);
    let mut is_defined = vec![false; selection.functions().len()];
    let mut threads = IndexMap::<TrackId, OpenSlices, FxBuildHasher>::default();
    let mut names = Vec::new();
    for Moment { origin, time, period, .. } in selection.moments(request.metric) {
        names.clear();
        names.push(NameId::of_state(selection.state_of(origin)));
        for step in paths.steps(paths.of(origin.stack)) {
            let number = step.function.0 as usize;
            if !std::mem::replace(&mut is_defined[number], true) {
                define(trace, NameId::of_function(number), selection.function(step.function).label().into())?;
            }
            names.push(NameId::of_function(number));
        }
        // The outermost callers make way, so that the sampled function and the state stay.
        names.truncate(DEEPEST);
        names.reverse();

        let track = trace.track_of(origin.thread)?;
        let open = threads.entry(track).or_insert(OpenSlices { track, names: Vec::new(), until: time });
        open.go_on(&[], time, trace)?;
        open.go_on(&names, time.saturating_add(period), trace)?;
    }
    threads.into_values().try_for_each(|mut open| open.end_all_but(0, trace))
}

/// Slices on one track must nest. A thread's nested sections share one, each other name has its own below each thread,
/// and what overlaps there goes to one more.
pub(super) fn write_operations(selection: &Selection<'_>, trace: &mut Trace<'_>) -> io::Result<()> {
    let mut names = IndexSet::<&str, FxBuildHasher>::default();
    // By thread and title: each track, with the ends of its open slices.
    let mut lanes = IndexMap::<_, Vec<(TrackId, Vec<u64>)>, FxBuildHasher>::default();
    for operation in selection.profile.operations.iter().filter(|operation| selection.has_operation(operation)) {
        let label = selection.label_of(operation);
        let (number, is_new) = names.insert_full(label);
        let name = NameId::of_operations(selection, number);
        if is_new {
            define(trace, name, label.into())?;
        }
        let kind = selection.kind(operation.kind);
        let title = match kind.subject {
            Subject::Section(_) if kind.is_async() => kind.name.clone(),
            Subject::Section(_) => "Sections".into(),
            _ => format!("Calls of {}", kind.name),
        };
        let times = selection.recorded_times(operation);
        let lanes = lanes.entry((operation.thread, title.clone())).or_default();
        lanes.iter_mut().for_each(|(_, ends)| ends.retain(|&end| end > times.start));
        let free =
            lanes.iter().position(|(_, ends)| ends.len() < DEEPEST && ends.last().is_none_or(|&end| end >= times.end));
        if free.is_none() {
            let parent_uuid = trace.track_of(operation.thread)?.0;
            let track = trace.add_track(TrackDescriptor { name: title, parent_uuid, ..Default::default() })?;
            lanes.push((track, Vec::new()));
        }
        let lane = free.unwrap_or(lanes.len() - 1);
        let (track, ends) = &mut lanes[lane];
        ends.push(times.end);
        begin(trace, *track, times.start, name)?;
        end(trace, *track, times.end)?;
    }
    Ok(())
}
