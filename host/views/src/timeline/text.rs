//! A timeline for people: the strips, then the spikes with the flags that select them.

use dp_analysis::{Quanta, Spike, Strip, Timeline, saturating_sum};
use dp_args::duration::readable;
use dp_profile::{Metric, Profile, State, Value, percent};
use unicode_truncate::{Alignment, UnicodeTruncateStr};

use crate::layout::{Styled, Tone, amount, full_column, state_legend, strip_line};

const COMM_WIDTH: usize = 15;
/// A thread's name, its id and its share stand before its strip.
pub const LABEL_WIDTH: usize = COMM_WIDTH + 15;
const MOST_STRIPS: usize = 12;
/// Each has a digit under the strips.
const MOST_SPIKES: usize = 9;
/// A thread with a smaller share of the most active one's activity, in percent, is not busy.
const BUSY: f64 = 1.0;
const COLUMNS_BETWEEN_TICKS: usize = 10;

fn indented(tone: Tone, text: &str) -> Styled {
    Styled::new(tone, &format!("{:LABEL_WIDTH$}{}", "", text.trim_end()))
}

fn heading(profile: &Profile, timeline: &Timeline) -> Styled {
    let name = profile.name_of(timeline.metric);
    let quanta = timeline.quanta;
    let times = quanta.times(0..quanta.count);
    let length = readable(times.end - times.start);
    let text = format!("{name}: {length} from {}, {} a column", Value::Time(times.start), readable(quanta.quantum));
    let line = Styled::new(Tone::Plain, &text);
    if timeline.metric.is_wall_clock() {
        line.with(Tone::Plain, "   ").then(state_legend())
    } else if profile.counts_time(timeline.metric) {
        line.with(Tone::Plain, "; █ is one whole CPU")
    } else {
        line.with(Tone::Plain, &format!("; █ is {}", amount(false, full_column(profile, timeline))))
    }
}

/// The busy threads, and those with a spike.
fn shown_strips<'a>(profile: &Profile, timeline: &'a Timeline, spikes: &[Spike], shows_all: bool) -> Vec<&'a Strip> {
    let most = timeline.strips.first().map_or(0, |strip| strip.activity);
    let mut shown = Vec::new();
    for (rank, strip) in timeline.strips.iter().enumerate() {
        let tid = profile.thread(strip.thread).tid;
        let is_busy = rank == 0 || rank < MOST_STRIPS && percent(strip.activity, most) >= BUSY;
        if shows_all || is_busy || spikes.iter().any(|spike| profile.thread(spike.thread).tid == tid) {
            shown.push(strip);
        }
    }
    shown
}

/// Each spike's rank, under the columns that it covers.
fn spike_marks(quanta: Quanta, spikes: &[Spike]) -> Styled {
    let mut marks = vec![' '; quanta.count];
    for (spike, digit) in spikes.iter().zip('1'..='9') {
        let first = quanta.index_of(spike.times.start);
        let last = quanta.index_of(spike.times.end.saturating_sub(1));
        for mark in marks[first..=last].iter_mut().filter(|mark| **mark == ' ') {
            *mark = digit;
        }
    }
    indented(Tone::Hot, &marks.into_iter().collect::<String>())
}

/// Seconds from the recording's first sample, as `--time` takes them.
fn axis(profile: &Profile, quanta: Quanta) -> Styled {
    let first = profile.span.map_or(0, |span| span.first);
    let mut ticks = String::new();
    for column in (0..quanta.count.saturating_sub(COLUMNS_BETWEEN_TICKS / 2).max(1)).step_by(COLUMNS_BETWEEN_TICKS) {
        let offset = quanta.times(column..column).start.saturating_sub(first);
        let decimals = 9u32.saturating_sub(quanta.quantum.ilog10()).clamp(1, 4) as usize;
        let seconds = format!("{:.decimals$}", offset as f64 / 1e9);
        let tick = format!("|+{}s", seconds.trim_end_matches('0').trim_end_matches('.'));
        ticks += &format!("{tick:COLUMNS_BETWEEN_TICKS$.COLUMNS_BETWEEN_TICKS$}");
    }
    indented(Tone::Faint, &ticks)
}

