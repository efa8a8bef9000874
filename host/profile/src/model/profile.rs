//! The model that every view shows.

use std::collections::BTreeMap;
use std::ops::Range;

use dp_art::method_name;
use dp_binaries::{Library, Module, SourcePlace};
use dp_perfdata::{Damage, Event};
use dp_schedule::{CommId, StackId, State, ThreadId, Waker};
use dp_sections::Strays;
use dp_symbols::{BinaryId, ElfAddress};
use dp_unwind::End;
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::context::{ANONYMOUS_MEMORY, Context, ContextId};
use super::cpus::Cpu;
use super::detail::Detail;
use super::functions::{Function, FunctionId, Functions, Tier};
use super::naming::{Frame, Names};
use super::operations::{Kind, KindId, Operation, TextId, Undelivered};
use super::origin::{Metric, Origin};
use super::plumbing::ArtRole;
use super::stacks::{FrameId, StackNode, Stacks};
use super::tally::Tally;
use super::thread::{Process, ProcessId, Thread};

/// The times of a recording's first and last sample, in nanoseconds on its clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub first: u64,
    pub last: u64,
}

impl Span {
    pub fn length(self) -> u64 {
        self.last - self.first
    }
}

/// A recording that has been read. It holds three kinds of thing: samples, stretches and operations. A
/// [`Builder`](crate::Builder) makes it, and it never changes after that.
#[derive(Debug, Default)]
pub struct Profile {
    pub library: Library,
    pub detail: Detail,
    /// Points in time, each with a weight.
    pub samples: Tally,
    /// Each thread's time, cut where its state or stack changes. A wait has the wake-up that ended it.
    pub stretches: Tally,
    /// By their start. One that holds another comes before it.
    pub operations: Vec<Operation>,
    pub undelivered: Vec<Undelivered>,
    pub kinds: Vec<Kind>,
    pub threads: Vec<Thread>,
    pub processes: Vec<Process>,
    /// The recording accounts for all of each thread's time, so there are stretches.
    pub has_wall_clock: bool,
    /// Binder transactions were recorded.
    pub has_binder: bool,
    /// Trace markers were recorded.
    pub has_markers: bool,
    pub stray_markers: Strays,
    /// When each loss of events from the kernel's trace buffer began, in order.
    pub trace_losses: Vec<u64>,
    /// By number. Only `record --why` tells of them.
    pub cpus: BTreeMap<u32, Cpu>,
    /// By each thread that still waited for a lock when the recording ended: the lock's holder, where its memory told.
    pub holders: BTreeMap<ThreadId, ThreadId>,
    /// By each thread that began during the recording: the one that started it. Empty unless times are kept.
    pub starters: BTreeMap<ThreadId, ThreadId>,
    /// The events that were recorded only to follow threads. Views leave them out unless asked.
    pub bookkeeping: Vec<Metric>,
    /// What the stretches cannot tell, one line each.
    pub caveats: Vec<String>,
    pub lost: u64,
    pub throttles: u64,
    pub damage: Option<Damage>,
    /// Records that could not be understood.
    pub malformed: u64,
    /// `None` while there are no samples.
    pub span: Option<Span>,
    /// By event: whether its samples carry stacks, and these were read.
    pub(crate) events_with_stacks: Vec<bool>,
    pub(crate) stretches_have_stacks: bool,
    pub(crate) comms: IndexSet<String, FxBuildHasher>,
    pub(crate) texts: IndexSet<Box<str>, FxBuildHasher>,
    pub(crate) contexts: IndexSet<Context, FxBuildHasher>,
    pub(crate) stacks: Stacks,
    pub(crate) names: Names,
    /// By stack.
    pub(crate) ends: Vec<End>,
    pub(crate) functions: Functions,
}

impl Profile {
    /// For a program that is about to end: freeing a large profile takes longer than printing it.
    pub fn abandon(self) {
        std::mem::forget(self);
    }

    /// As they were recorded.
    pub fn events(&self) -> &[Event] {
        &self.library.header.events.list
    }

    /// The recorded events, then wall-clock time.
    pub fn metrics(&self) -> impl Iterator<Item = Metric> + use<> {
        (0..self.events().len() as u16).map(Metric::Event).chain(self.has_wall_clock.then_some(Metric::WallClock))
    }

