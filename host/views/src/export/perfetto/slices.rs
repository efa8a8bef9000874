//! What lasts for a time: the functions on a thread's stack with its state below them, and timed calls.

use std::io;

use dp_profile::aggregate::Paths;
use dp_profile::{Moment, Profile, State};
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::messages::{
    InternedData, InternedString, TYPE_SLICE_BEGIN, TYPE_SLICE_END, TracePacket, TrackDescriptor, TrackEvent,
};
use super::trace::{Trace, TrackId};
use crate::export::request::{Request, calls_by_thread, state_of};

/// The `iid` of a slice's name. The states come first, then the functions, then the timed calls.
#[derive(Clone, Copy, PartialEq, Eq)]
struct NameId(u64);

impl NameId {
    fn of_state(state: State) -> Self {
        Self(1 + state as u64)
    }

    fn of_function(number: usize) -> Self {
        Self((1 + State::ALL.len() + number) as u64)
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
#[derive(Default)]
struct OpenSlices {
    /// Outermost first.
    names: Vec<NameId>,
    /// They last at least until then.
    until: u64,
}

impl OpenSlices {
    fn end_all_but(&mut self, kept: usize, trace: &mut Trace<'_>, track: TrackId) -> io::Result<()> {
        self.names.drain(kept..).try_for_each(|_| end(trace, track, self.until))
    }

    /// A slice goes on for as long as one stretch after another has it, with no gap between them.
    fn extend(
        &mut self,
        moment: Moment<'_>,
        names: &[NameId],
        trace: &mut Trace<'_>,
        track: TrackId,
    ) -> io::Result<()> {
        let mut shared = 0;
        if moment.time <= self.until {
            shared = self.names.iter().zip(names).take_while(|(open, next)| open == next).count();
        }
        self.end_all_but(shared, trace, track)?;
        let start = moment.time.max(self.until);
        for &name in &names[shared..] {
            begin(trace, track, start, name)?;
            self.names.push(name);
        }
        self.until = start.max(moment.time.saturating_add(moment.period));
        Ok(())
    }
}

pub(super) fn write_wall_clock(request: &Request<'_>, trace: &mut Trace<'_>) -> io::Result<()> {
    let profile = request.profile;
    for state in State::ALL {
        define(trace, NameId::of_state(state), format!("[{}]", state.name()))?;
    }
    let paths = Paths::new(profile, request.shape);
    let mut is_defined = vec![false; profile.functions().len()];
    let mut threads = IndexMap::<TrackId, OpenSlices, FxBuildHasher>::default();
    let mut names = Vec::new();
    for moment in profile.moments_of(request.event) {
        names.clear();
        names.extend(state_of(profile, moment.origin).map(NameId::of_state));
        for step in paths.steps(paths.of(moment.origin.stack)) {
            let number = step.function.0 as usize;
            if !std::mem::replace(&mut is_defined[number], true) {
                define(trace, NameId::of_function(number), profile.function(step.function).label().into())?;
            }
            names.push(NameId::of_function(number));
        }
        names.reverse();
        let track = trace.track_of(profile.thread(moment.origin.thread))?;
        threads.entry(track).or_default().extend(moment, &names, trace, track)?;
    }
    threads.into_iter().try_for_each(|(track, mut open)| open.end_all_but(0, trace, track))
}

/// Slices on one track must nest, so each name has a track of its own below each thread.
pub(super) fn write_calls(profile: &Profile, trace: &mut Trace<'_>) -> io::Result<()> {
    for (number, calls) in profile.calls.iter().enumerate() {
        let name = NameId::of_calls(profile, number);
        define(trace, name, calls.name.clone())?;
        let timed = calls_by_thread(profile, calls);
        for of_thread in timed.chunk_by(|a, b| profile.thread(a.thread).tid == profile.thread(b.thread).tid) {
            let parent_uuid = trace.track_of(profile.thread(of_thread[0].thread))?.0;
            let name_of_track = format!("Calls of {}", calls.name);
            let track = trace.add_track(TrackDescriptor { name: name_of_track, parent_uuid, ..Default::default() })?;
            for call in of_thread {
                begin(trace, track, call.start, name)?;
                end(trace, track, call.start.saturating_add(call.duration))?;
            }
        }
    }
    Ok(())
}
