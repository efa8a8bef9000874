//! Sums the pieces of many operations into a few causes.
//!
//! Pieces are one cause if a reader would call them the same: threads count by their names without numbers, and waits
//! by the program's function that they are in.

use std::ops::Range;

use dp_profile::{FunctionId, KindId, ProcessId, Profile, StackId, TextId, ThreadId};
use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::chains::{ChainId, Chains};
use super::cpus::{Occupancy, Occupant, Speed};
use super::histories::Histories;
use super::subjects::{Basis, Subject};
use super::walk::{CauseKind, Errand, Piece, Stuck, Walk};
use crate::select::cut;
use crate::sums::{Amounts, Branch, PathId, Paths, Shape, WaitKind, heaviest_first, saturating_sum};

/// One wait of a chain.
#[derive(Clone, Debug)]
pub struct Link {
    pub thread: ThreadId,
    pub wait: WaitKind,
    /// From the program's own function outwards.
    pub path: PathId,
    /// The name of ART's section around the wait.
    pub contention: Option<TextId>,
    /// Waits are left out before it.
    pub skips: bool,
}

/// What a thread was kept waiting by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Behind {
    /// It had the CPU. The thread is the one of that process which had it for longest.
    Rival { thread: ThreadId, priority: i16, waiters_priority: Option<i16> },
    /// Its calls filled the server's pool.
    Method(KindId),
    /// It is not recorded.
    Process(ProcessId),
}

/// One stretch of time in which a cause was at work.
#[derive(Clone, Debug)]
pub struct Episode {
    pub times: Range<u64>,
    /// From the operation's own thread, through those that waited, to the one that was the cause.
    pub threads: Vec<ThreadId>,
}

/// A thread at the end of a chain of waits, and what it did.
#[derive(Clone, Debug)]
pub struct Cause {
    pub time: u64,
    /// What it takes in as many ordinary operations. `None` if there are none.
    pub usual: Option<u64>,
    pub kind: CauseKind,
    /// What it waited for, or did about memory. Only the latter can be several, longest first.
    pub waits: Vec<(WaitKind, u64)>,
    pub stuck: Option<Stuck>,
    /// Of several that are alike, the one with the most time.
    pub thread: ThreadId,
    /// The deepest call of the program's own that holds most of the time.
    pub path: PathId,
    /// Where the time goes below that, if it divides.
    pub branches: Vec<Branch>,
    /// Each with its time, longest first.
    pub behind: Vec<(Behind, u64)>,
    /// The part of a wait for a CPU in which that was idle.
    pub idle: u64,
    pub files: Vec<(TextId, u64)>,
    /// From the operation's own thread on.
    pub via: Vec<Link>,
    /// By their start. Empty unless the explainer [keeps them](Explainer::keeps_episodes).
    pub episodes: Vec<Episode>,
}

impl Cause {
    pub fn wait(&self) -> WaitKind {
        self.waits.first().map_or(WaitKind::Other, |&(wait, _)| wait)
    }
}

/// The causes of one subject's slow operations.
#[derive(Clone, Debug)]
pub struct Explanation {
    pub subject: Subject,
    /// The time of the slow operations, and so of the causes.
    pub total: u64,
    /// Longest first.
    pub causes: Vec<Cause>,
    pub speed: Speed,
    pub usual_speed: Speed,
}

/// What makes two waits the same to a reader.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Place {
    role: usize,
    wait: WaitKind,
    function: Option<FunctionId>,
}

/// What makes two pieces one cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Identity {
    route: usize,
    place: Place,
    kind: CauseKind,
    stuck: Option<Stuck>,
    awaited: Option<ProcessId>,
}

#[derive(Debug, Default)]
struct Sum {
    time: u64,
    ends: Amounts<(ChainId, ThreadId)>,
    waits: Amounts<WaitKind>,
    stacks: Amounts<StackId>,
    rivals: Amounts<Occupant>,
    methods: Amounts<KindId>,
    files: Amounts<TextId>,
    idle: u64,
    episodes: Vec<(Range<u64>, ChainId, ThreadId)>,
}

