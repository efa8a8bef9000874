//! The tree of call paths that the page carries. If it is too large, rare paths lose their middle: each keeps
//! the callers that it shares with common ones, and the function that was sampled, so Self stays exact.

use dp_analysis::{PathId, Paths, Selection};
use dp_profile::{FunctionId, Metric, Profile};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::columns::Column;
use crate::export::preorder::{Visit, preorder};

/// With a million samples, this many nodes leave the page under 10 MiB.
const MAX_NODES: usize = 600_000;
const ROOT: u32 = 0;
const UNSET: u32 = u32::MAX;

/// What a node stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Label {
    Function(FunctionId),
    /// The middle of paths that are rare.
    LeftOut,
}

/// By path: its share of each event, summed over the events.
struct Shares {
    own: Vec<f64>,
    with_callees: Vec<f64>,
}

impl Shares {
    fn new(selection: &Selection<'_>, paths: &Paths, metrics: &[Metric]) -> Self {
        let mut own = vec![0.0; paths.count()];
        for &metric in metrics {
            let total = selection.total(metric).period.max(1) as f64;
            for (origin, weight) in selection.weights(metric) {
                // A sample whose period is 0 needs a node too.
                own[paths.of(origin.stack).index()] += weight.period.max(1) as f64 / total;
            }
        }
        let mut with_callees = own.clone();
        for path in (1..paths.count()).rev() {
            if let Some(step) = paths.step(PathId(path as u32)) {
                with_callees[step.callers.index()] += with_callees[path];
            }
        }
        Self { own, with_callees }
    }

    /// The share that at most `count` paths exceed.
    fn threshold(&self, count: usize) -> f64 {
        let mut shares: Vec<_> = self.with_callees.iter().copied().filter(|&share| share > 0.0).collect();
        if shares.len() <= count { 0.0 } else { *shares.select_nth_unstable_by(count, |a, b| b.total_cmp(a)).1 }
    }
}

/// The nodes in the order in which they were made. The root's label means nothing.
struct Draft {
    parents: Vec<u32>,
    labels: Vec<Label>,
    /// By path.
    nodes: Vec<u32>,
    /// The nodes that several paths may share, by parent and label.
    merged: FxHashMap<(u32, Label), u32>,
    shortened_share: f64,
}

impl Draft {
    fn add(&mut self, parent: u32, label: Label) -> u32 {
        self.parents.push(parent);
        self.labels.push(label);
        self.parents.len() as u32 - 1
    }

    fn merge(&mut self, parent: u32, label: Label) -> u32 {
        if let Some(&node) = self.merged.get(&(parent, label)) {
            return node;
        }
        let node = self.add(parent, label);
        self.merged.insert((parent, label), node);
        node
    }

    /// The paths whose share exceeds `threshold` stay whole.
    fn new(profile: &Profile, paths: &Paths, shares: &Shares, threshold: f64) -> Self {
        let mut draft = Self {
            parents: vec![ROOT],
            labels: vec![Label::LeftOut],
            nodes: vec![ROOT; paths.count()],
            merged: FxHashMap::default(),
            shortened_share: 0.0,
        };
        // By path: the node of its longest beginning that stays whole.
        let mut anchors = vec![ROOT; paths.count()];
        let stays = |path: PathId| path == PathId::EMPTY || shares.with_callees[path.index()] > threshold;
        for path in (1..paths.count() as u32).map(PathId) {
            let Some(step) = paths.step(path) else { continue };
            let anchor = anchors[step.callers.index()];
            let label = Label::Function(step.function);
            anchors[path.index()] = anchor;
            if stays(path) {
                anchors[path.index()] = draft.add(anchor, label);
                draft.nodes[path.index()] = anchors[path.index()];
            } else if shares.own[path.index()] > 0.0 && stays(step.callers) {
                draft.nodes[path.index()] = draft.add(anchor, label);
            } else if shares.own[path.index()] > 0.0 {
                let gap = draft.merge(anchor, Label::LeftOut);
                draft.nodes[path.index()] =
                    draft.merge(gap, paths.host_of(profile, path).map_or(label, Label::Function));
                draft.shortened_share += shares.own[path.index()];
            }
        }
        draft
    }
}

/// The finished tree, whose nodes are numbered in preorder.
pub(super) struct Tree {
    /// A label's place here is the page's number for that function.
    pub labels: IndexSet<Label, FxBuildHasher>,
    /// The share of the samples, in percent, whose path lost its middle.
    pub shortened_percent: f64,
    /// By path.
    nodes: Vec<u32>,
    label_column: Column,
    /// How many levels lie between the node before and this one's parent.
    steps_up: Column,
}

impl Tree {
    pub fn new(selection: &Selection<'_>, paths: &Paths, metrics: &[Metric]) -> Self {
        let shares = Shares::new(selection, paths, metrics);
        let mut whole_paths = MAX_NODES;
        if shares.threshold(whole_paths) > 0.0 {
            whole_paths /= 2;
        }
        let draft = loop {
            let draft = Draft::new(selection, paths, &shares, shares.threshold(whole_paths));
            if draft.parents.len() <= MAX_NODES || whole_paths == 0 {
                break draft;
            }
            whole_paths /= 3;
        };

        let mut tree = Self {
            labels: IndexSet::default(),
            shortened_percent: 100.0 * draft.shortened_share / shares.with_callees[0].max(f64::MIN_POSITIVE),
            nodes: Vec::new(),
            label_column: Column::default(),
            steps_up: Column::default(),
        };
        let mut numbers = vec![UNSET; draft.parents.len()];
        let mut previous_level = 0;
        for (number, Visit { node, level }) in (0..).zip(preorder(&draft.parents, 1..draft.parents.len() as u32)) {
            numbers[node] = number;
            let label = if level == 0 { 0 } else { tree.labels.insert_full(draft.labels[node]).0 };
            tree.label_column.push(label as u64);
            tree.steps_up.push((previous_level + 1 - level) as u64);
            previous_level = level;
        }
        tree.nodes = draft.nodes.into_iter().map(|node| numbers[node as usize]).collect();
        tree
    }

    #[inline]
    pub fn node_of(&self, path: PathId) -> u32 {
        self.nodes[path.index()]
    }

    pub fn append_to(self, out: &mut Vec<u8>) {
        self.label_column.append_to(out);
        self.steps_up.append_to(out);
    }
}
