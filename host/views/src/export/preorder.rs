//! Walks a tree that is stored as each node's parent, without recursion: a stack may be very deep.

const NONE: u32 = u32::MAX;

/// A node, at its turn in the walk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Visit {
    pub node: usize,
    /// The root's is 0.
    pub level: usize,
}

/// Visits node 0, the root, and then each node before its children. `order` holds all nodes but the root,
/// and siblings keep the order that they have there.
pub(super) fn preorder(parents: &[u32], order: impl DoubleEndedIterator<Item = u32>) -> impl Iterator<Item = Visit> {
    let mut first_child = vec![NONE; parents.len()];
    let mut next_sibling = vec![NONE; parents.len()];
    for node in order.rev() {
        let parent = parents[node as usize] as usize;
        next_sibling[node as usize] = first_child[parent];
        first_child[parent] = node;
    }
    std::iter::successors(Some(Visit { node: 0, level: 0 }), move |&Visit { mut node, mut level }| {
        if first_child[node] != NONE {
            return Some(Visit { node: first_child[node] as usize, level: level + 1 });
        }
        while next_sibling[node] == NONE {
            level = level.checked_sub(1)?;
            node = parents[node] as usize;
        }
        Some(Visit { node: next_sibling[node] as usize, level })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn children_follow_their_parent_in_the_order_given() {
        let parents = [0, 0, 0, 1, 2, 1];
        let visits = preorder(&parents, [5, 2, 4, 3, 1].into_iter()).map(|visit| (visit.node, visit.level));
        assert_eq!(visits.collect::<Vec<_>>(), [(0, 0), (2, 1), (4, 2), (1, 1), (5, 2), (3, 2)]);
        assert_eq!(preorder(&[0], std::iter::empty()).count(), 1);
    }
}
