//! One event's samples, summed by sort keys.

use std::cmp::Reverse;
use std::ops::Range;
use std::str::FromStr;

use dp_symbols::pattern::glob_matches;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::{Shape, Step};
use crate::{Function, FunctionId, FunctionKind, Origin, Profile, ThreadId, Weight};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    Comm,
    Pid,
    Tid,
    Cpu,
    Dso,
    Symbol,
}

impl FromStr for Key {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Ok(match name.trim().to_lowercase().as_str() {
            "comm" => Self::Comm,
            "pid" => Self::Pid,
            "tid" => Self::Tid,
            "cpu" => Self::Cpu,
            "dso" => Self::Dso,
            "symbol" | "sym" => Self::Symbol,
            _ => return Err(format!("unknown sort key `{name}`; the keys are comm, pid, tid, cpu, dso and symbol")),
        })
    }
}

/// Which rows to show; an empty list allows all. Percentages stay relative to the whole event.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Filter {
    pub comms: Vec<String>,
    pub pids: Vec<i32>,
    pub tids: Vec<i32>,
    pub dsos: Vec<String>,
    pub symbols: Vec<String>,
}

fn allows<T>(list: &[T], matches: impl Fn(&T) -> bool) -> bool {
    list.is_empty() || list.iter().any(matches)
}

impl Filter {
    pub fn allows_thread(&self, thread: &crate::Thread) -> bool {
        allows(&self.comms, |comm| *comm == thread.comm || glob_matches(comm, &thread.comm))
            && allows(&self.pids, |&pid| pid == thread.pid)
            && allows(&self.tids, |&tid| tid == thread.tid)
    }

    /// Whether it tells threads of one name apart.
    pub fn needs_thread_ids(&self) -> bool {
        !(self.pids.is_empty() && self.tids.is_empty())
    }

    pub fn allows_dso(&self, dso: &str) -> bool {
        allows(&self.dsos, |pattern| Function::dso_matches(dso, pattern))
    }

    pub fn allows_function(&self, function: &Function) -> bool {
        self.allows_dso(&function.dso) && allows(&self.symbols, |pattern| function.is_called(pattern))
    }
}

#[derive(Clone, Debug)]
pub struct Query {
    pub keys: Vec<Key>,
    pub filter: Filter,
    /// Callers get rows too, and rows are ordered by their children's weight.
    pub children: bool,
    pub shape: Shape,
}

#[derive(Clone, Debug)]
pub struct Row {
    /// These three stand for all that the row sums up; only their sort keys' parts are meaningful.
    pub thread: ThreadId,
    pub cpu: Option<u16>,
    pub function: FunctionId,
    pub own: Weight,
    /// Samples with this row anywhere in their stack, each counted once.
    pub children: Weight,
    /// Indices into [`Table::paths`].
    pub(super) paths: Vec<u32>,
}

#[derive(Debug)]
pub(super) struct Path {
    pub steps: Range<usize>,
    pub weight: Weight,
    /// The code key of the sampled function, unless it is filtered out.
    pub own_key: Option<u32>,
}

#[derive(Debug)]
pub struct Table {
    pub event: usize,
    pub total: Weight,
    pub has_stacks: bool,
    pub has_children: bool,
    /// Heaviest first.
    pub rows: Vec<Row>,
    pub(super) paths: Vec<Path>,
    pub(super) steps: Vec<Step>,
    /// By function: what stands for it in a row's key.
    pub(super) code_keys: Vec<u32>,
}

/// For each thread, the first that the sort keys cannot tell from it. A process's main thread is preferred.
fn representatives(profile: &Profile, query: &Query) -> Vec<Option<ThreadId>> {
    let has = |key| query.keys.contains(&key);
    let mut order: Vec<_> = profile.threads.iter().zip(0..).collect();
    order.sort_by_key(|&(thread, index)| (thread.pid != thread.tid, Reverse(index)));
    let (mut firsts, mut chosen) = (FxHashMap::default(), vec![None; order.len()]);
    for (thread, index) in order {
        let key = (
            has(Key::Comm).then_some(thread.comm_number),
            has(Key::Pid).then_some(thread.pid),
            has(Key::Tid).then_some(thread.tid),
        );
        let first = *firsts.entry(key).or_insert(ThreadId(index));
        chosen[index as usize] = query.filter.allows_thread(thread).then_some(first);
    }
    chosen
}

/// The weight of each path, by thread, CPU and sampled function.
type Sums = FxHashMap<((ThreadId, Option<u16>), FunctionId), FxHashMap<Box<[Step]>, Weight>>;

