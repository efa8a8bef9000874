//! `--add-counter`: events that are not sampled themselves, but read with each sample of another.
//!
//! Each reading becomes a sample of its own event, whose period is what was counted since the last.
//! So the file needs nothing of its readers but what any recording of several events does.

use dp_args::Selection;
use dp_events::{CounterTotal, Result, Targets, fail, try_open};
use dp_perfdata::Sample;
use dp_perfdata::attr::{field, flag, read};
use rustc_hash::FxHashMap;

use crate::plan::Plan;
use crate::sampling::{Payload, Rate, Sampling};

pub fn add_events(plan: &mut Plan, selection: &Selection, targets: &Targets) -> Result<()> {
    let lists: Vec<_> = plan.options.counters.iter().map(|list| (list.clone(), None)).collect();
    if lists.is_empty() {
        return Ok(());
    }
    let [leader] = &mut plan.specs[..] else {
        fail!(Usage, "--add-counter needs exactly one event to sample; give one with -e");
    };
    leader.attr.sample_type |= field::READ;
    leader.attr.read_format = read::GROUP | read::ID;
    if selection.inherit && !targets.is_system_wide {
        let mut inherited = leader.clone();
        inherited.attr.flags |= flag::INHERIT;
        if try_open(&mut inherited, targets.trial_task(), &targets.cpus).is_err() {
            fail!(Unsupported, "before Linux 6.12, --add-counter cannot follow new threads; add --no-inherit");
        }
    }
    let call_graph = leader.terms.call_graph.unwrap_or(plan.options.call_graph);
    for mut spec in plan.resolve(&lists, targets)? {
        spec.is_member = true;
        plan.description += &format!(", reading {}", spec.name);
        plan.add(spec, Sampling { rate: Rate::NEVER, call_graph, payload: Payload::None }, targets)?;
    }
    Ok(())
}

/// The last reading of each counter, by its id and the thread that it counts.
#[derive(Debug, Default)]
pub struct Readings {
    /// A counter on a whole CPU runs on from thread to thread.
    are_cpu_wide: bool,
    totals: FxHashMap<(u64, i32), u64>,
    /// By id: how much of its count has gone to samples, of whichever thread.
    stored: FxHashMap<u64, u64>,
}

impl Readings {
    pub fn new(are_cpu_wide: bool) -> Self {
        Self { are_cpu_wide, ..Self::default() }
    }

    /// What a counter has counted since its last reading.
    pub fn advance(&mut self, id: u64, sample: &Sample<'_>, total: u64) -> u64 {
        let tid = if self.are_cpu_wide { -1 } else { sample.tid };
        let earlier = self.totals.insert((id, tid), total).unwrap_or(0);
        // A new thread with an old id starts from 0.
        let counted = total.checked_sub(earlier).unwrap_or(total);
        *self.stored.entry(id).or_default() += counted;
        counted
    }

    /// What a counter has counted that no sample has: a thread may leave a CPU, or end, before its next sample there.
    pub fn rest(&self, total: CounterTotal) -> u64 {
        total.count.saturating_sub(self.stored.get(&total.id).copied().unwrap_or(0))
    }
}
