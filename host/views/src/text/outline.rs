//! A call tree in few lines: each straight run of calls takes one.

use dp_analysis::Node;
use dp_profile::{Profile, Weight};

use crate::layout::{Room, Styled, Tone, node_label, share_cell, width_of};

/// A run goes on through an only callee while that keeps this much of the run's weight.
const STRAIGHT: f64 = 0.95;
const ARROW: &str = " → ";
const MOST_INDENTS: usize = 20;

/// Calls that follow one another with no branch worth a line.
pub(super) struct Run<'a> {
    /// Outermost first.
    nodes: Vec<&'a Node>,
    /// The number of runs above it.
    level: usize,
}

/// `nodes` are in the order of display. Those whose period is under `least` are left out.
pub(super) fn runs(nodes: &[Node], least: f64) -> Vec<Run<'_>> {
    let shown: Vec<_> = nodes.iter().filter(|node| node.weight.period as f64 >= least).collect();
    let mut runs = Vec::<Run<'_>>::new();
    // By the level of a node above this one: the level of its run.
    let mut levels = Vec::new();
    for (index, &node) in shown.iter().enumerate() {
        let is_first_callee = index > 0 && shown[index - 1].level + 1 == node.level;
        let is_last_callee =
            || shown[index + 1..].iter().find(|it| it.level <= node.level).is_none_or(|it| it.level < node.level);
        levels.truncate(node.level);
        match runs.last_mut() {
            Some(run)
                if is_first_callee
                    && node.weight.period as f64 >= STRAIGHT * run.nodes[0].weight.period as f64
                    && is_last_callee() =>
            {
                run.nodes.push(node)
            }
            _ => runs.push(Run { nodes: vec![node], level: levels.last().map_or(0, |level| level + 1) }),
        }
        levels.extend(runs.last().map(|run| run.level));
    }
    runs
}

/// How deep a recursion goes would take the room of the name.
fn label(profile: &Profile, node: &Node, room: Room<'_>) -> String {
    let mark = if node.depths.1 > 1 { " (recursive)" } else { "" };
    node_label(profile, &Node { depths: (1, 1), ..node.clone() }, Some(room.less(mark.len()))) + mark
}

impl Run<'_> {
    /// The last calls that fit, which are the ones that do the work, and the first if there is room.
    fn label(&self, profile: &Profile, room: Room<'_>) -> String {
        let (last, callers) = self.nodes.split_last().expect("a run has a node");
        let last_width = if callers.is_empty() { room.width } else { room.width * 3 / 5 };
        let mut labels: Vec<_> =
            callers.iter().map(|node| label(profile, node, Room { width: room.width * 2 / 5, ..room })).collect();
        labels.push(label(profile, last, Room { width: last_width, ..room }));
        let count = labels.len();
        let with_gap = |first: usize, last: usize| match count - first - last {
            0 => labels.join(ARROW),
            hidden => [&labels[..first], &[format!("({hidden} more)")], &labels[count - last..]].concat().join(ARROW),
        };
        let with_first = (1..count.min(12)).rev().map(|last| with_gap(1, last));
        let mut forms = with_first.chain([with_gap(0, 1)]);
        forms.find(|text| width_of(text) <= room.width).unwrap_or_else(|| with_gap(0, 1))
    }

    pub fn line(&self, profile: &Profile, total: Weight, room: Room<'_>) -> Styled {
        let (tone, share) = share_cell(self.nodes[0].weight, total);
        let stems = "│ ".repeat(self.level.min(MOST_INDENTS).min(room.width / 6));
        let label = self.label(profile, room.less(share.len() + 2 + width_of(&stems)));
        Styled::new(tone, &share).with(Tone::Faint, &format!("  {stems}")).with(Tone::Plain, &label)
    }
}

#[cfg(test)]
mod tests {
    use dp_profile::FunctionId;

    use super::*;

    #[test]
    fn a_run_ends_at_a_branch_or_where_weight_stays_behind() {
        let tree = [('m', 0, 100), ('r', 1, 99), ('a', 2, 60), ('b', 3, 60), ('c', 4, 30), ('x', 2, 38), ('y', 2, 1)];
        let nodes = tree.map(|(name, level, period)| Node {
            function: FunctionId(name.into()),
            depths: (1, 1),
            weight: Weight { period, samples: period },
            ending: Weight::default(),
            level,
        });
        let text = |run: &Run<'_>| {
            let names: String = run.nodes.iter().filter_map(|node| char::from_u32(node.function.0)).collect();
            format!("{}{names}", run.level)
        };
        assert_eq!(runs(&nodes, 2.0).iter().map(text).collect::<Vec<_>>(), ["0mr", "1ab", "2c", "1x"]);
    }
}
