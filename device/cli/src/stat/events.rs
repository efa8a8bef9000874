//! Which events `stat` counts: those of `-e`, `-d` and `-M`, or the usual ones.

use dp_args::{Selection, Stat};
use dp_events::probe::Transient;
use dp_events::syntax::Modifiers;
use dp_events::{Error, Kind, Processor, Result, Spec, Targets, fail, resolve, try_open};
use dp_perfdata::attr::flag;

use super::metrics::{self, Formula, Group};
use super::table::Column;

/// The two events of each ratio are a group, so that it holds when counters are scarce.
const USUAL: &str = "context-switches,cpu-migrations,page-faults,{cycles,instructions},{branches,branch-misses}";
/// What each `-d` adds, as in perf.
const DETAILS: [&str; 3] = [
    "{L1-dcache-loads,L1-dcache-load-misses},{LLC-loads,LLC-load-misses}",
    "{L1-icache-loads,L1-icache-load-misses},{dTLB-loads,dTLB-load-misses},{iTLB-loads,iTLB-load-misses}",
    "{L1-dcache-prefetches,L1-dcache-prefetch-misses}",
];

/// An event that has been tried.
struct Tried {
    spec: Spec,
    refusal: Option<Error>,
    formula: Option<Formula>,
}

/// The events to show, and what to tell the user about them.
pub struct Events {
    list: Vec<Tried>,
    left_out: Vec<String>,
    /// Dropped after the counters are closed.
    probes: Vec<Transient>,
}

impl Events {
    pub fn choose(flags: &Stat, selection: &Selection, targets: &Targets) -> Result<Self> {
        let mut events = Self { list: Vec::new(), left_out: Vec::new(), probes: Vec::new() };
        let clock = if targets.is_system_wide { "cpu-clock" } else { "task-clock" };
        let metrics = flags.metrics();
        metrics.iter().try_for_each(|metric| metrics::check_name(metric))?;
        let own = |list: &str| [(list.to_owned(), None)];
        if !selection.events.is_empty() {
            events.add(&selection.events, flags, targets, true)?;
        } else if !flags.null {
            events.add(&own(clock), flags, targets, true)?;
            if metrics.is_empty() {
                events.add(&own(USUAL), flags, targets, false)?;
            }
        }
        for list in DETAILS.iter().take(flags.detailed.into()) {
            events.add(&own(list), flags, targets, false)?;
        }
        let before_metrics = events.list.len();
        for metric in &metrics {
            for group in metrics::groups(metric, Processor::here().is_arm()) {
                events.add_group(group, flags, targets)?;
            }
        }
        if !metrics.is_empty() && events.list.len() == before_metrics {
            fail!(Unsupported, "{}", events.left_out[0]);
        }
        Ok(events)
    }

    /// An event that this user may not count is an error only if it `is_needed`.
    fn add(
        &mut self,
        lists: &[(String, Option<String>)],
        flags: &Stat,
        targets: &Targets,
        is_needed: bool,
    ) -> Result<()> {
        let resolved = resolve(lists, targets)?;
        self.probes.push(resolved.probes);
        for mut spec in resolved.specs {
            if (flags.all_user || flags.all_kernel) && !spec.names_modes() {
                spec.set_modifiers(Modifiers { user: flags.all_user, kernel: flags.all_kernel, ..spec.modifiers });
            }
            let refusal = match try_open(&mut spec, targets.trial_task(), &targets.cpus) {
                Ok(()) => None,
                Err(error) if error.kind == Kind::Unsupported && !spec.is_probe_or_tracepoint() => Some(error),
                Err(error) if error.kind == Kind::Denied && !is_needed => Some(error),
                Err(error) => return Err(error),
            };
            self.list.push(Tried { spec, refusal, formula: None });
        }
        Ok(())
    }

    /// A group is of use only whole.
    fn add_group(&mut self, group: &Group, flags: &Stat, targets: &Targets) -> Result<()> {
        let first = self.list.len();
        self.add(&[(format!("{{{}}}", group.event_list), None)], flags, targets, true)?;
        for (event, formula) in self.list[first..].iter_mut().zip(group.formulas) {
            event.formula = formula;
        }
        if let Some(refusal) = self.list[first..].iter().find_map(|event| event.refusal.as_ref()) {
            self.left_out.push(format!("-M {} goes without {}: {refusal}", group.metric, group.event_list));
            self.list.truncate(first);
        }
        Ok(())
    }

    pub fn columns(&self) -> Vec<Column> {
        let mut columns = Vec::new();
        let mut leader = 0;
        for (index, event) in self.list.iter().enumerate() {
            if !event.spec.is_member {
                leader = index;
            }
            let mut column = Column::new(&event.spec, leader);
            column.is_supported = event.refusal.as_ref().is_none_or(|error| error.kind != Kind::Unsupported);
            column.formula = event.formula;
            columns.push(column);
        }
        columns
    }

    /// The events that opened, each with the number of its column. The first of them in a group leads it.
    pub fn usable(&self) -> Vec<(usize, Spec)> {
        let mut usable = Vec::new();
        let mut has_leader = false;
        for (index, event) in self.list.iter().enumerate() {
            has_leader &= event.spec.is_member;
            if event.refusal.is_none() {
                usable.push((index, Spec { is_member: has_leader, ..event.spec.clone() }));
                has_leader = true;
            }
        }
        usable
    }

    /// One remark for each kind of refusal, and one if the kernel's share is left out.
    pub fn remarks(&self) -> Vec<String> {
        let mut remarks = self.left_out.clone();
        for kind in [Kind::Unsupported, Kind::Denied] {
            let mut refusals = self.list.iter().filter_map(|event| event.refusal.as_ref());
            remarks.extend(refusals.find(|error| error.kind == kind).map(Error::to_string));
        }
        if self.list.iter().any(|event| event.spec.attr.has(flag::EXCLUDE_KERNEL) && !event.spec.names_modes()) {
            remarks.push("counting in the kernel is refused, so :u events cover user space only".to_owned());
        }
        remarks
    }
}
