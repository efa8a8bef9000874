//! `diff` as a table.

use std::io::{self, Write};
use std::str::FromStr;

use dp_analysis::{Change, Comparison, Key};
use dp_profile::Value;

use super::printer::Printer;
use crate::layout::{Column, Room, Shortener, Styled, Tone, amount, elided, padded, width_of};

const WIDEST_KEY: usize = 60;

/// One of perf's ways to put a change in a figure, which `-c` adds as a column.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    /// The change in a row's share of its side, in percentage points.
    Delta,
    /// The same, with the largest first whichever way they go.
    DeltaAbs,
    Ratio,
    /// The difference of the periods, each multiplied by its weight.
    Weighted {
        before: f64,
        after: f64,
    },
}

impl FromStr for Method {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const METHODS: &str = "the methods are delta, delta-abs, ratio and wdiff:W1,W2; --comms chooses threads";
        let weight = |text: &str| text.trim().parse::<u32>().map(f64::from).map_err(|_| METHODS);
        match text.trim().to_lowercase().as_str() {
            "delta" => Ok(Self::Delta),
            "delta-abs" => Ok(Self::DeltaAbs),
            "ratio" => Ok(Self::Ratio),
            other => {
                let (before, after) =
                    other.strip_prefix("wdiff:").and_then(|both| both.split_once(',')).ok_or(METHODS)?;
                Ok(Self::Weighted { before: weight(before)?, after: weight(after)? })
            }
        }
    }
}

impl Method {
    /// `None` for the ratio of a new function.
    pub fn compute(self, total: Option<&Change>, change: &Change) -> Option<f64> {
        let old = change.before.period as f64;
        let new = change.after.period as f64;
        match self {
            Self::Delta | Self::DeltaAbs => {
                total.map(|it| change.after.share_of(it.after) - change.before.share_of(it.before))
            }
            Self::Ratio => (old > 0.0).then(|| new / old),
            Self::Weighted { before, after } => Some(new * after - old * before),
        }
    }

    /// The greatest figure first, within the significant changes and within the rest.
    pub fn sort(self, comparison: &mut Comparison) {
        let total = comparison.total.clone();
        comparison.order_by(|change| {
            let figure = self.compute(total.as_ref(), change).unwrap_or(f64::INFINITY);
            if self == Self::DeltaAbs { figure.abs() } else { figure }
        });
    }

    fn title(self) -> &'static str {
        match self {
            Self::Delta | Self::DeltaAbs => "Delta",
            Self::Ratio => "Ratio",
            Self::Weighted { .. } => "Weighted diff",
        }
    }

    fn cell(self, comparison: &Comparison, change: &Change) -> String {
        match (self, self.compute(comparison.total.as_ref(), change)) {
            (_, None) => "N/A".into(),
            (Self::Delta | Self::DeltaAbs, Some(points)) => format!("{points:+.2}%"),
            (Self::Ratio, Some(ratio)) => format!("{ratio:.6}"),
            (Self::Weighted { .. }, Some(difference)) => format!("{difference:.0}"),
        }
    }
}

/// How a comparison is shown.
#[derive(Clone, Copy, Debug, Default)]
pub struct DiffStyle {
    pub method: Option<Method>,
    /// The verdict comes first, and only this many rows of noise follow the significant ones.
    pub most_noise: Option<usize>,
    /// Nothing but the rows.
    pub is_quiet: bool,
}

fn value_text(value: &Value) -> String {
    if *value == Value::Unknown { "[unknown]".into() } else { value.to_string() }
}

/// What to call a row in a sentence: its last value that is known.
pub fn change_label(change: &Change) -> String {
    if change.name.is_empty() {
        return "the total".into();
    }
    value_text(change.name.iter().rfind(|value| **value != Value::Unknown).unwrap_or(&Value::Unknown))
}

fn percent_text(percent: f64) -> String {
    if percent.is_finite() { format!("{percent:+.1}%") } else { "any".into() }
}

pub(super) fn interval_text(change: &Change) -> String {
    if change.before.period == 0 {
        String::new()
    } else {
        format!("{} to {}", percent_text(change.interval.low), percent_text(change.interval.high))
    }
}

/// `+8.1% (+6.0% to +10.3%)`.
pub(super) fn change_text(change: &Change) -> String {
    if change.before.period == 0 {
        "new".into()
    } else {
        format!("{} ({})", percent_text(change.interval.percent), interval_text(change))
    }
}

fn conclusion(comparison: &Comparison) -> String {
    let noun = if comparison.keys.contains(&Key::Symbol) { "functions" } else { "rows" };
    match comparison.changes.iter().filter(|change| change.is_significant).count() {
        0 => "No significant change.".into(),
        count => format!("Changed by more than noise: {count} of {} {noun}.", comparison.changes.len()),
    }
}

/// The widths of a comparison's columns.
struct Layout<'a> {
    is_time: bool,
    comparison: &'a Comparison,
    method: Option<Method>,
    digits: usize,
    key_titles: Vec<String>,
    key_widths: Vec<usize>,
    room: Option<Room<'a>>,
}

