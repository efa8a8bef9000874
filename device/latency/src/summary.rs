//! What `latency` and `stat --latency` print about one function, as text and as JSON.

use dp_args::duration::readable;
use dp_args::message::{json_string, printable, with_commas};

use crate::unpaired::Cause;

const MOST_IN_FULL: usize = 4;
const BAR_WIDTH: u64 = 40;
/// How many of `count` sorted values come before a percentile.
pub fn nearest_rank(percent: u64, count: u64) -> u64 {
    (count * percent).div_ceil(100).saturating_sub(1)
}

/// The probes' cost is a warning when it is this share of the median call, in percent.
const LARGE_COST: u64 = 10;

/// Durations in nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Percentiles {
    pub min: u64,
    pub p50: u64,
    pub p90: u64,
    pub p99: u64,
    pub max: u64,
}

impl Percentiles {
    /// By nearest rank. `at(n)` is the duration that has `n` of the `count` before it when they are sorted.
    pub fn of(count: u64, at: impl Fn(u64) -> u64) -> Self {
        if count == 0 {
            return Self::default();
        }
        let percentile = |percent: u64| at(nearest_rank(percent, count));
        Self { min: at(0), p50: percentile(50), p90: percentile(90), p99: percentile(99), max: at(count - 1) }
    }

    fn named(&self) -> [(&'static str, u64); 5] {
        [("min", self.min), ("p50", self.p50), ("p90", self.p90), ("p99", self.p99), ("max", self.max)]
    }
}

/// How a call stands at the end of the recording.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fate {
    #[default]
    Returned,
    /// It was under way at either end of the recording, so its duration is a lower bound.
    Open,
    Failed,
}

/// Calls that were timed, but are not among those that returned.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unfinished {
    pub fate: Fate,
    pub cause: Cause,
    pub longest: u64,
}

/// One of the slowest calls.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SlowCall {
    pub tid: i32,
    pub comm: String,
    /// In nanoseconds, on the recording's clock.
    pub start: u64,
    pub duration: u64,
    pub fate: Fate,
}

/// All the calls of one function or binder method, or all the sections of one kind.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    pub name: String,
    /// It is of trace sections, and not of calls.
    pub is_section: bool,
    pub count: u64,
    /// Entries and returns whose other half is missing.
    pub unpaired: Vec<Cause>,
    pub unfinished: Vec<Unfinished>,
    /// What else a reader of the figures must know.
    pub notes: Vec<String>,
    pub total: u64,
    pub percentiles: Percentiles,
    /// Calls by [`Summary::bucket_start`].
    pub histogram: Vec<u64>,
    /// The slowest first.
    pub slowest: Vec<SlowCall>,
    /// What the probes add to each call, in nanoseconds.
    pub probe_cost: Option<u64>,
}

fn seconds(nanoseconds: u64) -> String {
    format!("{}.{:09}", nanoseconds / 1_000_000_000, nanoseconds % 1_000_000_000)
}

impl Summary {
    /// 0, then 1, 2, 5, 10, 20, 50 and so on.
    pub fn bucket_start(bucket: usize) -> u64 {
        let Some(step) = bucket.checked_sub(1) else { return 0 };
        10u64.saturating_pow(step as u32 / 3).saturating_mul([1, 2, 5][step % 3])
    }

    pub fn bucket_of(duration: u64) -> usize {
        let Some(decade) = duration.checked_ilog10() else { return 0 };
        let step = match duration / 10u64.pow(decade) {
            1 => 1,
            2..5 => 2,
            _ => 3,
        };
        3 * decade as usize + step
    }

    fn count_of(&self, fate: Fate) -> u64 {
        self.unfinished.iter().filter(|it| it.fate == fate).map(|it| it.cause.count).sum()
    }

    pub fn text(&self) -> String {
        let noun = if self.is_section { "section" } else { "call" };
        let plural = if self.count == 1 { "" } else { "s" };
        let mut text = format!("{}: {} {noun}{plural}", printable(&self.name), with_commas(self.count));
        if self.count != 0 {
            text += &format!(", {} in all\n", readable(self.total));
            for (name, duration) in self.percentiles.named() {
                text += &format!("  {name} {}", readable(duration));
            }
        }
        text.push('\n');
        for Unfinished { fate, cause, longest } in &self.unfinished {
            let what = if *fate == Fate::Open { "open, the longest for at least" } else { "failed, the slowest after" };
            text += &format!("  {} {what} {}: they {}\n", with_commas(cause.count), readable(*longest), cause.reason);
        }
        for Cause { count, reason } in &self.unpaired {
            text += &format!("  {} unpaired and not timed: they {}\n", with_commas(*count), printable(reason));
        }
        for note in &self.notes {
            text += &format!("  {}\n", printable(note));
        }
        if self.count != 0 {
            text += &self.cost_line();
            text += &self.histogram_lines();
        }
        text + &self.slowest_lines()
    }

    fn cost_line(&self) -> String {
        let Some(cost) = self.probe_cost else { return String::new() };
        let is_large = cost.saturating_mul(100 / LARGE_COST) >= self.percentiles.p50;
        let warning = if is_large { ": a large part of the median, so time a longer function" } else { "" };
        format!("  The probes add about {} to each call{warning}\n", readable(cost))
    }