    /// `None` for wall-clock time.
    pub fn event(&self, metric: Metric) -> Option<&Event> {
        match metric {
            Metric::Event(index) => self.events().get(usize::from(index)),
            Metric::WallClock => None,
        }
    }

    pub fn name_of(&self, metric: Metric) -> &str {
        self.event(metric).map_or("wall-clock", |event| &event.name)
    }

    /// Whether its periods are nanoseconds.
    pub fn counts_time(&self, metric: Metric) -> bool {
        self.event(metric).is_none_or(|event| event.attr.is_clock())
    }

    #[inline]
    pub fn has_stacks(&self, metric: Metric) -> bool {
        match metric {
            Metric::Event(index) => self.events_with_stacks[usize::from(index)],
            Metric::WallClock => self.stretches_have_stacks,
        }
    }

    pub fn has_any_stacks(&self) -> bool {
        self.metrics().any(|metric| self.has_stacks(metric) && !self.bookkeeping.contains(&metric))
    }

    #[inline]
    pub fn thread(&self, id: ThreadId) -> &Thread {
        &self.threads[id.0 as usize]
    }

    /// The last that had this id.
    pub fn thread_with_tid(&self, tid: i32) -> Option<ThreadId> {
        self.threads.iter().rposition(|thread| thread.tid == tid).map(|index| ThreadId(index as u32))
    }

    pub fn text(&self, id: TextId) -> &str {
        &self.texts[id.0 as usize]
    }

    /// Whether a context's `file` stands for no file.
    pub fn is_anonymous_memory(&self, file: TextId) -> bool {
        self.text(file) == ANONYMOUS_MEMORY
    }

    /// Whether events of the trace buffer may be missing in `times`. A loss ends when the buffer is next read.
    pub fn may_lack_trace(&self, times: Range<u64>) -> bool {
        const LONGEST_BETWEEN_READS: u64 = 1_000_000_000;
        let latest = self.trace_losses[..self.trace_losses.partition_point(|&time| time < times.end)].last();
        latest.is_some_and(|&time| time.saturating_add(LONGEST_BETWEEN_READS) > times.start)
    }

    /// Whether anything was recorded that makes operations.
    pub fn can_have_operations(&self) -> bool {
        self.has_binder || self.has_markers || !self.kinds.is_empty()
    }

    /// With its numbers, for a section.
    pub fn label_of(&self, operation: &Operation) -> &str {
        operation.label.map_or(&self.kind(operation.kind).name, |label| self.text(label))
    }

    pub fn process(&self, id: ProcessId) -> &Process {
        &self.processes[id.0 as usize]
    }

    pub fn process_of(&self, thread: ThreadId) -> &Process {
        self.process(self.thread(thread).process)
    }

    #[inline]
    pub fn comm(&self, id: CommId) -> &str {
        &self.comms[id.0 as usize]
    }

    /// In the order of their ids.
    pub fn comms(&self) -> impl ExactSizeIterator<Item = &str> {
        self.comms.iter().map(String::as_str)
    }

    pub fn waker_name(&self, waker: Waker) -> &str {
        match waker {
            Waker::Interrupt | Waker::Timer => "[interrupt]",
            Waker::Thread { thread, .. } => &self.thread(thread).comm,
        }
    }

    pub fn kind(&self, id: KindId) -> &Kind {
        &self.kinds[id.0 as usize]
    }

    #[inline]
    pub fn context(&self, id: ContextId) -> &Context {
        &self.contexts[id.0 as usize]
    }

    /// Only stretches have one.
    #[inline]
    pub fn state_of(&self, origin: &Origin) -> Option<State> {
        self.context(origin.context).state
    }

    /// Only waits have one.
    #[inline]
    pub fn waker_of(&self, origin: &Origin) -> Option<Waker> {
        self.context(origin.context).waker
    }

    /// In the order of their ids.
    pub fn contexts(&self) -> impl Iterator<Item = &Context> {
        self.contexts.iter()
    }

    #[inline]
    pub fn function(&self, id: FunctionId) -> &Function {
        &self.functions.list[id.0 as usize]
    }

    pub fn functions(&self) -> &[Function] {
        &self.functions.list
    }