/// Gives pieces their identities.
struct Likeness<'a> {
    profile: &'a Profile,
    paths: &'a Paths,
    /// By thread: the same number for those of one program whose names differ only in numbers.
    roles: Vec<usize>,
    /// Each is a route and one more wait. A route is a chain, as a reader sees it.
    routes: IndexSet<(usize, Place), FxBuildHasher>,
    /// By chain.
    route_of: Vec<usize>,
    own_paths: FxHashMap<StackId, PathId>,
}

fn roles(profile: &Profile) -> Vec<usize> {
    let mut roles = IndexSet::<_, FxBuildHasher>::default();
    let role_of = |thread: &dp_profile::Thread| {
        // libbinder numbers its threads in hex.
        let name = thread.comm.split_once("inder:").map_or(&*thread.comm, |(start, _)| start);
        roles.insert_full((&profile.process(thread.process).name, name.replace(|it: char| it.is_ascii_digit(), ""))).0
    };
    profile.threads.iter().map(role_of).collect()
}

impl Likeness<'_> {
    /// The stack from the program's own function outwards. One with none of those stays whole.
    fn own_path(&mut self, stack: StackId) -> PathId {
        *self.own_paths.entry(stack).or_insert_with(|| {
            let whole = self.paths.of(stack);
            let mut outwards = std::iter::successors(Some(whole), |&path| Some(self.paths.step(path)?.callers));
            let is_own =
                |&path: &PathId| self.paths.step(path).is_some_and(|it| self.profile.function(it.function).is_own());
            outwards.find(is_own).unwrap_or(whole)
        })
    }

    fn place(&mut self, thread: ThreadId, wait: WaitKind, stack: Option<StackId>) -> Place {
        let function = stack.and_then(|stack| Some(self.paths.step(self.own_path(stack))?.function));
        Place { role: self.roles[thread.0 as usize], wait, function }
    }

    /// A wait that is like an earlier one of its chain, as when threads of one pool wait for one another, adds nothing.
    fn extend(&mut self, route: usize, place: Place) -> usize {
        let step = |route: usize| self.routes.get_index(route.checked_sub(1)?).copied();
        let mut earlier = std::iter::successors(Some(route), |&route| Some(step(route)?.0));
        let same = earlier.find(|&route| step(route).is_some_and(|(_, last)| last == place));
        same.unwrap_or_else(|| self.routes.insert_full((route, place)).0 + 1)
    }

    fn identity(&mut self, piece: &Piece<'_>, chains: &Chains) -> Identity {
        for chain in (self.route_of.len()..chains.count()).filter_map(|id| chains.get(ChainId(id))) {
            let place = self.place(chain.last.thread, chain.last.wait, chain.last.stack);
            let route = self.extend(self.route_of[chain.before.0], place);
            self.route_of.push(route);
        }
        let stack = piece.stretch.map(|stretch| stretch.origin.stack);
        // A thread computes, is preempted and needs memory all over its code.
        let place = match piece.kind {
            CauseKind::Running if piece.wait == WaitKind::Recording => self.place(piece.thread, piece.wait, None),
            CauseKind::Running | CauseKind::Runnable | CauseKind::Memory => {
                self.place(piece.thread, WaitKind::Other, None)
            }
            _ => self.place(piece.thread, piece.wait, stack),
        };
        let Piece { kind, stuck, awaited, .. } = *piece;
        Identity { route: self.route_of[piece.chain.0], place, kind, stuck, awaited }
    }
}

/// Explains the operations of one profile, which must have been read with times, stacks, CPUs and files.
pub struct Explainer<'a> {
    histories: Histories<'a>,
    occupancy: Occupancy<'a>,
    /// The paths of the causes and their links.
    pub paths: Paths,
    pub keeps_episodes: bool,
}

