//! The model that every view shows: samples by event, thread, stack and time, and names for the frames.

use anyhow::{Result, ensure};
use dp_args::duration::readable;
use dp_perfdata::attr::field;
use dp_perfdata::{Damage, Event, prefetch};
use dp_symbols::BinaryId;
use dp_unwind::End;

use crate::binaries::{Library, Module};
use crate::calls::Calls;
use crate::context::{Context, ContextId, Contexts, Value, Waker};
use crate::detail::Detail;
use crate::functions::{Function, FunctionId, Functions};
use crate::naming::{Frame, Names};
use crate::origin::Origin;
use crate::select::ranges::Span;
use crate::select::selected::Selected;
use crate::select::selection::{Selection, Windows};
use crate::stacks::{FrameId, StackId, StackNode};
use crate::tally::{Moment, Tally};
use crate::thread::{Thread, ThreadId};
use crate::weight::Weight;

/// `perf record --off-cpu` ends its file with sums over the whole run, whose made-up times start here.
const UNTIMED: u64 = 0xffff_ffff << 32;

/// A recording that has been read. Its sums and samples are those of the latest [`Profile::select`].
#[derive(Debug)]
pub struct Profile {
    pub library: Library,
    pub detail: Detail,
    pub threads: Vec<Thread>,
    /// By event: whether its samples carry stacks, and these were read.
    pub has_stacks: Vec<bool>,
    /// The event that accounts for all of each thread's time, if there is one. It follows the recorded events.
    pub wall_event: Option<usize>,
    /// The events that were recorded only to follow threads. Views leave them out unless asked.
    pub bookkeeping_events: Vec<usize>,
    /// Binder transactions were recorded.
    pub has_binder: bool,
    /// What the wall-clock samples cannot tell, one line each.
    pub(crate) caveats: Vec<String>,
    pub calls: Vec<Calls>,
    pub lost: u64,
    pub throttles: u64,
    pub damage: Option<Damage>,
    /// Records that could not be understood.
    pub malformed: u64,
    /// `None` while there are no samples.
    pub span: Option<Span>,
    pub(crate) events: Vec<Event>,
    pub(crate) tally: Tally,
    pub(crate) contexts: Contexts,
    names: Names,
    /// The places in `threads` that nothing refers to any more.
    released_threads: Vec<ThreadId>,
    /// By stack.
    ends: Vec<End>,
    functions: Functions,
    selected: Selected,
}

impl Profile {
    pub(crate) fn new(library: Library, detail: Detail) -> Self {
        let events = library.header.events.list.clone();
        let everything = Selection::default();
        let always = Windows::new(&everything, None, &[], &[]);
        // `top` shows a profile before it has a sample.
        let tally = Tally::new(detail.times);
        let mut ends = Vec::new();
        tally.stacks.extend_ends(&mut ends, |_| false);
        Self {
            threads: Vec::new(),
            has_stacks: vec![false; events.len()],
            wall_event: None,
            bookkeeping_events: Vec::new(),
            has_binder: false,
            caveats: Vec::new(),
            calls: Vec::new(),
            lost: 0,
            throttles: 0,
            damage: None,
            malformed: 0,
            span: None,
            events,
            tally,
            contexts: Contexts::default(),
            names: Names::default(),
            released_threads: Vec::new(),
            ends,
            functions: Functions::new(&detail),
            selected: Selected::new(everything, always),
            library,
            detail,
        }
    }

    pub(crate) fn add_thread(&mut self, thread: Thread) -> ThreadId {
        let Some(id) = self.released_threads.pop() else {
            self.threads.push(thread);
            return ThreadId(self.threads.len() as u32 - 1);
        };
        self.selected.judge_again(id, &thread);
        self.threads[id.0 as usize] = thread;
        id
    }

    /// Lets a later thread have the id.
    pub(crate) fn release_thread(&mut self, id: ThreadId) {
        self.released_threads.push(id);
    }

