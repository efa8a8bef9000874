//! For `top`: a series of profiles, each made of what is left of the last and of the records that have come since.

use std::io;

use dp_binaries::Search;
use dp_perfdata::{Header, Records};
use dp_schedule::{StackId, ThreadId, Waker};
use rustc_hash::FxHashMap;

use super::in_order::{Observer, Reader};
use crate::builder::Builder;
use crate::model::{Context, Detail, Names, Origin, Process, Profile, Stacks, Tally, Thread, Weight};

/// In nanoseconds. Less wall-clock time than this fades as samples do.
const SHORTEST_FADING_WAIT: u64 = 1_000_000;

/// Reads a stream without end. Its memory follows what is still shown.
pub struct LiveReader(Reader);

/// The parts of a profile that its successor takes only as far as it needs them.
struct Predecessor {
    stacks: Stacks,
    contexts: Vec<Context>,
    threads: Vec<Thread>,
    processes: Vec<Process>,
    new_threads: FxHashMap<ThreadId, ThreadId>,
}

impl Predecessor {
    fn take_from(profile: &mut Profile) -> Self {
        profile.names = Names::default();
        profile.ends.clear();
        Self {
            stacks: std::mem::take(&mut profile.stacks),
            contexts: [Context::default()].into_iter().chain(profile.contexts.drain(1..)).collect(),
            threads: std::mem::take(&mut profile.threads),
            processes: std::mem::take(&mut profile.processes),
            new_threads: FxHashMap::default(),
        }
    }

    fn stack(&self, old: StackId, builder: &mut Builder) -> StackId {
        let (frames, empty) = self.stacks.unpack(old);
        builder.profile.stacks.push_all(empty, &frames)
    }

    fn thread(&mut self, old: ThreadId, builder: &mut Builder) -> ThreadId {
        *self.new_threads.entry(old).or_insert_with(|| {
            let thread = self.threads[old.0 as usize].clone();
            let process = builder.add_process(self.processes[thread.process.0 as usize].clone());
            builder.add_thread(Thread { process, ..thread })
        })
    }

    fn origin(&mut self, old: &Origin, builder: &mut Builder) -> Origin {
        let mut context = self.contexts[old.context.0 as usize].clone();
        if let Some(Waker::Thread { thread, stack }) = &mut context.waker {
            *thread = self.thread(*thread, builder);
            *stack = stack.map(|stack| self.stack(stack, builder));
        }
        let (thread, stack) = (self.thread(old.thread, builder), self.stack(old.stack, builder));
        Origin { thread, stack, context: builder.intern_context(context), ..*old }
    }
}

/// Keeps a share of each weight. What rounding takes from one origin goes to the next, or a function whose samples are
/// spread thin would lose them all. A long wait is one stretch with a large period, so it is the period that fades.
fn fade(tally: &Tally, kept: f64) -> Vec<(&Origin, Weight)> {
    let mut left = Vec::new();
    let mut owed = 0.0;
    for (origin, weight) in tally.sums() {
        let samples = weight.samples.max(1) as f64;
        let period = (weight.period as f64 * kept) as u64;
        if origin.metric.is_wall_clock() && period >= SHORTEST_FADING_WAIT {
            left.push((origin, Weight { period, samples: ((samples * kept) as u64).max(1) }));
            continue;
        }
        let due = samples * kept + owed;
        owed = due.fract();
        if due >= 1.0 {
            let period = (weight.period as f64 * due.trunc() / samples) as u64;
            left.push((origin, Weight { period, samples: due as u64 }));
        }
    }
    left
}

impl LiveReader {
    pub fn new(header: Header, search: Search, detail: Detail) -> Self {
        let mut reader = Reader::new(header, search, detail);
        reader.builder.machine.pools_unmapped_addresses = true;
        reader.builder.so_far();
        Self(reader)
    }

    /// Functions and thread names keep their ids from one profile to the next. Nothing else does.
    pub fn profile(&self) -> &Profile {
        &self.0.builder.profile
    }

    /// For a stream that has brought more names, or whose files have been pulled. The next profile is named afresh.
    pub fn revise_header(&mut self, revise: impl FnOnce(&mut Header)) {
        let library = &mut self.0.builder.profile.library;
        revise(&mut library.header);
        library.reload();
    }

    /// Makes the next profile from `batches` of records, and the share that is `kept` of every earlier weight.
    pub fn advance(&mut self, kept: f64, batches: &[&[u8]], observer: Observer<'_>) -> io::Result<()> {
        self.start_successor(kept);
        for raw in batches.iter().flat_map(|records| Records::new(records, false)) {
            self.0.absorb(raw, Some(&mut *observer))?;
        }
        self.0.settle(Some(observer))?;
        self.0.builder.so_far();
        Ok(())
    }

    fn start_successor(&mut self, kept: f64) {
        let Reader { builder, follower, recent, .. } = &mut self.0;
        recent.forget();
        let mut old = Predecessor::take_from(&mut builder.profile);
        // Not only the binaries that stay, or with nothing kept each would be closed and opened again at once.
        builder.profile.library.close_all_but(old.stacks.locations().iter().map(|location| location.binary()));
        builder.profile.lost = 0;
        let tallies = [std::mem::take(&mut builder.profile.samples), std::mem::take(&mut builder.profile.stretches)];
        for (origin, weight) in tallies.iter().flat_map(|tally| fade(tally, kept)) {
            let origin = old.origin(origin, builder);
            builder.tally_of(origin.metric).add(origin, 0, weight);
        }
        if let Some(follower) = follower {
            let schedule = follower.forget_stacks();
            // Records of a thread may still come for a while after its exit.
            schedule.forget_exited(|tid| builder.machine.knows_thread(tid) || builder.machine.space(tid).is_some());
            schedule.renumber(|runner, stacks| {
                runner.thread = old.thread(runner.thread, builder);
                stacks.for_each(|stack| *stack = old.stack(*stack, builder));
            });
        }
        builder.renumber_lives(|thread, builder| old.thread(thread, builder));
    }
}

#[cfg(test)]
mod tests {
    use dp_schedule::CommId;

    use super::*;
    use crate::model::{ContextId, Metric};

    fn origin(metric: Metric, stack: u32) -> Origin {
        let (thread, comm, stack) = (ThreadId(0), CommId(0), StackId(stack));
        Origin { metric, thread, comm, cpu: None, stack, context: ContextId::NONE, is_exact: false }
    }

    #[test]
    fn one_long_wait_fades_like_many_short_ones() {
        let mut tally = Tally::default();
        tally.add(origin(Metric::WallClock, 0), 0, Weight { period: 8_000_000_000, samples: 1 });
        assert_eq!(fade(&tally, 7.0 / 8.0)[0].1, Weight { period: 7_000_000_000, samples: 1 });
        assert!(fade(&tally, 1e-5).is_empty());
    }

    #[test]
    fn samples_fade_alike_whether_they_are_spread_thin_or_not() {
        let mut tally = Tally::default();
        for sample in 0..1600 {
            tally.add(origin(Metric::FIRST_EVENT, sample.min(800)), 0, Weight { period: 10, samples: 1 });
        }
        let left = fade(&tally, 7.0 / 8.0);
        let sum = |is_thin| left.iter().filter(|it| (it.0.stack.0 < 800) == is_thin).map(|it| it.1).sum::<Weight>();
        assert_eq!([sum(true), sum(false)], [Weight { period: 7000, samples: 700 }; 2]);
    }
}
