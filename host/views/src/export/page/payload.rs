//! All that the page's script works from: a description in JSON, then the columns of the tree, of each
//! event, of each kind of operation and of each cause. The types are written out in `web/page/data.js`.

use dp_analysis::{Calls, Key, Paths, Selection, Spike, Waits, calls_by_name, heaviest_first, spikes};
use dp_args::duration::readable;
use dp_args::message::printable;
use dp_profile::{Function, FunctionId, FunctionKind, Metric, Origin, Profile, Served, ThreadId, Waker, Weight};
use dp_symbols::without_parameters;
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use serde_json::{Value, json};

use super::causes;
use super::columns::append_text;
use super::facts::facts;
use super::listings::{Listings, annotate_hottest};
use super::samples::{Clock, Code, Packer};
use super::tree::{Label, Tree};
use crate::binder::queue_lines;
use crate::export::request::{Request, is_filtered};
use crate::timeline::spike_story;

const MOST_SPIKES: usize = 4;
const LEFT_OUT: &str = "[rare callers left out]";

/// The recording as the page carries it.
pub(super) struct Payload {
    pub bytes: Vec<u8>,
    /// Each way in which it holds less than the recording.
    pub caveats: Vec<String>,
    /// Each function's Self in the first event, most first.
    pub hottest: Vec<(FunctionId, u64)>,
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

/// One line for each, of the fields of an `Fn` in data.js. As one text they cost far less than as objects.
fn describe_functions(profile: &Profile, tree: &Tree) -> String {
    let line = |&label: &Label| {
        let Label::Function(id) = label else { return format!("{LEFT_OUT}\t{LEFT_OUT}\t\tmarker") };
        let function = profile.function(id);
        let name = printable(function.label());
        let mark = if function.kind == FunctionKind::Inlined { " (inlined)" } else { "" };
        let (short, dso, kind) = (without_parameters(&name), printable(&function.dso), kind_of(function));
        format!("{name}{mark}\t{short}\t{dso}\t{kind}\t{mark}")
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
        let process = printable(&selection.process(thread.process).name);
        json!({"name": printable(&thread.comm), "process": process, "pid": thread.pid, "tid": thread.tid, "isIdle": idle.contains(&id)})
    };
    packer.threads.iter().map(describe).collect()
}

fn describe_waker(profile: &Profile, waker: Option<Waker>) -> Value {
    let tid = waker.and_then(Waker::thread).map(|thread| profile.thread(thread).tid);
    json!({"name": printable(waker.map_or("", |waker| profile.waker_name(waker))), "tid": tid})
}

fn describe_job(profile: &Profile, job: Option<Served>) -> Value {
    let client = job.map_or("", |job| job.client.map_or("[unknown]", |client| &profile.process(client).name));
    let method = job.and_then(|job| profile.kind(job.kind).method()).map(|method| method.label()).unwrap_or_default();
    json!({"client": printable(client), "method": printable(&method)})
}

fn describe_calls(profile: &Profile, calls: &Calls<'_>) -> Value {
    let kind = &calls.kind;
    let mut notes = Vec::from_iter(crate::binder::split_line(profile, calls));
    notes.extend(kind.probe_cost.map(|cost| format!("The probes add about {} to each call.", readable(cost))));
    notes.extend(kind.unpaired.iter().map(|cause| format!("{} were not timed: they {}.", cause.count, cause.reason)));
    notes.extend_from_slice(&kind.notes);
    let notes: Vec<_> = notes.iter().map(|note| printable(note)).collect();
    json!({"name": printable(&kind.name), "isAsync": kind.is_async(), "notes": notes})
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
        "jobs": packer.jobs.iter().map(|&job| describe_job(selection, job)).collect::<Value>(),
        "whyNoListing": code.listings.failures,
        "events": described_events,
        "calls": calls.iter().map(|calls| describe_calls(selection, calls)).collect::<Value>(),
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
        let explain_and_annotate = || {
            let findings = causes::find(selection);
            let of_causes = findings.as_ref().map(causes::functions).unwrap_or_default();
            (annotate_hottest(selection, &metrics, of_causes, request.syntax), findings)
        };
        let ((tree, paths), (attempts, findings)) = rayon::join(build_tree, explain_and_annotate);
        let listings = Listings::new(attempts, &tree);
        let code = Code { paths: &paths, tree: &tree, listings: &listings };

        let mut calls = calls_by_name(selection);
        calls.sort_by_cached_key(Calls::rank);
        let mut packer = Packer::new(selection, Clock::new(selection, &metrics, &calls));
        for &metric in &metrics {
            packer.pack_event(metric, code);
        }
        for calls in &calls {
            packer.pack_calls(calls);
        }
        let explanations = findings.as_ref().map_or(json!([]), |findings| causes::describe(findings, &mut packer));
        let mut alerts = findings.as_ref().map(causes::deadlock_lines).unwrap_or_default();
        alerts.extend(queue_lines(selection));
        let mut description = describe(request, &metrics, &calls, code, &packer);
        description["explanations"] = explanations;
        description["alerts"] = alerts.iter().map(|line| printable(line)).collect();

        let caveats = caveats(selection, &tree);
        let mut bytes = Vec::new();
        append_text(&description.to_string(), &mut bytes);
        tree.append_to(&mut bytes);
        bytes.extend(packer.bytes);
        // Freeing the listings takes a while.
        rayon::spawn(move || drop(listings));
        let own = |(origin, weight): (&Origin, Weight)| {
            Some((paths.host_of(selection, paths.of(origin.stack))?, weight.period))
        };
        Self { bytes, caveats, hottest: heaviest_first(selection.weights(request.metric).filter_map(own)) }
    }
}
