//! Tables and their trees, against sums over plain lists of stacks.

use std::collections::BTreeMap;

use dp_profile::{Metric, Profile, State};

use super::key::Key;
use super::shape::Shape;
use super::table::{Query, Row, Table};
use super::tree::Order;
use crate::select::{Criteria, Filter, Selection};
use crate::sketch::Sketch;

struct Plain {
    thread: u32,
    stack: String,
    time: u64,
    period: u64,
}

fn random_profile(seed: u64) -> (Profile, Vec<Plain>) {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut sketch = Sketch::new();
    let mut samples = Vec::new();
    for time in 0..60 {
        let stack: String = (0..random.usize(1..7)).map(|_| random.char('a'..='d')).collect();
        let sample = Plain { thread: random.u32(..2), stack, time, period: random.u64(1..100) };
        sketch.sample(sample.thread, &sample.stack, time, sample.period);
        samples.push(sample);
    }
    (sketch.finish(), samples)
}

fn table(selection: &Selection<'_>, keys: &[Key], children: bool) -> Table {
    Table::new(selection, Metric::FIRST_EVENT, &Query::new(keys.to_vec(), children, Shape::default()))
}

/// The period through each path of a tree, and the period that ends there.
type Tree = BTreeMap<String, (u64, u64)>;

fn tree_of(profile: &Profile, table: &Table, row: &Row, order: Order, from_row: bool) -> Tree {
    let mut path = String::new();
    let mut tree = Tree::new();
    for node in table.tree(row, order, 0.0, from_row) {
        path.truncate(node.level);
        path += profile.function(node.function).name();
        assert_eq!(tree.insert(path.clone(), (node.weight.period, node.ending.period)), None);
    }
    tree
}

fn expected_tree(samples: &[&Plain], name: &str, order: Order, from_row: bool) -> Tree {
    let mut tree = Tree::new();
    for Plain { stack, period, .. } in samples {
        let path: String = match order {
            Order::Caller if stack.ends_with(name) && !from_row => stack.clone(),
            Order::Caller => stack[stack.find(name).unwrap()..].into(),
            Order::Callee => stack[..=stack.rfind(name).unwrap()].chars().rev().collect(),
        };
        for length in 1..=path.len() {
            tree.entry(path[..length].into()).or_default().0 += period;
        }
        tree.entry(path).or_default().1 += period;
    }
    tree
}

#[test]
fn rows_and_trees_agree_with_plain_sums() {
    for seed in 0..40 {
        let (profile, samples) = random_profile(seed);
        for children in [false, true] {
            let table = table(&Selection::all(&profile), &[Key::Comm, Key::Symbol], children);
            assert_eq!(table.rows.iter().map(|row| row.own.samples).sum::<u64>(), 60);
            assert!(table.rows.is_sorted_by(|a, b| a.children.period >= b.children.period));
            for row in &table.rows {
                let name = profile.function(row.function).name();
                let counts = |it: &&Plain| if children { it.stack.contains(name) } else { it.stack.ends_with(name) };
                let held: Vec<_> = samples.iter().filter(|it| it.thread == row.group.comm.0).filter(counts).collect();
                let own = held.iter().filter(|it| it.stack.ends_with(name));
                assert_eq!(row.own.period, own.map(|it| it.period).sum::<u64>(), "seed {seed}");
                assert_eq!(row.children.period, held.iter().map(|it| it.period).sum::<u64>(), "seed {seed}");
                for (order, from_row) in [(Order::Caller, false), (Order::Caller, true), (Order::Callee, false)] {
                    let expected = expected_tree(&held, name, order, from_row);
                    assert_eq!(tree_of(&profile, &table, row, order, from_row), expected, "seed {seed} {order:?}");
                }
            }
        }
    }
}

