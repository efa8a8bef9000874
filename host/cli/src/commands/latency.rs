use std::io::Write;
use std::path::Path;

use anyhow::{Result, ensure};
use dp_analysis::{CallSummary as Summary, Calls, Criteria, Named, Quality, Selection, calls_by_name};
use dp_args::Spelling;
use dp_args::shell::shell_argument;
use dp_perfdata::features::meta;
use dp_profile::{Detail, Profile, Subject};
use dp_views::{binder, json};
use serde_json::{Value, json};

use crate::command::{Command, Setting};
use crate::flags::{FILTER, PLACES, command, duration_flag, input_flag};
use crate::terminal;
use crate::usage::forbid;

const SLOWEST_IN_TEXT: usize = 5;
const SLOWEST_IN_JSON: usize = 10;

command! {
    /// Show how long the calls of `record --latency` and `--binder`, and the sections of `--atrace`, took: percentiles, a histogram and the slowest.
    #[argh(
        example = "droidperf record --wall --latency libui.so:android::Fence::wait -p surfaceflinger",
        example = "droidperf latency",
        example = "droidperf latency --slowest 20 'binder:*'"
    )]
    Latency: input filter places {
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
    let worst_of =
        |summary: &Summary| summary.unfinished.iter().fold(summary.percentiles.max, |most, it| most.max(it.longest));
    let summary = summaries.iter().max_by_key(|summary| worst_of(summary))?;
    let worst = worst_of(summary);
    let limit = limit_of_slow(if summary.count == 0 { worst / 10 } else { summary.percentiles.p50 }, worst)?;
    let waits = if profile.has_wall_clock { "" } else { "; for their waits too, record with --wall" };
    let (file, limit) = (input_flag(input), duration_flag(limit));
    if summary.is_section {
        let command = if profile.has_wall_clock { "why" } else { "report" };
        let name = shell_argument(&summary.name);
        return Some(format!(
            "What the slow ones did: droidperf {command}{file} --in {name} --slower-than {limit}{waits}"
        ));
    }
    Some(format!("What the slow calls did: droidperf report{file} --slower-than {limit}{waits}"))
}

fn why_no_operations(profile: &Profile) -> String {
    match profile.library.header.meta.get(meta::SECTIONS_PROBLEM) {
        Some(problem) => format!("trace sections were not recorded: {problem}"),
        None if profile.has_markers => {
            "the target wrote no section; `droidperf list atrace` shows the categories".into()
        }
        None if profile.has_binder => "no binder call to or from the target was recorded".into(),
        None => "this recording has no timed calls; record with --latency FUNC, --binder or --atrace".into(),
    }
}

fn chosen_calls<'a>(selection: &Selection<'a>, patterns: &[String]) -> Result<Vec<Calls<'a>>> {
    Named::check(selection, patterns)?;
    let named = Named::new(selection, patterns);
    let mut calls = calls_by_name(selection);
    calls.retain_mut(|calls| {
        calls.operations.retain(|call| named.has(call));
        calls.unfinished.retain(|call| named.has(call));
        // There are too many kinds of section to list those of which none is selected.
        let is_listed_anyway = !patterns.is_empty()
            || !matches!(calls.kind.subject, Subject::Section(_))
            || !calls.kind.unpaired.is_empty();
        calls.all().next().is_some() || is_listed_anyway && named.has_all_of(&calls.kind)
    });
    calls.sort_by_cached_key(Calls::rank);
    Ok(calls)
}

impl Latency {
    fn print_json(&self, selection: &Selection<'_>, calls: &[Calls<'_>]) -> Result<()> {
        let kept = self.slowest.unwrap_or(SLOWEST_IN_JSON);
        let summaries: Vec<_> = calls.iter().map(|calls| calls.summary(selection, kept)).collect();
        let mut value: Value = serde_json::from_str(&Summary::json(&summaries))?;
        for (index, calls) in calls.iter().enumerate() {
            binder::add_to_json(&mut value["calls"][index], selection, calls);
        }
        binder::add_queues_to_json(&mut value, selection);
        let strays = selection.stray_markers;
        value["stray_markers"] =
            json!({"malformed": strays.malformed, "unbegun": strays.unbegun, "excess": strays.excess});
        value["quality"] = json::quality(&Quality::of_recording(selection));
        Ok(terminal::print_json(&value)?)
    }

    fn print_text(&self, selection: &Selection<'_>, calls: &[Calls<'_>]) -> Result<()> {
        let mut printer = terminal::printer();
        let mut summaries = Vec::new();
        for calls in calls {
            let mut summary = calls.summary(selection, self.slowest.unwrap_or(SLOWEST_IN_TEXT));
            summary.notes.extend(binder::split_line(selection, calls));
            summaries.push(summary);
        }
        if Summary::need_table(&summaries) && self.names.is_empty() && self.slowest.is_none() {
            writeln!(printer.out, "{}", Summary::table(&summaries))?;
            writeln!(printer.out, "A histogram and the slowest: droidperf latency{} NAME", input_flag(&self.input))?;
        } else {
            summaries.iter().try_for_each(|summary| writeln!(printer.out, "{}", summary.text()))?;
        }
        let mut lines = binder::queue_lines(selection);
        lines.extend(binder::naming_advice(calls.iter()).map(str::to_owned));
        lines.extend(selection.stray_markers.findings());
        lines.extend(Quality::of_recording(selection).findings);
        lines.extend(next_step(selection, &summaries, &self.input));
        lines.iter().try_for_each(|line| printer.line(line))?;
        Ok(printer.out.flush()?)
    }
}

impl Command for Latency {
    const NAME: &str = "latency";
    const SUMMARY: &str = "show how long calls and sections took, and which were the slowest";
    const SPELLING: Spelling =
        Spelling { includes: &[&FILTER, &PLACES], aliases: &[("--stdio2", "--stdio")], ..Spelling::PLAIN };

    fn run(&self, _: &Setting<'_>) -> Result<()> {
        let mut criteria = self.criteria()?;
        forbid(self.json && self.stdio, "choose one of --stdio and --json")?;
        forbid(
            criteria.chooses_samples(),
            "--state, --cpu, --dsos, --weight and --follow-binder choose samples, not calls; use them with report",
        )?;
        let patterns = [self.names.clone(), std::mem::take(&mut criteria.filter.symbols)].concat();
        let detail = criteria.widen(Detail { thread_ids: true, ..Detail::flat() });
        let profile = self.places().read(&self.input, detail, &Criteria::default())?;
        ensure!(!profile.kinds.is_empty(), "{}", why_no_operations(&profile));
        let selection = Selection::new(&profile, criteria)?;
        let calls = chosen_calls(&selection, &patterns)?;
        if self.json { self.print_json(&selection, &calls) } else { self.print_text(&selection, &calls) }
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
