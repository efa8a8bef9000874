//! Two recordings in one flame graph: red where a path has grown, and blue where it has shrunk.

use std::io::{self, Write};
use std::ops::AddAssign;

use dp_analysis::{Measure, Selection, Shape, noise, stable_name};
use dp_args::message::with_commas;
use dp_profile::Metric;

use super::flames::{self, Flame, LegendEntry, Stripe};
use super::name_tree::{NameTree, Source};

const UNCHANGED: &str = "#e4e4e4";
/// A change that noise could explain is still hinted at if it is this part of the box.
const WORTH_A_HINT: f64 = 0.5;
/// Lightnesses, in percent.
const PALE: f64 = 92.0;
const SMALL_CHANGE: f64 = 80.0;
const WHOLE_CHANGE: f64 = 60.0;
const RED: u32 = 5;
const BLUE: u32 = 215;
/// About as many boxes as a reader looks at. The chance of a false alarm is shared among them.
const BOXES_JUDGED: usize = 1000;

/// A path in both recordings.
#[derive(Clone, Default)]
struct Both {
    before: Measure,
    after: Measure,
    /// How many times the period before counts.
    scale: f64,
    /// The greater of each path's own two periods, summed, so that code that is gone still has a box.
    width: u64,
}

impl Both {
    fn period_before(&self) -> f64 {
        self.before.weight.period as f64 * self.scale
    }

    fn growth(&self) -> f64 {
        self.after.weight.period as f64 - self.period_before()
    }

    fn is_significant(&self) -> bool {
        self.growth().abs() > noise(self.before, self.after, self.scale, BOXES_JUDGED, true)
    }
}

impl AddAssign for Both {
    fn add_assign(&mut self, other: Self) {
        self.before += other.before;
        self.after += other.after;
        self.width = self.width.saturating_add(other.width);
    }
}

fn tint(hue: u32, lightness: f64) -> String {
    format!("hsl({hue},85%,{lightness:.0}%)")
}

impl Flame for Both {
    fn width(&self) -> u64 {
        self.width
    }

    fn figures(&self, _: &Self) -> String {
        let before = self.period_before().round() as u64;
        let change = match before {
            0 => "new".to_owned(),
            _ => format!("{:+.1}%", 100.0 * self.growth() / self.period_before()),
        };
        let doubt = if self.is_significant() { "" } else { ", within noise" };
        format!("{change}{doubt}: from {} to {}", with_commas(before), with_commas(self.after.weight.period))
    }

    fn stripes(&self, _: &str) -> Vec<Stripe> {
        let hue = if self.growth() > 0.0 { RED } else { BLUE };
        let strength = self.growth().abs() / self.width.max(1) as f64;
        let colour = if self.is_significant() {
            tint(hue, SMALL_CHANGE + (WHOLE_CHANGE - SMALL_CHANGE) * strength)
        } else if strength >= WORTH_A_HINT {
            tint(hue, PALE)
        } else {
            UNCHANGED.into()
        };
        vec![Stripe { colour, percent: 100.0 }]
    }
}

/// Threads are not told apart, since a program's two builds often have two names.
fn source<'a>(selection: &'a Selection<'a>, metric: Metric) -> Source<'a> {
    Source { selection, metric, shape: Shape::default(), names_threads: false, name_of: stable_name }
}

/// Draws, in SVG, the change in one event from the first side to the second. The periods before count `scale` times.
pub fn draw_change(sides: [(&Selection<'_>, Metric); 2], scale: f64, out: &mut dyn Write) -> io::Result<()> {
    let [(before, old), (after, new)] = sides;
    let mut tree = NameTree::<Both>::new();
    tree.add(source(after, new), |both, it, weight| both.after += Measure::new(weight, after.context(it.context)));
    tree.add(source(before, old), |both, it, weight| both.before += Measure::new(weight, before.context(it.context)));
    for both in &mut tree.sums {
        both.scale = scale;
        both.width = (both.period_before().round() as u64).max(both.after.weight.period);
    }
    tree.accumulate();
    let legend = [
        LegendEntry { colour: tint(RED, WHOLE_CHANGE), meaning: "grew" },
        LegendEntry { colour: tint(BLUE, WHOLE_CHANGE), meaning: "shrank" },
        LegendEntry { colour: tint(RED, PALE), meaning: "pale: may be noise" },
        LegendEntry { colour: UNCHANGED.into(), meaning: "within noise" },
    ];
    flames::draw(&tree, &format!("The change in {}", after.name_of(new)), &legend, out)
}