#[test]
fn a_range_changes_the_whole_and_a_filter_does_not() {
    let (profile, samples) = random_profile(1);
    let filter = Filter { comms: vec!["two".into()], symbols: vec!["b".into()], ..Filter::default() };
    let criteria = Criteria { time: Some("10ns,29ns".parse().unwrap()), filter, ..Criteria::default() };
    let selection = Selection::new(&profile, criteria.clone()).unwrap();
    let in_range = || samples.iter().filter(|it| (10..30).contains(&it.time));
    let through_b = || in_range().filter(|it| it.thread == 1 && it.stack.contains('b'));
    let table = table(&selection, &[Key::Symbol], true);
    assert_eq!(table.total.period, in_range().map(|it| it.period).sum::<u64>());
    assert_eq!(table.rows.len(), 1);
    assert_eq!(table.rows[0].children.samples, through_b().count() as u64);
    assert_eq!(
        selection.moments(Metric::FIRST_EVENT).count(),
        through_b().filter(|it| it.stack.ends_with('b')).count()
    );

    let rest = selection.with(Criteria { inverts_time: true, ..criteria }).unwrap();
    assert_eq!([selection, rest].map(|it| it.total(Metric::FIRST_EVENT).samples), [20, 40]);
}

#[test]
fn a_wait_is_cut_at_the_ends_of_a_range_and_of_each_quantum() {
    let mut sketch = Sketch::new();
    sketch.stretch(0, "ma", State::Running, 0, 150);
    sketch.stretch(0, "mw", State::Sleeping, 150, 850);
    let profile = sketch.finish();
    let criteria = Criteria { time: Some("+100ns,+420ns".parse().unwrap()), ..Criteria::default() };
    let selection = Selection::new(&profile, criteria.clone()).unwrap();
    let asleep = selection.with(Criteria { states: vec![State::Sleeping], ..criteria }).unwrap();
    assert_eq!(asleep.total(Metric::WallClock).period, 270);
    let query = Query { time_quantum: 200, ..Query::new(vec![Key::Time, Key::State], false, Shape::default()) };
    let rows = Table::new(&selection, Metric::WallClock, &query).rows;
    let state = |row: &Row| Key::State.value(&profile, &row.group, row.function);
    let rows: Vec<_> = rows.iter().map(|row| format!("{} {} {}", row.group.time, state(row), row.own.period)).collect();
    assert_eq!(rows, ["0 running 50", "0 sleeping 50", "200 sleeping 200", "400 sleeping 20"]);
}

#[test]
fn a_stack_that_is_cut_short_starts_with_a_marker() {
    let mut sketch = Sketch::new();
    sketch.sample(0, "abcd", 0, 1);
    let profile = sketch.finish();
    let shape = Shape { max_stack: 2, ..Shape::default() };
    let table =
        Table::new(&Selection::all(&profile), Metric::FIRST_EVENT, &Query::new(vec![Key::Symbol], false, shape));
    let nodes = table.tree(&table.rows[0], Order::Caller, 0.0, false);
    let names: Vec<_> = nodes.iter().map(|node| profile.function(node.function).name()).collect();
    assert_eq!(names, ["[cut: too deep]", "c", "d"]);
}

#[test]
fn a_subtree_has_only_what_its_root_calls() {
    let mut sketch = Sketch::new();
    for (stack, period) in [("mfg", 1), ("mg", 10), ("mfhf", 100)] {
        sketch.sample(0, stack, 0, period);
    }
    let profile = sketch.finish();
    let name = |row: &Row| profile.function(row.function).name();
    let query = Query::new(vec![Key::Symbol], true, Shape::default());
    let root = Table::new(&Selection::all(&profile), Metric::FIRST_EVENT, &query)
        .rows
        .iter()
        .find(|row| name(row) == "f")
        .map(|row| row.function);
    let table = Table::new(&Selection::all(&profile), Metric::FIRST_EVENT, &Query { root, ..query });
    let rows: Vec<_> = table.rows.iter().map(|row| (name(row), row.children.period, row.own.period)).collect();
    assert_eq!(rows, [("f", 101, 100), ("h", 100, 0), ("g", 1, 1)]);
}

#[test]
fn a_huge_period_spoils_only_the_rows_that_hold_it() {
    let mut sketch = Sketch::new();
    for (stack, period) in [("ma", 3), ("mb", u64::MAX), ("mc", 5), ("nd", 7)] {
        sketch.sample(0, stack, 0, period);
    }
    let profile = sketch.finish();
    let table = Table::new(
        &Selection::all(&profile),
        Metric::FIRST_EVENT,
        &Query::new(vec![Key::Symbol], true, Shape::default()),
    );
    let rows = table.rows.iter().map(|row| (profile.function(row.function).name(), row.children.period));
    assert_eq!(Vec::from_iter(rows), [("m", u64::MAX), ("b", u64::MAX), ("n", 7), ("d", 7), ("c", 5), ("a", 3)]);
}
