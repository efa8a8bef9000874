use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use dp_profile::aggregate::{Change, FunctionWeights, compare};
use dp_profile::{Detail, Profile};
use dp_views::{json, shown_events};
use serde_json::{Value, json};

use crate::command::{Command, Setting};
use crate::flags::{command, percentage};
use crate::load::warn_of_findings;
use crate::terminal;
use crate::usage::usage;

command! {
    /// Compare each function's events in two recordings of the same amount of work.
    #[argh(example = "droidperf diff", example = "droidperf diff before.data after.data --fail-above 5")]
    Diff: filter places {
        /// exit with 1 if a function grew by more than noise, and by more than this percentage
        #[argh(option, arg_name = "percent", from_str_fn(percentage))]
        pub fail_above: Option<f64>,
        /// print JSON
        #[argh(switch)]
        pub json: bool,
        /// BEFORE and AFTER (default: perf.data.old and perf.data)
        #[argh(positional)]
        pub recordings: Vec<PathBuf>,
    }
}

/// The events that both have, by index.
fn pairs(before: &Profile, after: &Profile) -> Vec<(usize, usize)> {
    let twin = |old: usize| {
        let event = &before.events()[old];
        let by_name = after.events().iter().position(|other| other.name == event.name);
        let by_kind = || after.events().iter().position(|other| other.attr.counts_the_same_as(&event.attr));
        Some((old, by_name.or_else(by_kind)?))
    };
    shown_events(before).into_iter().filter_map(twin).collect()
}

impl Command for Diff {
    const NAME: &str = "diff";
    const SUMMARY: &str = "compare two recordings";

    fn run(&self, _: &Setting<'_>) -> Result<()> {
        let (before, after) = match &self.recordings[..] {
            [] => (Path::new("perf.data.old"), Path::new("perf.data")),
            [before] => (before.as_path(), Path::new("perf.data")),
            [before, after] => (before.as_path(), after.as_path()),
            _ => return Err(usage("diff takes two recordings, BEFORE and AFTER")),
        };
        let selection = self.selection()?;
        let read = |path| {
            let profile = self.places().read(path, Detail::FLAT, &selection)?;
            warn_of_findings(&profile);
            ensure!(
                profile.unfiltered_weights().next().is_some(),
                "{} has no samples, so there is nothing to compare",
                path.display()
            );
            Ok(profile)
        };
        let (before, after) = (read(before)?, read(after)?);
        let compared = |(old, new)| {
            (&before.events()[old], compare(FunctionWeights::of(&before, old), &FunctionWeights::of(&after, new)))
        };
        let events: Vec<_> = pairs(&before, &after).into_iter().map(compared).collect();
        ensure!(!events.is_empty(), "the recordings have no event in common; record both with the same -e");
        ensure!(
            events.iter().any(|(_, changes)| !changes.is_empty()),
            "no sample in either recording passes the filters"
        );
        let printed = if self.json {
            let events: Value = events.iter().map(|(event, changes)| json::changes(&event.name, changes)).collect();
            terminal::print_json(&json!({"events": events}))
        } else {
            let mut printer = terminal::printer();
            events
                .iter()
                .try_for_each(|(event, changes)| printer.changes(event, changes))
                .and_then(|()| printer.out.flush())
        };
        // The verdict stands whether or not anyone reads the table to its end.
        if let Some(limit) = self.fail_above {
            let is_over =
                |change: &&Change| change.is_significant && change.percent.is_none_or(|percent| percent > limit);
            if let Some(over) = events.iter().flat_map(|(_, changes)| changes).find(is_over) {
                bail!("{} grew by more than {limit}%", over.symbol.as_ref().unwrap_or(&over.dso));
            }
        }
        Ok(printed?)
    }
}
