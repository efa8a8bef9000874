use std::io::Write;

use anyhow::{Result, bail, ensure};
use dp_analysis::{Quality, Selection};
use dp_annotate::{Annotation, Subject};
use dp_args::{Spelling, note};
use dp_perfdata::attr::field;
use dp_profile::{Detail, Metric, Profile, Recording};
use dp_views::layout::{Figure, Listing, ListingStyle, PercentType};
use dp_views::{json, tui};
use itertools::Itertools;
use serde_json::{Value, json};

use crate::command::{Command, Setting};
use crate::flags::{CODE, FILTER, PLACES, command, percentage};
use crate::load::select;
use crate::terminal;
use crate::usage::{forbid, usage};

command! {
    /// Show a function's instructions and source, with their samples. With no symbol, the hottest functions.
    #[argh(
        example = "droidperf annotate fib",
        example = "droidperf annotate --stdio --source-dir ~/aosp android::Parcel::writeInt32",
        example = "droidperf annotate --vmlinux out/vmlinux schedule"
    )]
    Annotate: input filter places code {
        /// the same as naming the symbol
        #[argh(option, short = 's', long = "symbol", arg_name = "symbol")]
        pub symbol_flag: Option<String>,
        /// show numbers of samples instead of percentages
        #[argh(switch, short = 'n')]
        pub show_nr_samples: bool,
        /// show periods instead of percentages
        #[argh(switch)]
        pub show_total_period: bool,
        /// local-period (default), local-hits, global-period or global-hits
        #[argh(option, default = "PercentType::default()", arg_name = "type")]
        pub percent_type: PercentType,
        /// interleave source lines (default)
        #[argh(switch)]
        pub source: bool,
        /// show only instructions
        #[argh(switch)]
        pub no_source: bool,
        /// show each instruction's bytes
        #[argh(switch)]
        pub asm_raw: bool,
        /// list every source line with samples, and put its number beside its instructions
        #[argh(switch, short = 'l')]
        pub print_line: bool,
        /// show the whole path of source files
        #[argh(switch, short = 'P')]
        pub full_paths: bool,
        /// show every function with at least this share of the first event, and no other
        #[argh(option, arg_name = "percent", from_str_fn(percentage))]
        pub percent_limit: Option<f64>,
        /// leave out functions that cannot be annotated, without a word
        #[argh(switch)]
        pub skip_missing: bool,
        /// print only the listings: no verdict, and no word of functions left out
        #[argh(switch, short = 'q')]
        pub quiet: bool,
        /// also list where each binary was looked for
        #[argh(switch, short = 'v')]
        pub verbose: bool,
        /// open the browser (default on a terminal)
        #[argh(switch)]
        pub tui: bool,
        /// print text, even on a terminal
        #[argh(switch)]
        pub stdio: bool,
        /// print JSON
        #[argh(switch)]
        pub json: bool,
        #[argh(positional)]
        pub symbol: Option<String>,
    }
}

const HOTTEST: usize = 5;

fn style(flags: &Annotate) -> Result<ListingStyle> {
    let figure = match (flags.show_nr_samples, flags.show_total_period) {
        (true, true) => return Err(usage("choose one of -n and --show-total-period")),
        (true, false) => Figure::Samples,
        (false, true) => Figure::Period,
        (false, false) => Figure::Percent,
    };
    Ok(ListingStyle {
        figure,
        percent_type: flags.percent_type,
        hides_source: flags.no_source,
        bytes: flags.asm_raw,
        line_numbers: flags.print_line,
        full_paths: flags.full_paths,
        ..ListingStyle::default()
    })
}

impl Annotate {
    /// The functions that were asked for.
    fn choose(&self, selection: &Selection<'_>) -> Result<Vec<Subject>> {
        if let Some(name) = self.symbol.as_ref().or(self.symbol_flag.as_ref()) {
            return Subject::find(selection, name.trim());
        }
        let takes_all = !selection.criteria().filter.symbols.is_empty() || self.percent_limit.is_some();
        let hottest = Subject::hottest(selection, Metric::FIRST_EVENT).into_iter();
        Ok(hottest.take(if takes_all { usize::MAX } else { HOTTEST }).map(|id| selection.function(id).into()).collect())
    }

    fn print(
        &self,
        profile: &Profile,
        annotations: &[Annotation],
        quality: &Quality,
        mut how: tui::Disassembly,
    ) -> Result<()> {
        let mut printer = terminal::printer();
        for annotation in annotations {
            printer.annotation(Listing { profile, annotation, style: how.style }, &mut how.sources)?;
        }
        if self.verbose {
            printer.binaries(profile)?;
        }
        if !self.quiet {
            printer.verdict(quality)?;
        }
        Ok(printer.out.flush()?)
    }

