//! All that the page's script works from: a description in JSON, then the columns of the tree, of each
//! event and of each kind of timed call. The types are written out in `web/page/data.js`.

use dp_analysis::{Calls, Key, Paths, Selection, Spike, Waits, calls_by_name, spikes};
use dp_args::message::printable;
use dp_profile::{Function, FunctionKind, Metric, Profile, ThreadId, Waker};
use dp_symbols::without_parameters;
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use serde_json::{Value, json};

use super::columns::append_text;
use super::facts::facts;
use super::listings::{Listings, annotate_hottest};
use super::samples::{Clock, Code, Packer};
use super::tree::{Label, Tree};
use crate::export::request::{Request, is_filtered};
use crate::timeline::spike_story;

const MOST_SPIKES: usize = 4;
const LEFT_OUT: &str = "[rare callers left out]";

/// The recording as the page carries it.
pub(super) struct Payload {
    pub bytes: Vec<u8>,
    /// Each way in which it holds less than the recording.
    pub caveats: Vec<String>,
}

fn kind_of(function: &Function) -> &'static str {
    match function.kind {
        FunctionKind::Cut(_) | FunctionKind::Marker => "marker",
        _ if function.in_kernel => "kernel",
        _ if function.is_java => "java",
        _ if function.in_c_library => "user libc",
        _ => "user",
    }
}

/// One line for each, of the four fields of an `Fn` in data.js. As one text they cost far less than as objects.
fn describe_functions(profile: &Profile, tree: &Tree) -> String {
    let line = |&label: &Label| {
        let Label::Function(id) = label else { return format!("{LEFT_OUT}\t{LEFT_OUT}\t\tmarker") };
        let function = profile.function(id);
        let name = printable(function.label());
        let mark = if function.kind == FunctionKind::Inlined { " (inlined)" } else { "" };
        format!("{name}{mark}\t{}\t{}\t{}", without_parameters(&name), printable(&function.dso), kind_of(function))
    };
    let labels: Vec<_> = tree.labels.iter().collect();
    labels.into_par_iter().map(line).collect::<Vec<_>>().join("\n")
}

fn describe_threads(request: &Request<'_>, packer: &Packer<'_>) -> Value {
    let selection = request.selection;
    let times = Waits::new(selection, request.shape).map(|waits| waits.threads).unwrap_or_default();
    let idle: FxHashSet<_> = times.iter().filter(|it| it.is_idle).map(|it| it.thread).collect();
    let describe = |&id: &ThreadId| {
        let thread = selection.thread(id);
        json!({"name": thread.comm, "pid": thread.pid, "tid": thread.tid, "isIdle": idle.contains(&id)})
    };
    packer.threads.iter().map(describe).collect()
}

/// A thread is named as in the page's menu, so that the user can go to it.
fn describe_waker(profile: &Profile, waker: Option<Waker>) -> String {
    match waker {
        Some(waker @ Waker::Thread { thread, .. }) => {
            format!("{} ({})", profile.waker_name(waker), profile.thread(thread).tid)
        }
        Some(waker) => profile.waker_name(waker).into(),
        None => String::new(),
    }
}

fn describe_spike(profile: &Profile, spike: &Spike, clock: Clock) -> Value {
    json!({
        "from": spike.times.start.saturating_sub(clock.start),
        "to": spike.times.end.saturating_sub(clock.start),
        "tid": profile.thread(spike.thread).tid,
        "story": printable(&spike_story(profile, spike)),
    })
}

fn describe_event(selection: &Selection<'_>, metric: Metric, packer: &Packer<'_>) -> Value {
    let spikes = spikes(selection, metric);
    json!({
        "spikes": spikes.iter().take(MOST_SPIKES).map(|it| describe_spike(selection, it, packer.clock)).collect::<Value>(),
        "name": selection.name_of(metric),
        "isTime": selection.counts_time(metric),
        "isWallClock": metric.is_wall_clock(),
        "hasStacks": selection.has_stacks(metric),
        "unit": packer.unit_of(metric),
    })
}

