use dp_profile::{Context, Metric, State, Value, Weight};

use super::interval::tests::draw;
use super::*;
use crate::select::Selection;
use crate::sketch::Sketch;
use crate::sums::{Key, Query, Shape};

fn side(stacks: &[(&str, u64)], children: bool) -> Side {
    let mut sketch = Sketch::new();
    for &(stack, count) in stacks {
        (0..count).for_each(|time| sketch.sample(0, stack, time, 1000));
    }
    Side::of(
        &Selection::all(&sketch.finish()),
        Metric::FIRST_EVENT,
        &Query::new(vec![Key::Symbol], children, Shape::default()),
        false,
    )
}

fn significant(before: Side, after: Side, scale: f64) -> Vec<String> {
    let changes = Comparison::new([vec![before], vec![after]], &[Key::Symbol], Nature::CpuTime, scale, 1).changes;
    let significant = changes.iter().filter(|change| change.is_significant);
    significant.map(|change| format!("{} {}", change.name[0], change.difference())).collect()
}

#[test]
fn with_children_a_sample_counts_once_in_each_caller() {
    let before = side(&[("mfgf", 100), ("mh", 100)], true);
    let after = side(&[("mfgf", 400), ("mh", 100)], true);
    assert_eq!(significant(before, after, 1.0), ["f 300000", "g 300000", "m 300000"]);
}

#[test]
fn a_short_stretch_is_not_changed_by_the_samples_that_it_happens_to_lack_or_have() {
    let rest = side(&[("a", 10_000), ("r", 200)], false);
    let stretch = side(&[("a", 100), ("b", 80), ("x", 2)], false);
    assert_eq!(significant(rest, stretch, 0.01), ["b 80000"]);
}

#[test]
fn a_few_waits_that_grow_long_are_no_noise() {
    const MS: u64 = 1_000_000;
    let side = |in_lock: u64, preempted: u64| {
        let mut sketch = Sketch::new();
        for round in 0..3 {
            sketch.stretch(0, "ml", State::Sleeping, round * 1000 * MS, in_lock * MS);
            sketch.stretch(1, "mp", State::Runnable, round * 1000 * MS, preempted * MS);
            sketch.stretch(2, "ms", State::Sleeping, round * 1000 * MS, (900 + in_lock / 100) * MS);
        }
        Side::of(
            &Selection::all(&sketch.finish()),
            Metric::WallClock,
            &Query::new(vec![Key::Symbol], false, Shape::default()),
            false,
        )
    };
    assert_eq!(significant(side(10, 5), side(200, 50), 1.0), ["l 570000000"]);
}

/// Samples a run, of five main functions and a tail of small ones.
const PROGRAM: [f64; 10] = [4000.0, 3000.0, 2000.0, 1000.0, 700.0, 50.0, 20.0, 5.0, 2.0, 1.0];

/// `factors` multiply the first functions. The machine's speed varies by `unrest`, and each function by itself too.
fn runs(random: &mut fastrand::Rng, count: usize, factors: &[f64], unrest: f64) -> Vec<Side> {
    let mut sides = vec![Side::default(); count];
    for side in &mut sides {
        let slowness = draw(random, 1.0, unrest);
        for (index, usual) in PROGRAM.into_iter().enumerate() {
            let mean = usual * slowness * factors.get(index).unwrap_or(&1.0);
            let samples = draw(random, mean, 0.5 / usual.sqrt()).round() as u64;
            let measure = Measure::new(Weight { samples, period: 1000 * samples }, &Context::default());
            side.rows.insert(vec![Value::Unsigned(index as u64)], measure);
            *side.total.get_or_insert_default() += measure;
        }
    }
    sides
}

fn gate(random: &mut fastrand::Rng, count: usize, factors: &[f64], unrest: f64) -> (Comparison, Judgement) {
    let sides = [runs(random, count, &[], unrest), runs(random, count, factors, unrest)];
    let comparison = Comparison::new(sides, &[Key::Symbol], Nature::CpuTime, 1.0, 1);
    let judgement = judge(&comparison, 3.0, |_| false);
    (comparison, judgement)
}

fn blames(judgement: &Judgement, name: &[Value]) -> bool {
    judgement.verdict == Verdict::Grown && judgement.change.as_ref().is_some_and(|change| change.name == name)
}

