//! The parts of perfetto_trace.proto that we write, under their names there. It is proto2, in which a
//! reader can tell a zero from an absent field, so whatever may be zero is `required`.

use prost::Message;

pub const SEQ_INCREMENTAL_STATE_CLEARED: u32 = 1;
pub const SEQ_NEEDS_INCREMENTAL_STATE: u32 = 2;
pub const MODE_KERNEL: u32 = 1;
pub const MODE_USER: u32 = 2;
pub const TYPE_SLICE_BEGIN: u32 = 1;
pub const TYPE_SLICE_END: u32 = 2;

/// A trace is a list of these, each of which holds one thing.
#[derive(Message)]
pub struct TracePacket {
    #[prost(uint64, optional, tag = "8")]
    pub timestamp: Option<u64>,
    #[prost(uint32, tag = "10")]
    pub trusted_packet_sequence_id: u32,
    #[prost(message, optional, tag = "11")]
    pub track_event: Option<TrackEvent>,
    #[prost(message, optional, tag = "12")]
    pub interned_data: Option<InternedData>,
    #[prost(uint32, tag = "13")]
    pub sequence_flags: u32,
    #[prost(message, optional, tag = "59")]
    pub trace_packet_defaults: Option<TracePacketDefaults>,
    #[prost(message, optional, tag = "60")]
    pub track_descriptor: Option<TrackDescriptor>,
    #[prost(message, optional, tag = "66")]
    pub perf_sample: Option<PerfSample>,
}

/// What holds for all later packets.
#[derive(Message)]
pub struct TracePacketDefaults {
    #[prost(message, required, tag = "12")]
    pub perf_sample_defaults: PerfSampleDefaults,
}

/// What holds for all later samples.
#[derive(Message)]
pub struct PerfSampleDefaults {
    #[prost(message, required, tag = "1")]
    pub timebase: Timebase,
}

/// The event that is sampled.
#[derive(Message)]
pub struct Timebase {
    #[prost(string, tag = "10")]
    pub name: String,
}

/// One sample, at its packet's time.
#[derive(Message)]
pub struct PerfSample {
    #[prost(uint32, optional, tag = "1")]
    pub cpu: Option<u32>,
    #[prost(int32, required, tag = "2")]
    pub pid: i32,
    #[prost(int32, required, tag = "3")]
    pub tid: i32,
    #[prost(uint64, tag = "4")]
    pub callstack_iid: u64,
    #[prost(uint32, tag = "5")]
    pub cpu_mode: u32,
    /// The event's count so far.
    #[prost(uint64, required, tag = "6")]
    pub timebase_count: u64,
}

/// A row of the viewer: that of a process or a thread, or one with a name below its parent.
#[derive(Message)]
pub struct TrackDescriptor {
    #[prost(uint64, tag = "1")]
    pub uuid: u64,
    #[prost(string, tag = "2")]
    pub name: String,
    #[prost(message, optional, tag = "3")]
    pub process: Option<ProcessDescriptor>,
    #[prost(message, optional, tag = "4")]
    pub thread: Option<ThreadDescriptor>,
    #[prost(uint64, tag = "5")]
    pub parent_uuid: u64,
}

/// The process that a track stands for.
#[derive(Message)]
pub struct ProcessDescriptor {
    #[prost(int32, required, tag = "1")]
    pub pid: i32,
    #[prost(string, tag = "6")]
    pub process_name: String,
}

/// The thread that a track stands for.
#[derive(Message)]
pub struct ThreadDescriptor {
    #[prost(int32, required, tag = "1")]
    pub pid: i32,
    #[prost(int32, required, tag = "2")]
    pub tid: i32,
    #[prost(string, tag = "5")]
    pub thread_name: String,
}

/// The start or the end of a slice.
#[derive(Message)]
pub struct TrackEvent {
    #[prost(uint32, tag = "9")]
    pub r#type: u32,
    #[prost(uint64, tag = "10")]
    pub name_iid: u64,
    #[prost(uint64, tag = "11")]
    pub track_uuid: u64,
}

/// What later packets name by an `iid`, which is never 0.
#[derive(Message)]
pub struct InternedData {
    #[prost(message, repeated, tag = "2")]
    pub event_names: Vec<InternedString>,
    #[prost(message, repeated, tag = "5")]
    pub function_names: Vec<InternedString>,
    #[prost(message, repeated, tag = "6")]
    pub frames: Vec<Frame>,
    #[prost(message, repeated, tag = "7")]
    pub callstacks: Vec<Callstack>,
    #[prost(message, repeated, tag = "17")]
    pub mapping_paths: Vec<InternedString>,
    #[prost(message, repeated, tag = "19")]
    pub mappings: Vec<Mapping>,
}

/// A text with its `iid`. Also the layout of an `EventName`.
#[derive(Message)]
pub struct InternedString {
    #[prost(uint64, tag = "1")]
    pub iid: u64,
    #[prost(string, required, tag = "2")]
    pub text: String,
}

/// A function in a binary.
#[derive(Message)]
pub struct Frame {
    #[prost(uint64, tag = "1")]
    pub iid: u64,
    #[prost(uint64, tag = "2")]
    pub function_name_id: u64,
    #[prost(uint64, tag = "3")]
    pub mapping_id: u64,
    #[prost(uint64, required, tag = "4")]
    pub rel_pc: u64,
}

/// The frames of a sample.
#[derive(Message)]
pub struct Callstack {
    #[prost(uint64, tag = "1")]
    pub iid: u64,
    /// Outermost first.
    #[prost(uint64, repeated, packed = "false", tag = "2")]
    pub frame_ids: Vec<u64>,
}

/// A binary, by its path.
#[derive(Message)]
pub struct Mapping {
    #[prost(uint64, tag = "1")]
    pub iid: u64,
    /// The reader puts a slash before each.
    #[prost(uint64, repeated, packed = "false", tag = "7")]
    pub path_string_ids: Vec<u64>,
}
