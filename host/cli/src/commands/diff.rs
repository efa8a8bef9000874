use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use dp_args::duration::readable;
use dp_args::{Spelling, note};
use dp_perfdata::Event;
use dp_profile::aggregate::{Change, Comparison, Key, Query, Shape, Side};
use dp_profile::{Detail, Profile, Quality, Selection};
use dp_views::export::{Differential, Format};
use dp_views::text::{DiffStyle, Method, change_label};
use dp_views::{json, shown_events};
use serde_json::{Value, json};

use crate::command::{Command, SHARED_SPELLING, Setting};
use crate::flags::{command, percentage, split_lists};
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
        /// add a column, and order by it: delta, delta-abs, ratio or wdiff:W1,W2; any other word is taken as --comms
        #[argh(option, arg_name = "method")]
        compute: Vec<String>,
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
    events: Vec<(Event, Comparison)>,
    /// What the sides are, unless they are two recordings.
    caption: Option<String>,
}

/// The index in `after` of the event that counts the same.
fn twin(event: &Event, after: &Profile) -> Option<usize> {
    let by_name = after.events().iter().position(|other| other.name == event.name);
    by_name.or_else(|| after.events().iter().position(|other| other.attr.counts_the_same_as(&event.attr)))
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

    fn method(&self) -> Option<Method> {
        self.compute.iter().rev().find_map(|word| word.parse().ok())
    }

    /// In version 0.1, `-c` was short for `--comms`.
    fn threads_after_c(&self) -> Result<Vec<String>> {
        let names: Vec<_> = self.compute.iter().filter(|word| word.parse::<Method>().is_err()).cloned().collect();
        let is_perfs = |name: &String| name == "cycles" || name.starts_with("wdiff");
        forbid(names.iter().any(is_perfs), "the methods are delta, delta-abs, ratio and wdiff:W1,W2")?;
        Ok(split_lists(&names))
    }

    fn read(&self, path: &Path, query: &Query, selection: &Selection) -> Result<Profile> {
        // What is inlined differs from build to build.
        let stacks = query.children || self.output.is_some();
        let detail = Detail { stacks, inlined: false, thread_ids: false, ..Detail::FLAT };
        let profile = self.places().read(path, Key::widen(&query.keys, detail), selection)?;
        let name = path.display();
        for finding in Quality::of(&profile).findings {
            note!("warning: {finding} (in {name})");
        }
        ensure!(profile.unfiltered_weights().next().is_some(), "{name} has no samples, so there is nothing to compare");
        ensure!(
            !query.children || profile.has_stacks.contains(&true),
            "--children needs stacks; record {name} with -g"
        );
        Ok(profile)
    }

    /// Finishes the graph that -o asks for, and saves it.
    fn draw(&self, graph: Option<Differential>, before: &Profile, event: usize, scale: f64) -> Result<()> {
        let (Some(graph), Some(path)) = (graph, &self.output) else { return Ok(()) };
        let recordings: Vec<_> = self.input.iter().chain(&self.recordings).map(PathBuf::as_path).collect();
        let mut output = Output::apart_from(path, &recordings)?;
        let mut out = BufWriter::new(output.file());
        graph.write(before, event, scale, &mut out)?;
        out.flush()?;
        drop(out);
        output.commit(false).map(drop)
    }

    fn two_recordings(&self, before: &Path, after: &Path, query: &Query, selection: &Selection) -> Result<Outcome> {
        let before = self.read(before, query, selection)?;
        let after = self.read(after, query, selection)?;
        let mut events = Vec::new();
        for old in shown_events(&before) {
            let event = &before.events()[old];
            if let Some(new) = twin(event, &after) {
                if events.is_empty() {
                    self.draw(self.output.is_some().then(|| Differential::with_after(&after, new)), &before, old, 1.0)?;
                }
                let sides = [Side::of(&before, old, query), Side::of(&after, new, query)];
                events.push((event.clone(), Comparison::new(sides, &query.keys, 1.0)));
            }
        }
        ensure!(!events.is_empty(), "the recordings have no event in common; record both with the same -e");
        Ok(Outcome { events, caption: None })
    }

    fn range_and_rest(&self, path: &Path, query: &Query, selection: &Selection) -> Result<Outcome> {
        let mut profile = self.read(path, query, selection)?;
        let span = profile.span.context("the recording has no samples")?;
        let length = selection.time.as_ref().map_or(0, |ranges| ranges.length_within(span));
        let rest_length = span.length().saturating_sub(length);
        ensure!(rest_length != 0, "--time covers the whole recording, so there is no rest to compare it with");
        let in_range: Vec<_> =
            shown_events(&profile).into_iter().map(|it| (it, Side::of(&profile, it, query))).collect();
        let scale = length as f64 / rest_length as f64;
        let first_event = in_range.first().context("no sample lies in that time")?.0;
        let graph = self.output.is_some().then(|| Differential::with_after(&profile, first_event));
        profile.select(&Selection { inverts_time: true, ..selection.clone() })?;
        self.draw(graph, &profile, first_event, scale)?;
        let mut events = Vec::new();
        for (event, range) in in_range {
            let sides = [Side::of(&profile, event, query), range];
            let comparison = Comparison::new(sides, &query.keys, scale);
            events.push((profile.events()[event].clone(), comparison));
        }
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
        let mut selection = self.selection()?;
        selection.filter.comms.extend(self.threads_after_c()?);
        let latest = Path::new("perf.data");
        let paths: Vec<_> = self.input.iter().chain(&self.recordings).map(PathBuf::as_path).collect();
        let has_range = selection.time.is_some();
        match paths[..] {
            [] if has_range => self.range_and_rest(latest, &query, &selection),
            [only] if has_range => self.range_and_rest(only, &query, &selection),
            [] => self.two_recordings(Path::new("perf.data.old"), latest, &query, &selection),
            [before] => self.two_recordings(before, latest, &query, &selection),
            [before, after] => self.two_recordings(before, after, &query, &selection),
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
        if let Some(method) = self.method() {
            method.sort(comparison);
        }
    }

    fn print(&self, outcome: &Outcome) -> io::Result<()> {
        let method = self.method();
        if self.json {
            let events: Value =
                outcome.events.iter().map(|(event, it)| json::comparison(&event.name, it, method)).collect();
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
        for (event, comparison) in &outcome.events {
            printer.comparison(event, comparison, style)?;
        }
        printer.out.flush()
    }

    fn check_growth(&self, outcome: &Outcome) -> Result<()> {
        let Some(limit) = self.fail_above else { return Ok(()) };
        let is_over = |change: &&Change| change.is_significant && change.percent.is_none_or(|percent| percent > limit);
        match outcome.events.iter().flat_map(|(_, comparison)| &comparison.changes).find(is_over) {
            Some(change) => bail!("{} grew by more than {limit}%", change_label(change)),
            None => Ok(()),
        }
    }
}

impl Command for Diff {
    const NAME: &str = "diff";
    const SUMMARY: &str = "compare two recordings, or a stretch of time with the rest";
    const SPELLING: Spelling = Spelling {
        aliases: &[
            ("-c", "--compute"),
            ("-C", "--comms"),
            ("--kernel-symbols", "--kallsyms"),
            ("--pids", "--pid"),
            ("--tids", "--tid"),
            ("--symdir", "--symfs"),
        ],
        refused: &[
            ("-p --period -F --formula", "Before and After are the periods that each figure comes from; leave it out"),
            ("--order", "significant changes come first, in the order of -c"),
            ("--percentage", "periods are compared, not shares; -c delta adds the shares of what passes the filters"),
            ("-t --field-separator", "use --json"),
            ("--stream --cycles-hist", "branch records are not read; use perf diff"),
            ("-D --dump-raw-trace -v --verbose", "use `droidperf report -v` on each recording"),
            ("-m --modules", "kernel names come from the recordings, unless you give --vmlinux or --kallsyms"),
        ],
        rare: "--kallsyms --no-demangle --demangle --force --hide-unresolved --baseline-only --quiet --stdio --input",
        ..SHARED_SPELLING
    };

    fn run(&self, _: &Setting<'_>) -> Result<()> {
        let mut outcome = self.compare()?;
        if outcome.events.iter().all(|(_, comparison)| comparison.changes.is_empty()) {
            match self.threads_after_c()?.first() {
                Some(word) => bail!("`{word}` is neither a thread here nor delta, delta-abs, ratio or wdiff:W1,W2"),
                None => bail!("no sample in either recording passes the filters"),
            }
        }
        outcome.events.iter_mut().for_each(|(_, comparison)| self.arrange(comparison));
        // The verdict stands whether or not anyone reads the table to its end.
        let printed = self.print(&outcome);
        self.check_growth(&outcome)?;
        Ok(printed?)
    }
}
