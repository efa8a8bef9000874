use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use dp_analysis::{Change, Comparison, Criteria, Key, Quality, Query, Selection, Shape, Side};
use dp_args::duration::readable;
use dp_args::{Spelling, note};
use dp_profile::{Detail, Metric, Profile};
use dp_views::export::{Differential, Format};
use dp_views::json;
use dp_views::text::{DiffStyle, Method, change_label};
use serde_json::{Value, json};

use crate::command::{Command, Setting};
use crate::flags::{FILTER, PLACES, command, percentage, split_lists};
use crate::load::{Places, select};
use crate::terminal;
use crate::transfer::Output;
use crate::usage::{forbid, usage};

const NOISE_ON_A_TERMINAL: usize = 5;

command! {
    /// Compare each function's events in two recordings of the same amount of work. With --time and one
    /// recording, compare that time with the rest.
    #[argh(
        example = "droidperf diff",
        example = "droidperf diff before.data after.data --fail-above 5",
        example = "droidperf diff --time +12.1,+12.3 --children",
        example = "droidperf diff before.data after.data -o change.svg"
    )]
    Diff: filter places {
        /// what to compare by, with the keys of report (default: dso,symbol)
        #[argh(option, short = 's', arg_name = "keys", default = "\"dso,symbol\".into()")]
        sort: String,
        /// count a function's callees with it
        #[argh(switch)]
        children: bool,
        /// leave out rows under this percentage on both sides
        #[argh(option, arg_name = "percent", from_str_fn(percentage))]
        percent_limit: Option<f64>,
        /// leave out rows that are new
        #[argh(switch, short = 'b')]
        baseline_only: bool,
        /// add a column, and order by it: delta, delta-abs, ratio or wdiff:W1,W2
        #[argh(option, arg_name = "method")]
        compute: Option<Method>,
        /// exit with 1 if a function grew by more than noise, and by more than this percentage
        #[argh(option, arg_name = "percent", from_str_fn(percentage))]
        fail_above: Option<f64>,
        /// also write the first event's differential flame graph, in SVG
        #[argh(option, short = 'o', arg_name = "file")]
        output: Option<PathBuf>,
        /// print nothing but the rows
        #[argh(switch, short = 'q')]
        quiet: bool,
        /// print JSON
        #[argh(switch)]
        json: bool,
        /// print text (default)
        #[argh(switch, long = "stdio")]
        _stdio: bool,
        /// the same as naming a recording
        #[argh(option, short = 'i', arg_name = "file")]
        input: Vec<PathBuf>,
        /// BEFORE and AFTER (default: perf.data.old and perf.data)
        #[argh(positional)]
        recordings: Vec<PathBuf>,
    }
}

/// The comparison of each event that both sides have.
struct Outcome {
    events: Vec<Compared>,
    /// What the sides are, unless they are two recordings.
    caption: Option<String>,
}

/// The comparison of one event.
struct Compared {
    name: String,
    is_time: bool,
    comparison: Comparison,
}

/// The metric of `after` that counts the same as `metric` of `before`.
fn twin(before: &Profile, metric: Metric, after: &Profile) -> Option<Metric> {
    let counts_the_same = |&other: &Metric| {
        before.event(metric).zip(after.event(other)).is_some_and(|(old, new)| new.attr.counts_the_same_as(&old.attr))
    };
    let by_name = after.metrics().find(|&other| after.name_of(other) == before.name_of(metric));
    by_name.or_else(|| after.metrics().find(counts_the_same))
}

impl Diff {
    fn query(&self) -> Result<Query> {
        let names = split_lists(std::slice::from_ref(&self.sort));
        let keys = names.iter().map(|name| name.parse().map_err(usage)).collect::<Result<Vec<Key>>>()?;
        forbid(keys.is_empty(), "--sort needs a key, such as comm, dso or symbol")?;
        forbid(keys.contains(&Key::Time), "the sides have no times in common; select with --time")?;
        forbid(
            self.children && keys.iter().any(Key::is_of_place),
            "callers have no rows by line; leave out --children",
        )?;
        Ok(Query::new(keys, self.children, Shape { folds_recursion: true, ..Shape::default() }))
    }

