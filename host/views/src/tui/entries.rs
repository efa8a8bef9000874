//! The lines of the report: its rows, and the parts of their trees that are open.

use dp_analysis::{Key, Node, Order, Row, Table};
use dp_profile::{FunctionId, Profile, Value, Weight};
use rustc_hash::FxHashSet;

use crate::text::{Graph, GraphForm};

/// Names a line across rebuilds of the table. The ids of threads and contexts would not: a live profile reuses them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    /// Of the sort keys, but for the symbol.
    values: Vec<Value>,
    /// If the symbol is a sort key.
    function: Option<FunctionId>,
    /// From the row down to the line.
    way: Vec<FunctionId>,
}

/// One line: a row, or a node of its tree.
pub struct Entry {
    /// An index into the table's rows.
    pub row: usize,
    pub node: Option<Node>,
    pub place: Place,
    /// `None` if there is nothing under it.
    pub is_open: Option<bool>,
    pub indent: usize,
    /// A node's percentage.
    pub share: f64,
}

/// Which lines are open.
#[derive(Default)]
pub struct Folds {
    is_all_open: bool,
    /// Lines that the user has turned from how they start.
    toggled: FxHashSet<Place>,
}

impl Folds {
    pub fn all(is_open: bool) -> Self {
        Self { is_all_open: is_open, toggled: FxHashSet::default() }
    }

    pub fn toggle(&mut self, place: &Place) {
        if !self.toggled.remove(place) {
            self.toggled.insert(place.clone());
        }
    }

    fn is_open(&self, place: &Place, starts_open: bool) -> bool {
        (self.is_all_open || starts_open) != self.toggled.contains(place)
    }
}

/// Lists a table's lines.
pub struct Lister<'a> {
    pub profile: &'a Profile,
    pub keys: &'a [Key],
    pub table: &'a Table,
    pub folds: &'a Folds,
    pub graph: Graph,
    pub order: Order,
    /// Trees start at their row, even for its own samples.
    pub from_row: bool,
}

impl Lister<'_> {
    pub fn add_row(&self, entries: &mut Vec<Entry>, index: usize) {
        let row = &self.table.rows[index];
        let least = self.graph.least(self.table.total);
        let place = self.place_of(row);
        let has_tree =
            self.table.has_stacks && self.graph.form != GraphForm::None && row.children.period as f64 >= least;
        let is_open = has_tree.then(|| self.folds.is_open(&place, false));
        entries.push(Entry { row: index, node: None, place, is_open, indent: 0, share: 0.0 });
        if is_open == Some(true) {
            self.add_tree(entries, index, &self.table.tree(row, self.order, least, self.from_row));
        }
    }

    fn place_of(&self, row: &Row) -> Place {
        let other_keys = self.keys.iter().filter(|&key| *key != Key::Symbol);
        Place {
            values: other_keys.map(|key| key.value(self.profile, &row.group, row.function)).collect(),
            function: self.keys.contains(&Key::Symbol).then_some(row.function),
            way: Vec::new(),
        }
    }

    fn weight_of(&self, entry: &Entry) -> Weight {
        entry.node.as_ref().map_or(self.table.rows[entry.row].children, |node| node.weight)
    }

    fn add_tree(&self, entries: &mut Vec<Entry>, row: usize, nodes: &[Node]) {
        // The open entries above the next node.
        let mut parents = vec![entries.len() - 1];
        for (index, node) in nodes.iter().enumerate() {
            parents.truncate(node.level + 1);
            let Some(parent) = parents.get(node.level).map(|&at| &entries[at]) else { continue };
            let parent_weight = self.weight_of(parent);
            let mut place = parent.place.clone();
            place.way.push(node.function);
            // A chain without branches opens as one, and is not indented further.
            let child = nodes.get(index + 1).filter(|next| next.level > node.level);
            let is_open = child.map(|child| self.folds.is_open(&place, child.weight == node.weight));
            let indent = parent.indent + usize::from(node.level == 0 || node.weight != parent_weight);
            let whole = if self.graph.form == GraphForm::Fractal { parent_weight } else { self.table.total };
            let share = node.weight.share_of(whole);
            if is_open == Some(true) {
                parents.push(entries.len());
            }
            entries.push(Entry { row, node: Some(node.clone()), place, is_open, indent, share });
        }
    }
}
