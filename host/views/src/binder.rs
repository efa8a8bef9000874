//! What reports say about binder calls: a table of methods and clients, and why calls were queued.

use dp_analysis::words::{counted, first_few};
use dp_analysis::{
    Backlog, Calls, FullPool, Load, Selection, backlogs, calls_by_name, full_pools, heaviest_first, saturating_sum,
};
use dp_args::duration::readable;
use dp_args::message::with_commas;
use dp_profile::{ProcessId, Profile, percent};
use serde_json::{Value, json};

use crate::layout::{Styled, Tone, clipped};

const MOST_METHODS: usize = 8;
const MOST_CLIENTS: usize = 3;
const MOST_SERVERS: usize = 2;
const MOST_LOADS: usize = 4;
/// In percent.
const LEAST_LOAD: f64 = 2.0;
const NOTABLE_RETURN: f64 = 10.0;

fn client_name(profile: &Profile, client: Option<ProcessId>) -> &str {
    client.map_or("[unknown]", |client| &profile.process(client).name)
}

fn method_label(profile: &Profile, load: Load) -> String {
    profile.kind(load.kind).method().map(|method| method.label()).unwrap_or_default()
}

/// Processes that have one name count as one client.
fn by_names(profile: &Profile, loads: &[(Load, u64)]) -> Vec<(String, u64)> {
    let describe = |load: Load| format!("{} from {}", method_label(profile, load), client_name(profile, load.client));
    heaviest_first(loads.iter().map(|&(load, amount)| (describe(load), amount)))
}

fn load_lines(profile: &Profile, loads: &[(Load, u64)]) -> Vec<String> {
    let total = saturating_sum(loads.iter().map(|&(_, amount)| amount));
    let shares = by_names(profile, loads).into_iter().map(|(text, amount)| (text, percent(amount, total)));
    let shown = shares.take(MOST_LOADS).filter(|&(_, share)| share >= LEAST_LOAD);
    shown.map(|(text, share)| format!("{share:>7.1}%  {text}")).collect()
}

/// Full pools and backlogs, each as a sentence and the calls that caused it.
pub fn queue_lines(selection: &Selection<'_>) -> Vec<String> {
    let mut lines = Vec::new();
    for FullPool { server, threads, length, loads } in full_pools(selection).iter().take(MOST_SERVERS) {
        let server = &selection.process(*server).name;
        let pool = counted(*threads as u64, "thread");
        lines.push(format!(
            "The pool of {server} ({pool}) was full for {} while calls waited. It was serving:",
            readable(*length)
        ));
        lines.extend(load_lines(selection, loads));
    }
    for Backlog { server, depth, longest_wait, loads } in backlogs(selection).iter().take(MOST_SERVERS) {
        lines.push(format!(
            "{} had a backlog of up to {} one-way calls, which waited up to {}. They were:",
            selection.process(*server).name,
            with_commas(*depth as u64),
            readable(*longest_wait)
        ));
        lines.extend(load_lines(selection, loads));
    }
    lines
}

fn clients(profile: &Profile, calls: &Calls<'_>) -> Vec<(String, u64)> {
    let named = calls.clients().into_iter().map(|(client, count)| (client_name(profile, client).to_owned(), count));
    heaviest_first(named)
}

fn clients_text(profile: &Profile, calls: &Calls<'_>) -> String {
    first_few(&Vec::from_iter(clients(profile, calls).into_iter().map(|(name, _)| name)), MOST_CLIENTS)
}

/// For `latency`, below a method's name. `None` for a function, and where no call is selected.
pub fn split_line(profile: &Profile, calls: &Calls<'_>) -> Option<String> {
    let method = calls.kind.method()?;
    calls.all().next()?;
    let (queued, served, clients) = (readable(calls.queued()), readable(calls.served()), clients_text(profile, calls));
    let one_way = if method.is_one_way() { "One-way, so only the service is timed. " } else { "" };
    let returning = match calls.returning() {
        time if percent(time, calls.total()) < NOTABLE_RETURN => String::new(),
        time => format!(", and the replies took {} to reach their clients", readable(time)),
    };
    Some(format!("{one_way}Queued for {queued} and served for {served}{returning}; called by {clients}"))
}

