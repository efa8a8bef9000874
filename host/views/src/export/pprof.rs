//! pprof's profile.proto, gzipped. Names and lines are final, so pprof needs no binary.

use std::borrow::Cow;
use std::io::{self, BufWriter, Write};

use dp_profile::{Context, FrameId, FunctionId, StackId, Weight};
use flate2::Compression;
use flate2::write::GzEncoder;
use indexmap::{IndexMap, IndexSet};
use prost::Message;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::request::Request;

const SAMPLES_TAG: u32 = 2;

/// All of the message but its samples, which are written before it, one by one.
#[derive(Message)]
struct Profile {
    #[prost(message, repeated, tag = "1")]
    sample_types: Vec<ValueType>,
    #[prost(message, repeated, tag = "3")]
    mappings: Vec<Mapping>,
    #[prost(message, repeated, tag = "4")]
    locations: Vec<Location>,
    #[prost(message, repeated, tag = "5")]
    functions: Vec<Function>,
    #[prost(string, repeated, tag = "6")]
    strings: Vec<String>,
    #[prost(uint64, tag = "10")]
    duration_nanos: u64,
    #[prost(message, optional, tag = "11")]
    period_type: Option<ValueType>,
    #[prost(uint64, tag = "12")]
    period: u64,
}

/// Also the layout of a label: its key and its text.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Message)]
struct ValueType {
    #[prost(uint64, tag = "1")]
    name: u64,
    #[prost(uint64, tag = "2")]
    unit: u64,
}

#[derive(Message)]
struct Sample {
    #[prost(uint64, repeated, tag = "1")]
    locations: Vec<u64>,
    #[prost(uint64, repeated, tag = "2")]
    values: Vec<u64>,
    #[prost(message, repeated, tag = "3")]
    labels: Vec<ValueType>,
}

#[derive(Message)]
struct Mapping {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "5")]
    file: u64,
    #[prost(bool, tag = "7")]
    has_functions: bool,
    #[prost(bool, tag = "8")]
    has_files: bool,
    #[prost(bool, tag = "9")]
    has_lines: bool,
}

#[derive(Message)]
struct Location {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    mapping: u64,
    #[prost(uint64, tag = "3")]
    address: u64,
    /// Inlined calls first.
    #[prost(message, repeated, tag = "4")]
    lines: Vec<Line>,
}

#[derive(Message)]
struct Line {
    #[prost(uint64, tag = "1")]
    function: u64,
    #[prost(uint32, tag = "2")]
    line: u32,
}

#[derive(Message)]
struct Function {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    name: u64,
    #[prost(uint64, tag = "3")]
    system_name: u64,
    #[prost(uint64, tag = "4")]
    file: u64,
}

/// The message's table of strings.
struct Strings<'a>(IndexSet<Cow<'a, str>, FxBuildHasher>);

impl<'a> Strings<'a> {
    fn new() -> Self {
        Self([Cow::from("")].into_iter().collect())
    }

    fn index(&mut self, text: impl Into<Cow<'a, str>>) -> u64 {
        self.0.insert_full(text.into()).0 as u64
    }

    fn pair(&mut self, name: &'a str, unit: impl Into<Cow<'a, str>>) -> ValueType {
        ValueType { name: self.index(name), unit: self.index(unit) }
    }
}

/// What a location stands for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Site {
    Frame(FrameId),
    /// The marker at the end of a stack that is cut.
    Cut(FunctionId),
}

type Numbered<T> = IndexSet<T, FxBuildHasher>;

/// Ids start at 1.
fn id_in<T: Eq + std::hash::Hash>(table: &mut Numbered<T>, item: T) -> u64 {
    table.insert_full(item).0 as u64 + 1
}

/// What `pprof -tagfocus` can choose by.
fn labels<'a>(
    profile: &'a dp_profile::Profile,
    comm: &'a str,
    context: &'a Context,
    strings: &mut Strings<'a>,
) -> Vec<ValueType> {
    let mut labels = vec![strings.pair("thread", comm)];
    if let Some(state) = context.state {
        labels.push(strings.pair("state", state.name()));
    }
    if let Some(waker) = context.waker {
        labels.push(strings.pair("waker", profile.waker_name(waker)));
    }
    if let Some(served) = context.served {
        labels.extend(served.client.map(|client| strings.pair("client", &*profile.process(client).name)));
        if let Some(method) = profile.kind(served.kind).method() {
            labels.extend(method.target.map(|target| strings.pair("code", target.code.to_string())));
            labels.push(strings.pair("method", method.label()));
        }
    }
    labels
}

