use std::io::Write;

use anyhow::{Result, bail, ensure};
use dp_annotate::{Annotation, Subject, Syntax};
use dp_args::note;
use dp_profile::{Detail, Profile, Quality};
use dp_views::layout::{Figure, Listing, ListingStyle, PercentType};
use dp_views::{json, tui};
use serde_json::{Value, json};

use crate::command::{Command, Setting};
use crate::flags::command;
use crate::load::Finished;
use crate::terminal;
use crate::usage::usage;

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

/// Those that can be annotated, and why each of the others cannot.
pub fn annotate_all(profile: &Profile, subjects: Vec<Subject>, syntax: Syntax) -> (Vec<Annotation>, Vec<String>) {
    let (mut annotations, mut failures) = (Vec::new(), Vec::new());
    for subject in subjects {
        match Annotation::new(profile, subject, syntax) {
            Ok(annotation) => annotations.push(annotation),
            Err(error) => failures.push(format!("{error:#}")),
        }
    }
    (annotations, failures)
}

pub fn hottest(profile: &Profile, event: usize, count: usize) -> Vec<Subject> {
    Subject::hottest(profile, event).into_iter().take(count).map(Subject::from).collect()
}

fn style(flags: &Annotate) -> Result<ListingStyle> {
    let figure = match (flags.show_nr_samples, flags.show_total_period) {
        _ if flags.source && flags.no_source => return Err(usage("choose one of --source and --no-source")),
        (true, true) => return Err(usage("choose one of -n and --show-total-period")),
        (true, false) => Figure::Samples,
        (false, true) => Figure::Period,
        (false, false) => Figure::Percent,
    };
    let (percent_type, source, bytes) = (flags.percent_type, !flags.no_source, flags.asm_raw);
    Ok(ListingStyle { figure, percent_type, source, bytes, ..ListingStyle::default() })
}

impl Command for Annotate {
    const NAME: &str = "annotate";
    const SUMMARY: &str = "show a function's instructions and source, with their samples";

    fn run(&self, _: &Setting<'_>) -> Result<()> {
        let selection = self.selection()?;
        let mut disassembly = tui::Disassembly { style: style(self)?, ..self.disassembly()? };
        if self.symbol.is_some() && self.symbol_flag.is_some() {
            return Err(usage("name one symbol; --symbols takes several"));
        }
        let profile = self.places().read(&self.input, Detail { thread_ids: false, ..Detail::FLAT }, &selection)?;
        let subjects = match self.symbol.as_ref().or(self.symbol_flag.as_ref()) {
            Some(name) => Subject::find(&profile, name.trim())?,
            None => hottest(&profile, 0, if selection.filter.symbols.is_empty() { HOTTEST } else { usize::MAX }),
        };
        ensure!(!subjects.is_empty(), "no sample fell in a function with a name; `droidperf report` says why");
        let syntax = disassembly.syntax;
        let ((annotations, failures), quality) = Quality::beside(&profile, || annotate_all(&profile, subjects, syntax));
        if annotations.is_empty() {
            bail!("{}", failures[0]);
        }
        failures.iter().for_each(|failure| note!("warning: {failure}"));
        if self.json {
            let functions: Value =
                annotations.iter().map(|annotation| json::annotation(&profile, annotation)).collect();
            Ok(terminal::print_json(&json!({"functions": functions, "quality": json::quality(&quality)}))?)
        } else if terminal::is_interactive() && !self.stdio {
            let mut browser = tui::Browser::new(None, disassembly, terminal::has_colour());
            annotations.into_iter().rev().for_each(|annotation| browser.open(&profile, annotation));
            tui::browse(&mut Finished(profile), browser)
        } else {
            let mut printer = terminal::printer();
            for annotation in &annotations {
                let listing = Listing { profile: &profile, annotation, style: disassembly.style };
                printer.annotation(listing, &mut disassembly.sources)?;
            }
            printer.verdict(&quality)?;
            profile.abandon();
            Ok(printer.out.flush()?)
        }
    }
}