/// What to do about methods that have only their codes.
pub fn naming_advice<'a>(mut calls: impl Iterator<Item = &'a Calls<'a>>) -> Option<&'static str> {
    let is_unnamed = |calls: &Calls<'_>| calls.kind.method().is_some_and(|it| it.target.is_some() && it.name.is_none());
    calls.any(is_unnamed).then_some(
        "A method with only a number was in no proxy or stub that has symbols. Pass --aidl with its .aidl file, or --symfs",
    )
}

/// The table and the findings, for a report. Empty if no binder call is selected.
pub fn lines(selection: &Selection<'_>, width: usize) -> Vec<Styled> {
    let mut methods = calls_by_name(selection);
    methods.retain(|calls| calls.kind.method().is_some() && calls.all().count() + calls.undelivered.len() != 0);
    if methods.is_empty() {
        return Vec::new();
    }
    methods.sort_by_cached_key(Calls::rank);
    let mut lines =
        vec!["# Binder calls".to_owned(), "#    calls    queued    served  method, and its clients".to_owned()];
    for calls in methods.iter().take(MOST_METHODS) {
        let count = with_commas((calls.all().count() + calls.undelivered.len()) as u64);
        let (queued, served) = (readable(calls.queued()), readable(calls.served()));
        let name = calls.kind.name.trim_start_matches("binder:");
        let hang = calls.hang().map(|length| format!(" (one is open for {})", readable(length))).unwrap_or_default();
        lines.push(format!("{count:>10}{queued:>10}{served:>10}  {name}{hang} < {}", clients_text(selection, calls)));
    }
    if methods.len() > MOST_METHODS {
        lines.push(format!("  and {} more methods (droidperf latency shows all)", methods.len() - MOST_METHODS));
    }
    lines.extend(naming_advice(methods.iter().take(MOST_METHODS)).map(|advice| format!("  {advice}")));
    lines.extend(queue_lines(selection).iter().map(|line| format!("  {line}")));
    lines.iter().map(|line| Styled::new(Tone::Plain, &clipped(line, width))).collect()
}

/// Adds what only binder calls have to their row of `latency --json`.
pub fn add_to_json(row: &mut Value, profile: &Profile, calls: &Calls<'_>) {
    let Some(method) = calls.kind.method() else { return };
    let clients: Value =
        clients(profile, calls).into_iter().map(|(name, count)| json!({"name": name, "count": count})).collect();
    row["kind"] = "binder".into();
    row["open"] = (row["open"].as_u64().unwrap_or(0) + calls.undelivered.len() as u64).into();
    row["server"] = profile.process(method.server).name.as_str().into();
    row["node"] = method.target.filter(|_| !calls.has_several_nodes).map(|target| target.node).into();
    row["code"] = method.target.map(|target| target.code).into();
    row["interface"] = method.interface.clone().into();
    row["method"] = method.name.clone().into();
    row["one_way"] = method.is_one_way().into();
    row["queued_ns"] = calls.queued().into();
    row["served_ns"] = calls.served().into();
    row["returning_ns"] = calls.returning().into();
    row["clients"] = clients;
}

/// The full pools and the backlogs, as fields of `latency --json`.
pub fn add_queues_to_json(value: &mut Value, selection: &Selection<'_>) {
    let loads = |loads: &[(Load, u64)], unit: &str| -> Value {
        let describe = |&(load, amount): &(Load, u64)| json!({"name": selection.kind(load.kind).name, "client": client_name(selection, load.client), unit: amount});
        loads.iter().filter(|&&(_, amount)| amount != 0).map(describe).collect()
    };
    let server = |id| &selection.process(id).name;
    let pool = |it: &FullPool| json!({"server": server(it.server), "threads": it.threads, "full_ns": it.length, "serving": loads(&it.loads, "ns")});
    let backlog = |it: &Backlog| json!({"server": server(it.server), "depth": it.depth, "longest_ns": it.longest_wait, "calls": loads(&it.loads, "count")});
    value["full_pools"] = full_pools(selection).iter().map(pool).collect();
    value["backlogs"] = backlogs(selection).iter().map(backlog).collect();
}