    /// With their wakers, and with repeats.
    pub(crate) fn threads_of_samples(&self) -> impl Iterator<Item = ThreadId> {
        let wakers = self.contexts.iter().filter_map(|context| match context.waker? {
            Waker::Thread { thread, .. } => Some(thread),
            Waker::Interrupt => None,
        });
        self.tally.origins().iter().map(|origin| origin.thread).chain(wakers)
    }

    /// Widens the span to hold `time`.
    #[inline]
    pub(crate) fn reach(&mut self, time: u64) {
        if time >= UNTIMED {
            return;
        }
        let span = self.span.get_or_insert(Span { first: time, last: time });
        span.first = span.first.min(time);
        span.last = span.last.max(time);
    }

    /// A sample that has no time of its own counts as the latest.
    #[inline]
    pub(crate) fn time_of(&self, stated: u64) -> u64 {
        if stated >= UNTIMED { self.span.map_or(0, |span| span.last) } else { stated }
    }

    /// Names the frames that are new since the last call. Views may look at the profile only after this.
    pub fn name_frames(&mut self) {
        let with_inlined = self.detail.inlined && self.detail.stacks;
        self.names.catch_up(self.tally.stacks.locations(), &self.library, with_inlined, &mut self.functions);
        self.tally.stacks.extend_ends(&mut self.ends, |frame| self.names.is_entry_point(frame));
        self.selected.catch_up(&self.threads, &self.functions.list);
    }

    /// Names everything again, for when the header has grown or files have been pulled.
    pub fn rename_frames(&mut self) {
        self.library.reload();
        self.names = Names::default();
        self.ends.clear();
        self.name_frames();
    }

    /// Keeps no more of each stack than the verdict needs. Every [`StackId`] changes.
    pub(crate) fn hollow_out_stacks(&mut self) {
        self.name_frames();
        self.tally.hollow_out_stacks(&std::mem::take(&mut self.ends));
    }

