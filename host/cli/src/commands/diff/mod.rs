mod counts;
mod outcome;
mod runs;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use dp_analysis::{Comparison, Criteria, Key, Query, Shape, Verdict};
use dp_args::{Spelling, note};
use dp_views::export::Format;
use dp_views::json;
use dp_views::text::{DiffStyle, Method};
use outcome::{Compared, Outcome};
use runs::Study;
use serde_json::{Value, json};

use crate::command::{Command, Setting};
use crate::flags::{FILTER, PLACES, command, percentage, split_lists};
use crate::load::Places;
use crate::usage::{Status, forbid, usage};
use crate::{folder_of_runs, terminal};

const NOISE_ON_A_TERMINAL: usize = 5;

command! {
    /// Compare each function's events in two recordings of the same amount of work, in two folders of runs, or in
    /// two results of stat -r. With --time and one recording, compare that time with the rest.
    #[argh(
        example = "droidperf diff",
        example = "droidperf diff before after --fail-above 3",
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
        /// exit with 1 if something grew by more than this percentage, and with 3 if these runs cannot tell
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

fn runs_of(side: &Path) -> Result<Vec<PathBuf>> {
    if !side.is_dir() {
        return Ok(vec![side.to_owned()]);
    }
    let runs = folder_of_runs::recordings(side)?;
    ensure!(!runs.is_empty(), "{} has no .data file; make the runs with `record -r 10 -o FOLDER`", side.display());
    Ok(runs)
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

    fn compare(&self) -> Result<Outcome> {
        let is_svg = |path: &Path| Format::of_file(path).is_some_and(|format| format.name == "svg");
        forbid(!self.output.as_deref().is_none_or(is_svg), "-o names a flame graph, so it must end in .svg")?;
        let latest = Path::new("perf.data");
        let paths: Vec<_> = self.input.iter().chain(&self.recordings).map(PathBuf::as_path).collect();
        let mut study = Study {
            query: self.query()?,
            criteria: self.criteria()?,
            places: [self.places(); 2],
            is_gate: self.fail_above.is_some(),
            graph: self.output.as_deref().map(|output| (output, paths.clone())),
        };
        let has_range = study.criteria.time.is_some();
        let sides = match paths[..] {
            [] if has_range => return study.of_range_and_rest(latest),
            [only] if has_range => return study.of_range_and_rest(only),
            [] => [Path::new("perf.data.old"), latest],
            [before] => [before, latest],
            [before, after] => [before, after],
            _ => return Err(usage("diff takes two recordings or folders, BEFORE and AFTER")),
        };
        if sides.into_iter().all(counts::are_in) {
            let shapes_rows = study.criteria != Criteria::default() || self.children || self.compute.is_some();
            forbid(
                shapes_rows || self.output.is_some(),
                "the counts of stat have no functions to choose, order or draw",
            )?;
            return counts::compare(sides[0], sides[1]);
        }
        let runs = [runs_of(sides[0])?, runs_of(sides[1])?];
        forbid(
            self.output.is_some() && runs.iter().any(|it| it.len() > 1),
            "-o draws two recordings; name one run of each side",
        )?;
        study.places = self.places_of_sides()?;
        study.of_runs(&runs)
    }

    /// Leaves out the rows that the flags hide, and orders the others.
    fn arrange(&self, comparison: &mut Comparison) {
        let limit = self.percent_limit.unwrap_or(0.0);
        let mut changes = std::mem::take(&mut comparison.changes);
        changes.retain(|change| comparison.share_of(change).is_none_or(|share| share >= limit));
        comparison.changes = changes;
        if self.baseline_only {
            comparison.changes.retain(|change| change.before.samples != 0);
        }
        if let Some(method) = self.compute {
            method.sort(comparison);
        }
    }

    fn print_json(&self, outcome: &Outcome, verdict: Option<Verdict>) -> io::Result<()> {
        let describe = |it: &Compared| json::comparison(&it.name, &it.comparison, self.compute);
        let [before, after] = outcome.events[0].comparison.runs;
        terminal::print_json(&json!({
            "events": outcome.events.iter().map(describe).collect::<Value>(),
            "operations": outcome.operations.as_ref().map_or(json!([]), |it| describe(it)["rows"].take()),
            "runs": {"before": before, "after": after},
            "findings": outcome.findings,
            "verdict": verdict.map(|verdict| verdict.to_string()),
        }))
    }

    fn print(&self, outcome: &Outcome, last_line: Option<&String>) -> io::Result<()> {
        let mut printer = terminal::printer();
        let is_brief = (printer.width.is_some() || self.fail_above.is_some()) && self.percent_limit.is_none();
        let most_noise = is_brief.then_some(NOISE_ON_A_TERMINAL);
        let style = DiffStyle { method: self.compute, most_noise, is_quiet: self.quiet };
        if let Some(caption) = &outcome.caption
            && !self.quiet
        {
            writeln!(printer.out, "# {caption}")?;
        }
        for Compared { name, is_time, comparison } in outcome.all() {
            printer.comparison(name, *is_time, comparison, style)?;
        }
        for line in outcome.findings.iter().chain(last_line).filter(|_| !self.quiet) {
            printer.line(line)?;
        }
        printer.out.flush()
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
        outcome.missing.iter().for_each(|missing| note!("warning: {missing}"));
        // The verdict stands whatever is shown, and whether or not anyone reads the table to its end.
        let (verdict, line) = self.fail_above.and_then(|limit| outcome.verdict(limit)).unzip();
        outcome.events.iter_mut().chain(&mut outcome.operations).for_each(|it| self.arrange(&mut it.comparison));
        let printed = if self.json { self.print_json(&outcome, verdict) } else { self.print(&outcome, line.as_ref()) };
        if let Some(line) = line.filter(|_| self.json || self.quiet) {
            note!("{line}");
        }
        match verdict {
            Some(Verdict::Grown) => Err(Status(1).into()),
            Some(Verdict::Undecided) => Err(Status(3).into()),
            Some(Verdict::Passed) | None => Ok(printed?),
        }
    }
}
