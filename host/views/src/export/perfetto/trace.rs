//! The trace as a stream of packets, and the tracks that they belong to.

use std::io::{self, Write};

use dp_profile::{ProcessId, Profile, Thread, ThreadId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::messages::{
    PerfSampleDefaults, ProcessDescriptor, SEQ_INCREMENTAL_STATE_CLEARED, SEQ_NEEDS_INCREMENTAL_STATE,
    ThreadDescriptor, Timebase, TracePacket, TracePacketDefaults, TrackDescriptor,
};

const PACKET_TAG: u32 = 1;
const ONLY_SEQUENCE: u32 = 1;

/// A track's `uuid`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct TrackId(pub u64);

/// A trace that is being written.
pub(super) struct Trace<'a> {
    out: &'a mut dyn Write,
    bytes: Vec<u8>,
    track_count: u64,
    profile: &'a Profile,
    thread_tracks: FxHashMap<ThreadId, TrackId>,
    named_processes: FxHashSet<ProcessId>,
}

impl<'a> Trace<'a> {
    pub fn begin(profile: &'a Profile, event_name: &str, out: &'a mut dyn Write) -> io::Result<Self> {
        let (thread_tracks, named_processes) = Default::default();
        let mut trace = Self { out, bytes: Vec::new(), track_count: 0, profile, thread_tracks, named_processes };
        let perf_sample_defaults = PerfSampleDefaults { timebase: Timebase { name: event_name.into() } };
        trace.write(TracePacket {
            sequence_flags: SEQ_INCREMENTAL_STATE_CLEARED,
            trace_packet_defaults: Some(TracePacketDefaults { perf_sample_defaults }),
            ..TracePacket::default()
        })?;
        Ok(trace)
    }

    pub fn write(&mut self, mut packet: TracePacket) -> io::Result<()> {
        packet.trusted_packet_sequence_id = ONLY_SEQUENCE;
        packet.sequence_flags |= SEQ_NEEDS_INCREMENTAL_STATE;
        self.bytes.clear();
        prost::encoding::message::encode(PACKET_TAG, &packet, &mut self.bytes);
        self.out.write_all(&self.bytes)
    }

    pub fn add_track(&mut self, descriptor: TrackDescriptor) -> io::Result<TrackId> {
        self.track_count += 1;
        let track_descriptor = Some(TrackDescriptor { uuid: self.track_count, ..descriptor });
        self.write(TracePacket { track_descriptor, ..TracePacket::default() })?;
        Ok(TrackId(self.track_count))
    }

    /// The thread's own track. The first call for a thread tells the viewer its name and its process.
    pub fn track_of(&mut self, id: ThreadId) -> io::Result<TrackId> {
        if let Some(&track) = self.thread_tracks.get(&id) {
            return Ok(track);
        }
        let &Thread { pid, tid, ref comm, process } = self.profile.thread(id);
        if self.named_processes.insert(process) {
            let descriptor = ProcessDescriptor { pid, process_name: self.profile.process(process).name.clone() };
            self.add_track(TrackDescriptor { process: Some(descriptor), ..TrackDescriptor::default() })?;
        }
        let thread = Some(ThreadDescriptor { pid, tid, thread_name: comm.clone() });
        let track = self.add_track(TrackDescriptor { thread, ..TrackDescriptor::default() })?;
        self.thread_tracks.insert(id, track);
        Ok(track)
    }
}
