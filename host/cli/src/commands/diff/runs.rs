//! Reading the runs of both sides, one at a time, and comparing them.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use dp_analysis::{
    CauseKind, CauseTimes, Comparison, Conditions, Criteria, Explainer, Key, Nature, Quality, Query, Selection, Shape,
    Side,
};
use dp_args::duration::readable;
use dp_args::note;
use dp_perfdata::Attr;
use dp_profile::{Detail, Metric, Profile, Recording, State};
use dp_views::export::draw_change;
use dp_views::text::{cause_line, change_label};

use super::outcome::{Compared, Outcome};
use crate::load::{Places, select};
use crate::transfer::Output;

const MOST_EXPLAINED: usize = 3;

/// How the sides are read and compared.
pub struct Study<'a> {
    pub query: Query,
    pub criteria: Criteria,
    /// Before and after.
    pub places: [Places<'a>; 2],
    pub is_gate: bool,
    /// Where to draw the first event, and the recordings that it must not overwrite.
    pub graph: Option<(&'a Path, Vec<&'a Path>)>,
}

/// What an event is known by from one recording to the next.
struct Event {
    name: String,
    attr: Option<Attr>,
    is_time: bool,
    nature: Nature,
    /// Before and after.
    runs: [Vec<Side>; 2],
}

impl Event {
    fn new(profile: &Profile, metric: Metric) -> Self {
        Self {
            name: profile.name_of(metric).to_owned(),
            attr: profile.event(metric).map(|event| event.attr),
            is_time: profile.counts_time(metric),
            nature: Nature::of(profile, metric),
            runs: Default::default(),
        }
    }

    /// The metric of `profile` that counts the same.
    fn twin_in(&self, profile: &Profile) -> Option<Metric> {
        let counts_the_same = |&other: &Metric| {
            self.attr.zip(profile.event(other)).is_some_and(|(old, new)| new.attr.counts_the_same_as(&old))
        };
        let by_name = profile.metrics().find(|&other| profile.name_of(other) == self.name);
        by_name.or_else(|| profile.metrics().find(counts_the_same))
    }
}

/// The runs that have been read so far.
#[derive(Default)]
struct Sums {
    /// Those that every run has.
    events: Option<Vec<Event>>,
    missing: Vec<String>,
    operations: [Vec<Side>; 2],
    conditions: Vec<(String, Conditions)>,
}

