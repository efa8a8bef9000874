//! What lasts for a time: the functions on a thread's stack with its state below them, and timed calls.

use std::io;

use dp_analysis::{Paths, Selection, calls_by_name};
use dp_profile::{Moment, Profile, State};
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::messages::{
    InternedData, InternedString, TYPE_SLICE_BEGIN, TYPE_SLICE_END, TracePacket, TrackDescriptor, TrackEvent,
};
use super::trace::{Trace, TrackId};
use crate::export::request::{Request, STATES, state_index, state_of};

/// The `iid` of a slice's name. The states come first, then the functions, then the timed calls.
#[derive(Clone, Copy, PartialEq, Eq)]
struct NameId(u64);

impl NameId {
    fn of_state(state: Option<State>) -> Self {
        Self(1 + state_index(state) as u64)
    }

    fn of_function(number: usize) -> Self {
        Self((1 + STATES.len() + number) as u64)
    }

    fn of_calls(profile: &Profile, number: usize) -> Self {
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
        names.push(NameId::of_state(state_of(selection, origin)));
        for step in paths.steps(paths.of(origin.stack)) {
            let number = step.function.0 as usize;
            if !std::mem::replace(&mut is_defined[number], true) {
                define(trace, NameId::of_function(number), selection.function(step.function).label().into())?;
            }
            names.push(NameId::of_function(number));
        }
        names.reverse();

        let track = trace.track_of(origin.thread)?;
        let open = threads.entry(track).or_insert(OpenSlices { track, names: Vec::new(), until: time });
        open.go_on(&[], time, trace)?;
        open.go_on(&names, time.saturating_add(period), trace)?;
    }
    threads.into_values().try_for_each(|mut open| open.end_all_but(0, trace))
}

/// Slices on one track must nest, so each name has a track of its own below each thread.
pub(super) fn write_calls(selection: &Selection<'_>, trace: &mut Trace<'_>) -> io::Result<()> {
    for (number, mut calls) in calls_by_name(selection).into_iter().enumerate() {
        let name = NameId::of_calls(selection, number);
        define(trace, name, calls.kind.name.clone())?;
        calls.operations.append(&mut calls.unfinished);
        calls.operations.sort_by_key(|call| (call.thread, call.times.start));
        for of_thread in calls.operations.chunk_by(|a, b| a.thread == b.thread) {
            let parent_uuid = trace.track_of(of_thread[0].thread)?.0;
            let name_of_track = format!("Calls of {}", calls.kind.name);
            let track = trace.add_track(TrackDescriptor { name: name_of_track, parent_uuid, ..Default::default() })?;
            for call in of_thread {
                begin(trace, track, selection.recorded_times(call).start, name)?;
                end(trace, track, call.times.end)?;
            }
        }
    }
    Ok(())
}
