use std::io::Write;

use anyhow::{Result, ensure};
use dp_analysis::{Quality, Quanta, Selection, extent, spikes};
use dp_args::Spelling;
use dp_args::duration::readable;
use dp_perfdata::attr::field;
use dp_profile::{Detail, Metric};
use dp_views::{json, timeline};
use serde_json::json;

use crate::command::{Command, Setting};
use crate::flags::{FILTER, PLACES, command, quantum};
use crate::load::select;
use crate::terminal;
use crate::usage::forbid;

const QUANTA_IN_JSON: usize = 500;
const COLUMNS_IN_A_PIPE: usize = 100;
const FEWEST_COLUMNS: usize = 20;
/// Quanta times threads.
const MOST_CELLS: usize = 20_000_000;

command! {
    /// Draw what each busy thread did over time, and list the spikes, each with the --time that selects it.
    #[argh(
        example = "droidperf timeline",
        example = "droidperf timeline --time +12,+13",
        example = "droidperf timeline --json --time-quantum 50ms"
    )]
    Timeline: input filter places {
        /// the time that one column covers (default: what fits the terminal)
        #[argh(option, arg_name = "duration", from_str_fn(quantum))]
        pub time_quantum: Option<u64>,
        /// show every thread and every spike
        #[argh(switch, short = 'a')]
        pub all: bool,
        /// print text (default)
        #[argh(switch)]
        pub stdio: bool,
        /// print JSON
        #[argh(switch)]
        pub json: bool,
    }
}

impl Timeline {
    /// `None` if no sample of the event is selected.
    fn sum(&self, selection: &Selection<'_>, metric: Metric) -> Result<Option<dp_analysis::Timeline>> {
        let Some(extent) = extent(selection, metric) else { return Ok(None) };
        let room = terminal::width().map_or(COLUMNS_IN_A_PIPE, |width| width.saturating_sub(timeline::LABEL_WIDTH));
        let most_quanta = (MOST_CELLS / selection.threads.len().max(1)).max(1);
        let quanta = match self.time_quantum {
            Some(quantum) => Quanta::over(&extent, quantum),
            None if self.json => Quanta::fitting(&extent, QUANTA_IN_JSON.min(most_quanta)),
            None => Quanta::fitting(&extent, room.max(FEWEST_COLUMNS).min(most_quanta)),
        };
        ensure!(
            quanta.count <= most_quanta,
            "that quantum is too fine for so long a time; choose {} or more, or a range with --time",
            readable(Quanta::fitting(&extent, most_quanta).quantum)
        );
        Ok(Some(dp_analysis::Timeline::new(selection, metric, quanta)))
    }

    fn print_json(&self, selection: &Selection<'_>) -> Result<()> {
        let mut events = Vec::new();
        for metric in selection.metrics() {
            if let Some(timeline) = self.sum(selection, metric)? {
                events.push(timeline::json(selection, &timeline, &spikes(selection, metric)));
            }
        }
        let (operations, quality) = (timeline::operations_json(selection), json::quality(&Quality::of(selection)));
        Ok(terminal::print_json(&json!({"events": events, "operations": operations, "quality": quality}))?)
    }

    fn print_text(&self, selection: &Selection<'_>) -> Result<()> {
        let mut printer = terminal::printer();
        for metric in if selection.has_wall_clock { vec![Metric::WallClock] } else { selection.shown_metrics() } {
            match self.sum(selection, metric)? {
                Some(timeline) => {
                    printer.lines(&timeline::lines(selection, &timeline, &spikes(selection, metric), self.all))?;
                    printer.lines(&timeline::operation_lines(selection, &timeline))?;
                }
                None => writeln!(printer.out, "No sample passes the filters")?,
            }
        }
        printer.verdict(&Quality::of(selection))?;
        Ok(printer.out.flush()?)
    }
}

impl Command for Timeline {
    const NAME: &str = "timeline";
    const SUMMARY: &str = "draw each thread's work over time, and find the spikes";
    const SPELLING: Spelling =
        Spelling { includes: &[&FILTER, &PLACES], aliases: &[("--stdio2", "--stdio")], ..Spelling::PLAIN };

    fn run(&self, _: &Setting<'_>) -> Result<()> {
        forbid(self.json && self.stdio, "choose one of --stdio and --json")?;
        // A wait is told by its stack.
        let detail = Detail { times: true, inlined: false, ..Detail::with_stacks() };
        let profile = self.places().read(&self.input, detail, &self.criteria()?)?;
        ensure!(
            profile.events().iter().any(|event| event.attr.samples(field::TIME)),
            "this recording does not say when its samples were taken; record with droidperf, or with perf's -T"
        );
        let selection = &select(&profile, self.criteria()?)?;
        if self.json { self.print_json(selection) } else { self.print_text(selection) }
    }
}
