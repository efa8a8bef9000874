//! `--follow-binder`: while a client waits for a reply, its stack goes on into that of the server.
//!
//! Only stacks move. Every thread keeps its own time and states: the client's wait is cut into pieces that show what
//! the server did, and the server's stacks make way for a marker, so no code's time is counted twice.

use std::ops::Range;

use dp_profile::{Builder, Context, Moment, Operation, Origin, Profile, StackId, State, ThreadId, Waker, Weight};
use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::select::{TimeSet, cut, innermost};
use crate::sums::heaviest_first;

/// Stands on a server's thread for the stacks that are shown under its clients.
const HANDED_OVER: &str = "[shown under its binder client]";
/// No real chain of calls is longer.
const MAX_CHAIN: usize = 32;
const MAX_SERVERS_NAMED: usize = 3;

/// A thread's part in a binder call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Duty {
    /// For the time in which that thread serves it.
    Awaiting(ThreadId),
    /// The same, for a call back into a thread that has the outer call on its own stack already.
    CallingBack,
    Serving,
}

/// What one thread did, in time order.
#[derive(Default)]
struct History<'a> {
    stretches: Vec<Moment<'a>>,
    /// Its innermost duty, where it has one.
    duties: Vec<(Range<u64>, Duty)>,
    /// The times in which its stacks are shown under a client.
    handed_over: TimeSet,
}

/// Part of a stretch, as it is shown.
struct Piece {
    times: Range<u64>,
    stack: StackId,
    waker: Option<Waker>,
    /// Of the stretch whose stack is innermost, if this is the end of that.
    samples: u64,
}

struct Following<'a> {
    /// By thread.
    histories: Vec<History<'a>>,
    builder: Builder,
    joined: FxHashMap<(StackId, ThreadId, StackId), StackId>,
}

impl<'a> Following<'a> {
    /// The parts of a stretch within `times`, each with the duty that it waits in.
    fn duties_during(&self, stretch: &Moment<'_>, times: Range<u64>) -> Vec<(Range<u64>, Option<Duty>)> {
        if self.builder.context(stretch.origin.context).state == Some(State::Running) {
            return vec![(times, None)];
        }
        let duties = &self.histories[stretch.origin.thread.0 as usize].duties;
        cut(times, duties, |it| it.0.clone()).map(|(part, duty)| (part, duty.map(|it| it.1))).collect()
    }

    fn find_handed_over(&mut self, stretches: &[Moment<'a>]) {
        let mut by_thread = vec![Vec::new(); self.histories.len()];
        for stretch in stretches {
            for (part, duty) in self.duties_during(stretch, stretch.times()) {
                match duty {
                    Some(Duty::Awaiting(server)) => by_thread[server.0 as usize].push(part),
                    Some(Duty::CallingBack) => by_thread[stretch.origin.thread.0 as usize].push(part),
                    Some(Duty::Serving) | None => {}
                }
            }
        }
        for (history, times) in self.histories.iter_mut().zip(by_thread) {
            history.handed_over = TimeSet::union(times);
        }
    }

    /// `client`, then a marker that names the server's process, then the frames of `work`.
    fn join(&mut self, client: StackId, server: ThreadId, work: StackId) -> StackId {
        *self.joined.entry((client, server, work)).or_insert_with(|| {
            let profile = self.builder.so_far();
            let name = format!("[binder to {}]", profile.process_of(server).name);
            let marker = self.builder.marker(&name);
            let crossing = self.builder.join(client, marker);
            self.builder.join(crossing, work)
        })
    }

    /// What a stretch shows within `times`.
    fn pieces(&mut self, stretch: &Moment<'_>, times: Range<u64>, depth: usize) -> Vec<Piece> {
        let waker = self.builder.context(stretch.origin.context).waker;
        let own = |times: Range<u64>| {
            let samples = if times.end == stretch.times().end { stretch.samples.into() } else { 0 };
            Piece { times, stack: stretch.origin.stack, waker, samples }
        };
        let mut pieces = Vec::new();
        for (part, duty) in self.duties_during(stretch, times) {
            let Some(Duty::Awaiting(server)) = duty.filter(|_| depth < MAX_CHAIN) else {
                pieces.push(own(part));
                continue;
            };
            let work = cut(part, &self.histories[server.0 as usize].stretches, Moment::times);
            for (part, work) in Vec::from_iter(work.map(|(part, work)| (part, work.copied()))) {
                let Some(work) = work else {
                    pieces.push(own(part));
                    continue;
                };
                for piece in self.pieces(&work, part, depth + 1) {
                    pieces.push(Piece { stack: self.join(stretch.origin.stack, server, piece.stack), ..piece });
                }
            }
        }
        pieces
    }

    fn add(&mut self, stretch: &Moment<'_>) {
        let handed_over = &self.histories[stretch.origin.thread.0 as usize].handed_over;
        let handed_over: Vec<_> = handed_over.within(stretch.times()).collect();
        for (part, is_handed_over) in cut(stretch.times(), &handed_over, Range::clone) {
            let pieces = match is_handed_over {
                Some(_) => {
                    vec![Piece { times: part, stack: self.builder.marker(HANDED_OVER), waker: None, samples: 1 }]
                }
                None => self.pieces(stretch, part, 0),
            };
            for Piece { times, stack, waker, samples } in pieces {
                let context = Context { waker, ..self.builder.context(stretch.origin.context).clone() };
                let origin = Origin { stack, context: self.builder.intern_context(context), ..*stretch.origin };
                self.builder.add(origin, times.start, Weight { period: times.end - times.start, samples });
            }
        }
    }
}

fn histories<'a>(profile: &Profile, stretches: &[Moment<'a>]) -> Vec<History<'a>> {
    let mut histories: Vec<_> = profile.threads.iter().map(|_| History::default()).collect();
    stretches.iter().for_each(|stretch| histories[stretch.origin.thread.0 as usize].stretches.push(*stretch));
    // By thread: the times of its latest outermost call.
    let mut awaited = vec![0..0; histories.len()];
    for operation in &profile.operations {
        let Some(service) = operation.awaited_service() else { continue };
        let (client, server) = (operation.thread.0 as usize, service.thread.0 as usize);
        let is_call_back = awaited[server].contains(&service.times.start) && !histories[server].stretches.is_empty();
        let duty = if is_call_back { Duty::CallingBack } else { Duty::Awaiting(service.thread) };
        histories[client].duties.push((service.times.clone(), duty));
        histories[server].duties.push((service.times.clone(), Duty::Serving));
        if operation.times.end > awaited[client].end {
            awaited[client] = operation.times.clone();
        }
    }
    for history in &mut histories {
        history.duties = innermost(std::mem::take(&mut history.duties));
    }
    histories
}

