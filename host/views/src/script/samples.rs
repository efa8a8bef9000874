//! The line of each sample, and the stack under it.

use std::collections::hash_map::Entry;
use std::io::{self, Write};

use dp_analysis::{Selection, Shape};
use dp_args::message::printable;
use dp_perfdata::Sample;
use dp_perfdata::attr::field;
use dp_profile::{CommId, FrameId, Metric, Moment, Origin, Profile};
use dp_symbols::{BinaryId, ElfAddress, Position, RuntimeAddress};
use rustc_hash::FxHashMap;

use super::fields::Fields;
use super::frames::{FrameFields, KeptFrames, address_in_stack};
use super::trace::Decoder;

const SECOND: u64 = 1_000_000_000;
/// Text is written in pieces of this size, which a buffer on the way need not copy.
const PIECE: usize = 64 << 10;
const MOST_RUNNERS: usize = 4096;

/// As `{number:width$}` with `fill`. `write!` with a width takes a tenth of `script`'s time.
fn push_padded(text: &mut Vec<u8>, number: u64, width: usize, fill: u8) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(number);
    text.resize(text.len() + width.saturating_sub(digits.len()), fill);
    text.extend_from_slice(digits.as_bytes());
}

/// What a printed time counts from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TimeBase {
    #[default]
    Clock,
    FirstSample,
    PreviousSample,
}

/// How samples are printed.
#[derive(Clone, Debug, Default)]
pub struct ScriptStyle {
    pub fields: Fields,
    pub shape: Shape,
    pub time_base: TimeBase,
    /// Times have nine decimals, and not six.
    pub in_nanoseconds: bool,
}

/// What is printed for the samples of one event.
struct EventLayout {
    comm: bool,
    pid: bool,
    tid: bool,
    cpu: bool,
    time: bool,
    period: bool,
    /// Empty if it is not wanted.
    event_name: String,
    /// For a tracepoint whose fields are wanted.
    decoder: Option<Decoder>,
    /// The place that was sampled, or the stack if there is one.
    code: bool,
    /// The text of recent runners.
    starts: FxHashMap<Runner, Vec<u8>>,
}

/// All that the start of a sample's line depends on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Runner {
    comm: CommId,
    pid: i32,
    tid: i32,
    cpu: Option<u32>,
    shows_stack: bool,
}

impl EventLayout {
    fn new(profile: &Profile, metric: Metric, fields: &Fields) -> Self {
        let attr = profile.event(metric).map(|event| &event.attr);
        let format = attr.and_then(|attr| profile.library.header.format_of(attr));
        let is_trace = format.is_some();
        let name_width = profile.metrics().map(|metric| profile.name_of(metric).len()).max().unwrap_or(0).min(80);
        let asks_for_names = ["sym", "dso", "srcline"].iter().any(|name| fields.has(name, false));
        Self {
            comm: fields.has("comm", true),
            pid: fields.has("pid", false),
            tid: fields.has("tid", true),
            cpu: fields.has("cpu", true),
            time: fields.has("time", attr.is_none_or(|attr| attr.samples(field::TIME))),
            period: fields.has("period", !is_trace),
            event_name: match fields.has("event", true) {
                true => format!("{:>name_width$}: ", printable(profile.name_of(metric))),
                false => String::new(),
            },
            decoder: if fields.has("trace", true) { format.map(Decoder::new) } else { None },
            code: fields.has("ip", profile.has_stacks(metric) || !is_trace) || asks_for_names,
            starts: FxHashMap::default(),
        }
    }

    /// The thread and the CPU.
    fn start_of_line(&mut self, profile: &Profile, runner: Runner) -> io::Result<&[u8]> {
        if self.starts.len() > MOST_RUNNERS {
            self.starts.clear();
        }
        let text = match self.starts.entry(runner) {
            Entry::Occupied(known) => return Ok(known.into_mut()),
            Entry::Vacant(vacancy) => vacancy.insert(Vec::new()),
        };
        if self.comm {
            let width = if runner.shows_stack { 0 } else { 16 };
            write!(text, "{:>width$} ", printable(profile.comm(runner.comm)))?;
        }
        match (self.pid, self.tid) {
            (true, true) => write!(text, "{:5}/{:<5} ", runner.pid, runner.tid)?,
            (true, false) => write!(text, "{:5} ", runner.pid)?,
            (false, true) => write!(text, "{:5} ", runner.tid)?,
            (false, false) => {}
        }
        if self.cpu
            && let Some(cpu) = runner.cpu
        {
            write!(text, "[{cpu:03}] ")?;
        }
        Ok(text)
    }
}

/// Prints the times of samples.
struct Clock {
    base: TimeBase,
    in_nanoseconds: bool,
    /// The time that the next is counted from.
    zero: Option<u64>,
}

