//! Firefox Profiler's processed format. It is a timeline, so it takes each sample.

use std::io::{self, BufWriter, Write};
use std::time::{Duration, UNIX_EPOCH};

use dp_analysis::{PathId, Paths, Selection};
use dp_perfdata::features::meta;
use dp_profile::{FunctionId, Metric, Moment, ProcessId, Profile, State, Thread};
use fxprof_processed_profile::{
    CategoryColor, CategoryHandle, CpuDelta, Frame, FrameFlags, FrameHandle, FrameInfo, MarkerFieldFlags,
    MarkerFieldFormat, MarkerLocations, MarkerTiming, ProcessHandle, SamplingInterval, StackHandle, StaticSchemaMarker,
    StaticSchemaMarkerField, StringHandle, ThreadHandle, Timestamp,
};
use rustc_hash::FxHashMap;

use super::request::Request;

const USUAL_INTERVAL: u64 = 1_000_000;
/// About this many samples at most come of cutting long stretches up.
const MOST_PARTS: u64 = 200_000;
const MICROSECOND: f64 = 1000.0;
const STATE_COLOURS: [CategoryColor; State::ALL.len()] =
    [CategoryColor::Green, CategoryColor::Yellow, CategoryColor::LightBlue, CategoryColor::Red];

/// The median time from one sample of a thread to its next.
fn interval(selection: &Selection<'_>, metric: Metric) -> u64 {
    let mut latest = vec![None; selection.threads.len()];
    let mut gaps = Vec::new();
    for moment in selection.moments(metric) {
        if let Some(previous) = latest[moment.origin.thread.0 as usize].replace(moment.time)
            && moment.time > previous
        {
            gaps.push(moment.time - previous);
        }
    }
    let middle = gaps.len() / 2;
    if gaps.is_empty() { USUAL_INTERVAL } else { *gaps.select_nth_unstable(middle).1 }
}

/// The viewer selects samples by their times alone, so a long stretch must be many.
fn parts(moment: Moment<'_>, longest: u64) -> impl Iterator<Item = Moment<'_>> {
    (0..moment.duration().div_ceil(longest).max(1)).map(move |index| match moment.duration() {
        0 => moment,
        length => {
            let before = index * longest;
            Moment { time: moment.time.saturating_add(before), period: longest.min(length - before), ..moment }
        }
    })
}

/// The format's weights are whole numbers. What rounding takes from one sample goes to the next.
struct Weigher {
    /// The period that weighs 1.
    unit: f64,
    owed: f64,
}

impl Weigher {
    fn weigh(&mut self, period: u64) -> i32 {
        let weight = self.owed + period as f64 / self.unit;
        self.owed = weight.fract();
        weight as i32
    }
}

/// An operation, as the viewer's marker chart has it. Each kind is a row there.
struct OperationMarker {
    kind: StringHandle,
    label: StringHandle,
}

impl StaticSchemaMarker for OperationMarker {
    const UNIQUE_MARKER_TYPE_NAME: &'static str = "Operation";
    const LOCATIONS: MarkerLocations = MarkerLocations::MARKER_CHART.union(MarkerLocations::MARKER_TABLE);
    const CHART_LABEL: Option<&'static str> = Some("{marker.data.label}");
    const TABLE_LABEL: Option<&'static str> = Self::CHART_LABEL;
    const FIELDS: &'static [StaticSchemaMarkerField] = &[StaticSchemaMarkerField {
        key: "label",
        label: "Name",
        format: MarkerFieldFormat::String,
        flags: MarkerFieldFlags::SEARCHABLE,
    }];

    fn name(&self, _: &mut fxprof_processed_profile::Profile) -> StringHandle {
        self.kind
    }

    fn category(&self, _: &mut fxprof_processed_profile::Profile) -> CategoryHandle {
        CategoryHandle::OTHER
    }

    fn string_field_value(&self, _: u32) -> StringHandle {
        self.label
    }

    fn number_field_value(&self, _: u32) -> f64 {
        0.0
    }
}

/// One thread of the file, whose frames and stacks are its own. A state gives its colour to a whole stack.
struct Track {
    handle: ThreadHandle,
    latest_time: u64,
    frames: FxHashMap<(FunctionId, Option<State>), FrameHandle>,
    stacks: FxHashMap<(PathId, Option<State>), StackHandle>,
}

/// The file while it is built.
struct Builder<'a> {
    profile: &'a Profile,
    paths: Paths,
    file: fxprof_processed_profile::Profile,
    user: CategoryHandle,
    kernel: CategoryHandle,
    /// Empty but for wall-clock time.
    states: Vec<CategoryHandle>,
    processes: FxHashMap<ProcessId, ProcessHandle>,
}

