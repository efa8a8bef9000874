//! Sums samples by their path, and by the sort keys that do not depend on a function.

use std::ops::Range;

use dp_profile::{
    CommId, ContextId, Firsts, KindId, Metric, Moment, Numbering, Origin, Profile, StackId, ThreadId, Value, Weight,
};
use dp_symbols::Location;
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::key::{Group, Key};
use super::paths::{PathId, Paths};
use super::timeline::Quanta;
use crate::select::{Selection, cut, innermost};

/// Wall-clock time is cut into no more quanta than this.
const MAX_QUANTA: u64 = 100_000;

/// The samples of one group that have one path.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PathSum {
    /// An index into [`Sums::groups`].
    pub group: u32,
    pub path: PathId,
    pub weight: Weight,
}

/// An event's selected samples, whatever function they fell in.
pub(crate) struct Sums {
    pub groups: Vec<Group>,
    pub by_path: Vec<PathSum>,
}

/// For each thread, the first that the sort keys cannot tell from it. A process's main thread is preferred.
fn like_threads(profile: &Profile, keys: &[Key]) -> Vec<ThreadId> {
    let mut order: Vec<_> = (0..profile.threads.len() as u32).map(ThreadId).collect();
    order.sort_by_key(|&id| (profile.thread(id).pid != profile.thread(id).tid, profile.thread(id).tid));
    let mut firsts = FxHashMap::default();
    let mut chosen = vec![ThreadId(0); order.len()];
    for id in order {
        let thread = profile.thread(id);
        let identity = (
            keys.contains(&Key::Pid).then_some(thread.pid),
            keys.contains(&Key::Tid).then_some(id),
            keys.contains(&Key::Process).then_some(&profile.process(thread.process).name),
        );
        chosen[id.0 as usize] = *firsts.entry(identity).or_insert(id);
    }
    chosen
}

/// For each context, the first that the sort keys cannot tell from it.
fn like_contexts(profile: &Profile, keys: &[Key]) -> Vec<ContextId> {
    let mut firsts = FxHashMap::default();
    let mut chosen = Vec::new();
    for context in profile.contexts() {
        let values: Vec<_> =
            keys.iter().map(|key| key.value_in_context(profile, context).unwrap_or_default()).collect();
        let id = ContextId(chosen.len() as u32);
        chosen.push(*firsts.entry(values).or_insert(id));
    }
    chosen
}

/// By thread, the times in which each kind of operation is the innermost. Kinds of one name count as the first of them.
fn innermost_operations(profile: &Profile) -> Vec<Vec<(Range<u64>, KindId)>> {
    let mut firsts = FxHashMap::default();
    let like_kinds: Vec<_> =
        profile.kinds.iter().zip(0..).map(|(kind, id)| *firsts.entry(&kind.name).or_insert(KindId(id))).collect();
    let mut spans = vec![Vec::new(); profile.threads.len()];
    for operation in profile.operations.iter().filter(|operation| !profile.kind(operation.kind).is_async()) {
        let kind = like_kinds[operation.kind.0 as usize];
        spans[operation.thread.0 as usize].push((operation.times.clone(), kind));
        if let Some(service) = operation.awaited_service() {
            spans[service.thread.0 as usize].push((service.times.clone(), kind));
        }
    }
    spans.into_iter().map(innermost).collect()
}

/// For each sampled place, a stack that ends at the first that the sort keys cannot tell from it.
struct LikePlaces<'a> {
    profile: &'a Profile,
    keys: Vec<&'a Key>,
    by_location: FxHashMap<Location, StackId>,
    by_values: FxHashMap<Vec<Option<Value>>, StackId>,
}

impl<'a> LikePlaces<'a> {
    /// `None` if no key looks at places.
    fn new(profile: &'a Profile, keys: &'a [Key]) -> Option<Self> {
        let keys: Vec<_> = keys.iter().filter(|key| key.is_of_place()).collect();
        if keys.is_empty() {
            return None;
        }
        Some(Self { profile, keys, by_location: FxHashMap::default(), by_values: FxHashMap::default() })
    }

