//! The flags of `report`, and what they come to.

use std::path::PathBuf;

use anyhow::Result;
use dp_analysis::{Key, Order, Query, Shape};
use dp_views::layout::Column;
use dp_views::text::{Graph, ReportStyle};
use itertools::Itertools;

use crate::flags::{command, percentage, quantum, split_lists};
use crate::terminal;
use crate::usage::{forbid, usage};

command! {
    /// Show where the samples fell. On a terminal this opens the browser, where h lists the keys.
    #[argh(
        example = "droidperf report --summary",
        example = "droidperf report --sort comm,dso",
        example = "droidperf report --stdio --no-children -g callee",
        example = "droidperf report --json --symfs out/symbols"
    )]
    Report: input filter stacks places code {
        /// comm, pid, tid, process, cpu, dso, symbol, srcline, srcfile, vaddr_in_file, tier, state, waker, client, code, time,
        /// or a field (default: comm,dso,symbol)
        #[argh(option, short = 's', arg_name = "keys")]
        sort: Option<String>,
        /// the columns: overhead, overhead_children, sample, period and sort keys; +LIST adds to the usual ones
        #[argh(option, short = 'F', arg_name = "list")]
        fields: Option<String>,
        /// the stretch of time that one row of --sort time covers (default: 100ms)
        #[argh(option, arg_name = "duration", from_str_fn(quantum))]
        time_quantum: Option<u64>,
        /// add a column with the number of samples
        #[argh(switch, short = 'n')]
        show_nr_samples: bool,
        /// add a column with the sum of their periods
        #[argh(switch)]
        show_total_period: bool,
        /// leave out rows under this percentage
        #[argh(option, arg_name = "percent", from_str_fn(percentage))]
        percent_limit: Option<f64>,
        /// absolute (default), or relative to the samples that pass the filters
        #[argh(option, long = "percentage", arg_name = "base", default = "false", from_str_fn(is_relative))]
        is_relative: bool,
        /// graph, fractal, flat, folded or none; a threshold; caller or callee (default: graph,0.5,caller)
        #[argh(option, short = 'g', arg_name = "form")]
        call_graph: Option<Graph>,
        /// put callers above callees: the same as -g caller
        #[argh(switch, short = 'G')]
        inverted: bool,
        /// leave no call out of the graphs: the same as -g 0
        #[argh(switch)]
        full_callgraph: bool,
        /// give callers rows of their own (default)
        #[argh(switch)]
        children: bool,
        /// count each sample only where it fell
        #[argh(switch)]
        no_children: bool,
        /// show each level of a recursion
        #[argh(switch)]
        expand_recursion: bool,
        /// keep ART's interpreter frames in stacks
        #[argh(switch)]
        show_art_frames: bool,
        /// the answer in under 200 lines; what a bare --stdio prints on a terminal
        #[argh(switch)]
        summary: bool,
        /// every row with its call graph; what a pipe gets, but for a wall-clock recording
        #[argh(switch)]
        pub full: bool,
        /// in a wall-clock report, show every thread, the idle ones too
        #[argh(switch)]
        pub all_threads: bool,
        /// nest the values of each sort key under those of the key before it
        #[argh(switch)]
        hierarchy: bool,
        /// print text, even on a terminal
        #[argh(switch)]
        stdio: bool,
        /// open the browser (default on a terminal)
        #[argh(switch)]
        tui: bool,
        /// print JSON
        #[argh(switch)]
        json: bool,
        /// print CSV
        #[argh(switch)]
        csv: bool,
        /// print the rows with this between their columns, and no graphs; with --csv, its separator
        #[argh(option, short = 't', arg_name = "separator")]
        field_separator: Option<String>,
        /// write to this file instead of stdout
        #[argh(option, short = 'o', arg_name = "file")]
        pub output: Option<PathBuf>,
        /// print nothing but the rows
        #[argh(switch, short = 'q')]
        quiet: bool,
        /// first describe the recording
        #[argh(switch)]
        pub header: bool,
        /// only describe the recording
        #[argh(switch)]
        pub header_only: bool,
        /// list each binary, and where it was looked for
        #[argh(switch, short = 'v')]
        pub verbose: bool,
    }
}

fn is_relative(text: &str) -> Result<bool, String> {
    match text.trim().to_lowercase().as_str() {
        "relative" => Ok(true),
        "absolute" => Ok(false),
        _ => Err("expected relative or absolute".into()),
    }
}

/// What a report is shown as.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Form {
    Browser,
    Summary,
    Full,
    Hierarchy,
    Json,
    /// Each of these two holds its separator.
    Csv(String),
    Separated(String),
}

/// The value of `--sort` or `--fields`.
#[derive(Default)]
struct ColumnList {
    columns: Vec<Column>,
    replaces_usual: bool,
}

impl ColumnList {
    fn parse(text: Option<&str>) -> Result<Self> {
        let Some(text) = text.map(str::trim) else { return Ok(Self::default()) };
        let mut columns = Vec::new();
        for name in split_lists(&[text.trim_start_matches('+').to_owned()]) {
            columns.push(name.parse().map_err(usage)?);
        }
        forbid(columns.is_empty(), "--sort and --fields need a key, such as comm, dso or symbol")?;
        Ok(Self { columns, replaces_usual: !text.starts_with('+') })
    }

    fn keys(&self) -> impl Iterator<Item = &Key> {
        self.columns.iter().filter_map(Column::key)
    }

