//! All that the user can narrow a profile to.

use anyhow::{Result, ensure};
use dp_perfdata::attr::field;
use dp_profile::{Detail, Origin, Profile, State};

use super::filter::Filter;
use super::ranges::TimeRanges;

/// The samples that views show. The default is all of them.
///
/// Percentages are of what `time`, `cpus`, `states`, `inside` and `slower_than` leave, before `filter`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Criteria {
    pub time: Option<TimeRanges>,
    /// Takes all that `time` leaves out, and not what it names.
    pub inverts_time: bool,
    /// Empty allows all.
    pub states: Vec<State>,
    /// Empty allows all.
    pub cpus: Vec<u32>,
    /// Only what happened inside operations with these names, which may hold wildcards.
    pub inside: Vec<String>,
    /// Only what happened inside an operation that took more nanoseconds than this, on its thread and its server's.
    pub slower_than: Option<u64>,
    pub filter: Filter,
    /// The field of a tracepoint or probe that is taken as the period. It takes effect while reading.
    pub weight: Option<String>,
    /// A wait for a binder reply goes on into the server's stacks. See [`follow_binder`](crate::follow_binder).
    pub follows_binder: bool,
    /// Every wait goes on into the stacks of its causes. See [`critical_path`](crate::critical_path).
    pub follows_waits: bool,
}

impl Criteria {
    pub fn needs_times(&self) -> bool {
        self.time.is_some() || self.selects_operations()
    }

    pub fn selects_operations(&self) -> bool {
        self.slower_than.is_some() || !self.inside.is_empty()
    }

    /// Whether waits get other stacks, which takes the whole recording.
    pub fn moves_stacks(&self) -> bool {
        self.follows_binder || self.follows_waits
    }

    /// Whether any of them means nothing for an operation as a whole.
    pub fn chooses_samples(&self) -> bool {
        let chooses_code = !self.filter.dsos.is_empty() || self.filter.hides_unnamed;
        chooses_code || !self.states.is_empty() || !self.cpus.is_empty() || self.weight.is_some() || self.moves_stacks()
    }

    /// `detail`, and whatever else these criteria need kept.
    pub fn widen(&self, mut detail: Detail) -> Detail {
        detail.times |= self.needs_times() || self.moves_stacks();
        detail.files |= self.follows_waits;
        detail.thread_ids |= !self.filter.pids.is_empty() || !self.filter.tids.is_empty() || self.selects_operations();
        detail.cpus |= !self.cpus.is_empty();
        detail.weight.clone_from(&self.weight);
        detail
    }

    /// Fails if the recording lacks what these need.
    pub fn check(&self, profile: &Profile) -> Result<()> {
        let samples = |field| profile.events().iter().any(|event| event.attr.samples(field));
        ensure!(samples(field::TIME) || !self.needs_times(), "this recording does not say when its samples were taken");
        ensure!(
            profile.has_wall_clock || self.states.is_empty(),
            "--state needs each thread's waits; record with --wall"
        );
        ensure!(
            profile.has_wall_clock && profile.has_binder || !self.follows_binder,
            "--follow-binder needs waits and binder calls; record both sides with --wall --binder"
        );
        ensure!(
            profile.can_have_operations() || !self.selects_operations(),
            "{} needs timed calls or sections; record with --latency FUNC, --binder or --atrace",
            if self.inside.is_empty() { "--slower-than" } else { "--in" }
        );
        ensure!(
            profile.has_wall_clock || !self.follows_waits,
            "--critical-path needs each thread's waits; record with --why"
        );
        ensure!(
            !profile.detail.cpus || samples(field::CPU),
            "this recording does not say on which CPU a sample fell; record with -a, or with perf's --sample-cpu"
        );
        Ok(())
    }

    /// Whether the state and the CPU of `origin` are selected.
    #[inline]
    pub fn allows_state_and_cpu(&self, profile: &Profile, origin: &Origin) -> bool {
        let is_wanted = |state: State| self.states.contains(&state);
        (self.states.is_empty() || profile.state_of(origin).is_some_and(is_wanted))
            && (self.cpus.is_empty() || origin.cpu.is_some_and(|cpu| self.cpus.contains(&cpu.into())))
    }
}