    fn histogram_lines(&self) -> String {
        let most = self.histogram.iter().copied().max().unwrap_or(0).max(1);
        let mut text = "\n".to_owned();
        for (bucket, &count) in self.histogram.iter().enumerate().skip_while(|&(_, &count)| count == 0) {
            let from = readable(Self::bucket_start(bucket));
            let to = readable(Self::bucket_start(bucket + 1));
            let bar = "#".repeat((count * BAR_WIDTH).div_ceil(most) as usize);
            text += format!("  {from:>8} - {to:>8} {:>11}  {bar}", with_commas(count)).trim_end();
            text.push('\n');
        }
        text
    }

    fn slowest_lines(&self) -> String {
        let mut text = String::new();
        for call in &self.slowest {
            if text.is_empty() {
                text = format!("\n  {:>8}  {:<24} --time\n", "Slowest", "Thread");
            }
            let thread = format!("{} {}", printable(&call.comm), call.tid);
            let end = seconds(call.start.saturating_add(call.duration));
            let fate = match call.fate {
                Fate::Returned => "",
                Fate::Open => "  open",
                Fate::Failed => "  failed",
            };
            text += &format!("  {:>8}  {thread:<24} {},{end}{fate}\n", readable(call.duration), seconds(call.start));
        }
        text
    }

    /// Whether there are too many to read one by one, as there mostly are with sections.
    pub fn need_table(summaries: &[Self]) -> bool {
        summaries.len() > MOST_IN_FULL && summaries.iter().any(|summary| summary.is_section)
    }

    /// A line for each.
    pub fn table(summaries: &[Self]) -> String {
        let mut text = format!("{:>10}{:>10}{:>10}{:>10}{:>10}  name\n", "count", "total", "p50", "p99", "max");
        for summary in summaries {
            let Percentiles { p50, p99, max, .. } = summary.percentiles;
            text += &format!("{:>10}", with_commas(summary.count));
            for time in [summary.total, p50, p99, max] {
                text += &format!("{:>10}", if summary.count == 0 { "-".into() } else { readable(time) });
            }
            text += &format!("  {}", printable(&summary.name));
            for Unfinished { fate, cause, longest } in &summary.unfinished {
                let what = if *fate == Fate::Open { "open" } else { "failed" };
                text += &format!(" ({} {what}, up to {})", with_commas(cause.count), readable(*longest));
            }
            text.push('\n');
        }
        text
    }

    /// `{"calls": [...]}`, on one line.
    pub fn json(summaries: &[Self]) -> String {
        let objects: Vec<_> = summaries.iter().map(Self::json_object).collect();
        format!(r#"{{"calls": [{}]}}"#, objects.join(", "))
    }

    fn json_object(&self) -> String {
        let or_null = |number: Option<u64>| number.map_or("null".to_owned(), |number| number.to_string());
        let Self { count, total, .. } = self;
        let all_causes = || self.unfinished.iter().map(|it| &it.cause).chain(&self.unpaired);
        let unpaired: u64 = all_causes().map(|cause| cause.count).sum();
        let name = json_string(&self.name);
        let mut text = format!(r#"{{"name": {name}, "count": {count}, "unpaired": {unpaired}, "total_ns": {total}"#);
        let (open, failed) = (self.count_of(Fate::Open), self.count_of(Fate::Failed));
        let kind = if self.is_section { "section" } else { "function" };
        text += &format!(r#", "kind": "{kind}", "open": {open}, "failed": {failed}"#);
        for (name, duration) in self.percentiles.named() {
            text += &format!(r#", "{name}_ns": {}"#, or_null((*count != 0).then_some(duration)));
        }
        let mut buckets = Vec::new();
        for (bucket, count) in self.histogram.iter().enumerate().filter(|&(_, &count)| count != 0) {
            let from = Self::bucket_start(bucket);
            let to = Self::bucket_start(bucket + 1);
            buckets.push(format!(r#"{{"from_ns": {from}, "to_ns": {to}, "count": {count}}}"#));
        }
        let mut slowest = Vec::new();
        for SlowCall { tid, comm, start, duration, fate } in &self.slowest {
            let comm = json_string(comm);
            let start = seconds(*start);
            let times = format!(r#""start": {start}, "duration_ns": {duration}"#);
            let fate = format!(r#""open": {}, "failed": {}"#, *fate == Fate::Open, *fate == Fate::Failed);
            slowest.push(format!(r#"{{"tid": {tid}, "comm": {comm}, {times}, {fate}}}"#));
        }
        let mut causes = Vec::new();
        for Cause { count, reason } in all_causes() {
            causes.push(format!(r#"{{"count": {count}, "reason": {}}}"#, json_string(reason)));
        }
        let notes: Vec<_> = self.notes.iter().map(|note| json_string(note)).collect();
        text += &format!(r#", "unpaired_causes": [{}], "notes": [{}]"#, causes.join(", "), notes.join(", "));
        text += &format!(r#", "probe_cost_ns": {}"#, or_null(self.probe_cost));
        text + &format!(r#", "histogram": [{}], "slowest": [{}]}}"#, buckets.join(", "), slowest.join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_duration_lies_in_its_bucket() {
        for duration in (0..3000).chain([999_999, 1_000_000, 4_999_999_999, 5_000_000_000]) {
            let bucket = Summary::bucket_of(duration);
            assert!((Summary::bucket_start(bucket)..Summary::bucket_start(bucket + 1)).contains(&duration));
        }
    }
}