fn sum_paths(profile: &Profile, event: usize, query: &Query) -> Sums {
    /// The parts do not depend on the number of cores, so neither does the result.
    const PART: usize = 1 << 15;
    let (threads, by_cpu) = (representatives(profile, query), query.keys.contains(&Key::Cpu));
    let context = |origin: &Origin| Some((threads[origin.thread.0 as usize]?, origin.cpu.filter(|_| by_cpu)));
    let sum_part = |part: &[(&Origin, &Weight)]| {
        let (mut sums, mut steps) = (Sums::default(), Vec::new());
        for &(origin, &weight) in part {
            let Some(context) = context(origin) else { continue };
            query.shape.trace(profile, origin.stack, true, &mut steps);
            let paths = sums.entry((context, profile.leaf(origin.stack).function)).or_default();
            match paths.get_mut(&steps[..]) {
                Some(sum) => *sum += weight,
                None => _ = paths.insert(steps[..].into(), weight),
            }
        }
        sums
    };
    let weights: Vec<_> = profile.weights_of(event).collect();
    let mut sums = Sums::default();
    for (key, part) in weights.par_chunks(PART).map(sum_part).collect::<Vec<_>>().into_iter().flatten() {
        let paths = sums.entry(key).or_default();
        part.into_iter().for_each(|(steps, weight)| *paths.entry(steps).or_default() += weight);
    }
    sums
}

impl Table {
    pub fn new(profile: &Profile, event: usize, query: &Query) -> Self {
        let has = |key| query.keys.contains(&key);
        let code_key = |(function, id): (&Function, u32)| match () {
            () if matches!(function.kind, FunctionKind::Cut(_)) || !query.filter.allows_function(function) => u32::MAX,
            () if has(Key::Symbol) => id,
            () if has(Key::Dso) => function.dso_number,
            () => 0,
        };
        let has_stacks = profile.has_stacks[event];
        let mut table = Self {
            event,
            total: profile.total(event),
            has_stacks,
            has_children: has_stacks && query.children,
            rows: Vec::new(),
            paths: Vec::new(),
            steps: Vec::new(),
            code_keys: profile.functions().iter().zip(0..).map(code_key).collect(),
        };
        table.fill(profile, query);
        table.sort(profile);
        table
    }

    fn fill(&mut self, profile: &Profile, query: &Query) {
        let sums = sum_paths(profile, self.event, query);
        let mut row_ids = FxHashMap::default();
        for (((thread, cpu), leaf), paths) in sums {
            let mut row_of = |rows: &mut Vec<Row>, function: FunctionId| {
                let code_key = Some(self.code_keys[function.0 as usize]).filter(|&key| key != u32::MAX)?;
                Some(*row_ids.entry((thread, cpu, code_key)).or_insert_with(|| {
                    let (own, children, paths) = Default::default();
                    rows.push(Row { thread, cpu, function, own, children, paths });
                    rows.len() as u32 - 1
                }))
            };
            let own_row = row_of(&mut self.rows, leaf);
            for (steps, weight) in paths {
                let path = self.paths.len() as u32;
                let callers = steps.iter().map(|step| step.function).filter(|_| self.has_children);
                for function in callers.chain([leaf]) {
                    let Some(row) = row_of(&mut self.rows, function) else { continue };
                    let row = &mut self.rows[row as usize];
                    if row.paths.last() != Some(&path) {
                        row.paths.push(path);
                        row.children += weight;
                    }
                }
                if let Some(row) = own_row {
                    self.rows[row as usize].own += weight;
                }
                let own_key = own_row.map(|_| self.code_keys[leaf.0 as usize]);
                self.paths.push(Path { steps: self.steps.len()..self.steps.len() + steps.len(), weight, own_key });
                self.steps.extend(steps);
            }
        }
    }

    fn sort(&mut self, profile: &Profile) {
        self.rows.sort_by_cached_key(|row| {
            // Among callers of equal weight, the outer one comes first, as one reads a stack.
            let depth = row.paths.iter().filter(|_| self.has_children).map(|&path| {
                let steps = &self.steps[self.paths[path as usize].steps.clone()];
                steps.iter().position(|step| step.function == row.function)
            });
            let (thread, function) = (profile.thread(row.thread), profile.function(row.function));
            let names =
                (&thread.comm, thread.pid, thread.tid, row.cpu, &function.dso, &function.raw_name, function.start);
            (Reverse(row.children.period), depth.take(1).min(), Reverse(row.own), names)
        });
    }
}