/// Returns the locations that they have.
fn write_samples<'a>(
    request: &Request<'a>,
    strings: &mut Strings<'a>,
    out: &mut impl Write,
) -> io::Result<Numbered<Site>> {
    let selection = request.selection;
    let mut label_sets = IndexSet::<_, FxBuildHasher>::default();
    let mut known_sets = FxHashMap::default();
    let mut sums = IndexMap::<(usize, StackId), Weight, FxBuildHasher>::default();
    for (origin, weight) in selection.weights(request.metric) {
        let set = *known_sets.entry((origin.comm, origin.context)).or_insert_with(|| {
            let comm = selection.comm(origin.comm);
            label_sets.insert_full(labels(selection, comm, selection.context(origin.context), strings)).0
        });
        *sums.entry((set, origin.stack)).or_default() += weight;
    }

    let mut sites = Numbered::default();
    let mut frames = Vec::new();
    let mut sample = Sample::default();
    let mut bytes = Vec::new();
    for ((set, stack), weight) in sums {
        sample.clear();
        let cut = request.shape.credited_frames(selection, stack, &mut frames);
        for site in frames.iter().copied().map(Site::Frame).chain(cut.map(Site::Cut)) {
            sample.locations.push(id_in(&mut sites, site));
        }
        sample.values.extend([weight.samples, weight.period]);
        sample.labels.extend(&label_sets[set]);
        bytes.clear();
        prost::encoding::message::encode(SAMPLES_TAG, &sample, &mut bytes);
        out.write_all(&bytes)?;
    }
    Ok(sites)
}

fn describe_event<'a>(request: &Request<'a>, strings: &mut Strings<'a>) -> Profile {
    let selection = request.selection;
    let period_type = if request.metric.is_wall_clock() {
        strings.pair("wall", "nanoseconds")
    } else if selection.counts_time(request.metric) {
        strings.pair("cpu", "nanoseconds")
    } else {
        strings.pair(selection.name_of(request.metric), "count")
    };
    let total = selection.total(request.metric);
    Profile {
        sample_types: vec![strings.pair("samples", "count"), period_type],
        period_type: Some(period_type),
        period: total.period / total.samples.max(1),
        duration_nanos: selection.span.map_or(0, |span| span.last - span.first),
        ..Profile::default()
    }
}

fn describe_sites<'a>(
    profile: &'a dp_profile::Profile,
    sites: Numbered<Site>,
    strings: &mut Strings<'a>,
    message: &mut Profile,
) {
    let mut binaries = Numbered::default();
    // Each with a source file.
    let mut functions = Numbered::default();
    for (id, site) in (1..).zip(sites) {
        let (host, inlined, address) = match site {
            Site::Frame(frame) => {
                let frame = profile.frame(frame);
                (frame.function, frame.inlined, frame.address().map(|address| (frame.location.binary, address)))
            }
            Site::Cut(marker) => (marker, &[][..], None),
        };
        // The line table tells only of the innermost.
        let mut place = address.and_then(|(binary, address)| profile.line_at(binary, address));
        let mut lines = Vec::new();
        for &function in inlined.iter().chain([&host]) {
            let (file, line) = place.take().map_or((0, 0), |place| (strings.index(&*place.file.path), place.line));
            lines.push(Line { function: id_in(&mut functions, (function, file)), line });
        }
        let mapping = id_in(&mut binaries, strings.index(&*profile.function(host).dso));
        message.locations.push(Location { id, mapping, address: address.map_or(0, |(_, address)| address.0), lines });
    }
    for (id, (function, file)) in (1..).zip(functions) {
        let function = profile.function(function);
        let (name, system_name) = (strings.index(function.label()), strings.index(&*function.raw_name));
        message.functions.push(Function { id, name, system_name, file });
    }
    let mapping = |(id, file)| Mapping { id, file, has_functions: true, has_files: true, has_lines: true };
    message.mappings = (1..).zip(binaries).map(mapping).collect();
}

pub(super) fn write(request: &mut Request<'_>, out: &mut dyn Write) -> io::Result<()> {
    // Higher levels take several times as long as all the rest, for a fifth less.
    let mut gzip = BufWriter::with_capacity(1 << 16, GzEncoder::new(out, Compression::fast()));
    let mut strings = Strings::new();
    let mut message = describe_event(request, &mut strings);
    let sites = write_samples(request, &mut strings, &mut gzip)?;
    describe_sites(request.selection.profile, sites, &mut strings, &mut message);
    message.strings = strings.0.into_iter().map(Cow::into_owned).collect();
    gzip.write_all(&message.encode_to_vec())?;
    gzip.into_inner().map_err(io::IntoInnerError::into_error)?.finish().map(drop)
}