/// Names the servers that recorded threads waited for, and that were not recorded themselves.
fn caveat(profile: &Profile, histories: &[History<'_>]) -> Option<String> {
    let is_recorded = |thread: ThreadId| !histories[thread.0 as usize].stretches.is_empty();
    let operations = profile.operations.iter().filter(|operation| is_recorded(operation.thread));
    let unseen = operations.filter_map(Operation::awaited_service).filter(|service| !is_recorded(service.thread));
    let servers = heaviest_first(unseen.map(|service| (profile.process_of(service.thread).name.as_str(), 1)).sorted());
    let count: u64 = servers.iter().map(|&(_, calls)| calls).sum();
    let names: Vec<_> = servers.iter().take(MAX_SERVERS_NAMED).map(|&(name, _)| name).collect();
    (count != 0).then(|| {
        format!(
            "--follow-binder needs both sides, and the server of {count} calls was not recorded ({}); \
             name both with -p, or record with -a",
            names.join(", ")
        )
    })
}

/// The same recording, with each wait for a reply summed under what its server did. It must have been read with times.
pub fn follow_binder(profile: Profile) -> Profile {
    let (mut builder, tally) = Builder::without_stretches_of(profile);
    let stretches: Vec<_> = tally.moments().map(|(_, stretch)| stretch).collect();
    let histories = histories(builder.so_far(), &stretches);
    if let Some(caveat) = caveat(builder.so_far(), &histories) {
        builder.add_caveat(caveat);
    }
    let mut following = Following { histories, builder, joined: FxHashMap::default() };
    following.find_handed_over(&stretches);
    stretches.iter().for_each(|stretch| following.add(stretch));
    following.builder.finish()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sketch::Sketch;

    /// Each stretch of the thread as `LENGTH STACK`, outermost frame first, with `|` for a crossing and `-` for a
    /// stack that is shown elsewhere.
    fn story(profile: &Profile, thread: u32) -> Vec<String> {
        let letter = |name: &str| match name {
            HANDED_OVER => '-',
            _ => name.replace('[', "|").remove(0),
        };
        let tell = |stretch: Moment<'_>| {
            let frames: Vec<_> = profile.frames(stretch.origin.stack).collect();
            let stack: String = frames.iter().rev().map(|it| letter(profile.function(it.function).name())).collect();
            format!("{} {stack}", stretch.period)
        };
        profile.stretches.moments().map(|it| it.1).filter(|it| it.origin.thread.0 == thread).map(tell).collect()
    }

    #[test]
    fn work_in_a_nested_call_is_shown_once_under_the_first_client() {
        let mut sketch = Sketch::new();
        sketch.binder_call(0, 1, 10..90);
        sketch.binder_call(1, 2, 30..70);
        sketch.stretch(0, "a", State::Sleeping, 0, 100);
        sketch.stretch(1, "r", State::Running, 0, 25);
        sketch.stretch(1, "s", State::Sleeping, 25, 75);
        sketch.stretch(2, "h", State::Running, 0, 100);
        let profile = follow_binder(sketch.finish());
        assert_eq!(story(&profile, 0), ["10 a", "15 a|r", "5 a|s", "40 a|s|h", "20 a|s", "10 a"]);
        assert_eq!(story(&profile, 1), ["10 r", "15 -", "65 -", "10 s"]);
        assert_eq!(story(&profile, 2), ["30 h", "40 -", "30 h"]);
    }

    #[test]
    fn a_call_back_stays_on_the_thread_that_ran_it() {
        let mut sketch = Sketch::new();
        sketch.binder_call(0, 1, 0..100);
        sketch.binder_call(1, 0, 20..60);
        sketch.stretch(0, "a", State::Sleeping, 0, 20);
        sketch.stretch(0, "ab", State::Sleeping, 20, 40);
        sketch.stretch(0, "a", State::Sleeping, 60, 40);
        sketch.stretch(1, "s", State::Sleeping, 0, 100);
        let profile = follow_binder(sketch.finish());
        assert_eq!(story(&profile, 0), ["20 a|s", "40 ab", "40 a|s"]);
        assert_eq!(story(&profile, 1), ["100 -"]);
    }

    #[test]
    fn a_server_that_was_not_recorded_is_named() {
        let mut sketch = Sketch::new();
        sketch.binder_call(0, 1, 10..90);
        sketch.stretch(0, "a", State::Sleeping, 0, 100);
        let profile = follow_binder(sketch.finish());
        assert_eq!(story(&profile, 0), ["10 a", "80 a", "10 a"]);
        assert!(profile.caveats[0].contains("the server of 1 calls was not recorded (two)"));
    }
}
