use std::cmp::Reverse;
use std::io::Write;
use std::path::Path;

use anyhow::{Result, ensure};
use dp_analysis::{CallSummary as Summary, Criteria, Quality, Selection, calls_by_name};
use dp_args::Spelling;
use dp_args::duration::readable;
use dp_args::shell::shell_quote;
use dp_args::spelling::suggestion;
use dp_profile::{Detail, Profile};
use dp_symbols::pattern::glob_matches;
use dp_views::json;
use serde_json::Value;

use crate::command::{Command, Setting};
use crate::flags::{FILTER, command};
use crate::load::Places;
use crate::terminal;
use crate::usage::usage;

const SLOWEST_IN_TEXT: usize = 5;
const SLOWEST_IN_JSON: usize = 10;

command! {
    /// Show how long the calls of `record --latency` and `--binder` took: percentiles, a histogram and the slowest.
    #[argh(
        example = "droidperf record --wall --latency libui.so:android::Fence::wait -p surfaceflinger",
        example = "droidperf latency",
        example = "droidperf latency --slowest 20 'binder:*'"
    )]
    Latency: input filter {
        /// how many of the slowest calls to list (default: 5, or 10 in JSON)
        #[argh(option, short = 'n', arg_name = "count")]
        pub slowest: Option<usize>,
        /// print text (default)
        #[argh(switch)]
        pub stdio: bool,
        /// print JSON
        #[argh(switch)]
        pub json: bool,
        /// only the calls with these names, which may hold wildcards
        #[argh(positional)]
        pub names: Vec<String>,
    }
}

fn chooses_samples(criteria: &Criteria) -> bool {
    let Criteria { states, cpus, filter, weight, follows_binder, .. } = criteria;
    !states.is_empty() || !cpus.is_empty() || !filter.dsos.is_empty() || weight.is_some() || *follows_binder
}

/// A length on the histogram's scale between the usual call and the worst, and at least twice the usual.
fn limit_of_slow(usual: u64, worst: u64) -> Option<u64> {
    if worst / 4 < usual {
        return None;
    }
    let middle = Summary::bucket_of((u128::from(usual) * u128::from(worst)).isqrt() as u64);
    let mut limits = [middle, middle + 1].into_iter().map(Summary::bucket_start);
    limits.find(|&limit| limit != 0 && limit / 2 >= usual && limit < worst)
}

/// How to see what the unusually slow calls did, if there are any.
fn next_step(profile: &Profile, summaries: &[Summary], input: &Path) -> Option<String> {
    let times = summaries.iter().map(|summary| summary.percentiles).max_by_key(|times| times.max)?;
    let limit = limit_of_slow(times.p50, times.max)?;
    let waits = if profile.has_wall_clock { "" } else { "; for their waits too, record with --wall" };
    let limit = readable(limit).replace(".00 ", " ").replace(".0 ", " ").replace(' ', "");
    let file = match input.to_string_lossy().as_ref() {
        "perf.data" => String::new(),
        other => format!(" -i {}", shell_quote(other)),
    };
    Some(format!("What the slow calls did: droidperf report{file} --slower-than {limit}{waits}"))
}

impl Latency {
    fn summaries(&self, selection: &Selection<'_>, patterns: &[String]) -> Result<Vec<Summary>> {
        let matches = |pattern: &str, name: &str| name == pattern.trim() || glob_matches(pattern.trim(), name);
        let names = || selection.kinds.iter().map(|kind| kind.name.as_str());
        for pattern in patterns {
            let nearest = suggestion(pattern, names());
            ensure!(names().any(|name| matches(pattern, name)), "no timed call is named '{pattern}'{nearest}");
        }
        let kept = self.slowest.unwrap_or(if self.json { SLOWEST_IN_JSON } else { SLOWEST_IN_TEXT });
        let mut summaries = Vec::new();
        for calls in calls_by_name(selection) {
            if patterns.is_empty() || patterns.iter().any(|pattern| matches(pattern, &calls.kind.name)) {
                summaries.push(calls.summary(selection, kept));
            }
        }
        // The functions that were asked for come first, then the transactions by their time in all.
        summaries.sort_by_key(|summary| summary.name.starts_with("binder:").then_some(Reverse(summary.total)));
        Ok(summaries)
    }
}

impl Command for Latency {
    const NAME: &str = "latency";
    const SUMMARY: &str = "show how long timed calls took, and which were the slowest";
    const SPELLING: Spelling =
        Spelling { includes: &[&FILTER], aliases: &[("--stdio2", "--stdio")], ..Spelling::PLAIN };

    fn run(&self, _: &Setting<'_>) -> Result<()> {
        let mut criteria = self.criteria()?;
        if self.json && self.stdio {
            return Err(usage("choose one of --stdio and --json"));
        } else if chooses_samples(&criteria) {
            return Err(usage(
                "--state, --cpu, --dsos, --weight and --follow-binder choose samples, not calls; use them with report",
            ));
        }
        let patterns = [self.names.clone(), std::mem::take(&mut criteria.filter.symbols)].concat();
        let detail = criteria.widen(Detail { thread_ids: true, ..Detail::FLAT });
        // No function is named, so no binary is needed.
        let places = Places { symfs: &[], vmlinux: None, kallsyms: None, proguard_mappings: &[], demangles: false };
        let profile = places.read(&self.input, detail, &Criteria::default())?;
        ensure!(!profile.kinds.is_empty(), "this recording has no timed calls; record with --latency FUNC or --binder");
        let summaries = self.summaries(&Selection::new(&profile, criteria)?, &patterns)?;
        let quality = Quality::of_recording(&profile);
        if self.json {
            let mut value: Value = serde_json::from_str(&Summary::json(&summaries))?;
            value["quality"] = json::quality(&quality);
            return Ok(terminal::print_json(&value)?);
        }
        let mut printer = terminal::printer();
        for summary in &summaries {
            writeln!(printer.out, "{}", summary.text())?;
        }
        for line in quality.findings.into_iter().chain(next_step(&profile, &summaries, &self.input)) {
            writeln!(printer.out, "{line}")?;
        }
        Ok(printer.out.flush()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_that_take_ten_times_the_usual_are_slow_wherever_the_scale_has_its_marks() {
        for usual in (1_000_000..10_000_000).step_by(10_000) {
            let limit = limit_of_slow(usual, 10 * usual).unwrap();
            assert!((2 * usual..10 * usual).contains(&limit), "{usual}: {limit}");
            assert_eq!(limit_of_slow(usual, 3 * usual), None);
        }
        assert_eq!(limit_of_slow(u64::MAX / 4, u64::MAX).filter(|&limit| limit < u64::MAX / 2 - 1), None);
    }
}
