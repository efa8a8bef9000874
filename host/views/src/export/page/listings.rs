//! The code of the hottest functions. Each sample names its instruction, so the page can count any selection.

use std::collections::BTreeMap;

use dp_analysis::{Selection, heaviest_first};
use dp_annotate::{Annotation, Heat, Skid, Sources, Subject, Syntax};
use dp_profile::{FunctionId, FunctionKind, Metric, Origin, Profile, State};
use indexmap::IndexSet;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::{Value, json};

use super::tree::{Label, Tree};
use crate::layout::{Listing, ListingRow, ListingStyle};

/// For each event that has any.
const MAX_LISTINGS: usize = 10;
/// As many as have a lane.
const MAX_THREADS: usize = 40;
/// The page stays small even if the hot functions are huge.
const MAX_INSTRUCTIONS: usize = 40_000;

/// One function's code.
struct Annotated {
    /// The page's number for the function.
    number: usize,
    annotation: Annotation,
    /// The page's number for its first instruction. 0 stands for none.
    first_instruction: usize,
}

/// The functions whose code the page has, and why it lacks that of other hot ones.
#[derive(Default)]
pub(super) struct Listings {
    annotated: Vec<Annotated>,
    /// Indices into `annotated`.
    by_function: FxHashMap<FunctionId, usize>,
    /// By the page's number for the function.
    pub failures: BTreeMap<usize, String>,
}

/// A hot function, and its code or why that cannot be had.
pub(super) struct Attempt {
    function: FunctionId,
    outcome: anyhow::Result<Annotation>,
}

/// The function in which each of the busiest threads spent the most.
fn leading_functions(selection: &Selection<'_>, metric: Metric) -> Vec<FunctionId> {
    let is_at_work = |origin: &Origin| selection.state_of(origin) != Some(State::Sleeping);
    let at_work = selection.weights(metric).filter(|(origin, _)| is_at_work(origin));
    let threads = heaviest_first(at_work.map(|(origin, weight)| (origin.thread, weight.period)));
    let mut unled: FxHashSet<_> = threads.into_iter().take(MAX_THREADS).map(|(thread, _)| thread).collect();
    let place = |origin: &Origin| (origin.thread, selection.credited_frame(origin).function);
    let places = heaviest_first(selection.weights(metric).map(|(origin, weight)| (place(origin), weight.period)));
    places.into_iter().filter(|((thread, _), _)| unled.remove(thread)).map(|((_, function), _)| function).collect()
}

/// The hottest of the first event that is sampled and of wall-clock time, `of_causes`, and each busy thread's leading one.
pub(super) fn annotate_hottest(
    selection: &Selection<'_>,
    metrics: &[Metric],
    of_causes: Vec<FunctionId>,
    syntax: Syntax,
) -> Vec<Attempt> {
    let sampled = metrics.iter().copied().find(|&metric| !metric.is_wall_clock());
    let metrics = [sampled, selection.has_wall_clock.then_some(Metric::WallClock)].into_iter().flatten();
    let mut wanted = IndexSet::<FunctionId>::default();
    for metric in metrics.clone() {
        wanted.extend(Subject::hottest(selection, metric).into_iter().take(MAX_LISTINGS));
    }
    wanted.extend(of_causes);
    if selection.threads.len() > 1 {
        wanted.extend(metrics.flat_map(|metric| leading_functions(selection, metric)));
    }
    wanted.retain(|&id| selection.function(id).kind == FunctionKind::Symbol);
    let attempt = |function| Attempt {
        function,
        outcome: Annotation::new(selection, selection.function(function).into(), syntax),
    };
    Vec::from_iter(wanted).into_par_iter().map(attempt).collect()
}

impl Listings {
    pub fn new(attempts: Vec<Attempt>, tree: &Tree) -> Self {
        let mut listings = Self::default();
        let mut first_instruction = 1;
        for Attempt { function, outcome } in attempts {
            let Some(number) = tree.labels.get_index_of(&Label::Function(function)) else { continue };
            match outcome {
                Ok(annotation) if first_instruction + annotation.instructions.len() > MAX_INSTRUCTIONS => {
                    let reason = format!("{} is too long for the page; `droidperf annotate` shows it", annotation.name);
                    listings.failures.insert(number, reason);
                }
                Ok(annotation) => {
                    let length = annotation.instructions.len();
                    listings.by_function.insert(function, listings.annotated.len());
                    listings.annotated.push(Annotated { number, annotation, first_instruction });
                    first_instruction += length;
                }
                Err(error) => _ = listings.failures.insert(number, format!("{error:#}")),
            }
        }
        listings
    }

    /// The page's number for the instruction that was sampled, if it has that function's code.
    #[inline]
    pub fn instruction_of(&self, profile: &Profile, origin: &Origin) -> Option<usize> {
        let frame = profile.credited_frame(origin);
        let annotated = &self.annotated[*self.by_function.get(&frame.function)?];
        Some(annotated.first_instruction + annotated.annotation.index_at(frame.address()?)?)
    }

    /// As the `Listing`s of data.js.
    pub fn describe(&self, profile: &Profile, metrics: &[Metric], sources: &mut Sources) -> Vec<Value> {
        self.annotated.iter().map(|annotated| annotated.describe(profile, metrics, sources)).collect()
    }
}

impl Annotated {
    fn describe(&self, profile: &Profile, metrics: &[Metric], sources: &mut Sources) -> Value {
        let listing = Listing { profile, annotation: &self.annotation, style: ListingStyle::default() };
        let entries = listing.entries(sources);
        let rows: Vec<_> = entries.par_iter().flat_map_iter(|entry| listing.rows_of(entry)).collect();
        let number_of = |row: &ListingRow| if row.is_source { 0 } else { self.first_instruction + row.instruction };
        let blame = |&metric: &Metric| {
            // Wall-clock heat holds the time in all callees, where the page has one instruction for each sample.
            let is_sampled = !metric.is_wall_clock();
            let has_blame = |heat: &&Heat| is_sampled && heat.metric == metric && heat.skid != Skid::None;
            let heat = self.annotation.heat.iter().find(has_blame)?;
            Some(json!({"note": listing.skid_note(heat), "shares": blamed_shares(heat, &rows)}))
        };
        let mut warnings = listing.warnings(sources);
        if sources.is_withheld() && rows.iter().any(|row| row.is_source) {
            warnings.push("the source code is left out; `droidperf export --source` includes it".to_owned());
        }
        json!({
            "fn": self.number,
            "text": rows.iter().map(|row| row.code.plain()).collect::<Vec<_>>().join("\n"),
            "instructions": rows.iter().map(number_of).collect::<Vec<_>>(),
            "blame": metrics.iter().map(blame).collect::<Value>(),
            "warnings": warnings,
        })
    }
}

/// By row, in percent to two places.
fn blamed_shares(heat: &Heat, rows: &[ListingRow]) -> Vec<f64> {
    let share = |row: &ListingRow| {
        let blamed = if row.is_source { 0.0 } else { heat.blamed_period[row.instruction] };
        (10_000.0 * blamed / heat.total.period.max(1) as f64).round() / 100.0
    };
    rows.iter().map(share).collect()
}