/// Which thread was doing what.
pub fn spike_story(profile: &Profile, spike: &Spike) -> String {
    let thread = profile.thread(spike.thread);
    let wait = spike.state.filter(|&state| state != State::Running);
    let doing = wait.map_or(String::new(), |state| format!(" {}", state.name()));
    let callee = spike.callee.map_or(String::new(), |callee| format!("{} < ", profile.function(callee).label()));
    format!("{} ({}){doing} in {callee}{}", thread.comm, thread.tid, profile.function(spike.function).label())
}

fn spike_lines(profile: &Profile, metric: Metric, spike: &Spike, rank: usize) -> [Styled; 2] {
    let thread = profile.thread(spike.thread);
    let offset = spike.times.start.saturating_sub(profile.span.map_or(0, |span| span.first)) as f64 / 1e9;
    let length = readable(spike.times.end - spike.times.start);
    let what = format!("  {length} at +{offset:.2}s: {}", spike_story(profile, spike));

    let mut flags = format!("--time {},{}", Value::Time(spike.times.start), Value::Time(spike.times.end));
    if spike.is_outweighed {
        flags += &format!(" --tid {}", thread.tid);
    }
    let excess = amount(profile.counts_time(metric), spike.excess);
    [
        Styled::new(Tone::Hot, &format!("{rank:2}")).with(Tone::Plain, &what),
        Styled::new(Tone::Plain, &format!("    {flags}")).with(Tone::Faint, &format!("    {excess} more than usual")),
    ]
}

/// Without `shows_all`, only the busy threads and the strongest spikes.
pub fn lines(profile: &Profile, timeline: &Timeline, all_spikes: &[Spike], shows_all: bool) -> Vec<Styled> {
    let spikes = if shows_all { all_spikes } else { &all_spikes[..all_spikes.len().min(MOST_SPIKES)] };
    let strips = shown_strips(profile, timeline, spikes, shows_all);
    let full = full_column(profile, timeline);
    let all_activity = saturating_sum(timeline.strips.iter().map(|strip| strip.activity));
    let mut lines = vec![heading(profile, timeline), Styled::default()];
    for strip in &strips {
        let thread = profile.thread(strip.thread);
        let label = format!(
            "{} {:7} {:4.0}% ",
            thread.comm.unicode_pad(COMM_WIDTH, Alignment::Left, true),
            thread.tid,
            percent(strip.activity, all_activity)
        );
        lines.push(Styled::new(Tone::Plain, &label).then(strip_line(strip, full)));
    }
    if !spikes.is_empty() {
        lines.push(spike_marks(timeline.quanta, spikes));
    }
    lines.push(axis(profile, timeline.quanta));
    if strips.len() < timeline.strips.len() {
        let hidden = timeline.strips.len() - strips.len();
        lines.push(Styled::new(Tone::Faint, &format!("Quieter threads left out: {hidden}; --all shows them")));
    }
    lines.push(Styled::default());
    lines.push(Styled::new(
        Tone::Plain,
        match spikes {
            [] => "No spikes: nothing stands far above this recording's usual load.",
            _ => "Spikes, strongest first. Give a spike's flags to `droidperf report`:",
        },
    ));
    for (index, spike) in spikes.iter().enumerate() {
        lines.extend(spike_lines(profile, timeline.metric, spike, index + 1));
    }
    if spikes.len() < all_spikes.len() {
        let hidden = all_spikes.len() - spikes.len();
        lines.push(Styled::new(Tone::Faint, &format!("Weaker spikes left out: {hidden}; --all shows them")));
    }
    lines.push(Styled::default());
    lines
}