    fn read(&self, path: &Path, places: Places<'_>, query: &Query, criteria: &Criteria) -> Result<Profile> {
        // What is inlined differs from build to build.
        let stacks = query.children || self.output.is_some();
        let detail = Detail { stacks, inlined: false, thread_ids: false, ..Detail::FLAT };
        let profile = places.read(path, Key::widen(&query.keys, detail), criteria)?;
        let name = path.display();
        let selection = select(&profile, criteria.clone())?;
        for finding in Quality::of(&selection).findings {
            note!("warning: {finding} (in {name})");
        }
        let has_samples = selection.all_unfiltered_weights().next().is_some();
        ensure!(has_samples, "{name} has no samples, so there is nothing to compare");
        ensure!(!query.children || profile.has_any_stacks(), "--children needs stacks; record {name} with -g");
        Ok(profile)
    }

    /// Saves the graph that -o asks for.
    fn draw(&self, graph: Differential, before: &Selection<'_>, metric: Metric, scale: f64, path: &Path) -> Result<()> {
        let recordings: Vec<_> = self.input.iter().chain(&self.recordings).map(PathBuf::as_path).collect();
        let mut output = Output::apart_from(path, &recordings)?;
        let mut out = BufWriter::new(output.file());
        graph.write(before, metric, scale, &mut out)?;
        out.flush()?;
        drop(out);
        output.commit(false).map(drop)
    }

    /// Compares each metric that both have. The periods before count `scale` times.
    fn compare_sides(
        &self,
        before: &Selection<'_>,
        after: &Selection<'_>,
        query: &Query,
        scale: f64,
    ) -> Result<Vec<Compared>> {
        let mut compared = Vec::new();
        for old in before.shown_metrics() {
            let Some(new) = twin(before, old, after) else { continue };
            if let Some(path) = self.output.as_ref().filter(|_| compared.is_empty()) {
                self.draw(Differential::with_after(after, new), before, old, scale, path)?;
            }
            let comparison =
                Comparison::new([Side::of(before, old, query), Side::of(after, new, query)], &query.keys, scale);
            compared.push(Compared {
                name: before.name_of(old).to_owned(),
                is_time: before.counts_time(old),
                comparison,
            });
        }
        ensure!(!compared.is_empty(), "the recordings have no event in common; record both with the same -e");
        Ok(compared)
    }

    /// Each build has short names of its own, so mapping files that contradict each other are one for each side.
    fn places_of_sides(&self) -> Result<[Places<'_>; 2]> {
        let places = self.places();
        if !places.proguard()?.is_some_and(|mapping| mapping.has_conflicts) {
            return Ok([places; 2]);
        }
        let [before, after] = places.proguard_mappings else {
            return Err(usage("the mapping files contradict each other; give two, for BEFORE and then for AFTER"));
        };
        note!("note: the mapping {} is for BEFORE, and {} for AFTER", before.display(), after.display());
        Ok([before, after].map(|path| Places { proguard_mappings: std::slice::from_ref(path), ..places }))
    }

    fn two_recordings(&self, before: &Path, after: &Path, query: &Query, criteria: &Criteria) -> Result<Outcome> {
        let [places_before, places_after] = self.places_of_sides()?;
        let before = self.read(before, places_before, query, criteria)?;
        let after = self.read(after, places_after, query, criteria)?;
        let select = |profile| Selection::new(profile, criteria.clone());
        Ok(Outcome { events: self.compare_sides(&select(&before)?, &select(&after)?, query, 1.0)?, caption: None })
    }

    fn range_and_rest(&self, path: &Path, query: &Query, criteria: &Criteria) -> Result<Outcome> {
        let profile = self.read(path, self.places(), query, criteria)?;
        let span = profile.span.context("the recording has no samples")?;
        let length = criteria.time.as_ref().map_or(0, |ranges| ranges.length_within(span));
        let rest_length = span.length().saturating_sub(length);
        ensure!(rest_length != 0, "--time covers the whole recording, so there is no rest to compare it with");
        let range = Selection::new(&profile, criteria.clone())?;
        let rest = range.with(Criteria { inverts_time: true, ..criteria.clone() })?;
        let events = self.compare_sides(&rest, &range, query, length as f64 / rest_length as f64)?;
        let caption = format!(
            "After: the {} that --time selects. Before: the other {}, scaled to that length",
            readable(length),
            readable(rest_length)
        );
        Ok(Outcome { events, caption: Some(caption) })
    }

