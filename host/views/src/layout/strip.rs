//! A thread's part of a timeline as one line, with a character for each quantum.

use dp_analysis::{Strip, Timeline};
use dp_profile::{Profile, State};

use super::styled::{Styled, Tone};

const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// Each state has a character of its own, so that a strip reads without colour too.
fn mark(state: State) -> (Tone, char) {
    match state {
        State::Running => (Tone::Warm, '█'),
        State::Runnable => (Tone::Source, '░'),
        State::Sleeping => (Tone::Faint, '·'),
        State::Blocked => (Tone::Hot, '▒'),
    }
}

/// What the characters of a wall-clock strip mean.
pub fn state_legend() -> Styled {
    let mut legend = Styled::default();
    for state in State::ALL {
        let (tone, character) = mark(state);
        legend = legend.with(tone, &character.to_string()).with(Tone::Plain, &format!(" {}  ", state.name()));
    }
    legend
}

/// The period that fills a column: one CPU for an event that counts time, else the most that any has.
pub fn full_column(profile: &Profile, timeline: &Timeline) -> u64 {
    if profile.counts_time(timeline.metric) {
        return timeline.quanta.quantum;
    }
    timeline.strips.iter().flat_map(|strip| &strip.periods).copied().max().unwrap_or(0).max(1)
}

fn bar(period: u64, full: u64) -> (Tone, char) {
    let height = (period as f64 / full as f64 * BARS.len() as f64).round() as usize;
    (Tone::Warm, if period == 0 { ' ' } else { BARS[height.clamp(1, BARS.len()) - 1] })
}

/// A wait for a CPU or for I/O shows where it outweighs the running, and takes a fifth of the column.
fn column_by_state(periods: [u64; State::ALL.len()], full: u64) -> (Tone, char) {
    let of = |state: State| periods[state as usize];
    let wait = if of(State::Blocked) >= of(State::Runnable) { State::Blocked } else { State::Runnable };
    if of(wait) > of(State::Running) && of(wait) >= full / 5 {
        mark(wait)
    } else if of(State::Sleeping) != 0 && of(State::Running) < full / 100 {
        mark(State::Sleeping)
    } else {
        bar(of(State::Running), full)
    }
}

/// `full` is from [`full_column`].
pub fn strip_line(strip: &Strip, full: u64) -> Styled {
    let columns: Vec<_> = match strip.by_state.is_empty() {
        true => strip.periods.iter().map(|&period| bar(period, full)).collect(),
        false => strip.by_state.iter().map(|&periods| column_by_state(periods, full)).collect(),
    };
    let mut line = Styled::default();
    for run in columns.chunk_by(|a, b| a.0 == b.0) {
        line = line.with(run[0].0, &run.iter().map(|&(_, character)| character).collect::<String>());
    }
    line
}