    fn figures(&self) -> impl Iterator<Item = &Column> {
        self.columns.iter().filter(|column| column.key().is_none())
    }
}

impl Report {
    /// Whether a flag asks for something that only the whole table has.
    fn needs_table(&self) -> bool {
        self.fields.is_some() || self.call_graph.is_some() || self.inverted || self.full_callgraph || self.quiet
    }

    fn shapes_table(&self) -> bool {
        let adds_columns = self.show_nr_samples || self.show_total_period;
        let chooses_rows = self.sort.is_some() || self.percent_limit.is_some() || self.children || self.no_children;
        self.needs_table() || adds_columns || chooses_rows
    }

    /// Whether a wall-clock recording gets its own report, in place of the tables.
    pub fn leads_with_waits(&self, form: &Form) -> bool {
        matches!(form, Form::Summary | Form::Full) && !self.shapes_table() && !self.header_only
    }

    pub fn form(&self) -> Result<Form> {
        let separator = self.field_separator.clone();
        forbid(separator.as_deref() == Some(""), "-t needs a separator")?;
        let mut asked = vec![
            self.summary.then_some(Form::Summary),
            self.full.then_some(Form::Full),
            self.hierarchy.then_some(Form::Hierarchy),
            self.tui.then_some(Form::Browser),
            self.json.then_some(Form::Json),
            if self.csv { Some(Form::Csv(separator.unwrap_or(",".into()))) } else { separator.map(Form::Separated) },
        ];
        asked.retain(Option::is_some);
        forbid(asked.len() > 1, "choose one of --summary, --full, --hierarchy, --tui, --json, --csv and -t")?;
        forbid(
            self.summary && self.needs_table(),
            "--summary has its own columns and tree; leave out -F, -g, -G and -q",
        )?;
        forbid(self.hierarchy && self.children, "--hierarchy sums each sample once; leave out --children")?;
        forbid(self.all_threads && self.shapes_table(), "a table has every thread; leave out --all-threads")?;
        let wants_text = self.stdio
            || self.all_threads
            || self.header
            || self.header_only
            || self.verbose
            || self.quiet
            || self.output.is_some();
        let can_browse = terminal::is_interactive() && !wants_text;
        forbid(self.tui && !can_browse, "--tui needs a terminal, and no flag that asks for text")?;
        Ok(match asked.pop().flatten() {
            Some(form) => form,
            None if can_browse => Form::Browser,
            None if terminal::width().is_some() && self.output.is_none() && !self.shapes_table() => Form::Summary,
            None => Form::Full,
        })
    }

    pub fn query(&self, form: &Form) -> Result<Query> {
        let sort = ColumnList::parse(self.sort.as_deref())?;
        let fields = ColumnList::parse(self.fields.as_deref())?;
        let mut keys = Vec::new();
        if ![&sort, &fields].iter().any(|list| list.replaces_usual && list.keys().next().is_some()) {
            // The summary lists the threads apart.
            keys.extend((*form != Form::Summary).then_some(Key::Comm));
            keys.extend([Key::Dso, Key::Symbol]);
        }
        keys.extend(sort.keys().chain(fields.keys()).cloned());
        let keys: Vec<_> = keys.into_iter().unique().collect();
        forbid(self.children && self.no_children, "choose one of --children and --no-children")?;
        forbid(
            self.children && keys.iter().any(Key::is_of_place),
            "callers have no rows by line; leave out --children",
        )?;
        forbid(self.time_quantum.is_some() && !keys.contains(&Key::Time), "--time-quantum needs --sort time")?;
        let hides_children = fields.replaces_usual && !self.children && !fields.columns.contains(&Column::Children);
        let shape = Shape {
            folds_recursion: !self.expand_recursion,
            shows_art_frames: self.show_art_frames,
            max_stack: self.max_stack,
        };
        Ok(Query {
            time_quantum: self.time_quantum.unwrap_or(Query::DEFAULT_TIME_QUANTUM),
            is_relative: self.is_relative,
            ..Query::new(keys, !(self.no_children || self.hierarchy || hides_children), shape)
        })
    }

    pub fn style(&self, keys: &[Key]) -> Result<ReportStyle> {
        let sort = ColumnList::parse(self.sort.as_deref())?;
        let fields = ColumnList::parse(self.fields.as_deref())?;
        let mut columns = if fields.replaces_usual { fields.columns.clone() } else { Column::usual(&[]) };
        if self.children && !columns.contains(&Column::Children) {
            columns.insert(0, Column::Children);
        }
        columns.extend(self.show_nr_samples.then_some(Column::Samples));
        columns.extend(self.show_total_period.then_some(Column::Period));
        columns.extend(sort.figures().chain(fields.figures()).cloned());
        columns.extend(keys.iter().cloned().map(Column::Key));
        let mut graph = self.call_graph.unwrap_or_default();
        if self.inverted {
            graph.order = Some(Order::Caller);
        }
        if self.full_callgraph {
            graph.threshold = Some(0.0);
        }
        let first_field = if fields.replaces_usual { fields.figures().next() } else { None };
        Ok(ReportStyle {
            columns: columns.into_iter().unique().collect(),
            order: sort.figures().next().or(first_field).cloned(),
            percent_limit: self.percent_limit.unwrap_or(0.0),
            graph,
            is_quiet: self.quiet,
        })
    }
}
