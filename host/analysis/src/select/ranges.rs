//! The value of `--time`.

use std::ops::Range;
use std::str::FromStr;

use dp_args::duration::nanoseconds;
use dp_profile::Span;

use super::time_set::TimeSet;

/// One end of a range.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Bound {
    Open,
    OnClock(u64),
    AfterFirstSample(u64),
    Percent(f64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct TimeRange {
    start: Bound,
    end: Bound,
}

/// Parts of a recording as the user names them, which may depend on when it starts and ends.
#[derive(Clone, Debug, PartialEq)]
pub struct TimeRanges(Vec<TimeRange>);

const FORMS: &str = "expected seconds (12.5,13.1), seconds from the first sample (+1.5,+2), \
                     a slice (10%/2) or percentages (0%-10%)";

fn percent(text: &str) -> Result<f64, String> {
    let number = text.strip_suffix('%').and_then(|number| number.parse().ok()).ok_or(FORMS)?;
    if (0.0..=100.0).contains(&number) { Ok(number) } else { Err(format!("{text} is not between 0% and 100%")) }
}

/// `10%/2`, `0%-10%`, or `10%`, which is the first slice.
fn percent_range(text: &str) -> Result<TimeRange, String> {
    if let Some((start, end)) = text.split_once('-') {
        return Ok(TimeRange { start: Bound::Percent(percent(start)?), end: Bound::Percent(percent(end)?) });
    }
    let (size, number) = text.split_once('/').unwrap_or((text, "1"));
    let size = percent(size)?;
    let number = f64::from(number.parse::<u32>().map_err(|_| FORMS)?);
    if number < 1.0 || size * number > 100.0 + 1e-9 {
        return Err(format!("there is no slice {text}; slices count from 1, and end at 100%"));
    }
    Ok(TimeRange { start: Bound::Percent(size * (number - 1.0)), end: Bound::Percent(size * number) })
}

fn bound(text: &str) -> Result<Bound, String> {
    let parsed = match text.strip_prefix('+') {
        Some(offset) => nanoseconds(offset).map(Bound::AfterFirstSample),
        None if text.is_empty() => Some(Bound::Open),
        None => nanoseconds(text).map(Bound::OnClock),
    };
    parsed.ok_or_else(|| FORMS.into())
}

/// `START,END`, where either may be left out.
fn seconds_range(text: &str) -> Result<TimeRange, String> {
    let (start, end) = text.split_once(',').unwrap_or((text, ""));
    Ok(TimeRange { start: bound(start)?, end: bound(end)? })
}

/// Spaces separate ranges, as in perf, but for one after the comma of a single range: `12.5, 13.1`.
fn split_seconds(text: &str) -> Vec<String> {
    let words: Vec<_> = text.split_whitespace().collect();
    if text.matches(',').count() == 1 && words.iter().any(|word| word.starts_with(',') || word.ends_with(',')) {
        return vec![words.concat()];
    }
    words.into_iter().map(str::to_owned).collect()
}

impl TimeRange {
    fn is_backwards(self) -> bool {
        match (self.start, self.end) {
            (Bound::OnClock(start), Bound::OnClock(end)) => start > end,
            (Bound::AfterFirstSample(start), Bound::AfterFirstSample(end)) => start > end,
            (Bound::Percent(start), Bound::Percent(end)) => start > end,
            _ => false,
        }
    }

    fn resolve(self, span: Span) -> Range<u64> {
        let time_of = |bound, open| match bound {
            Bound::Open => open,
            Bound::OnClock(time) => time,
            Bound::AfterFirstSample(offset) => span.first.saturating_add(offset),
            Bound::Percent(part) => span.first.saturating_add((span.length() as f64 * part / 100.0).round() as u64),
        };
        let end = time_of(self.end, u64::MAX);
        // As in perf, a time on the clock is included, and slices do not overlap.
        let includes_end = matches!(self.end, Bound::OnClock(_)) || end >= span.last;
        time_of(self.start, 0)..end.saturating_add(includes_end.into())
    }
}

impl FromIterator<Range<u64>> for TimeRanges {
    /// Of times on the recording's clock.
    fn from_iter<I: IntoIterator<Item = Range<u64>>>(times: I) -> Self {
        let range =
            |times: Range<u64>| TimeRange { start: Bound::OnClock(times.start), end: Bound::OnClock(times.end - 1) };
        Self(times.into_iter().filter(|times| !times.is_empty()).map(range).collect())
    }
}

impl FromStr for TimeRanges {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut ranges = Vec::new();
        if text.contains('%') {
            let packed: String = text.split_whitespace().collect();
            for part in packed.split(',') {
                ranges.push(percent_range(part)?);
            }
        } else {
            for part in split_seconds(text) {
                ranges.push(seconds_range(&part)?);
            }
        }
        if ranges.is_empty() {
            return Err(FORMS.into());
        }
        if ranges.iter().any(|range| range.is_backwards()) {
            return Err("a range ends before it starts".into());
        }
        Ok(Self(ranges))
    }
}

impl TimeRanges {
    /// How many nanoseconds of `span` they cover.
    pub fn length_within(&self, span: Span) -> u64 {
        TimeSet::union(self.resolve(span)).within(span.first..span.last).map(|part| part.end - part.start).sum()
    }

    /// In nanoseconds on the recording's clock, in the order given.
    pub fn resolve(&self, span: Span) -> Vec<Range<u64>> {
        self.0.iter().map(|range| range.resolve(span)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: u64 = 1_000_000_000;

    /// In tenths of a second, for a recording from 100 s to 110 s.
    fn resolved(text: &str) -> Vec<(u64, u64)> {
        let ranges = text.parse::<TimeRanges>().unwrap().resolve(Span { first: 100 * SECOND, last: 110 * SECOND });
        ranges.into_iter().map(|range| (range.start / (SECOND / 10), (range.end / (SECOND / 10)).min(9999))).collect()
    }

    #[test]
    fn every_form_is_read() {
        assert_eq!(resolved("102.5,103.1"), [(1025, 1031)]);
        assert_eq!(resolved(" 102.5, 103.1\r"), [(1025, 1031)]);
        assert_eq!(resolved(",101 105,"), [(0, 1010), (1050, 9999)]);
        assert_eq!(resolved("+1.5,+2"), [(1015, 1020)]);
        assert_eq!(resolved("+500ms,104"), [(1005, 1040)]);
        assert_eq!(resolved("10%/2"), [(1010, 1020)]);
        assert_eq!(resolved("10%"), [(1000, 1010)]);
        assert_eq!(resolved("0%-10%, 30%-40%"), [(1000, 1010), (1030, 1040)]);
    }

    #[test]
    fn slices_hold_every_sample_once() {
        let span = Span { first: 7, last: 1007 };
        let slices = "25%/1,25%/2,25%/3,25%/4".parse::<TimeRanges>().unwrap().resolve(span);
        for time in span.first..=span.last {
            assert_eq!(slices.iter().filter(|slice| slice.contains(&time)).count(), 1, "{time}");
        }
    }

    #[test]
    fn a_wrong_range_is_refused() {
        for text in ["", "soon", "2,1", "+2,+1", "10%/0", "10%/11", "120%", "20%-10%", "1,2,3", "nan%"] {
            assert!(text.parse::<TimeRanges>().is_err(), "{text}");
        }
    }
}
