//! The events that are sampled, and the form in which their samples are stored.

use dp_args::{CallGraph, note};
use dp_events::probe::Transient;
use dp_events::trace_buffer::{Request, TraceBuffer};
use dp_events::{Channel, Resolved, Result, Spec, Targets, Trial, open_trial, resolve};
use dp_perfdata::attr::{field, flag};
use dp_perfdata::{Attr, Event};

use crate::file_watch::FileWatch;
use crate::late_facts::LateFacts;
use crate::options::Options;
use crate::sampling::{Payload, Rate, Sampling};
use crate::screen::Screen;
use crate::traced::FieldTest;
use crate::wall::Sleepers;

/// The kernel allows no more.
const LARGEST_STACK_COPY: u32 = 65528;

/// All that a recording is going to do. Each event in it has been tried on the kernel.
pub struct Plan {
    pub specs: Vec<Spec>,
    pub options: Options,
    /// More entries for the file's META_INFO.
    pub facts: Vec<(&'static str, String)>,
    pub(crate) late_facts: LateFacts,
    pub screens: Vec<Box<dyn Screen>>,
    /// Only with `--wall`.
    pub(crate) sleepers: Option<Sleepers>,
    /// The events of `--wall` whose samples are wake-ups.
    pub(crate) wakeup_events: Vec<usize>,
    /// The event whose samples of the recorder itself are not wanted.
    pub(crate) clock_of_others: Option<usize>,
    pub(crate) file_watch: Option<FileWatch>,
    /// What the events that come from the trace buffer need of it.
    pub(crate) trace_request: Request,
    /// By the index of such an event.
    pub(crate) trace_tests: Vec<(usize, FieldTest)>,
    /// Of the scheduler's and binder's tracepoints, until the events are opened.
    pub(crate) trials: Vec<Trial>,
    /// The probes that were defined for `specs`. Dropping them takes them out of the kernel.
    pub probes: Vec<Transient>,
    /// What is sampled and how often, for people.
    pub description: String,
}

impl Plan {
    pub(crate) fn new(options: Options) -> Self {
        Self {
            specs: Vec::new(),
            wakeup_events: Vec::new(),
            clock_of_others: None,
            file_watch: None,
            trace_request: Request { clock: options.clock, ..Request::default() },
            trace_tests: Vec::new(),
            options,
            facts: Vec::new(),
            late_facts: LateFacts::default(),
            screens: Vec::new(),
            sleepers: None,
            trials: Vec::new(),
            probes: Vec::new(),
            description: String::new(),
        }
    }

    /// The events that these `-e` lists mean, each with its `--filter`. They are not added yet.
    pub fn resolve(&mut self, lists: &[(String, Option<String>)], targets: &Targets) -> Result<Vec<Spec>> {
        let Resolved { specs, probes } = resolve(lists, targets)?;
        self.probes.push(probes);
        Ok(specs)
    }

    /// Adds an event if the kernel grants it, and returns its index.
    pub fn add(&mut self, mut spec: Spec, sampling: Sampling, targets: &Targets) -> Result<usize> {
        sampling.apply(&mut spec.attr)?;
        spec.attr.flags |= flag::USE_CLOCKID;
        spec.attr.clockid = self.options.clock.id();
        let task = if spec.is_cpu_wide { None } else { targets.trial_task() };
        let trial = match open_trial(&mut spec, task, &targets.cpus) {
            Err(_) if sampling.payload == Payload::IfAllowed => {
                spec.attr.sample_type &= !field::RAW;
                let trial = open_trial(&mut spec, task, &targets.cpus)?;
                note!("warning: only root may record the fields of {}", spec.name);
                trial
            }
            trial => trial?,
        };
        // A probe is a tracepoint too, but may have its breakpoint in the target even while it is disabled.
        if spec.tracepoint.as_ref().is_some_and(|(system, _)| ["sched", "binder"].contains(&system.as_str())) {
            self.trials.push(trial);
        }
        // A probe's hit could be sampled twice while the size changes, and would then not pair with its return.
        let has_default_copy = sampling.call_graph == Some(CallGraph::DEFAULT) && self.unwinds_event(&spec.attr);
        if self.options.adapts_stack_copies && has_default_copy && spec.probed.is_none() && !spec.is_timing {
            spec.deeper_stack = Some(LARGEST_STACK_COPY);
        }
        // A wait that outgrows a small copy is completed from its thread's memory.
        if spec.deeper_stack.is_none() || self.options.leaves_stacks_cut {
            spec.shallower_stack = None;
        }
        self.specs.push(spec);
        Ok(self.specs.len() - 1)
    }

    /// Adds a tracepoint that is taken from the trace buffer, if that is to be had. It sees every task.
    pub(crate) fn add_traced(&mut self, spec: Spec, test: Option<FieldTest>) -> Result<usize> {
        let tracepoint = spec.tracepoint.clone().unwrap_or_default();
        TraceBuffer::check(&tracepoint, self.options.clock)?;
        if !self.trace_request.tracepoints.contains(&tracepoint) {
            self.trace_request.tracepoints.push(tracepoint);
        }
        let event =
            self.add_unopened(Spec { channel: Channel::TraceBuffer, is_cpu_wide: true, filter: None, ..spec })?;
        self.trace_tests.extend(test.map(|test| (event, test)));
        Ok(event)
    }

    /// Adds an event that is no perf event. Its samples have a payload, and no stack.
    pub(crate) fn add_unopened(&mut self, mut spec: Spec) -> Result<usize> {
        let flags = flag::USE_CLOCKID | flag::EXCLUDE_KERNEL;
        spec.attr = Attr { flags, clockid: self.options.clock.id(), ..Attr::new(spec.attr.kind, spec.attr.config) };
        Sampling { rate: Rate::EVERY_EVENT, call_graph: None, payload: Payload::Required }.apply(&mut spec.attr)?;
        self.specs.push(spec);
        Ok(self.specs.len() - 1)
    }

    /// Whether any stacks are unwound while recording.
    pub fn unwinds(&self) -> bool {
        self.specs.iter().any(|spec| self.unwinds_event(&spec.attr))
    }

    pub fn unwinds_event(&self, attr: &Attr) -> bool {
        attr.samples(field::STACK_USER) && attr.has(flag::EXCLUDE_CALLCHAIN_USER) && !self.options.keeps_stacks
    }

    pub fn samples_kernel(&self) -> bool {
        let stores_samples = self.options.timings.is_none();
        stores_samples && self.specs.iter().any(|spec| !spec.attr.has(flag::EXCLUDE_KERNEL))
    }

    /// An event as it is stored: once unwound, its samples hold plain call chains.
    pub fn stored(&self, sampled: &Event) -> Event {
        let mut attr = without_readings(sampled.attr);
        let only_mends_chain = attr.samples(field::STACK_USER) && !attr.has(flag::EXCLUDE_CALLCHAIN_USER);
        if self.unwinds_event(&attr) || only_mends_chain {
            attr = Attr { sample_regs_user: 0, sample_stack_user: 0, ..attr };
            attr.sample_type &= !(field::REGS_USER | field::STACK_USER);
            attr.flags &= !flag::EXCLUDE_CALLCHAIN_USER;
        }
        Event { name: sampled.name.clone(), attr }
    }
}

/// Counters that are read with a sample become samples of their own as soon as they leave the ring.
pub fn without_readings(attr: Attr) -> Attr {
    Attr { sample_type: attr.sample_type & !field::READ, read_format: 0, ..attr }
}
