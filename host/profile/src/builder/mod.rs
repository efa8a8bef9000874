//! The only way in which a [`Profile`] changes.

mod lives;

use dp_binaries::{Library, Markers};
use dp_perfdata::record::Mmap;
use dp_schedule::{CommId, Runner, StackId, State, ThreadId};
use dp_symbols::{Location, Machine, PackedLocation};
use dp_unwind::End;
use rustc_hash::FxHashMap;

use crate::model::{
    Context, ContextId, Cpu, Detail, Functions, Kind, KindId, Metric, Operation, Origin, Process, ProcessId, Profile,
    Span, Stacks, Tally, TextId, Thread, Weight,
};

/// `perf record --off-cpu` ends its file with sums over the whole run, whose made-up times start here.
const UNTIMED: u64 = 0xffff_ffff << 32;

/// A profile that is being filled. Its frames are only interned as they come, and are named later, many at a time.
#[derive(Default)]
pub struct Builder {
    pub(crate) profile: Profile,
    /// The recorded machine as it stands at the latest record.
    pub(crate) machine: Machine,
    /// By pid and tid. A thread or a process is added to the profile only when something needs it.
    live_threads: FxHashMap<(i32, i32), Runner>,
    live_processes: FxHashMap<i32, ProcessId>,
    /// By state. Most stretches have the context of the last one in their state, and hashing it is dear.
    latest_contexts: [ContextId; State::ALL.len() + 1],
}

impl Builder {
    pub fn new(library: Library, detail: Detail) -> Self {
        let profile = Profile {
            samples: Tally::new(detail.times),
            stretches: Tally::new(detail.times),
            events_with_stacks: vec![false; library.header.events.list.len()],
            contexts: [Context::default()].into_iter().collect(),
            functions: Functions::new(&detail, &library.header),
            library,
            detail,
            ..Profile::default()
        };
        let mut builder = Self { profile, ..Self::default() };
        builder.profile.library.catch_up(&builder.machine.binaries);
        builder
    }

    /// Makes up the binary that [markers](Self::marker) lie in.
    pub fn allow_markers(&mut self) {
        let nowhere = Mmap { pid: i32::MAX, length: 1, path: Markers::PATH.into(), ..Mmap::default() };
        self.profile.library.markers.binary = Some(self.machine.map(&nowhere));
        self.profile.library.catch_up(&self.machine.binaries);
    }

    /// Starts a profile that has all of `profile` but its stretches, which are returned.
    pub fn without_stretches_of(mut profile: Profile) -> (Self, Tally) {
        let stretches = std::mem::replace(&mut profile.stretches, Tally::new(profile.detail.times));
        (Self { profile, ..Self::default() }, stretches)
    }

    pub fn add_process(&mut self, process: Process) -> ProcessId {
        self.profile.processes.push(process);
        ProcessId(self.profile.processes.len() as u32 - 1)
    }

    pub fn add_thread(&mut self, thread: Thread) -> ThreadId {
        self.profile.threads.push(thread);
        ThreadId(self.profile.threads.len() as u32 - 1)
    }

    pub fn add_kind(&mut self, kind: Kind) -> KindId {
        self.profile.kinds.push(kind);
        KindId(self.profile.kinds.len() as u32 - 1)
    }

    pub fn add_operation(&mut self, operation: Operation) {
        self.profile.operations.push(operation);
    }

    pub fn add_caveat(&mut self, caveat: String) {
        self.profile.caveats.push(caveat);
    }

    pub fn add_holder(&mut self, waiter: ThreadId, holder: ThreadId) {
        self.profile.holders.insert(waiter, holder);
    }

    pub fn add_starter(&mut self, thread: ThreadId, starter: ThreadId) {
        self.profile.starters.insert(thread, starter);
    }

    pub fn cpu(&mut self, number: u32) -> &mut Cpu {
        self.profile.cpus.entry(number).or_default()
    }