    fn compare(&self) -> Result<Outcome> {
        let is_svg = |path: &Path| Format::of_file(path).is_some_and(|format| format.name == "svg");
        forbid(!self.output.as_deref().is_none_or(is_svg), "-o names a flame graph, so it must end in .svg")?;
        let query = self.query()?;
        let criteria = self.criteria()?;
        let latest = Path::new("perf.data");
        let paths: Vec<_> = self.input.iter().chain(&self.recordings).map(PathBuf::as_path).collect();
        let has_range = criteria.time.is_some();
        match paths[..] {
            [] if has_range => self.range_and_rest(latest, &query, &criteria),
            [only] if has_range => self.range_and_rest(only, &query, &criteria),
            [] => self.two_recordings(Path::new("perf.data.old"), latest, &query, &criteria),
            [before] => self.two_recordings(before, latest, &query, &criteria),
            [before, after] => self.two_recordings(before, after, &query, &criteria),
            _ => Err(usage("diff takes two recordings, BEFORE and AFTER")),
        }
    }

    /// Leaves out the rows that the flags hide, and orders the others.
    fn arrange(&self, comparison: &mut Comparison) {
        let limit = self.percent_limit.unwrap_or(0.0);
        let Comparison { before, after, .. } = *comparison;
        comparison.changes.retain(|it| it.before.share_of(before).max(it.after.share_of(after)) >= limit);
        if self.baseline_only {
            comparison.changes.retain(|change| change.before.samples != 0);
        }
        if let Some(method) = self.compute {
            method.sort(comparison);
        }
    }

    fn print(&self, outcome: &Outcome) -> io::Result<()> {
        let method = self.compute;
        if self.json {
            let events: Value =
                outcome.events.iter().map(|it| json::comparison(&it.name, &it.comparison, method)).collect();
            return terminal::print_json(&json!({"events": events}));
        }
        let mut printer = terminal::printer();
        let is_brief = printer.width.is_some() && self.percent_limit.is_none();
        let style = DiffStyle { method, most_noise: is_brief.then_some(NOISE_ON_A_TERMINAL), is_quiet: self.quiet };
        if let Some(caption) = &outcome.caption
            && !self.quiet
        {
            writeln!(printer.out, "# {caption}")?;
        }
        for Compared { name, is_time, comparison } in &outcome.events {
            printer.comparison(name, *is_time, comparison, style)?;
        }
        printer.out.flush()
    }

    fn check_growth(&self, outcome: &Outcome) -> Result<()> {
        let Some(limit) = self.fail_above else { return Ok(()) };
        let is_over = |change: &&Change| change.is_significant && change.percent.is_none_or(|percent| percent > limit);
        match outcome.events.iter().flat_map(|it| &it.comparison.changes).find(is_over) {
            Some(change) => bail!("{} grew by more than {limit}%", change_label(change)),
            None => Ok(()),
        }
    }
}

impl Command for Diff {
    const NAME: &str = "diff";
    const SUMMARY: &str = "compare two recordings, or a stretch of time with the rest";
    const SPELLING: Spelling = Spelling {
        includes: &[&FILTER, &PLACES],
        aliases: &[("-c", "--compute"), ("-C", "--comms")],
        refused: &[
            ("-p --period -F --formula", "Before and After are the periods that each figure comes from; leave it out"),
            ("--order", "significant changes come first, in the order of -c"),
            ("--percentage", "periods are compared, not shares; -c delta adds the shares of what passes the filters"),
            ("-t --field-separator", "use --json"),
            ("--stream --cycles-hist", "branch records are not read; use perf diff"),
            ("-D --dump-raw-trace -v --verbose", "use `droidperf report -v` on each recording"),
            ("-m --modules", "kernel names come from the recordings, unless you give --vmlinux or --kallsyms"),
        ],
        rare: "--baseline-only --quiet --stdio --input",
        ..Spelling::PLAIN
    };

    fn run(&self, _: &Setting<'_>) -> Result<()> {
        let mut outcome = self.compare()?;
        let has_rows = outcome.events.iter().any(|it| !it.comparison.changes.is_empty());
        ensure!(has_rows, "no sample in either recording passes the filters");
        outcome.events.iter_mut().for_each(|it| self.arrange(&mut it.comparison));
        // The verdict stands whether or not anyone reads the table to its end.
        let printed = self.print(&outcome);
        self.check_growth(&outcome)?;
        Ok(printed?)
    }
}