    fn of(&mut self, stack: StackId) -> StackId {
        *self.by_location.entry(self.profile.code_frame(stack).location).or_insert_with(|| {
            let values = self.keys.iter().map(|key| key.value_at_place(self.profile, stack)).collect();
            *self.by_values.entry(values).or_insert(stack)
        })
    }
}

struct Summing<'a> {
    places: Option<LikePlaces<'a>>,
    paths: &'a Paths,
    threads: Vec<ThreadId>,
    contexts: Vec<ContextId>,
    by_comm: bool,
    by_cpu: bool,
    groups: IndexSet<Group, FxBuildHasher>,
    /// The latest group and its index. Neighbouring origins are mostly of one group.
    latest_group: Option<(Group, u32)>,
    /// Each is a group's index and a path.
    keys: Numbering<(u32, PathId)>,
    keys_by_path: Firsts,
    /// By the key's number.
    sums: Vec<PathSum>,
}

impl Summing<'_> {
    #[inline]
    fn add(&mut self, origin: &Origin, operation: Option<KindId>, time: u64, weight: Weight) {
        let group = Group {
            thread: self.threads[origin.thread.0 as usize],
            comm: if self.by_comm { origin.comm } else { CommId::default() },
            cpu: if self.by_cpu { origin.cpu } else { None },
            context: self.contexts[origin.context.0 as usize],
            operation,
            time,
            place: self.places.as_mut().map(|places| places.of(origin.stack)),
        };
        let group = match self.latest_group {
            Some((latest, index)) if latest == group => index,
            _ => self.latest_group.insert((group, self.groups.insert_full(group).0 as u32)).1,
        };
        let path = self.paths.of(origin.stack);
        let number = self.keys.number_owned(&mut self.keys_by_path, path.index(), (group, path));
        match self.sums.get_mut(number as usize) {
            Some(sum) => sum.weight += weight,
            None => self.sums.push(PathSum { group, path, weight }),
        }
    }

    /// A stretch of wall-clock time is shared among the quanta and operations that it covers, and is a sample of the first.
    fn add_moments(&mut self, selection: &Selection<'_>, metric: Metric, keys: &[Key], quantum: u64) {
        let least_quantum =
            if metric.is_wall_clock() { selection.span.map_or(0, |span| span.length() / MAX_QUANTA) } else { 0 };
        let quantum = if keys.contains(&Key::Time) { quantum.max(least_quantum) } else { u64::MAX };
        let quanta = Quanta::over(&(0..u64::MAX), quantum);
        let operations = if keys.contains(&Key::Operation) { innermost_operations(selection) } else { Vec::new() };
        for moment in selection.moments_in_any_function(metric) {
            let mut samples = moment.samples.into();
            let spans = operations.get(moment.origin.thread.0 as usize).map_or(&[][..], Vec::as_slice);
            for (times, span) in cut(moment.times(), spans, |(times, _)| times.clone()) {
                let period = if metric.is_wall_clock() { times.end - times.start } else { moment.period };
                quanta.share_out(&Moment { time: times.start, period, ..moment }, |index, period| {
                    let start = quanta.times(index..index).start;
                    let weight = Weight { period, samples: std::mem::take(&mut samples) };
                    self.add(moment.origin, span.map(|&(_, kind)| kind), start, weight);
                });
            }
        }
    }
}

impl Sums {
    /// `quantum` is in nanoseconds, and matters only to [`Key::Time`].
    pub fn new(selection: &Selection<'_>, metric: Metric, keys: &[Key], quantum: u64, paths: &Paths) -> Self {
        let mut summing = Summing {
            paths,
            places: LikePlaces::new(selection, keys),
            threads: like_threads(selection, keys),
            contexts: like_contexts(selection, keys),
            by_comm: keys.contains(&Key::Comm),
            by_cpu: keys.contains(&Key::Cpu),
            groups: IndexSet::default(),
            latest_group: None,
            keys: Numbering::default(),
            keys_by_path: Firsts::default(),
            sums: Vec::new(),
        };
        if keys.contains(&Key::Time) || keys.contains(&Key::Operation) {
            summing.add_moments(selection, metric, keys, quantum);
        } else {
            for (origin, weight) in selection.weights_in_any_function(metric) {
                summing.add(origin, None, 0, weight);
            }
        }
        Self { groups: summing.groups.into_iter().collect(), by_path: summing.sums }
    }
}