#[test]
fn on_a_restless_machine_one_slower_function_is_named_and_unchanged_code_is_not() {
    let mut random = fastrand::Rng::with_seed(1);
    let (mut alarms, mut named, mut missed) = (0, 0, 0);
    for _ in 0..200 {
        alarms += usize::from(gate(&mut random, 10, &[], 0.1).1.verdict == Verdict::Grown);
        let (comparison, judgement) = gate(&mut random, 10, &[1.0, 1.08], 0.1);
        named += usize::from(blames(&judgement, &[Value::Unsigned(1)]));
        let truth = |change: &Change| if change.name == [Value::Unsigned(1)] { 8.0 } else { 0.0 };
        missed +=
            usize::from(comparison.changes.iter().any(|it| !(it.interval.low..=it.interval.high).contains(&truth(it))));
    }
    assert!(alarms <= 2 && named >= 190 && missed <= 6, "{alarms} alarms, {named} named, {missed} missed");
}

#[test]
fn one_disturbed_run_hides_no_regression_and_one_slow_run_lets_none_pass() {
    let mut random = fastrand::Rng::with_seed(5);
    let mut judged = |usual: f64, once: f64| {
        let mut after = runs(&mut random, 9, &[1.0, 1.0, 1.0, usual], 0.003);
        after.extend(runs(&mut random, 1, &[1.0, 1.0, 1.0, once], 0.003));
        let sides = [runs(&mut random, 10, &[], 0.003), after];
        judge(&Comparison::new(sides, &[Key::Symbol], Nature::CpuTime, 1.0, 1), 3.0, |_| false)
    };
    let named = (0..100).filter(|_| blames(&judged(1.08, 1.5), &[Value::Unsigned(3)])).count();
    let passed = (0..100).filter(|_| judged(1.0, 1.5).verdict == Verdict::Passed).count();
    assert!(named >= 90 && passed == 0, "{named} named, {passed} passed");
}

#[test]
fn a_renamed_function_has_grown_only_if_it_does_more_than_before() {
    let mut random = fastrand::Rng::with_seed(6);
    let mut judged = |factor: f64| {
        let mut after = runs(&mut random, 30, &[1.0, 1.0, 1.0, factor], 0.003);
        for run in &mut after {
            let renamed = run.rows.remove(&vec![Value::Unsigned(3)]).unwrap();
            run.rows.insert(vec![Value::Unsigned(99)], renamed);
        }
        let sides = [runs(&mut random, 30, &[], 0.003), after];
        judge(&Comparison::new(sides, &[Key::Symbol], Nature::CpuTime, 1.0, 1), 3.0, |_| false)
    };
    assert_eq!(judged(1.0).verdict, Verdict::Passed);
    assert!(blames(&judged(1.1), &[Value::Unsigned(99)]) && blames(&judged(3.0), &[Value::Unsigned(99)]));
}

#[test]
fn what_all_functions_share_is_blamed_on_none_and_nor_is_what_the_others_gain() {
    let mut random = fastrand::Rng::with_seed(2);
    let (comparison, judgement) = gate(&mut random, 10, &[1.2; 10], 0.01);
    assert!(blames(&judgement, &[]) && (comparison.common_change.unwrap() - 20.0).abs() < 2.0, "{judgement:?}");
    assert_ne!(gate(&mut random, 10, &[1.0, 0.8, 0.8, 0.8, 0.8], 0.01).1.verdict, Verdict::Grown);
}

#[test]
fn small_functions_do_not_outvote_a_large_one_and_a_count_that_stays_zero_passes() {
    let mut random = fastrand::Rng::with_seed(4);
    let (comparison, judgement) = gate(&mut random, 10, &[1.0, 1.0, 1.3, 1.3, 1.3], 0.01);
    assert!(comparison.common_change.is_none() && blames(&judgement, &[Value::Unsigned(2)]), "{judgement:?}");
    let nothing = Comparison::of_means([Mean { value: 0.0, variance: 0.0, runs: 5 }; 2], Nature::Count, 1);
    assert_eq!(judge(&nothing, 3.0, |_| false).verdict, Verdict::Passed);
}

#[test]
fn the_gate_passes_only_what_it_can_see_and_its_advice_settles_the_rest() {
    let mut random = fastrand::Rng::with_seed(3);
    assert_eq!(gate(&mut random, 1, &[], 0.0).1.verdict, Verdict::Undecided);
    assert!(blames(&gate(&mut random, 1, &[1.0, 2.0], 0.0).1, &[Value::Unsigned(1)]));
    assert_eq!(gate(&mut random, 1, &[2.0; 10], 0.0).1.verdict, Verdict::Undecided);
    let (_, judgement) = gate(&mut random, 5, &[], 0.01);
    assert_eq!(judgement.verdict, Verdict::Undecided);
    let advised = (5.0 * judgement.factor.unwrap()).ceil() as usize;
    assert_eq!(gate(&mut random, advised, &[], 0.01).1.verdict, Verdict::Passed, "{advised}");
}
