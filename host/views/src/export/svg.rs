//! One event's flame graph. That of wall-clock time is coloured by state.

use std::hash::BuildHasher;
use std::io::{self, Write};
use std::ops::AddAssign;

use dp_args::duration::readable;
use dp_args::message::with_commas;
use dp_profile::{State, Weight, percent};
use rustc_hash::FxBuildHasher;

use super::flames::{self, Flame, LegendEntry, Stripe};
use super::name_tree::{NameTree, Source};
use super::request::{Request, STATES, state_index};

/// By state.
const COLOURS: [&str; STATES.len()] = ["#a3dba0", "#f7dc7c", "#b9d3f0", "#f4a9a0", "#dfe2e7"];

fn colour_of(state: Option<State>) -> String {
    COLOURS[state_index(state)].into()
}

impl Flame for Weight {
    fn width(&self) -> u64 {
        self.period
    }

    fn figures(&self, whole: &Self) -> String {
        format!("{} samples, {:.2}%", with_commas(self.samples), self.share_of(*whole))
    }

    /// The hue only sets neighbours apart.
    fn stripes(&self, name: &str) -> Vec<Stripe> {
        let hue = 10 + FxBuildHasher.hash_one(name) % 45;
        vec![Stripe { colour: format!("hsl({hue},85%,68%)"), percent: 100.0 }]
    }
}

/// Nanoseconds in each of [`STATES`].
#[derive(Clone, Default)]
struct TimeByState([u64; STATES.len()]);

impl TimeByState {
    /// In percent, for the states that have any time.
    fn shares(&self) -> impl Iterator<Item = (Option<State>, f64)> {
        let present = STATES.into_iter().zip(self.0).filter(|&(_, time)| time != 0);
        present.map(|(state, time)| (state, percent(time, self.width())))
    }
}

impl AddAssign for TimeByState {
    fn add_assign(&mut self, other: Self) {
        for (sum, time) in self.0.iter_mut().zip(other.0) {
            *sum = sum.saturating_add(time);
        }
    }
}

impl Flame for TimeByState {
    fn width(&self) -> u64 {
        self.0.into_iter().fold(0, u64::saturating_add)
    }

    fn figures(&self, whole: &Self) -> String {
        let shares: Vec<_> =
            self.shares().map(|(state, share)| format!("{share:.0}% {}", State::name_or_unknown(state))).collect();
        format!("{}, {:.2}%: {}", readable(self.width()), percent(self.width(), whole.width()), shares.join(", "))
    }

    fn stripes(&self, _: &str) -> Vec<Stripe> {
        self.shares().map(|(state, percent)| Stripe { colour: colour_of(state), percent }).collect()
    }
}

pub(super) fn write(request: &mut Request<'_>, out: &mut dyn Write) -> io::Result<()> {
    let source = Source::by_thread(request.selection, request.metric, request.shape);
    if !request.metric.is_wall_clock() {
        let mut tree = NameTree::<Weight>::new();
        tree.add(source, |sum, _, weight| *sum += weight);
        tree.accumulate();
        return flames::draw(&tree, request.event_name(), &[], out);
    }
    let mut tree = NameTree::<TimeByState>::new();
    tree.add(source, |sum, origin, weight| {
        let time = &mut sum.0[state_index(source.selection.state_of(origin))];
        *time = time.saturating_add(weight.period);
    });
    tree.accumulate();
    let entry = |(state, _)| LegendEntry { colour: colour_of(state), meaning: State::name_or_unknown(state) };
    let legend: Vec<_> = tree.sums[0].shares().map(entry).collect();
    flames::draw(&tree, request.event_name(), &legend, out)
}