    fn show(&self, selection: &Selection<'_>, mut subjects: Vec<Subject>, disassembly: tui::Disassembly) -> Result<()> {
        ensure!(!subjects.is_empty(), "no sample fell in a function with a name; `droidperf report` says why");
        if let Some(limit) = self.percent_limit {
            Subject::keep_above(selection, &mut subjects, limit);
            ensure!(!subjects.is_empty(), "no function has {limit}% of the samples; lower --percent-limit");
        }
        let syntax = disassembly.syntax;
        let annotate_all = || subjects.into_iter().map(|it| Annotation::new(selection, it, syntax)).partition_result();
        let ((annotations, failures), quality): ((Vec<_>, Vec<_>), _) = Quality::beside(selection, annotate_all);
        if annotations.is_empty() && !self.skip_missing {
            bail!("{:#}", failures[0]);
        } else if !self.skip_missing && !self.quiet {
            failures.iter().for_each(|failure| note!("warning: {failure:#}"));
        }
        if self.json {
            let functions: Value =
                annotations.iter().map(|annotation| json::annotation(selection, annotation)).collect();
            Ok(terminal::print_json(&json!({"functions": functions, "quality": json::quality(&quality)}))?)
        } else if terminal::is_interactive() && !self.stdio && !annotations.is_empty() {
            let mut browser = tui::Browser::new(None, disassembly, terminal::has_colour());
            annotations.into_iter().rev().for_each(|annotation| browser.open(selection, annotation));
            terminal::browse(browser, selection)
        } else {
            self.print(selection, &annotations, &quality, disassembly)?;
            // Freeing a large listing takes as long as printing it.
            std::mem::forget(annotations);
            Ok(())
        }
    }
}

impl Command for Annotate {
    const NAME: &str = "annotate";
    const SUMMARY: &str = "show a function's instructions and source, with their samples";
    const SPELLING: Spelling = Spelling {
        includes: &[&FILTER, &PLACES, &CODE],
        aliases: &[("--stdio2", "--stdio")],
        refused: &[
            ("--objdump --addr2line", "droidperf has its own disassembler and reader of debug information"),
            ("--prefix --prefix-strip", "use --source-dir DIR, or --prefix-map OLD=NEW"),
            ("-m --modules", "kernel modules are always read; pass --symfs with their .ko files"),
            ("--ignore-vmlinux", "a vmlinux is only used if its build id matches"),
            ("--demangle-kernel", "names are demangled unless you pass --no-demangle"),
            ("-D --dump-raw-trace", "`droidperf script` prints each sample"),
            ("--group", "all events are always shown side by side"),
            ("--gtk", "`droidperf export -o FILE.html` makes a page with the annotations"),
            ("--stdio-color", "text has colour on a terminal, unless NO_COLOR is set"),
            ("--itrace --data-type --type-stat --insn-stat", "droidperf reads no hardware traces or data types"),
        ],
        rare: "--skip-missing --tui --source",
        ..Spelling::PLAIN
    };

    fn run(&self, _: &Setting<'_>) -> Result<()> {
        forbid(self.symbol.is_some() && self.symbol_flag.is_some(), "name one symbol; --symbols takes several")?;
        forbid(self.tui && (self.stdio || self.json), "choose one of --tui, --stdio and --json")?;
        forbid(self.source && self.no_source, "choose one of --source and --no-source")?;
        let criteria = self.criteria()?;
        let disassembly = tui::Disassembly { style: style(self)?, ..self.disassembly()? };
        let recording = Recording::open(&self.input)?;
        let read = |detail| self.places().read_recording(&recording, Detail { thread_ids: false, ..detail }, &criteria);
        let profile = read(Detail::flat())?;
        let selection = select(&profile, criteria.clone())?;
        match self.choose(&selection) {
            Ok(subjects) => self.show(&selection, subjects, disassembly)?,
            // An inlined function that only calls others shows in the stacks alone.
            Err(_) if profile.events().iter().any(|event| event.attr.samples(field::CALLCHAIN)) => {
                let profile = read(Detail { inlined: false, ..Detail::with_stacks() })?;
                let selection = Selection::new(&profile, criteria.clone())?;
                self.show(&selection, self.choose(&selection)?, disassembly)?;
            }
            Err(error) => return Err(error),
        }
        profile.abandon();
        Ok(())
    }
}
