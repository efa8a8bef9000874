//! Comparing the results of `stat -r N --json`.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use dp_analysis::{Comparison, Mean, Nature};
use serde_json::Value;

use super::outcome::{Compared, Outcome};

/// The fields that tell the counts of one event apart.
const SCOPES: [&str; 4] = ["cpu", "thread", "core", "cluster"];
const NANOSECONDS_IN_A_MILLISECOND: f64 = 1e6;

struct Count {
    name: String,
    is_time: bool,
    mean: Mean,
}

pub fn are_in(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("json"))
}

/// `None` for an event that was not counted.
fn count_of(line: &Value) -> Option<Count> {
    let is_time = line["unit"] == "msec";
    let value =
        line["counter-value"].as_str()?.parse::<f64>().ok()? * if is_time { NANOSECONDS_IN_A_MILLISECOND } else { 1.0 };
    // As in perf, this is the standard error in percent. It is rounded to two places.
    let error = value * line["variance"].as_f64()?.max(0.005) / 100.0;
    let scopes = SCOPES.iter().filter_map(|scope| Some(format!(" on {scope} {}", line.get(scope)?)));
    let name = line["event"].as_str()?.to_owned() + &String::from_iter(scopes);
    let runs = line["runs"].as_u64().filter(|&runs| runs >= 2)? as usize;
    (value.is_finite() && value >= 0.0).then_some(Count {
        name,
        is_time,
        mean: Mean { value, variance: error * error, runs },
    })
}

fn read(path: &Path) -> Result<Vec<Count>> {
    let name = path.display();
    let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {name}"))?;
    let lines = text.trim_start_matches('\u{feff}').lines().filter(|line| line.trim_start().starts_with('{'));
    let lines = lines
        .map(serde_json::from_str)
        .collect::<Result<Vec<Value>, _>>()
        .with_context(|| format!("{name} is not what stat --json writes"))?;
    let counts: Vec<_> = lines.iter().filter_map(count_of).collect();
    ensure!(!counts.is_empty(), "{name} has no counts of several runs; make it with `stat -r 10 --json -o {name}`");
    let is_repeated =
        |(index, count): (usize, &Count)| counts[..index].iter().any(|earlier| earlier.name == count.name);
    ensure!(!counts.iter().enumerate().any(is_repeated), "{name} holds several results; make it without --append");
    Ok(counts)
}

pub fn compare(before: &Path, after: &Path) -> Result<Outcome> {
    let after_name = after.display();
    let (before, after) = (read(before)?, read(after)?);
    let (mut events, mut missing) = (Vec::new(), Vec::new());
    for old in &before {
        let Some(new) = after.iter().find(|new| new.name == old.name) else {
            missing.push(format!("{after_name} lacks {}, so that is not compared", old.name));
            continue;
        };
        let comparison = Comparison::of_means([old.mean, new.mean], Nature::of_event(&old.name), before.len());
        events.push(Compared { name: old.name.clone(), is_time: old.is_time, comparison });
    }
    ensure!(!events.is_empty(), "the results have no event in common; count both with the same -e");
    Ok(Outcome { events, missing, ..Outcome::default() })
}