impl<'a> Layout<'a> {
    fn new(is_time: bool, comparison: &'a Comparison, method: Option<Method>, room: Option<Room<'a>>) -> Self {
        let periods = comparison.changes.iter().map(|change| change.before.period.max(change.after.period));
        let digits = amount(is_time, periods.max().unwrap_or(0)).len().max("Before".len());
        let title = |key: &Key| Column::Key(key.clone()).title(false).trim().replace(":Command", "");
        let key_titles: Vec<_> = comparison.keys.iter().map(title).collect();
        let most = room.map_or(WIDEST_KEY, |room| room.width / 6);
        let mut key_widths = Vec::new();
        for (index, title) in key_titles.iter().enumerate() {
            let widths = comparison.changes.iter().map(|change| width_of(&value_text(&change.name[index])));
            key_widths.push(widths.max().unwrap_or(0).min(most).max(title.len()));
        }
        Self { is_time, comparison, method, digits, key_titles, key_widths, room }
    }

    /// `figures` are before, after, the change, its interval and the verdict.
    fn line(&self, figures: [&str; 5], computed: Option<&str>, names: &[String]) -> String {
        let [before, after, change, interval, verdict] = figures;
        let digits = self.digits;
        let mut line = format!("{before:>digits$}  {after:>digits$}  {change:>8}  {interval:>18}  {verdict:7}");
        if let Some(computed) = computed {
            line += &format!("  {computed:>13}");
        }
        for (index, (name, &width)) in names.iter().zip(&self.key_widths).enumerate() {
            line += "  ";
            line += &match (self.room, index + 1 == names.len()) {
                (Some(room), true) => room.less(2 + width_of(&line)).fit(name),
                (Some(_), false) => padded(&elided(name, width), width),
                (None, true) => name.clone(),
                (None, false) => padded(name, width),
            };
        }
        line
    }

    fn titles(&self) -> String {
        self.line(
            ["Before", "After", "Change", "Interval", "Verdict"],
            self.method.map(Method::title),
            &self.key_titles,
        )
    }

    fn row(&self, change: &Change) -> Styled {
        let (tone, verdict) = match change.is_significant {
            true if change.interval.percent > 0.0 => (Tone::Hot, "more"),
            true => (Tone::Warm, "less"),
            false if change.interval.is_significant() => (Tone::Faint, "shared"),
            false => (Tone::Faint, "noise"),
        };
        let before = amount(self.is_time, change.before.period);
        let after = amount(self.is_time, change.after.period);
        let percent = if change.before.period == 0 { "new".into() } else { percent_text(change.interval.percent) };
        let computed = self.method.map(|method| method.cell(self.comparison, change));
        let names: Vec<_> = change.name.iter().map(value_text).collect();
        let line = self.line([&before, &after, &percent, &interval_text(change), verdict], computed.as_deref(), &names);
        Styled::new(tone, &format!("  {line}"))
    }
}

impl<W: Write> Printer<W> {
    pub fn comparison(
        &mut self,
        name: &str,
        is_time: bool,
        comparison: &Comparison,
        style: DiffStyle,
    ) -> io::Result<()> {
        let changes = &comparison.changes;
        let names = Shortener::new(changes.iter().map(change_label));
        let layout =
            Layout::new(is_time, comparison, style.method, self.width.map(|width| Room { width, names: &names }));
        if style.is_quiet {
            return changes.iter().try_for_each(|change| self.styled(&layout.row(change)));
        }
        let runs = if comparison.runs == [1, 1] {
            String::new()
        } else {
            format!(", in each of {} and {} runs", comparison.runs[0], comparison.runs[1])
        };
        match &comparison.total {
            Some(total) => {
                let [before, after] = [total.before, total.after].map(|weight| amount(is_time, weight.period));
                self.comment(&format!("Event '{name}': {before} before, {after} after{runs}: {}", change_text(total)))?;
            }
            None => self.comment(&format!("Operations{runs}"))?,
        }
        if let Some(percent) = comparison.common_change {
            self.comment(&format!(
                "The main functions moved together, by {percent:+.1}%: another machine speed, or another amount of work"
            ))?;
        } else if comparison.is_evened {
            self.comment("The machine's speed varied from run to run. Each row's change is that at an equal speed")?;
        }
        if comparison.keys.is_empty() {
            return Ok(());
        }
        let mut shown = changes.len();
        if let Some(most_noise) = style.most_noise {
            shown = shown.min(changes.partition_point(|change| change.is_significant) + most_noise);
            self.comment(&conclusion(comparison))?;
        }
        self.comment("")?;
        self.comment(&layout.titles())?;
        for change in &changes[..shown] {
            self.styled(&layout.row(change))?;
        }
        self.line("")?;
        match (style.most_noise, changes.len() - shown) {
            (None, _) => self.comment(&conclusion(comparison)),
            (_, 0) => Ok(()),
            (_, hidden) => self.comment(&format!("Left out: {hidden} more within noise. --percent-limit 0 prints all")),
        }
    }
}
