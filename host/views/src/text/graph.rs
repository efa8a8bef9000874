//! The call tree under a row, in each of perf's forms.

use std::cmp::Reverse;
use std::io::{self, Write};
use std::str::FromStr;

use dp_analysis::{Node, Order, Row, Table};
use dp_profile::{Profile, Weight};

use super::printer::Printer;
use crate::layout::{Room, Styled, Tone, node_label, recursion_mark};

const MARGIN: &str = "            ";

/// How a call tree is drawn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum GraphForm {
    #[default]
    Graph,
    /// A branch's percentage is of its parent, not of the whole.
    Fractal,
    Flat,
    Folded,
    None,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Value {
    #[default]
    Percent,
    Period,
    Count,
}

/// The value of `-g`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Graph {
    pub form: GraphForm,
    /// In percent of the whole.
    pub threshold: Option<f64>,
    pub order: Option<Order>,
    value: Value,
}

impl FromStr for Graph {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut graph = Self::default();
        for word in text.to_lowercase().split(',').map(str::trim) {
            match (word, word.parse()) {
                ("" | "function", _) => {}
                ("graph", _) => graph.form = GraphForm::Graph,
                ("fractal", _) => graph.form = GraphForm::Fractal,
                ("flat", _) => graph.form = GraphForm::Flat,
                ("folded", _) => graph.form = GraphForm::Folded,
                ("none", _) => graph.form = GraphForm::None,
                ("caller", _) => graph.order = Some(Order::Caller),
                ("callee", _) => graph.order = Some(Order::Callee),
                ("percent", _) => graph.value = Value::Percent,
                ("period", _) => graph.value = Value::Period,
                ("count", _) => graph.value = Value::Count,
                (_, Ok(percent @ 0.0..=100.0)) if graph.threshold.is_none() => graph.threshold = Some(percent),
                _ => {
                    let forms = "graph, fractal, flat, folded or none; a percentage; caller or callee";
                    return Err(format!("`{word}` is not one of: {forms}; percent, period or count"));
                }
            }
        }
        Ok(graph)
    }
}

impl Graph {
    /// As in perf, the default follows `--children`.
    pub fn order(&self, has_children: bool) -> Order {
        self.order.unwrap_or(if has_children { Order::Caller } else { Order::Callee })
    }

    /// The period under which a call is left out.
    pub fn least(&self, total: Weight) -> f64 {
        total.period as f64 * self.threshold.unwrap_or(0.5) / 100.0
    }

    fn figure(&self, weight: Weight, whole: Weight) -> (Tone, String) {
        let share = weight.share_of(whole);
        let text = match self.value {
            Value::Percent => format!("{share:.2}%"),
            Value::Period => weight.period.to_string(),
            Value::Count => weight.samples.to_string(),
        };
        (Tone::of(share), text)
    }
}

/// For each node, whether a sibling comes after it.
fn followed_by_sibling(nodes: &[Node]) -> Vec<bool> {
    let mut is_open = Vec::new();
    let mut followed = vec![false; nodes.len()];
    for (index, node) in nodes.iter().enumerate().rev() {
        is_open.resize(node.level + 1, false);
        followed[index] = std::mem::replace(&mut is_open[node.level], true);
    }
    followed
}

/// What the trees under a table's rows share.
#[derive(Clone, Copy)]
pub(super) struct Trees<'a> {
    pub profile: &'a Profile,
    pub table: &'a Table,
    pub graph: Graph,
    pub room: Option<Room<'a>>,
}

impl Trees<'_> {
    /// `start` is what the line holds before the label.
    fn label(&self, node: &Node, start: &str) -> String {
        node_label(self.profile, node, self.room.map(|room| room.less(start.len())))
    }
}

/// The nodes below one parent.
struct Level {
    margin: String,
    parent: Weight,
}

impl<W: Write> Printer<W> {
    pub(super) fn graph(&mut self, trees: Trees<'_>, row: &Row) -> io::Result<()> {
        let Trees { table, graph, .. } = trees;
        if graph.form == GraphForm::None {
            return Ok(());
        }
        let nodes = table.tree(row, graph.order(table.has_children), graph.least(table.total), false);
        match graph.form {
            _ if nodes.is_empty() => Ok(()),
            GraphForm::Flat | GraphForm::Folded => self.paths(trees, &nodes),
            _ => self.branches(trees, &nodes, row.children),
        }
    }

    fn branches(&mut self, trees: Trees<'_>, nodes: &[Node], row: Weight) -> io::Result<()> {
        let mut levels = vec![Level { margin: MARGIN.to_owned(), parent: row }];
        for (node, is_followed) in nodes.iter().zip(followed_by_sibling(nodes)) {
            levels.truncate(node.level + 1);
            let Level { margin, parent } = &levels[node.level];
            let inner_margin;
            if node.weight == *parent && node.level > 0 {
                inner_margin = margin.clone();
                self.line(&format!("{margin}{}", trees.label(node, &inner_margin)))?;
            } else if node.weight == *parent {
                inner_margin = format!("{margin}   ");
                self.line(&format!("{margin}|"))?;
                self.line(&format!("{margin}---{}", trees.label(node, &inner_margin)))?;
            } else {
                let whole = if trees.graph.form == GraphForm::Fractal { *parent } else { trees.table.total };
                let (tone, figure) = trees.graph.figure(node.weight, whole);
                let stem = if is_followed { '|' } else { ' ' };
                inner_margin = format!("{margin}{stem}{:1$}", "", figure.len() + 4);
                self.line(&format!("{margin}|"))?;
                let start = Styled::new(Tone::Plain, &format!("{margin}{stem}--")).with(tone, &figure);
                self.styled(&start.with(Tone::Plain, &format!("--{}", trees.label(node, &inner_margin))))?;
            }
            levels.push(Level { margin: inner_margin, parent: node.weight });
        }
        self.line("")
    }

    fn paths(&mut self, trees: Trees<'_>, nodes: &[Node]) -> io::Result<()> {
        let Trees { profile, table, graph, .. } = trees;
        let mut path = Vec::new();
        let mut paths = Vec::new();
        for node in nodes {
            path.truncate(node.level);
            path.push(node);
            if node.ending.samples != 0 && node.ending.period as f64 >= graph.least(table.total) {
                paths.push((node.ending, path.clone()));
            }
        }
        paths.sort_by_key(|&(weight, _)| Reverse(weight));
        for (weight, path) in paths {
            let (tone, figure) = graph.figure(weight, table.total);
            if graph.form == GraphForm::Folded {
                let label = |node: &&Node| profile.function(node.function).label().to_owned() + &recursion_mark(node);
                let labels: Vec<_> = path.iter().map(label).collect();
                self.styled(&Styled::new(tone, &figure).with(Tone::Plain, &format!(" {}", labels.join(";"))))?;
                continue;
            }
            self.styled(&Styled::new(tone, &format!("{MARGIN}{figure}")))?;
            let margin = format!("{MARGIN}    ");
            for node in path {
                self.line(&format!("{margin}{}", trees.label(node, &margin)))?;
            }
            self.line("")?;
        }
        Ok(())
    }
}