impl<'a> Builder<'a> {
    fn new(request: &Request<'a>, interval: u64) -> Self {
        let seconds = request.selection.library.header.meta.get(meta::TIMESTAMP).and_then(|it| it.parse::<u32>().ok());
        let started = UNIX_EPOCH + Duration::from_secs(seconds.unwrap_or(0).into());
        let unit = if request.metric.is_wall_clock() { " (a sample is a microsecond)" } else { "" };
        let title = format!("{}{unit}", request.event_name());
        let mut file =
            fxprof_processed_profile::Profile::new(&title, started.into(), SamplingInterval::from_nanos(interval));
        let user = file.add_category("User", CategoryColor::Yellow);
        let kernel = file.add_category("Kernel", CategoryColor::Orange);
        let mut states = Vec::new();
        if request.metric.is_wall_clock() {
            for (state, colour) in State::ALL.into_iter().zip(STATE_COLOURS) {
                states.push(file.add_category(state.name(), colour));
            }
        }
        let paths = Paths::new(request.selection, request.shape);
        Self { profile: request.selection, paths, file, user, kernel, states, processes: FxHashMap::default() }
    }

    fn add_track(&mut self, thread: &Thread, start: Timestamp) -> Track {
        let add_process =
            || self.file.add_process(&self.profile.process(thread.process).name, thread.pid as u32, start);
        let process = *self.processes.entry(thread.process).or_insert_with(add_process);
        let handle = self.file.add_thread(process, thread.tid as u32, start, thread.pid == thread.tid);
        self.file.set_thread_name(handle, &thread.comm);
        Track { handle, latest_time: 0, frames: FxHashMap::default(), stacks: FxHashMap::default() }
    }

    fn frame(&mut self, track: &mut Track, id: FunctionId, state: Option<State>) -> FrameHandle {
        *track.frames.entry((id, state)).or_insert_with(|| {
            let function = self.profile.function(id);
            let category = match state.and_then(|state| self.states.get(state as usize)) {
                Some(&of_state) => of_state,
                None if function.in_kernel => self.kernel,
                None => self.user,
            };
            let frame = Frame::Label(self.file.intern_string(function.label()));
            let info = FrameInfo { frame, category_pair: category.into(), flags: FrameFlags::empty() };
            self.file.intern_frame(track.handle, info)
        })
    }

    fn stack(&mut self, track: &mut Track, mut path: PathId, state: Option<State>) -> Option<StackHandle> {
        let mut fresh = Vec::new();
        let mut stack = None;
        while let Some(step) = self.paths.step(path) {
            stack = track.stacks.get(&(path, state)).copied();
            if stack.is_some() {
                break;
            }
            fresh.push((path, step.function));
            path = step.callers;
        }
        for (path, function) in fresh.into_iter().rev() {
            let frame = self.frame(track, function, state);
            let inner = self.file.intern_stack(track.handle, stack, frame);
            track.stacks.insert((path, state), inner);
            stack = Some(inner);
        }
        stack
    }
}

pub(super) fn write(request: &mut Request<'_>, out: &mut dyn Write) -> io::Result<()> {
    let selection = request.selection;
    let interval = interval(selection, request.metric);
    let first_time = selection.span.map_or(0, |span| span.first);
    let timestamp = |time: u64| Timestamp::from_nanos_since_reference(time.saturating_sub(first_time));
    let total = selection.total(request.metric);
    let mean_period = total.period.max(1) as f64 / total.samples.max(1) as f64;
    let mut weigher =
        Weigher { unit: if request.metric.is_wall_clock() { MICROSECOND } else { mean_period }, owed: 0.5 };

    let mut builder = Builder::new(request, interval);
    let mut tracks = FxHashMap::default();
    let longest = USUAL_INTERVAL.max(total.period / MOST_PARTS);
    for Moment { origin, time, period, .. } in selection.moments(request.metric).flat_map(|it| parts(it, longest)) {
        let thread = selection.thread(origin.thread);
        let track = tracks.entry(origin.thread).or_insert_with(|| builder.add_track(thread, timestamp(time)));
        let state = selection.state_of(origin);
        // The viewer spreads a sample's CPU time over the time since the sample before.
        let end = if request.metric.is_wall_clock() { time.saturating_add(period) } else { time };
        let cpu_time = if request.metric.is_wall_clock() && state != Some(State::Running) {
            0
        } else if selection.counts_time(request.metric) {
            period
        } else {
            // Other events do not say, but a thread that is sampled at the usual pace has run all the while.
            interval.min(end.saturating_sub(track.latest_time))
        };
        track.latest_time = end;
        let path = builder.paths.of(origin.stack);
        let stack = builder.stack(track, path, state);
        let weight = weigher.weigh(period);
        builder.file.add_sample(track.handle, timestamp(end), stack, CpuDelta::from_nanos(cpu_time), weight);
    }
    for operation in selection.operations.iter().filter(|operation| selection.has_operation(operation)) {
        let times = selection.recorded_times(operation);
        let add_track = || builder.add_track(selection.thread(operation.thread), timestamp(times.start));
        let thread = tracks.entry(operation.thread).or_insert_with(add_track).handle;
        let [kind, label] = [&selection.kind(operation.kind).name, selection.label_of(operation)]
            .map(|it| builder.file.intern_string(it));
        let timing = MarkerTiming::Interval(timestamp(times.start), timestamp(times.end));
        builder.file.add_marker(thread, timing, OperationMarker { kind, label });
    }
    // serde_json writes a few bytes at a time, which is slow through `dyn`.
    let mut out = BufWriter::with_capacity(1 << 16, out);
    serde_json::to_writer(&mut out, &builder.file)?;
    out.flush()
}