    pub fn intern_text(&mut self, text: &str) -> TextId {
        let texts = &mut self.profile.texts;
        TextId(texts.get_index_of(text).unwrap_or_else(|| texts.insert_full(text.into()).0) as u32)
    }

    pub fn intern_comm(&mut self, name: String) -> CommId {
        CommId(self.profile.comms.insert_full(name).0 as u32)
    }

    #[inline(always)]
    pub fn intern_context(&mut self, context: Context) -> ContextId {
        let latest = &mut self.latest_contexts[context.state.map_or(State::ALL.len(), |state| state as usize)];
        if self.profile.contexts.get_index(latest.0 as usize) != Some(&context) {
            *latest = ContextId(self.profile.contexts.insert_full(context).0 as u32);
        }
        *latest
    }

    pub fn context(&self, id: ContextId) -> &Context {
        self.profile.context(id)
    }

    /// `frames` are innermost first.
    #[inline]
    pub fn intern_stack(&mut self, frames: &[PackedLocation], end: End) -> StackId {
        self.profile.stacks.push_all(Stacks::empty(end), frames)
    }

    /// A stack of one frame that stands for no code, such as `[records lost]`.
    pub fn marker(&mut self, name: &str) -> StackId {
        let location: Location = self.profile.library.markers.location(name);
        self.intern_stack(&[PackedLocation::new(location)], End::Root)
    }

    /// The stack in which the innermost frame of `callers` calls the outermost of `callees`.
    pub fn join(&mut self, callers: StackId, callees: StackId) -> StackId {
        let (frames, _) = self.profile.stacks.unpack(callees);
        self.profile.stacks.push_all(callers, &frames)
    }

    /// Says that the samples or stretches come with their callers.
    #[inline]
    pub fn note_stacks(&mut self, metric: Metric) {
        match metric {
            Metric::Event(index) => self.profile.events_with_stacks[usize::from(index)] = true,
            Metric::WallClock => self.profile.stretches_have_stacks = true,
        }
    }

    /// Adds a sample, or a stretch that starts at `time` and lasts for its period.
    #[inline]
    pub fn add(&mut self, origin: Origin, time: u64, weight: Weight) {
        self.reach(time);
        if origin.metric.is_wall_clock() {
            self.reach(time.saturating_add(weight.period));
            self.profile.has_wall_clock = true;
        }
        self.tally_of(origin.metric).add(origin, time, weight);
    }

    pub(crate) fn tally_of(&mut self, metric: Metric) -> &mut Tally {
        if metric.is_wall_clock() { &mut self.profile.stretches } else { &mut self.profile.samples }
    }

    /// Widens the span to hold `time`.
    #[inline]
    pub(crate) fn reach(&mut self, time: u64) {
        if time < UNTIMED {
            let span = self.profile.span.get_or_insert(Span { first: time, last: time });
            span.first = span.first.min(time);
            span.last = span.last.max(time);
        }
    }

    /// A sample that has no time of its own counts as the latest.
    #[inline]
    pub(crate) fn time_of(&self, stated: u64) -> u64 {
        if stated >= UNTIMED { self.profile.span.map_or(0, |span| span.last) } else { stated }
    }

    /// The profile as far as it has come. This names the frames that are new.
    #[inline]
    pub fn so_far(&mut self) -> &Profile {
        let Profile { names, stacks, library, detail, functions, ends, .. } = &mut self.profile;
        if ends.len() != stacks.count() {
            names.catch_up(stacks.locations(), library, detail.inlined && detail.stacks, functions);
            stacks.extend_ends(ends, |frame| names.is_entry_point(frame));
        }
        &self.profile
    }

    pub fn finish(mut self) -> Profile {
        self.profile.stacks.shrink();
        self.profile.samples.finish();
        self.profile.stretches.finish();
        self.profile.operations.sort_by_key(|it| (it.times.start, std::cmp::Reverse(it.times.end)));
        self.so_far();
        self.profile
    }
}