impl Study<'_> {
    /// Other programs make a thread wait for a CPU, so a gate counts that only if --state asks for it.
    fn skips_runnable(&self) -> bool {
        self.is_gate && !self.criteria.states.contains(&State::Runnable)
    }

    fn read(&self, path: &Path, side: usize, warns: bool) -> Result<Profile> {
        // What is inlined differs from build to build.
        let stacks = self.query.children || self.graph.is_some();
        let recording = Recording::open(path)?;
        let cpus = Conditions::are_stored(&recording.header);
        let detail = Detail { stacks, cpus, inlined: false, thread_ids: false, ..Detail::flat() };
        let profile =
            self.places[side].read_recording(&recording, Key::widen(&self.query.keys, detail), &self.criteria)?;
        let name = path.display();
        let selection = select(&profile, self.criteria.clone())?;
        // The runs of one side have much the same findings, but a loss or damage is a run's own.
        if warns || profile.lost != 0 || profile.damage.is_some() {
            Quality::of(&selection).findings.iter().for_each(|finding| note!("warning: {finding} (in {name})"));
        }
        let has_samples = selection.all_unfiltered_weights().next().is_some();
        ensure!(has_samples, "{name} has no samples, so there is nothing to compare");
        ensure!(!self.query.children || profile.has_any_stacks(), "--children needs stacks; record {name} with -g");
        Ok(profile)
    }

    fn add(&self, sums: &mut Sums, selection: &Selection<'_>, side: usize, path: &Path) {
        let events = sums
            .events
            .get_or_insert_with(|| selection.shown_metrics().into_iter().map(|it| Event::new(selection, it)).collect());
        events.retain_mut(|event| {
            let twin = event.twin_in(selection);
            match twin {
                Some(twin) => event.runs[side].push(Side::of(selection, twin, &self.query, self.skips_runnable())),
                None => sums.missing.push(format!("{} lacks {}, so that is not compared", path.display(), event.name)),
            }
            twin.is_some()
        });
        sums.operations[side].push(Side::of_operations(selection));
    }

    /// The periods before count `scale` times.
    fn compare(&self, sums: Sums, scale: f64) -> Result<Outcome> {
        let events = sums.events.unwrap_or_default();
        ensure!(!events.is_empty(), "the recordings have no event in common; record both with the same -e");
        let family = events.len();
        let compare = |Event { name, is_time, nature, runs, .. }| Compared {
            name,
            is_time,
            comparison: Comparison::new(runs, &self.query.keys, nature, scale, family),
        };
        let events: Vec<_> = events.into_iter().map(compare).collect();
        ensure!(
            events.iter().any(|it| !it.comparison.changes.is_empty()),
            "no sample in either recording passes the filters"
        );
        let comparison = Comparison::new(sums.operations, &[Key::Operation], Nature::WallTime, 1.0, family + 1);
        let operations = (!comparison.changes.is_empty()).then(|| Compared {
            name: "the operations".into(),
            is_time: true,
            comparison,
        });
        Ok(Outcome {
            events,
            operations,
            missing: sums.missing,
            findings: Conditions::findings(&sums.conditions),
            ..Outcome::default()
        })
    }

    /// Saves the graph that -o asks for.
    fn draw(&self, before: &Selection<'_>, after: &Selection<'_>, scale: f64) -> Result<()> {
        let Some((path, recordings)) = &self.graph else { return Ok(()) };
        let with_twin = |old| Some((old, Event::new(before, old).twin_in(after)?));
        let Some((old, new)) = before.shown_metrics().into_iter().find_map(with_twin) else { return Ok(()) };
        let mut output = Output::apart_from(path, recordings)?;
        let mut out = BufWriter::new(output.file());
        draw_change([(before, old), (after, new)], scale, &mut out)?;
        out.flush()?;
        drop(out);
        output.commit(false).map(drop)
    }

    /// Says which cause made each of the operations grow that did.
    fn explain(&self, paths: &[Vec<PathBuf>; 2], outcome: &mut Outcome) -> Result<()> {
        let changes = outcome.operations.iter().flat_map(|it| &it.comparison.changes);
        let grown = changes.filter(|change| change.is_significant && change.interval.percent > 0.0);
        let mut grown: Vec<_> = grown.map(|change| (change_label(change), CauseTimes::default())).collect();
        if grown.is_empty() {
            return Ok(());
        }
        for (side, paths) in paths.iter().enumerate() {
            for path in paths {
                let detail = Detail { times: true, files: true, ..Detail::with_stacks() };
                let profile = self.places[side].read(path, detail, &self.criteria)?;
                if !profile.has_wall_clock {
                    outcome
                        .findings
                        .push("To see which cause made an operation grow, record both sides with --why".into());
                    return Ok(());
                }
                let selection = Selection::new(&profile, self.criteria.clone())?;
                let explainer = Explainer::new(&profile, Shape { folds_recursion: true, ..Shape::default() });
                grown.iter_mut().for_each(|(label, times)| times.add(&selection, &explainer, label, side, paths.len()));
            }
        }
        for (index, (label, times)) in grown.into_iter().enumerate() {
            let Some((cause, times)) = times.most_grown() else { continue };
            outcome.findings.extend((index < MOST_EXPLAINED).then(|| cause_line(&label, cause, times)));
            if cause.kind == CauseKind::Runnable && self.skips_runnable() {
                outcome.excused.push(label);
            }
        }
        Ok(())
    }

    /// `paths` are the runs before, and those after.
    pub fn of_runs(&self, paths: &[Vec<PathBuf>; 2]) -> Result<Outcome> {
        let mut sums = Sums::default();
        let mut drawn = Vec::new();
        for (side, paths) in paths.iter().enumerate() {
            for (index, path) in paths.iter().enumerate() {
                let profile = self.read(path, side, index == 0)?;
                self.add(&mut sums, &Selection::new(&profile, self.criteria.clone())?, side, path);
                sums.conditions.push((path.display().to_string(), Conditions::of(&profile)));
                drawn.extend(self.graph.is_some().then_some(profile));
            }
        }
        let mut outcome = self.compare(sums, 1.0)?;
        if let [before, after] = &drawn[..] {
            let select = |profile| Selection::new(profile, self.criteria.clone());
            self.draw(&select(before)?, &select(after)?, 1.0)?;
        }
        self.explain(paths, &mut outcome)?;
        Ok(outcome)
    }

    pub fn of_range_and_rest(&self, path: &Path) -> Result<Outcome> {
        let profile = self.read(path, 1, true)?;
        let span = profile.span.context("the recording has no samples")?;
        let length = self.criteria.time.as_ref().map_or(0, |ranges| ranges.length_within(span));
        let rest_length = span.length().saturating_sub(length);
        ensure!(rest_length != 0, "--time covers the whole recording, so there is no rest to compare it with");
        let range = Selection::new(&profile, self.criteria.clone())?;
        let rest = range.with(Criteria { inverts_time: true, ..self.criteria.clone() })?;
        let scale = length as f64 / rest_length as f64;
        let mut sums = Sums::default();
        self.add(&mut sums, &rest, 0, path);
        self.add(&mut sums, &range, 1, path);
        let outcome = self.compare(sums, scale)?;
        self.draw(&rest, &range, scale)?;
        let caption = format!(
            "After: the {} that --time selects. Before: the other {}, scaled to that length",
            readable(length),
            readable(rest_length)
        );
        Ok(Outcome { caption: Some(caption), ..outcome })
    }
}