    /// Forgets the contexts, stacks, frames and open files that no counted sample needs, and that are not `held`.
    /// Every [`ContextId`] and [`StackId`] changes, those that are held too.
    pub(crate) fn drop_unused<'a>(&mut self, held: impl Iterator<Item = &'a mut StackId>) {
        let old_contexts = std::mem::take(&mut self.contexts);
        let old = self.tally.renew(|context| self.contexts.intern(old_contexts.get(context).clone()));
        let mut keep = |stack: &mut StackId| *stack = self.tally.stacks.copy_from(&old, *stack);
        held.for_each(&mut keep);
        self.contexts.change_stacks(keep);
        self.library.close_all_but(self.tally.stacks.locations().iter().map(|location| location.binary()));
        self.names = Names::default();
        self.ends.clear();
    }

    /// For a program that is about to end: freeing a large profile takes longer than printing it.
    pub fn abandon(self) {
        std::mem::forget(self);
    }

    /// Narrows all that views see, in place of any earlier selection. The profile must have been read
    /// with what [`Selection::widen`] asks for.
    pub fn select(&mut self, selection: &Selection) -> Result<()> {
        self.check(selection)?;
        let windows = Windows::new(selection, self.span, &self.calls, &self.threads);
        self.selected = Selected::new(selection.clone(), windows);
        self.selected.catch_up(&self.threads, &self.functions.list);
        if selection.needs_times() {
            self.selected.weigh(&self.tally, &self.threads, self.wall_event);
        }
        Ok(())
    }

    fn check(&self, selection: &Selection) -> Result<()> {
        let has_times = self.detail.times && self.events.iter().any(|event| event.attr.samples(field::TIME));
        ensure!(has_times || !selection.needs_times(), "this recording does not say when its samples were taken");
        ensure!(
            self.wall_event.is_some() || selection.states.is_empty(),
            "--state needs each thread's waits; record with --wall"
        );
        ensure!(
            self.wall_event.is_some() && self.has_binder || !selection.follows_binder,
            "--follow-binder needs waits and binder calls; record both sides with --wall --binder"
        );
        ensure!(
            self.has_binder || !self.calls.is_empty() || selection.slower_than.is_none(),
            "--slower-than needs timed calls; record with --latency FUNC or --binder"
        );
        ensure!(
            !self.detail.cpus || self.events.iter().any(|event| event.attr.samples(field::CPU)),
            "this recording does not say on which CPU a sample fell; record with -a, or with perf's --sample-cpu"
        );
        Ok(())
    }

    /// What to tell the user if the selected times hold no sample, though the recording has some.
    pub fn why_none_selected(&self) -> Option<String> {
        let span = self.span?;
        let selection = self.selection();
        if !selection.needs_times() || self.unfiltered_weights().next().is_some() {
            return None;
        }
        let Some(limit) = selection.slower_than else {
            let first = Value::Time(span.first);
            let last = Value::Time(span.last);
            return Some(format!(
                "no sample lies in that time; they run from {first} to {last}, and +1.5,+2 counts from the first"
            ));
        };
        let slowest = self.calls.iter().flat_map(|calls| &calls.timed).map(|call| call.duration).max().unwrap_or(0);
        Some(if slowest <= limit {
            format!("no call took longer than {}; the slowest took {}", readable(limit), readable(slowest))
        } else {
            "no sample fell inside the slow calls; if they were waiting, record with --wall".into()
        })
    }

    pub fn selection(&self) -> &Selection {
        &self.selected.selection
    }

    /// The times that are selected, for a view that reads the recording again, sample by sample.
    pub fn windows(&self) -> &Windows {
        &self.selected.windows
    }

    /// Whether the origin's state, thread and sampled function are selected.
    #[inline]
    pub fn selects(&self, origin: &Origin) -> bool {
        self.selected.has_state_and_cpu_of(origin, &self.contexts) && self.passes_filter(origin)
    }

    #[inline]
    pub fn selects_function(&self, function: FunctionId) -> bool {
        self.selected.has_function(function)
    }

    #[inline]
    fn passes_filter(&self, origin: &Origin) -> bool {
        let allows_all_code = !self.selection().filter.names_code();
        self.selected.has_thread_of(origin)
            && (allows_all_code || self.selects_function(self.leaf(origin.stack).function))
    }

    /// What the selected times and states hold, whatever the filter says. Percentages are of this.
    #[inline]
    pub fn unfiltered_weights(&self) -> impl Iterator<Item = (&Origin, &Weight)> {
        let weights = self.selected.weights.as_deref().unwrap_or(self.tally.weights());
        let counted = self.tally.origins().iter().zip(weights);
        counted.filter(|(origin, weight)| {
            weight.samples != 0 && self.selected.has_state_and_cpu_of(origin, &self.contexts)
        })
    }

    /// The selected samples, summed by origin.
    #[inline]
    pub fn weights(&self) -> impl Iterator<Item = (&Origin, &Weight)> {
        self.unfiltered_weights().filter(|(origin, _)| self.passes_filter(origin))
    }

    pub fn weights_of(&self, event: usize) -> impl Iterator<Item = (&Origin, &Weight)> {
        self.weights().filter(move |(origin, _)| usize::from(origin.event) == event)
    }

    /// With the samples outside the selected functions too, for views that look at callers or follow calls.
    pub fn weights_in_any_function(&self, event: usize) -> impl Iterator<Item = (&Origin, &Weight)> {
        let is_wanted =
            move |origin: &Origin| usize::from(origin.event) == event && self.selected.has_thread_of(origin);
        self.unfiltered_weights().filter(move |(origin, _)| is_wanted(origin))
    }

    /// The selected samples one by one, if [`Detail::times`] kept them. Those of a thread are in time order.
    pub fn moments_of(&self, event: usize) -> impl Iterator<Item = Moment<'_>> {
        self.moments_in_any_function(event).filter(|moment| self.passes_filter(moment.origin))
    }

    /// See [`Profile::weights_in_any_function`].
    pub fn moments_in_any_function(&self, event: usize) -> impl Iterator<Item = Moment<'_>> {
        let is_wanted = move |moment: &Moment<'_>| {
            usize::from(moment.origin.event) == event
                && self.selected.has_thread_of(moment.origin)
                && self.selected.has_state_and_cpu_of(moment.origin, &self.contexts)
        };
        let wanted = self.tally.moments().map(|(_, moment)| moment).filter(is_wanted);
        wanted.flat_map(|moment| self.selected.parts_of(moment, &self.threads, self.wall_event))
    }

    /// What an event's percentages are of.
    pub fn total(&self, event: usize) -> Weight {
        let of_event = self.unfiltered_weights().filter(|(origin, _)| usize::from(origin.event) == event);
        of_event.map(|(_, &weight)| weight).sum()
    }

    /// Those for which `has_samples`, but for the bookkeeping, with `wall-clock` first. There is always one.
    pub fn events_to_show(&self, has_samples: impl Fn(usize) -> bool) -> Vec<usize> {
        let mut events = Vec::from_iter(self.wall_event);
        for event in 0..self.events.len() {
            if has_samples(event) && Some(event) != self.wall_event && !self.bookkeeping_events.contains(&event) {
                events.push(event);
            }
        }
        if events.is_empty() { vec![0] } else { events }
    }

    pub fn events(&self) -> &[Event] {
        &self.events
    }

    #[inline]
    pub fn thread(&self, id: ThreadId) -> &Thread {
        &self.threads[id.0 as usize]
    }

    /// The id of `context`, which is added if it is new.
    pub fn intern_context(&mut self, context: Context) -> ContextId {
        self.contexts.intern(context)
    }

    #[inline]
    pub fn context(&self, id: ContextId) -> &Context {
        self.contexts.get(id)
    }

    #[inline]
    pub fn function(&self, id: FunctionId) -> &Function {
        &self.functions.list[id.0 as usize]
    }

    pub fn functions(&self) -> &[Function] {
        &self.functions.list
    }

    /// Whether any frame that has been named is interpreted or JIT-compiled.
    #[inline]
    pub(crate) fn has_java(&self) -> bool {
        self.functions.has_java
    }

    /// Also for a function that no sample hit.
    pub fn module(&self, binary: BinaryId) -> &Module {
        self.library.module(binary)
    }

    #[inline]
    pub fn frame(&self, id: FrameId) -> Frame<'_> {
        self.names.frame(id.0 as usize, self.tally.stacks.locations(), &self.library)
    }

    /// Call this some time ahead of looking at the name of the node's frame, and at the end of its callers.
    #[inline]
    pub(crate) fn prefetch(&self, node: StackNode) {
        self.names.prefetch(node.frame as usize);
        prefetch(&self.ends, node.callers.index());
    }

    /// Innermost first.
    #[inline]
    pub fn frames(&self, stack: StackId) -> impl Iterator<Item = Frame<'_>> {
        self.tally.stacks.frames(stack).map(|number| self.frame(FrameId(number as u32)))
    }

    /// The frame that was running.
    #[inline]
    pub fn leaf(&self, stack: StackId) -> Frame<'_> {
        self.frames(stack).next().expect("a sample's stack has a frame, and it has been named")
    }

    /// The innermost frame outside the kernel and the C library, in whose same few functions all waits end.
    /// Failing that, the innermost outside the kernel, or the innermost of all.
    pub fn own_frame(&self, stack: StackId) -> Frame<'_> {
        let in_user_space = || self.frames(stack).filter(|frame| !self.function(frame.function).in_kernel);
        let own = in_user_space().find(|frame| !self.function(frame.function).in_c_library);
        own.or_else(|| in_user_space().next()).unwrap_or_else(|| self.leaf(stack))
    }

    /// The frame that a sample is credited to when functions are chosen for their code.
    #[inline]
    pub fn credited_frame(&self, origin: &Origin) -> Frame<'_> {
        if self.wall_event == Some(origin.event.into()) {
            self.own_frame(origin.stack)
        } else {
            self.leaf(origin.stack)
        }
    }

    #[inline]
    pub fn end(&self, stack: StackId) -> End {
        self.ends[stack.index()]
    }
}
