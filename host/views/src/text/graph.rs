//! The call tree under a row, in each of perf's forms.

use std::cmp::Reverse;
use std::io::{self, Write};
use std::str::FromStr;

use dp_profile::aggregate::{Node, Order, Row, Table};
use dp_profile::{Profile, Weight};

use super::Printer;
use crate::layout::{Styled, Tone, node_label};

const MARGIN: &str = "            ";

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
    let (mut is_open, mut followed) = (Vec::new(), vec![false; nodes.len()]);
    for (index, node) in nodes.iter().enumerate().rev() {
        is_open.resize(node.level + 1, false);
        followed[index] = std::mem::replace(&mut is_open[node.level], true);
    }
    followed
}

impl<W: Write> Printer<W> {
    pub(super) fn graph(&mut self, profile: &Profile, table: &Table, row: &Row, graph: Graph) -> io::Result<()> {
        if graph.form == GraphForm::None {
            return Ok(());
        }
        let least = table.total.period as f64 * graph.threshold.unwrap_or(0.5) / 100.0;
        let nodes = table.tree(row, graph.order(table.has_children), least, false);
        match graph.form {
            _ if nodes.is_empty() => Ok(()),
            GraphForm::Flat | GraphForm::Folded => self.paths(profile, &nodes, table.total, least, graph),
            _ => self.branches(profile, &nodes, row.children, table.total, graph),
        }
    }

    fn branches(
        &mut self,
        profile: &Profile,
        nodes: &[Node],
        row: Weight,
        total: Weight,
        graph: Graph,
    ) -> io::Result<()> {
        // For each level: what its lines start with, and the weight of their parent.
        let mut levels = vec![(MARGIN.to_owned(), row)];
        for (node, is_followed) in nodes.iter().zip(followed_by_sibling(nodes)) {
            levels.truncate(node.level + 1);
            let ((margin, parent), label) = (&levels[node.level], node_label(profile, node));
            let inner = if node.weight == *parent && node.level > 0 {
                self.line(&format!("{margin}{label}"))?;
                margin.clone()
            } else if node.weight == *parent {
                self.line(&format!("{margin}|"))?;
                self.line(&format!("{margin}---{label}"))?;
                format!("{margin}   ")
            } else {
                let whole = if graph.form == GraphForm::Fractal { *parent } else { total };
                let ((tone, figure), stem) = (graph.figure(node.weight, whole), if is_followed { '|' } else { ' ' });
                self.line(&format!("{margin}|"))?;
                let start = Styled::new(Tone::Plain, &format!("{margin}{stem}--")).with(tone, &figure);
                self.styled(&start.with(Tone::Plain, &format!("--{label}")))?;
                format!("{margin}{stem}{:1$}", "", figure.len() + 4)
            };
            levels.push((inner, node.weight));
        }
        self.line("")
    }

    fn paths(&mut self, profile: &Profile, nodes: &[Node], total: Weight, least: f64, graph: Graph) -> io::Result<()> {
        let (mut path, mut paths) = (Vec::new(), Vec::new());
        for node in nodes {
            path.truncate(node.level);
            path.push(node);
            if node.ending.samples != 0 && node.ending.period as f64 >= least {
                paths.push((node.ending, path.clone()));
            }
        }
        paths.sort_by_key(|&(weight, _)| Reverse(weight));
        for (weight, path) in paths {
            let (tone, figure) = graph.figure(weight, total);
            let labels: Vec<_> = path.iter().map(|node| node_label(profile, node)).collect();
            if graph.form == GraphForm::Folded {
                self.styled(&Styled::new(tone, &figure).with(Tone::Plain, &format!(" {}", labels.join(";"))))?;
            } else {
                self.styled(&Styled::new(tone, &format!("{MARGIN}{figure}")))?;
                labels.iter().try_for_each(|label| self.line(&format!("{MARGIN}    {label}")))?;
                self.line("")?;
            }
        }
        Ok(())
    }
}
