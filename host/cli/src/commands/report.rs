use std::io::{self, Write};

use anyhow::{Result, ensure};
use dp_perfdata::attr::field;
use dp_profile::aggregate::{Key, Query, Shape, Table};
use dp_profile::{Detail, Profile, Quality};
use dp_views::layout::Extras;
use dp_views::text::{Graph, GraphForm, Printer, ReportStyle};
use dp_views::{json, shown_events, tui};
use serde_json::{Value, json};

use crate::command::{Command, Setting};
use crate::flags::{command, percentage, quantum, split_lists};
use crate::load::Finished;
use crate::terminal;
use crate::usage::usage;

command! {
    /// Show where the samples fell. On a terminal this opens the browser, where h lists the keys.
    #[argh(
        example = "droidperf report --sort comm,dso",
        example = "droidperf report --stdio --no-children -g callee",
        example = "droidperf report --json --symfs out/symbols"
    )]
    Report: input filter stacks places code {
        /// comm, pid, tid, cpu, dso, symbol, state, waker, client, code, time, or a field (default: comm,dso,symbol)
        #[argh(option, short = 's', arg_name = "keys")]
        pub sort: Option<String>,
        /// the stretch of time that one row of --sort time covers (default: 100ms)
        #[argh(option, arg_name = "duration", from_str_fn(quantum))]
        pub time_quantum: Option<u64>,
        /// add a column with the number of samples
        #[argh(switch, short = 'n')]
        pub show_nr_samples: bool,
        /// add a column with the sum of their periods
        #[argh(switch)]
        pub show_total_period: bool,
        /// leave out rows under this percentage
        #[argh(option, default = "0.0", arg_name = "percent", from_str_fn(percentage))]
        pub percent_limit: f64,
        /// graph, fractal, flat, folded or none; a threshold; caller or callee (default: graph,0.5,caller)
        #[argh(option, short = 'g', arg_name = "form")]
        pub call_graph: Option<Graph>,
        /// give callers rows of their own (default)
        #[argh(switch)]
        pub children: bool,
        /// count each sample only where it fell
        #[argh(switch)]
        pub no_children: bool,
        /// show each level of a recursion
        #[argh(switch)]
        pub expand_recursion: bool,
        /// keep ART's interpreter frames in stacks
        #[argh(switch)]
        pub show_art_frames: bool,
        /// first describe the recording
        #[argh(switch)]
        pub header: bool,
        /// list each binary, and where it was looked for
        #[argh(switch, short = 'v')]
        pub verbose: bool,
        /// print text, even on a terminal
        #[argh(switch)]
        pub stdio: bool,
        /// print JSON
        #[argh(switch)]
        pub json: bool,
    }
}

fn query(flags: &Report) -> Result<Query> {
    let names = split_lists(&[flags.sort.clone().unwrap_or("comm,dso,symbol".into())]);
    let keys = names.iter().map(|name| name.parse().map_err(usage)).collect::<Result<Vec<Key>>>()?;
    if keys.is_empty() {
        return Err(usage("--sort needs a key, such as comm, dso or symbol"));
    } else if flags.children && flags.no_children {
        return Err(usage("choose one of --children and --no-children"));
    }
    let (folds_recursion, shows_art_frames) = (!flags.expand_recursion, flags.show_art_frames);
    let shape = Shape { folds_recursion, shows_art_frames, max_stack: flags.max_stack };
    if flags.time_quantum.is_some() && !keys.contains(&Key::Time) {
        return Err(usage("--time-quantum needs --sort time"));
    }
    let time_quantum = flags.time_quantum.unwrap_or(Query::DEFAULT_TIME_QUANTUM);
    Ok(Query { keys, children: !flags.no_children, shape, time_quantum })
}

impl Command for Report {
    const NAME: &str = "report";
    const SUMMARY: &str = "show where the samples fell";

    fn run(&self, _: &Setting<'_>) -> Result<()> {
        let (query, disassembly) = (query(self)?, self.disassembly()?);
        let extras = Extras { samples: self.show_nr_samples, period: self.show_total_period };
        let style =
            ReportStyle { extras, percent_limit: self.percent_limit, graph: self.call_graph.unwrap_or_default() };
        let stacks = self.json || query.children || style.graph.form != GraphForm::None;
        let cpus = query.keys.contains(&Key::Cpu);
        let browses = terminal::is_interactive() && !(self.json || self.stdio || self.header || self.verbose);
        let detail = Detail { stacks, inlined: !self.no_inline, thread_ids: browses, ..Detail::FLAT };
        let profile = self.places().read(&self.input, Key::widen(&query.keys, detail), &self.selection()?)?;
        ensure!(
            !cpus || profile.events().iter().any(|event| event.attr.samples(field::CPU)),
            "this recording does not say on which CPU a sample fell; record with -a, or with perf's --sample-cpu"
        );
        if self.json {
            print_json(&profile, &query, self)
        } else if browses {
            let report = tui::Report::new(&profile, query, style);
            tui::browse(&mut Finished(profile), tui::Browser::new(Some(report), disassembly, terminal::has_colour()))
        } else {
            print_text(&profile, &query, style, self)?;
            profile.abandon();
            Ok(())
        }
    }
}

fn print_json(profile: &Profile, query: &Query, flags: &Report) -> Result<()> {
    let table = |event| json::table(profile, &Table::new(profile, event, query), &query.keys, flags.percent_limit);
    let events: Value = (0..profile.events().len()).map(table).collect();
    let mut report = json!({"events": events, "quality": json::quality(&Quality::of(profile))});
    if flags.header {
        report["header"] = json::header(profile);
    }
    if flags.verbose {
        Printer { out: io::stderr(), has_colour: false }.binaries(profile)?;
    }
    Ok(terminal::print_json(&report)?)
}

fn print_text(profile: &Profile, query: &Query, style: ReportStyle, flags: &Report) -> io::Result<()> {
    let mut printer = terminal::printer();
    if flags.header {
        printer.header(profile)?;
    }
    let print = |event| printer.table(profile, &Table::new(profile, event, query), &query.keys, style);
    let (printed, quality) = Quality::beside(profile, || shown_events(profile).into_iter().try_for_each(print));
    printed?;
    if flags.verbose {
        printer.binaries(profile)?;
    }
    printer.verdict(&quality)?;
    printer.out.flush()
}
