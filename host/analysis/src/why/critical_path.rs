//! `--critical-path`: each wait goes on into the stacks of the thread that it waited for, across a marker frame.
//!
//! Only stacks move. Every thread keeps its own time and states.

use dp_profile::{Builder, Moment, Origin, Profile, StackId, State, ThreadId, Weight};
use rustc_hash::FxHashMap;

use super::chains::{ChainId, Chains};
use super::histories::Histories;
use super::walk::{CauseKind, Errand, Walk};
use crate::select::{Criteria, Sieve, Windows};

/// A part of a stretch, and what it waited for.
struct Part {
    origin: Origin,
    start: u64,
    weight: Weight,
    end: ChainEnd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct ChainEnd {
    chain: ChainId,
    thread: ThreadId,
    stack: Option<StackId>,
    /// Says what the stack alone would not.
    marker: Option<&'static str>,
}

fn cut_into_parts(profile: &Profile, criteria: &Criteria) -> (Vec<Part>, Chains) {
    let histories = Histories::new(profile);
    let mut walk = Walk::new(&histories);
    let windows = Windows::new(profile, criteria);
    let mut sieve = Sieve::default();
    sieve.catch_up(profile, &criteria.filter);
    let mut parts = Vec::new();
    for (_, stretch) in profile.stretches.moments() {
        let Moment { origin: &origin, time, .. } = stretch;
        let is_wait = matches!(profile.state_of(&origin), Some(State::Sleeping | State::Blocked));
        let window = windows.of(profile.thread(origin.thread).tid).first_meeting(stretch.times());
        let Some(window) = window.filter(|_| is_wait && sieve.has_thread_of(&origin)) else {
            let end =
                ChainEnd { chain: ChainId::EMPTY, thread: origin.thread, stack: Some(origin.stack), marker: None };
            parts.push(Part { origin, start: time, weight: stretch.weight(), end });
            continue;
        };
        let is_operation = criteria.selects_operations();
        let times = if is_operation { window } else { stretch.times() };
        walk.through(Errand { thread: origin.thread, times, is_operation }, stretch.times(), |piece, _| {
            let marker = match piece.kind {
                CauseKind::Runnable => Some("[waiting for a CPU]"),
                CauseKind::Queued => Some("[queued for a binder thread]"),
                _ if piece.stretch.is_none() => Some("[not recorded]"),
                _ => None,
            };
            let stack = piece.stretch.map(|stretch| stretch.origin.stack);
            let end = ChainEnd { chain: piece.chain, thread: piece.thread, stack, marker };
            let weight = Weight { period: piece.times.end - piece.times.start, samples: 1 };
            parts.push(Part { origin, start: piece.times.start, weight, end });
        });
    }
    (parts, walk.chains)
}

/// `names` are those of the threads.
fn stack_of(end: ChainEnd, chains: &Chains, names: &[String], builder: &mut Builder) -> Option<StackId> {
    // Innermost first.
    let mut stacks = Vec::from_iter(end.marker.map(|name| builder.marker(name)).into_iter().chain(end.stack));
    let mut awaited = end.thread;
    for link in chains.links(end.chain) {
        stacks.push(builder.marker(&format!("[waiting for {}]", names[awaited.0 as usize])));
        stacks.extend(link.last.stack);
        awaited = link.last.thread;
    }
    stacks.into_iter().rev().reduce(|callers, callees| builder.join(callers, callees))
}

/// The same recording, with the waits that `criteria` select summed under their causes. It must have been read with times.
pub fn critical_path(profile: Profile, criteria: &Criteria) -> Profile {
    let (parts, chains) = cut_into_parts(&profile, criteria);
    let names: Vec<_> = profile.threads.iter().map(|thread| thread.comm.clone()).collect();
    let (mut builder, _) = Builder::without_stretches_of(profile);
    let mut stacks = FxHashMap::default();
    for Part { origin, start, weight, end } in parts {
        let stack = *stacks.entry(end).or_insert_with(|| stack_of(end, &chains, &names, &mut builder));
        builder.add(Origin { stack: stack.unwrap_or(origin.stack), ..origin }, start, weight);
    }
    builder.finish()
}
