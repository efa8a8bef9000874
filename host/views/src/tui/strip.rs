//! The busiest threads over time, and the range of it that the other views show.

use std::ops::Range;

use anyhow::{Context, Result, anyhow, ensure};
use dp_analysis::{Criteria, Filter, Quanta, Selection, Spike, TimeRanges, Timeline, extent, spikes};
use dp_args::duration::readable;
use dp_profile::{Metric, Value};

use crate::layout::{Styled, Tone, clipped, full_column, padded, state_legend, strip_line};

const MOST_STRIPS: usize = 3;
const LABEL_WIDTH: usize = 16;

/// What a timeline was summed for.
#[derive(Clone, Debug, PartialEq)]
struct Subject {
    metric: Metric,
    columns: usize,
    filter: Filter,
}

/// The strip above the report. The selection holds the range, and this holds all around it.
pub struct TimeStrip {
    /// From the command line.
    outermost: Option<TimeRanges>,
    subject: Option<Subject>,
    /// `None` if no sample is selected.
    timeline: Option<Timeline>,
    /// Found when they are first asked for. The next to show comes first.
    spikes: Option<Vec<Spike>>,
}

fn select_time(selection: &mut Selection<'_>, time: Option<TimeRanges>) -> Result<()> {
    *selection = selection.with(Criteria { time, ..selection.criteria().clone() })?;
    Ok(())
}

impl TimeStrip {
    /// `None` for a profile with no times.
    pub fn new(selection: &Selection<'_>) -> Option<Self> {
        let has_times = selection.detail.times && selection.span.is_some_and(|span| span.length() != 0);
        let outermost = selection.criteria().time.clone();
        has_times.then_some(Self { outermost, subject: None, timeline: None, spikes: None })
    }

    fn without_range<'a>(&self, selection: &Selection<'a>) -> Result<Selection<'a>> {
        selection.with(Criteria { time: self.outermost.clone(), ..selection.criteria().clone() })
    }

    /// Sums the timeline again if the event, the screen's width or the filter has changed.
    pub fn update(&mut self, selection: &Selection<'_>, metric: Metric, width: usize) -> Result<()> {
        let columns = width.saturating_sub(LABEL_WIDTH).max(1);
        let subject = Some(Subject { metric, columns, filter: selection.criteria().filter.clone() });
        if self.subject != subject {
            let whole = &self.without_range(selection)?;
            self.timeline = extent(whole, metric).map(|extent| {
                let quantum = (extent.end - extent.start).div_ceil(columns as u64);
                Timeline::new(whole, metric, Quanta::over(&extent, quantum))
            });
            self.subject = subject;
            self.spikes = None;
        }
        Ok(())
    }

    /// From the start of the first selected time to the end of the last. `None` while the user has chosen none.
    pub fn range(&self, selection: &Selection<'_>) -> Option<Range<u64>> {
        let time = selection.criteria().time.as_ref().filter(|&time| Some(time) != self.outermost.as_ref())?;
        let span = selection.span?;
        let whole = time.resolve(span).into_iter().reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))?;
        Some(whole.start.max(span.first)..whole.end.min(span.last.saturating_add(1)))
    }

    fn columns(&self, selection: &Selection<'_>, quanta: Quanta) -> Option<Range<usize>> {
        let range = self.range(selection)?;
        let first = quanta.index_of(range.start);
        Some(first..quanta.index_of(range.end.saturating_sub(1)).max(first) + 1)
    }

    /// `key` is one of `[`, `]`, `{` and `}`.
    pub fn step(&self, key: char, selection: &mut Selection<'_>) -> Result<()> {
        let quanta = self.timeline.as_ref().context("there are no samples to select from")?.quanta;
        let columns = match (key, self.columns(selection, quanta)) {
            ('[', None) => quanta.count - 1..quanta.count,
            (_, None) => 0..1,
            ('[', Some(now)) if now.start > 0 => now.start - 1..now.end - 1,
            (']', Some(now)) if now.end < quanta.count => now.start + 1..now.end + 1,
            ('{', Some(now)) if now.len() > 1 => now.start..now.end - 1,
            ('}', Some(now)) if now.end < quanta.count => now.start..now.end + 1,
            ('}', Some(now)) => now.start.saturating_sub(1)..now.end,
            (_, Some(now)) => now,
        };
        select_time(selection, Some(TimeRanges::from_iter([quanta.times(columns)])))
    }

    pub fn select_next_spike(&mut self, selection: &mut Selection<'_>, metric: Metric) -> Result<()> {
        if self.spikes.is_none() {
            self.spikes = Some(spikes(&self.without_range(selection)?, metric));
        }
        let spikes = self.spikes.get_or_insert_default();
        let times = spikes.first().context("no stretch of time stands out")?.times.clone();
        spikes.rotate_left(1);
        select_time(selection, Some(TimeRanges::from_iter([times])))
    }

    /// `text` is a value of `--time`.
    pub fn select_typed(&self, text: &str, selection: &mut Selection<'_>) -> Result<()> {
        let time: TimeRanges = text.parse().map_err(|problem: String| anyhow!(problem))?;
        let is_inside = selection.span.is_some_and(|span| time.length_within(span) != 0);
        ensure!(is_inside, "that time lies outside the recording; +1.5,+2 counts from its first sample");
        select_time(selection, Some(time))
    }

    pub fn select_all(&self, selection: &mut Selection<'_>) -> Result<()> {
        select_time(selection, self.outermost.clone())
    }

    fn ruler(&self, selection: &Selection<'_>, timeline: &Timeline) -> Styled {
        let quanta = timeline.quanta;
        let label = |times: Range<u64>| padded(&readable(times.end.saturating_sub(times.start)), LABEL_WIDTH);
        if let (Some(range), Some(columns)) = (self.range(selection), self.columns(selection, quanta)) {
            let marks = " ".repeat(columns.start) + &"▲".repeat(columns.len());
            return Styled::new(Tone::Plain, &label(range)).with(Tone::Hot, &marks);
        }
        let line = Styled::new(Tone::Plain, &label(quanta.times(0..quanta.count)));
        if timeline.metric.is_wall_clock() {
            line.then(state_legend()).with(Tone::Faint, "[ ] *: select")
        } else {
            line.with(Tone::Faint, "[ ]: select a time  *: the next spike")
        }
    }

    pub fn lines(&self, selection: &Selection<'_>) -> Vec<Styled> {
        let Some(timeline) = &self.timeline else { return Vec::new() };
        let full = full_column(selection, timeline);
        let mut lines = Vec::new();
        for strip in timeline.strips.iter().take(MOST_STRIPS) {
            let name = padded(&clipped(&selection.thread(strip.thread).comm, LABEL_WIDTH - 1), LABEL_WIDTH);
            lines.push(Styled::new(Tone::Plain, &name).then(strip_line(strip, full)));
        }
        lines.push(self.ruler(selection, timeline));
        if let Some(range) = self.range(selection) {
            let flag = format!("{:LABEL_WIDTH$}--time {},{}", "", Value::Time(range.start), Value::Time(range.end));
            lines.push(Styled::new(Tone::Faint, &flag));
        }
        lines
    }
}
