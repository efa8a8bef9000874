//! From flags to the events that are sampled, and to the form in which their samples are stored.

use dp_args::{CallGraph, Frequency, Record, RingSize, Selection, Top, note};
use dp_events::probe::Transient;
use dp_events::system::{kernel_arch, kernel_setting};
use dp_events::{Kind, Resolved, Result, Spec, Targets, fail, resolve, try_open};
use dp_perfdata::attr::{field, flag};
use dp_perfdata::{Attr, Event};

const DEFAULT_HERTZ: u64 = 4000;

#[derive(Clone, Copy, Debug, Default)]
pub struct Wishes {
    frequency: Option<Frequency>,
    period: Option<u64>,
    call_graph: Option<CallGraph>,
    keeps_stacks: bool,
    keeps_payloads: bool,
    insists_on_payloads: bool,
    pub ring: Option<RingSize>,
    pub size_limit: Option<u64>,
}

impl From<&Record> for Wishes {
    fn from(flags: &Record) -> Self {
        Self {
            frequency: flags.freq,
            period: flags.count,
            call_graph: flags.method(),
            keeps_stacks: flags.no_unwind,
            keeps_payloads: true,
            insists_on_payloads: flags.raw_samples,
            ring: flags.mmap_pages,
            size_limit: flags.size_limit.map(|size| size.0),
        }
    }
}

impl From<&Top> for Wishes {
    fn from(flags: &Top) -> Self {
        Self { frequency: flags.freq, period: flags.count, ..Self::default() }
    }
}

#[derive(Debug)]
pub struct Plan {
    pub specs: Vec<Spec>,
    pub wishes: Wishes,
    /// Why cycles, the default, is not what is sampled.
    fallback: Option<&'static str>,
    _probes: Transient,
}

fn hertz(wanted: Option<Frequency>) -> u64 {
    let limit = kernel_setting("perf_event_max_sample_rate").map_or(100_000, |limit| limit.max(1) as u64);
    match wanted {
        None => DEFAULT_HERTZ.min(limit),
        Some(Frequency::Max) => limit,
        Some(Frequency::Hertz(hertz)) => {
            if hertz > limit {
                note!("warning: sampling at {limit} Hz, which is kernel.perf_event_max_sample_rate");
            }
            hertz.min(limit)
        }
    }
}

fn configure(spec: &mut Spec, wishes: &Wishes, hertz: u64) -> Result<()> {
    let is_traced = spec.is_probe_or_tracepoint();
    let has_payload = wishes.insists_on_payloads || wishes.keeps_payloads && spec.tracepoint.is_some();
    let attr = &mut spec.attr;
    attr.flags |= flag::SAMPLE_ID_ALL;
    attr.sample_type = field::IDENTIFIER | field::IP | field::TID | field::TIME | field::CPU;
    // With PERIOD, the kernel samples a software event at every occurrence, whatever the period.
    attr.sample_type |= if wishes.period.is_some() { 0 } else { field::PERIOD };
    attr.sample_type |= if has_payload { field::RAW } else { 0 };
    match wishes.period.or((is_traced && wishes.frequency.is_none()).then_some(1)) {
        Some(period) => attr.sample_period = period,
        None => (attr.sample_period, attr.flags) = (hertz, attr.flags | flag::FREQ),
    }
    attr.sample_type |= if wishes.call_graph.is_some() { field::CALLCHAIN } else { 0 };
    if let Some(CallGraph::Dwarf { stack_bytes }) = wishes.call_graph {
        let Some(arch) = kernel_arch().filter(|&arch| arch != dp_symbols::Arch::Ppc64le) else {
            fail!(Unsupported, "droidperf has no unwinder for this architecture; use --call-graph fp");
        };
        attr.sample_type |= field::REGS_USER | field::STACK_USER;
        attr.flags |= flag::EXCLUDE_CALLCHAIN_USER;
        (attr.sample_regs_user, attr.sample_stack_user) = (dp_unwind::sample_mask(arch), stack_bytes);
    }
    Ok(())
}

impl Plan {
    pub fn new(selection: &Selection, targets: &Targets, wishes: &Wishes) -> Result<Self> {
        let hertz = hertz(wishes.frequency);
        let with_events = |events: &[(String, Option<String>)], fallback| {
            let Resolved { mut specs, probes } = resolve(events, targets)?;
            for spec in &mut specs {
                configure(spec, wishes, hertz)?;
                let mut trial = try_open(spec, targets.trial_task(), &targets.cpus);
                // Android lets shell sample a tracepoint, but not see its fields.
                if trial.is_err() && spec.attr.samples(field::RAW) && !wishes.insists_on_payloads {
                    spec.attr.sample_type &= !field::RAW;
                    trial = try_open(spec, targets.trial_task(), &targets.cpus)
                        .inspect(|()| note!("warning: only root may record the fields of {}", spec.name));
                }
                trial?;
            }
            for spec in specs.iter().filter(|spec| spec.attr.precision() > dp_events::highest_precision()) {
                note!(
                    "warning: ARM's PMU ignores the precision of {}; without `p`, annotate corrects for skid",
                    spec.name
                );
            }
            if specs.iter().any(|spec| spec.attr.has(flag::EXCLUDE_KERNEL) && !spec.names_modes()) {
                note!("note: sampling the kernel is refused, so this covers user space only");
            }
            Ok(Self { specs, wishes: *wishes, fallback, _probes: probes })
        };
        if !selection.events.is_empty() {
            return with_events(&selection.events, None);
        }
        let mut plan = with_events(&[("cycles:P".into(), None)], None).or_else(|error| {
            let reason =
                if error.kind == Kind::Denied { "cycles is refused" } else { "no cycle counter can sample here" };
            with_events(&[("cpu-clock".into(), None)], Some(reason))
        })?;
        for spec in plan.specs.iter_mut().filter(|spec| spec.modifiers.best_precision) {
            let granted = spec.name.replace('P', &"p".repeat(spec.attr.precision().into()));
            spec.name = granted.trim_end_matches(':').to_owned();
        }
        Ok(plan)
    }

    pub fn unwinds(&self) -> bool {
        matches!(self.wishes.call_graph, Some(CallGraph::Dwarf { .. })) && !self.wishes.keeps_stacks
    }

    pub fn samples_kernel(&self) -> bool {
        self.specs.iter().any(|spec| !spec.attr.has(flag::EXCLUDE_KERNEL))
    }

    /// An event as it is stored: once unwound, its samples hold plain call chains.
    pub fn stored(&self, sampled: &Event) -> Event {
        let mut attr = sampled.attr;
        if self.unwinds() {
            attr = Attr { sample_regs_user: 0, sample_stack_user: 0, ..attr };
            attr.sample_type &= !(field::REGS_USER | field::STACK_USER);
            attr.flags &= !flag::EXCLUDE_CALLCHAIN_USER;
        }
        Event { name: sampled.name.clone(), attr }
    }

    pub fn describe(&self) -> String {
        let names: Vec<_> = self.specs.iter().take(4).map(|spec| spec.name.as_str()).collect();
        let more = if self.specs.len() > 4 { format!(" and {} more", self.specs.len() - 4) } else { String::new() };
        let rate = match self.specs.first().map(|spec| (spec.attr.has(flag::FREQ), spec.attr.sample_period)) {
            Some((true, hertz)) => format!("at {hertz} Hz"),
            Some((false, period @ 2..)) => format!("once in {period} events"),
            _ => "at every event".to_owned(),
        };
        format!("{}{more} {rate}{}", names.join(", "), self.fallback.map(|why| format!(" ({why})")).unwrap_or_default())
    }
}
