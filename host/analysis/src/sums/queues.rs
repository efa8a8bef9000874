//! Why binder calls were queued: a server's pool of threads was full, or one-way calls came faster than it served them.

use std::collections::BTreeMap;
use std::ops::Range;

use dp_profile::{KindId, Operation, ProcessId};

use super::amounts::heaviest_first;
use crate::select::{Selection, TimeSet};

/// A pool is often full for a moment, as while a thread is being woken.
const SHORTEST_FULL: u64 = 10_000_000;
/// Fewer one-way calls in a queue are a burst.
const SMALLEST_BACKLOG: usize = 8;

/// The calls of one method by one process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Load {
    pub kind: KindId,
    pub client: Option<ProcessId>,
}

/// A server whose threads were all serving calls while others waited for one.
#[derive(Debug)]
pub struct FullPool {
    pub server: ProcessId,
    /// Those that were seen to serve a call.
    pub threads: usize,
    pub length: u64,
    /// What the threads spent that time on, in nanoseconds, most first.
    pub loads: Vec<(Load, u64)>,
}

/// One-way calls that piled up for one object. The driver delivers those one at a time, however large the pool is.
#[derive(Debug)]
pub struct Backlog {
    pub server: ProcessId,
    /// The most that were queued at once.
    pub depth: usize,
    pub longest_wait: u64,
    /// How many of the calls in it each sent, most first.
    pub loads: Vec<(Load, u64)>,
}

/// The times at which at least `least` of the ranges overlap, and the most that ever do.
fn overlaps(ranges: impl Iterator<Item = Range<u64>>, least: usize) -> (TimeSet, usize) {
    let mut edges: Vec<_> =
        ranges.filter(|it| !it.is_empty()).flat_map(|it| [(it.start, true), (it.end, false)]).collect();
    edges.sort_unstable();
    let (mut depth, mut deepest, mut since) = (0, 0, 0);
    let mut found = Vec::new();
    for (time, is_start) in edges {
        if depth >= least {
            found.push(since..time);
        }
        since = time;
        depth = if is_start { depth + 1 } else { depth - 1 };
        deepest = deepest.max(depth);
    }
    (TimeSet::union(found), deepest)
}

fn load_of(operation: &Operation) -> Load {
    Load { kind: operation.kind, client: operation.request.and_then(|request| request.client) }
}

/// `calls` are all those to the server, selected or not, since any of them takes a thread.
fn full_pool(server: ProcessId, calls: &[&Operation], selection: &Selection<'_>) -> Option<FullPool> {
    let services = calls.iter().filter_map(|call| call.service.as_ref());
    let busy = TimeSet::by_key(services.map(|service| (service.thread, service.times.clone())));
    let threads = busy.len();
    let (all_busy, _) = overlaps(busy.values().flat_map(|set| set.within(0..u64::MAX)), threads.max(1));
    let is_awaited = |call: &&&Operation| selection.kind(call.kind).method().is_some_and(|it| !it.is_one_way());
    let waits =
        calls.iter().filter(is_awaited).filter(|call| selection.has_operation(call)).filter_map(|call| call.queued());
    let first = selection.span?.first;
    let full =
        TimeSet::union(Vec::from_iter(waits.flat_map(|times| all_busy.within(times.start.max(first)..times.end))));
    let length = full.length_within(0..u64::MAX);
    let share = |call: &&Operation| Some((load_of(call), full.length_within(call.service.as_ref()?.times.clone())));
    let loads = heaviest_first(calls.iter().filter_map(share));
    (length >= SHORTEST_FULL).then_some(FullPool { server, threads, length, loads })
}

/// Longest first.
pub fn full_pools(selection: &Selection<'_>) -> Vec<FullPool> {
    let mut by_server = BTreeMap::<u32, Vec<&Operation>>::new();
    for operation in &selection.profile.operations {
        if let Some(method) = selection.kind(operation.kind).method() {
            by_server.entry(method.server.0).or_default().push(operation);
        }
    }
    let mut pools: Vec<_> =
        by_server.into_iter().filter_map(|(server, calls)| full_pool(ProcessId(server), &calls, selection)).collect();
    pools.sort_by_key(|pool| std::cmp::Reverse(pool.length));
    pools
}

/// Deepest first.
pub fn backlogs(selection: &Selection<'_>) -> Vec<Backlog> {
    let selected = selection.profile.operations.iter().filter(|call| selection.has_operation(call));
    let delivered = selected.filter_map(|call| Some((load_of(call), call.queued()?)));
    let undelivered =
        selection.undelivered_calls().map(|it| (Load { kind: it.kind, client: it.request.client }, it.queued()));
    let mut by_node = BTreeMap::<(u32, u32), Vec<(Load, Range<u64>)>>::new();
    for (load, wait) in delivered.chain(undelivered) {
        if let Some(method) = selection.kind(load.kind).method()
            && let Some(target) = method.target.filter(|target| target.is_one_way)
        {
            by_node.entry((method.server.0, target.node)).or_default().push((load, wait));
        }
    }
    let mut backlogs = Vec::new();
    for ((server, _), mut waits) in by_node {
        let (piled_up, depth) = overlaps(waits.iter().map(|(_, wait)| wait.clone()), SMALLEST_BACKLOG);
        waits.retain(|(_, wait)| piled_up.within(wait.clone()).next().is_some());
        if depth >= SMALLEST_BACKLOG {
            let longest_wait = waits.iter().map(|(_, wait)| wait.end - wait.start).max().unwrap_or(0);
            let loads = heaviest_first(waits.iter().map(|&(load, _)| (load, 1)));
            backlogs.push(Backlog { server: ProcessId(server), depth, longest_wait, loads });
        }
    }
    backlogs.sort_by_key(|backlog| std::cmp::Reverse(backlog.depth));
    backlogs
}

#[cfg(test)]
mod tests {
    use dp_profile::State;

    use super::*;
    use crate::sketch::Sketch;

    const MS: u64 = 1_000_000;

    #[test]
    fn a_pool_is_full_only_while_a_call_waits_and_every_thread_serves_another() {
        let mut sketch = Sketch::new();
        sketch.stretch(0, "a", State::Sleeping, 0, 200 * MS);
        sketch.binder_call(1, 2, 0..100 * MS);
        sketch.queued_binder_call(0, 2, 40 * MS, 120 * MS..130 * MS);
        let profile = sketch.finish();
        let [pool] = &full_pools(&Selection::all(&profile))[..] else { panic!() };
        assert_eq!((pool.threads, pool.length), (1, 60 * MS));
        assert_eq!(pool.loads[0], (Load { kind: KindId(0), client: Some(ProcessId(1)) }, 60 * MS));
    }
}