impl<'a> Explainer<'a> {
    pub fn new(profile: &'a Profile, shape: Shape) -> Self {
        Self {
            histories: Histories::new(profile),
            occupancy: Occupancy::new(profile),
            paths: Paths::new(profile, shape),
            keeps_episodes: false,
        }
    }

    fn likeness(&self) -> Likeness<'_> {
        let profile = self.histories.profile;
        let (routes, own_paths) = Default::default();
        Likeness { profile, paths: &self.paths, roles: roles(profile), routes, route_of: vec![0], own_paths }
    }

    /// Each is threads that wait for the next, and the last for the first.
    pub fn deadlocks(&self) -> Vec<Vec<Link>> {
        let mut likeness = self.likeness();
        let mut link = |thread| {
            let wait = self.histories.last_wait(thread)?;
            let contention = self.histories.profile.context(wait.origin.context).contention;
            let path = likeness.own_path(wait.origin.stack);
            Some(Link { thread, wait: self.histories.kind_of(wait), path, contention, skips: false })
        };
        self.histories.deadlocks().into_iter().map(|cycle| cycle.into_iter().filter_map(&mut link).collect()).collect()
    }

    pub fn explain(&self, subject: Subject) -> Explanation {
        let profile = self.histories.profile;
        let mut walk = Walk::new(&self.histories);
        let mut likeness = self.likeness();
        let mut sums = IndexMap::<Identity, Sum, FxBuildHasher>::default();
        let mut usual = FxHashMap::<Identity, u64>::default();
        let mut speeds = [Speed::default(); 2];
        for (spans, is_slow) in [(&subject.slow, true), (&subject.ordinary, false)] {
            for (thread, times) in spans.iter().cloned() {
                let is_operation = !matches!(subject.basis, Basis::Spike | Basis::Range);
                walk.through(Errand { thread, times: times.clone(), is_operation }, times, |piece, chains| {
                    if let (CauseKind::Running, Some(stretch)) = (piece.kind, &piece.stretch) {
                        speeds[usize::from(is_slow)].add(profile, stretch, &piece.times);
                    }
                    let identity = likeness.identity(piece, chains);
                    if is_slow {
                        self.add(piece, sums.entry(identity).or_default());
                    } else {
                        let sum = usual.entry(identity).or_default();
                        *sum = sum.saturating_add(length(&piece.times));
                    }
                });
            }
        }
        let scale = (!subject.ordinary.is_empty()).then(|| subject.slow.len() as f64 / subject.ordinary.len() as f64);
        let mut causes = Vec::new();
        for (identity, sum) in sums {
            let usual = scale.map(|scale| (usual.get(&identity).copied().unwrap_or(0) as f64 * scale) as u64);
            causes.push(self.describe(identity, sum, usual, &walk.chains, &mut likeness));
        }
        causes.sort_by_key(|cause| std::cmp::Reverse(cause.time));
        let [usual_speed, speed] = speeds;
        let total = saturating_sum(causes.iter().map(|cause| cause.time));
        Explanation { subject, total, causes, speed, usual_speed }
    }

    fn add(&self, piece: &Piece<'_>, sum: &mut Sum) {
        let time = length(&piece.times);
        sum.time = sum.time.saturating_add(time);
        sum.ends.add((piece.chain, piece.thread), time);
        match sum.episodes.last_mut() {
            Some((times, chain, thread))
                if (times.end, *chain, *thread) == (piece.times.start, piece.chain, piece.thread) =>
            {
                times.end = piece.times.end;
            }
            _ if self.keeps_episodes => sum.episodes.push((piece.times.clone(), piece.chain, piece.thread)),
            _ => {}
        }
        let is_being_recorded = piece.kind == CauseKind::Running && piece.wait == WaitKind::Recording;
        if is_being_recorded || !matches!(piece.kind, CauseKind::Running | CauseKind::Runnable) {
            sum.waits.add(piece.wait, time);
        }
        if let (CauseKind::Queued, Some(server)) = (piece.kind, piece.awaited) {
            for &thread in self.histories.pool_of(server) {
                for (times, served) in cut(piece.times.clone(), &self.histories.of(thread).services, |it| it.0.clone())
                {
                    served.into_iter().for_each(|&(_, kind)| sum.methods.add(kind, length(&times)));
                }
            }
        }
        let Some(stretch) = &piece.stretch else { return };
        sum.stacks.add(stretch.origin.stack, time);
        if piece.kind == CauseKind::Runnable {
            let idle = self.occupancy.during(stretch, piece.times.clone(), |rival, time| sum.rivals.add(rival, time));
            sum.idle = sum.idle.saturating_add(idle);
        } else if let (CauseKind::Storage, Some(file)) =
            (piece.kind, self.histories.profile.context(stretch.origin.context).file)
        {
            sum.files.add(file, time);
        }
    }

    /// By process. Processes that have one name, as the runs of one tool do, count as one.
    fn rivals(&self, rivals: Amounts<Occupant>) -> Vec<(Behind, u64)> {
        let profile = self.histories.profile;
        let name_of = |rival: &Occupant| &profile.process_of(rival.thread).name;
        let rivals = rivals.heaviest_first();
        let by_name = heaviest_first(rivals.iter().map(|(rival, time)| (name_of(rival), *time)));
        let describe = |(name, time)| {
            let &(Occupant { thread, priority, waiters_priority }, _) =
                rivals.iter().find(|(it, _)| name_of(it) == name)?;
            Some((Behind::Rival { thread, priority, waiters_priority }, time))
        };
        by_name.into_iter().filter_map(describe).collect()
    }

    fn describe(
        &self,
        identity: Identity,
        sum: Sum,
        usual: Option<u64>,
        chains: &Chains,
        likeness: &mut Likeness<'_>,
    ) -> Cause {
        let ((chain, thread), _) = sum.ends.heaviest_first()[0];
        let by_path: Vec<_> =
            sum.stacks.heaviest_first().into_iter().map(|(stack, time)| (likeness.own_path(stack), time)).collect();
        let path = self.paths.trunk(&by_path);
        let is_below = |branch: &Branch| self.paths.steps(branch.path).any(|step| step.callers == path);
        let branches = self.paths.branches(by_path).into_iter().filter(is_below).collect();

        let mut behind = self.rivals(sum.rivals);
        behind.extend(sum.methods.heaviest_first().into_iter().map(|(kind, time)| (Behind::Method(kind), time)));
        if identity.kind == CauseKind::Outside {
            behind.extend(identity.awaited.map(|process| (Behind::Process(process), sum.time)));
        }
        let mut via: Vec<Link> = Vec::new();
        for link in chains.links(chain) {
            let path = link.last.stack.map_or(PathId::EMPTY, |stack| likeness.own_path(stack));
            let (thread, wait, contention) = (link.last.thread, link.last.wait, link.last.contention);
            via.insert(0, Link { thread, wait, path, contention, skips: link.skips });
        }
        let mut episodes = Vec::new();
        for (times, chain, thread) in sum.episodes {
            let mut threads =
                Vec::from_iter([thread].into_iter().chain(chains.links(chain).map(|link| link.last.thread)));
            threads.reverse();
            episodes.push(Episode { times, threads });
        }
        episodes.sort_by_key(|episode| episode.times.start);
        let Identity { kind, stuck, .. } = identity;
        let waits = sum.waits.heaviest_first();
        Cause {
            time: sum.time,
            usual,
            kind,
            waits,
            stuck,
            thread,
            path,
            branches,
            behind,
            idle: sum.idle,
            files: sum.files.heaviest_first(),
            via,
            episodes,
        }
    }
}

fn length(times: &Range<u64>) -> u64 {
    times.end - times.start
}
