//! All that the page's script works from: a description in JSON, then the columns of the tree, of each
//! event and of each kind of timed call. The types are written out in `web/page/data.js`.

use dp_args::message::printable;
use dp_profile::aggregate::{Key, Paths, Spike, Waits, spikes};
use dp_profile::{Calls, Function, FunctionKind, Profile, Waker};
use dp_symbols::without_parameters;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::{Value, json};

use super::columns::append_text;
use super::facts::facts;
use super::listings::{Listings, annotate_hottest};
use super::samples::{Clock, Code, Packer, Task};
use super::tree::{Label, Tree};
use crate::export::request::{Request, calls_by_thread, counts_time, is_filtered, waker_name};
use crate::shown_events;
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
    let profile = request.profile;
    let times = Waits::new(profile, request.shape).map(|waits| waits.threads).unwrap_or_default();
    let idle: FxHashSet<_> = times.iter().filter(|it| it.is_idle).map(|it| profile.thread(it.thread).tid).collect();
    let last_names: FxHashMap<_, _> =
        profile.threads.iter().map(|thread| (Task { pid: thread.pid, tid: thread.tid }, &thread.comm)).collect();
    let describe = |task: &Task| json!({"name": last_names[task], "pid": task.pid, "tid": task.tid, "isIdle": idle.contains(&task.tid)});
    packer.tasks.iter().map(describe).collect()
}

/// A thread is named as in the page's menu, so that the user can go to it.
fn describe_waker(profile: &Profile, waker: Option<Waker>) -> String {
    match waker {
        Some(waker @ Waker::Thread { thread, .. }) => {
            format!("{} ({})", waker_name(profile, waker), profile.thread(thread).tid)
        }
        Some(waker) => waker_name(profile, waker).into(),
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

fn describe_event(profile: &Profile, event: usize, packer: &Packer<'_>) -> Value {
    let spikes = spikes(profile, event);
    json!({
        "spikes": spikes.iter().take(MOST_SPIKES).map(|it| describe_spike(profile, it, packer.clock)).collect::<Value>(),
        "name": profile.events()[event].name,
        "isTime": counts_time(profile, event),
        "isWallClock": profile.wall_event == Some(event),
        "hasStacks": profile.has_stacks[event],
        "unit": packer.unit_of(event),
    })
}

fn caveats(profile: &Profile, tree: &Tree) -> Vec<String> {
    let mut caveats = Vec::new();
    if is_filtered(profile) {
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
fn events_of(request: &Request<'_>) -> Vec<usize> {
    let mut events = shown_events(request.profile);
    events.retain(|&event| event != request.event);
    events.insert(0, request.event);
    events
}

/// The `Description` of data.js. It names the threads and wakers that `packer` has met.
fn describe(request: &mut Request<'_>, events: &[usize], code: Code<'_>, packer: &Packer<'_>) -> Value {
    let profile = request.profile;
    let clock = packer.clock;
    let describe_calls = |calls: &Calls| {
        let unpaired =
            calls.unpaired.iter().map(|cause| format!("{} were not timed: they {}.", cause.count, cause.reason));
        json!({"name": calls.name, "notes": unpaired.chain(calls.notes.iter().cloned()).collect::<Vec<_>>()})
    };
    let describe_events = || events.iter().map(|&event| describe_event(profile, event, packer)).collect::<Value>();
    let (listings, (functions, described_events)) = rayon::join(
        || code.listings.describe(profile, events, request.sources),
        || rayon::join(|| describe_functions(profile, code.tree), describe_events),
    );
    let mut description = json!({
        "facts": facts(profile, clock).into_iter().map(|fact| json!([fact.label, fact.text])).collect::<Value>(),
        "start": clock.start as f64 / 1e9,
        "duration": clock.duration,
        "tick": clock.tick,
        "threads": describe_threads(request, packer),
        "wakers": packer.wakers.iter().map(|&waker| describe_waker(profile, waker)).collect::<Value>(),
        "whyNoListing": code.listings.failures,
        "events": described_events,
        "calls": profile.calls.iter().map(describe_calls).collect::<Value>(),
    });
    // `json!` would copy these, and they are most of the page.
    description["functions"] = functions.into();
    description["listings"] = listings.into();
    description
}

impl Payload {
    pub fn new(request: &mut Request<'_>) -> Self {
        let profile = request.profile;
        let events = events_of(request);
        let build_tree = || {
            let paths = Paths::for_keys(profile, request.shape, &[Key::Symbol]);
            (Tree::new(profile, &paths, &events), paths)
        };
        let annotate = || annotate_hottest(profile, &events, request.syntax);
        let ((tree, paths), attempts) = rayon::join(build_tree, annotate);
        let listings = Listings::new(attempts, &tree);
        let code = Code { paths: &paths, tree: &tree, listings: &listings };

        let calls: Vec<_> = profile.calls.iter().map(|calls| calls_by_thread(profile, calls)).collect();
        let mut packer = Packer::new(profile, Clock::new(profile, &events, &calls));
        for &event in &events {
            packer.pack_event(event, code);
        }
        for calls in &calls {
            packer.pack_calls(calls);
        }

        let caveats = caveats(profile, &tree);
        let mut bytes = Vec::new();
        append_text(&describe(request, &events, code, &packer).to_string(), &mut bytes);
        tree.append_to(&mut bytes);
        bytes.extend(packer.bytes);
        // Freeing the listings takes a while.
        rayon::spawn(move || drop(listings));
        Self { bytes, caveats }
    }
}