fn caveats(selection: &Selection<'_>, tree: &Tree) -> Vec<String> {
    let mut caveats = Vec::new();
    if is_filtered(selection) {
        caveats.push("This page was exported with filters, and holds only the samples that passed them".into());
    }
    if tree.shortened_percent > 0.0 {
        caveats.push(format!(
            "To keep the page small, {:.1}% of the samples have {LEFT_OUT}: Self is exact, but Children may be low. \
             Export with --time or --tid to see those callers",
            tree.shortened_percent
        ));
    }
    caveats
}

/// The events that the page holds. It opens on the first.
fn events_of(request: &Request<'_>) -> Vec<Metric> {
    let mut metrics = request.selection.shown_metrics();
    metrics.retain(|&metric| metric != request.metric);
    metrics.insert(0, request.metric);
    metrics
}

/// The `Description` of data.js. It names the threads and wakers that `packer` has met.
fn describe(
    request: &mut Request<'_>,
    metrics: &[Metric],
    calls: &[Calls<'_>],
    code: Code<'_>,
    packer: &Packer<'_>,
) -> Value {
    let selection = request.selection;
    let clock = packer.clock;
    let describe_calls = |Calls { kind, unfinished, .. }: &Calls<'_>| {
        let unpaired =
            kind.unpaired.iter().map(|cause| format!("{} were not timed: they {}.", cause.count, cause.reason));
        let left_out = unfinished.iter().map(|call| call.duration()).max().map(|longest| {
            let (count, longest) = (unfinished.len(), dp_args::duration::readable(longest));
            format!("{count} are open or failed, the longest after {longest}. Only droidperf latency lists those.")
        });
        json!({"name": kind.name, "notes": left_out.into_iter().chain(unpaired).chain(kind.notes.iter().cloned()).collect::<Vec<_>>()})
    };
    let describe_events = || metrics.iter().map(|&metric| describe_event(selection, metric, packer)).collect::<Value>();
    let (listings, (functions, described_events)) = rayon::join(
        || code.listings.describe(selection, metrics, request.sources),
        || rayon::join(|| describe_functions(selection, code.tree), describe_events),
    );
    let mut description = json!({
        "facts": facts(selection, clock).into_iter().map(|fact| json!([fact.label, fact.text])).collect::<Value>(),
        "start": clock.start as f64 / 1e9,
        "duration": clock.duration,
        "tick": clock.tick,
        "threads": describe_threads(request, packer),
        "wakers": packer.wakers.iter().map(|&waker| describe_waker(selection, waker)).collect::<Value>(),
        "whyNoListing": code.listings.failures,
        "events": described_events,
        "calls": calls.iter().map(describe_calls).collect::<Value>(),
    });
    // `json!` would copy these, and they are most of the page.
    description["functions"] = functions.into();
    description["listings"] = listings.into();
    description
}

impl Payload {
    pub fn new(request: &mut Request<'_>) -> Self {
        let selection = request.selection;
        let metrics = events_of(request);
        let build_tree = || {
            let paths = Paths::for_keys(selection, request.shape, &[Key::Symbol]);
            (Tree::new(selection, &paths, &metrics), paths)
        };
        let annotate = || annotate_hottest(selection, &metrics, request.syntax);
        let ((tree, paths), attempts) = rayon::join(build_tree, annotate);
        let listings = Listings::new(attempts, &tree);
        let code = Code { paths: &paths, tree: &tree, listings: &listings };

        let mut calls = calls_by_name(selection);
        calls.iter_mut().for_each(|calls| calls.operations.sort_by_key(|call| selection.thread(call.thread).tid));
        let mut packer = Packer::new(selection, Clock::new(selection, &metrics, &calls));
        for &metric in &metrics {
            packer.pack_event(metric, code);
        }
        for calls in &calls {
            packer.pack_calls(&calls.operations);
        }

        let caveats = caveats(selection, &tree);
        let mut bytes = Vec::new();
        append_text(&describe(request, &metrics, &calls, code, &packer).to_string(), &mut bytes);
        tree.append_to(&mut bytes);
        bytes.extend(packer.bytes);
        // Freeing the listings takes a while.
        rayon::spawn(move || drop(listings));
        Self { bytes, caveats }
    }
}
