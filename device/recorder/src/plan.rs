//! The events that are sampled, and the form in which their samples are stored.

use dp_args::{CallGraph, note};
use dp_events::probe::Transient;
use dp_events::{Resolved, Result, Spec, Targets, resolve, try_open};
use dp_perfdata::attr::{field, flag};
use dp_perfdata::{Attr, Event};

use crate::late_facts::LateFacts;
use crate::options::Options;
use crate::sampling::{Payload, Sampling};
use crate::screen::Screen;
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
    /// The probes that were defined for `specs`. Dropping them takes them out of the kernel.
    pub probes: Vec<Transient>,
    /// What is sampled and how often, for people.
    pub description: String,
}

impl Plan {
    pub(crate) fn new(options: Options) -> Self {
        Self {
            specs: Vec::new(),
            options,
            facts: Vec::new(),
            late_facts: LateFacts::default(),
            screens: Vec::new(),
            sleepers: None,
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
        if let Err(refusal) = try_open(&mut spec, task, &targets.cpus) {
            if sampling.payload != Payload::IfAllowed {
                return Err(refusal);
            }
            spec.attr.sample_type &= !field::RAW;
            try_open(&mut spec, task, &targets.cpus)?;
            note!("warning: only root may record the fields of {}", spec.name);
        }
        // A probe's hit could be sampled twice while the size changes, and would then not pair with its return.
        let has_default_copy = sampling.call_graph == Some(CallGraph::DEFAULT) && self.unwinds_event(&spec.attr);
        if self.options.adapts_stack_copies && has_default_copy && spec.probed.is_none() && !spec.is_timing {
            spec.deeper_stack = Some(LARGEST_STACK_COPY);
        }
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