impl Clock {
    fn write(&mut self, out: &mut Vec<u8>, time: u64) -> io::Result<()> {
        let zero = *self.zero.get_or_insert(if self.base == TimeBase::Clock { 0 } else { time });
        if self.base == TimeBase::PreviousSample {
            self.zero = Some(time);
        }
        // A stretch of wall-clock time is printed when it ends, under the time at which it began.
        let shown = time.abs_diff(zero);
        if time < zero {
            write!(out, "{:>5}", format!("-{}", shown / SECOND))?;
        } else {
            push_padded(out, shown / SECOND, 5, b' ');
        }
        out.push(b'.');
        if self.in_nanoseconds {
            push_padded(out, shown % SECOND, 9, b'0');
        } else {
            push_padded(out, shown % SECOND / 1000, 6, b'0');
        }
        out.write_all(b": ")
    }
}

fn kernel_symbol(profile: &Profile, address: u64) -> Option<(String, u64)> {
    let kernel = profile.module(BinaryId::KERNEL);
    let address: ElfAddress = kernel.address_of(Position::InMemory(RuntimeAddress(address)))?;
    kernel.symbol_at(address).map(|symbol| (symbol.name.into_owned(), address.0 - symbol.address.0))
}

/// Prints samples as they are read.
pub struct Script<W> {
    out: W,
    fields: Fields,
    shape: Shape,
    clock: Clock,
    layouts: FxHashMap<Metric, EventLayout>,
    frame_fields: FrameFields,
    kept: KeptFrames,
    /// Of the sample in hand.
    frames: Vec<FrameId>,
    /// What is not yet written.
    text: Vec<u8>,
}

impl<W: Write> Script<W> {
    pub fn new(out: W, style: ScriptStyle) -> Self {
        Self {
            out,
            frame_fields: FrameFields::new(&style.fields),
            fields: style.fields,
            shape: style.shape,
            clock: Clock { base: style.time_base, in_nanoseconds: style.in_nanoseconds, zero: None },
            layouts: FxHashMap::default(),
            kept: KeptFrames::default(),
            frames: Vec::new(),
            text: Vec::new(),
        }
    }

    pub fn sample(&mut self, profile: &Profile, origin: &Origin, sample: &Sample<'_>) -> io::Result<()> {
        let metric = origin.metric;
        let layout = self.layouts.entry(metric).or_insert_with(|| EventLayout::new(profile, metric, &self.fields));
        let shows_stack = layout.code && profile.has_stacks(metric);
        let text = &mut self.text;
        let runner = Runner { comm: origin.comm, pid: sample.pid, tid: sample.tid, cpu: sample.cpu, shows_stack };
        text.extend_from_slice(layout.start_of_line(profile, runner)?);
        if layout.time {
            self.clock.write(text, sample.time)?;
        }
        if layout.period {
            push_padded(text, sample.period, 10, b' ');
            text.push(b' ');
        }
        text.extend_from_slice(layout.event_name.as_bytes());
        if let Some(decoder) = &layout.decoder {
            let trace = decoder.decode(sample.raw, &|address| kernel_symbol(profile, address));
            text.extend_from_slice(printable(trace.trim_end()).as_bytes());
        }
        if shows_stack {
            self.add_stack(profile, origin)?;
        } else if layout.code {
            text.push(b' ');
            let leaf = profile.leaf(origin.stack);
            let address = if metric.is_wall_clock() { address_in_stack(leaf) } else { sample.ip };
            self.frame_fields.write(text, profile, leaf, address)?;
        }
        self.text.push(b'\n');
        if self.text.len() >= PIECE { self.flush() } else { Ok(()) }
    }

    /// Prints the stretches of a profile that has been read with times.
    pub fn stretches(&mut self, selection: &Selection<'_>) -> io::Result<()> {
        for Moment { origin, time, period, .. } in selection.moments(Metric::WallClock) {
            let (thread, cpu) = (selection.thread(origin.thread), origin.cpu.map(u32::from));
            let sample = Sample { pid: thread.pid, tid: thread.tid, time, period, cpu, ..Sample::default() };
            self.sample(selection, origin, &sample)?;
        }
        Ok(())
    }

    /// Call this after the last sample.
    pub fn flush(&mut self) -> io::Result<()> {
        let written = self.out.write_all(&self.text);
        self.text.clear();
        written
    }

    fn add_stack(&mut self, profile: &Profile, origin: &Origin) -> io::Result<()> {
        self.text.push(b'\n');
        let cut = self.shape.frames(profile, origin.stack, &mut self.frames);
        for &frame in &self.frames {
            self.text.extend_from_slice(self.kept.lines(self.frame_fields, profile, frame)?);
        }
        match cut {
            Some(marker) => writeln!(self.text, "\t               0 {} ([unknown])", profile.function(marker).name()),
            None => Ok(()),
        }
    }
}