    /// Whether any frame is that of a Java method.
    #[inline]
    pub fn has_java(&self) -> bool {
        self.functions.has_java
    }

    /// Also for a function that no sample hit.
    pub fn module(&self, binary: BinaryId) -> &Module {
        self.library.module(binary)
    }

    /// The source line of the code at `address`, from before R8 if a mapping was given.
    pub fn line_at(&self, binary: BinaryId, address: ElfAddress) -> Option<SourcePlace<'_>> {
        let module = self.module(binary);
        let place = module.line_at(address)?;
        if let Some(mapping) = &self.detail.proguard
            && let Some(symbol) = module.symbol_at(address)
        {
            return mapping.restore_line(method_name(&symbol.name), place);
        }
        Some(place)
    }

    /// One more than the greatest id of a stack.
    pub fn stack_count(&self) -> usize {
        self.stacks.count()
    }

    /// `None` for an empty stack.
    #[inline]
    pub fn node(&self, stack: StackId) -> Option<StackNode> {
        self.stacks.node(stack)
    }

    #[inline]
    pub fn end(&self, stack: StackId) -> End {
        self.ends[stack.index()]
    }

    #[inline]
    pub fn frame(&self, id: FrameId) -> Frame<'_> {
        self.names.frame(id, self.stacks.location(id), &self.library)
    }

    /// Innermost first.
    #[inline]
    pub fn frame_ids(&self, stack: StackId) -> impl Iterator<Item = FrameId> {
        self.stacks.frames(stack)
    }

    /// Innermost first.
    #[inline]
    pub fn frames(&self, stack: StackId) -> impl Iterator<Item = Frame<'_>> {
        self.frame_ids(stack).map(|id| self.frame(id))
    }

    /// Innermost first, without those that were inlined.
    #[inline]
    pub fn functions_of(&self, stack: StackId) -> impl Iterator<Item = &Function> {
        self.frames(stack).map(|frame| self.function(frame.function))
    }

    /// The frame that was running.
    #[inline]
    pub fn leaf(&self, stack: StackId) -> Frame<'_> {
        self.frame(self.node(stack).expect("a sample's stack has a frame").frame)
    }

    /// The frame that was running or, where that is ART's interpreter or glue, the Java method that it ran.
    pub fn running_frame(&self, stack: StackId) -> Frame<'_> {
        if !self.has_java() {
            return self.leaf(stack);
        }
        let mut frames = self.frames(stack).peekable();
        while let Some(frame) = frames.next() {
            let function = self.function(frame.function);
            let caller = function.art.and_then(|_| frames.peek()).and_then(|it| self.function(it.function).tier);
            if function.tier.is_some() {
                return frame;
            } else if !function.art_role(caller == Some(Tier::Interpreted)).is_some_and(ArtRole::is_plumbing) {
                break;
            }
        }
        self.leaf(stack)
    }

    /// The frame whose code was running: the innermost or, under the interpreter, that of a method whose lines are known.
    #[inline]
    pub fn code_frame(&self, stack: StackId) -> Frame<'_> {
        if !self.has_java() {
            return self.leaf(stack);
        }
        let frame = self.running_frame(stack);
        let function = self.function(frame.function);
        if self.module(function.binary).bytecode(function.start).is_some() { frame } else { self.leaf(stack) }
    }

    /// The innermost frame outside the kernel and the C library, in whose same few functions all waits end.
    /// Failing that, the innermost outside the kernel, or the innermost of all.
    pub fn own_frame(&self, stack: StackId) -> Frame<'_> {
        let in_user_space = || self.frames(stack).filter(|frame| !self.function(frame.function).in_kernel);
        let own = in_user_space().find(|frame| !self.function(frame.function).in_c_library);
        own.or_else(|| in_user_space().next()).unwrap_or_else(|| self.leaf(stack))
    }

    /// The frame that a sample or a stretch is credited to when functions are chosen for their code.
    #[inline]
    pub fn credited_frame(&self, origin: &Origin) -> Frame<'_> {
        let frame = self.code_frame(origin.stack);
        let is_java = self.function(frame.function).is_java;
        if origin.metric.is_wall_clock() && !is_java { self.own_frame(origin.stack) } else { frame }
    }
}
